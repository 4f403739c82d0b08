"""What an install consists of, before anything is written."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Payload:
    files: dict[Path, bytes] = field(default_factory=dict)
    """Files that are wholly ours."""
    blocks: dict[Path, list[str]] = field(default_factory=dict)
    """Lines of Python, for a marked block in a file that is the user's."""
    notes: list[str] = field(default_factory=list)
    """What is left for the user to do."""
