"""nitlift in Nuke's Python. All but `add_menu` works under `nuke -t`, and raises `Error`."""

from ..client import ScriptError as Error
from .delivery import write_hdr
from .jobs import analyse, bake
from .menu import add_menu, press
from .wiring import create

__all__ = ["Error", "add_menu", "analyse", "bake", "create", "press", "write_hdr"]
