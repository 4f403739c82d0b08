"""nitlift in Resolve's Python: a LUT for each clip of the timeline, where no plug-in can run."""

from ..client import ScriptError as Error
from .timeline_luts import bake_timeline

__all__ = ["Error", "bake_timeline"]
