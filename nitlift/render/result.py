"""What a job reports."""

from collections.abc import Callable
from dataclasses import dataclass, field

from nitlift.errors import InputError
from nitlift.media.frame import LightLevels

Progress = Callable[[int, int], None]
"""Told the frames done and the frames in all."""


@dataclass
class Result:
    frames: int = 0
    """Those that were written."""
    skipped_frames: int = 0
    """Those that a resumed job found finished."""
    repaired_pixels: int = 0
    """Pixels that were NaN or infinite."""
    light_levels: LightLevels | None = None
    """MaxCLL and MaxFALL, for a PQ clip."""
    notes: list[str] = field(default_factory=list)
    """What was dropped or changed on the way."""
    failures: list[str] = field(default_factory=list)
    """Why each file of a folder that was not converted was not."""

    def raise_failures(self) -> None:
        if self.failures:
            done = self.frames + self.skipped_frames
            raise InputError("; ".join([f"converted {done}, and not {len(self.failures)}", *self.failures]))

    def note(self, line: str) -> None:
        if line not in self.notes:
            self.notes.append(line)
