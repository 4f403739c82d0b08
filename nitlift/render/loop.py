"""The loop of every job: read, convert, write."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from torch import Tensor

from nitlift.kernels.transfer import fastest
from nitlift.media.frame import Frame, LightLevels, Source
from nitlift.pipeline.repair import repair
from nitlift.render.heap import release_freed_memory
from nitlift.render.outputs import Output
from nitlift.render.overlap import read_ahead, write_behind
from nitlift.render.stages import Stage

Progress = Callable[[int, int], None]
"""Told the frames done and the frames in all."""
Observer = Callable[[Output, Frame, Tensor], None]
"""Shown each source frame, and the signal that is written for it, in the output's space."""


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

    def note(self, line: str) -> None:
        if line not in self.notes:
            self.notes.append(line)


def render(
    outputs: list[Output],
    stage_for: Callable[[Source, range], Stage],
    result: Result,
    progress: Progress | None,
    observer: Observer | None = None,
) -> None:
    total = frame_count(outputs)
    for output in outputs:
        stage = stage_for(output.source, output.numbers)
        with (
            output.open(result.note) as write,
            write_behind(write) as submit,
            read_ahead(output.source.read(output.numbers)) as frames,
        ):
            for frame in frames:
                views, repaired = zip(*map(repair, (frame.signal, *frame.other_views)), strict=True)
                signal, *others = map(fastest(output.space.encode), stage(frame, list(views)))
                if observer:
                    observer(output, frame, signal)
                submit(replace(frame, signal=signal, other_views=tuple(others)))
                release_freed_memory()
                result.frames += 1
                result.repaired_pixels += sum(repaired)
                if progress:
                    progress(result.frames, total)
        result.light_levels = output.light_levels


def frame_count(outputs: list[Output]) -> int:
    return sum(len(output.numbers) for output in outputs)
