"""The loop of every job: source, renderer, sink."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from nitlift.backends.devices import download
from nitlift.errors import InputError, exit_code_of
from nitlift.heap import release_freed_memory
from nitlift.media.frame import Frame, LightLevels
from nitlift.media.frame_source import Source
from nitlift.render.overlap import in_lanes, read_ahead, write_behind
from nitlift.render.renderers.renderer import Renderer
from nitlift.render.sinks.sink import Sink, Write, frame_count
from nitlift.render.sources.kept_frames import KeptFrames

_PIXELS_A_RELEASE = 1 << 24  # taking memory again costs a tenth of a frame's time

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


def run_job(
    sinks: list[Sink],
    renderer_for: Callable[[Sink], Renderer],
    result: Result,
    progress: Progress | None,
    kept: KeptFrames | None = None,
    *,
    continue_on_error: bool,
) -> list[Source]:
    """With `continue_on_error`, a source that cannot be used is one of the result's failures, and is returned."""
    total, failed = frame_count(sinks), []

    def fill(sink: Sink, renderer: Renderer) -> None:
        is_threaded, cadence = not sink.source.is_tiny, sink.cadence
        source_frames = kept.read(cadence, sink.written) if kept else cadence.output_frames(sink.written)
        with (
            sink.open(result.note) as write,
            write_behind(partial(_write_from_cpu, write), is_threaded=is_threaded) as submit,
            read_ahead(source_frames, is_threaded=is_threaded) as frames,
            in_lanes(map(renderer.prepare, frames), is_threaded=is_threaded and renderer.runs_in_lanes) as rendered,
        ):
            for frame in rendered:
                submit(frame)
                if result.frames % -(-_PIXELS_A_RELEASE // math.prod(frame.shape)) == 0:
                    release_freed_memory()
                result.frames += 1
                if progress:
                    progress(result.frames, total)
        result.repaired_pixels += renderer.repaired_pixels
        result.light_levels = sink.light_levels

    for sink in (sink for sink in sinks if sink.written):
        try:
            fill(sink, renderer_for(sink))
        except InputError as error:
            if not continue_on_error or exit_code_of(error) != InputError.exit_code:
                raise
            result.failures.append(str(error))
            failed.append(sink.source)
    return failed


def _write_from_cpu(write: Write, frame: Frame) -> None:
    """On the writer's thread, the copy from a GPU overlaps with its work on the next frame."""
    if not frame.planes:
        frame = replace(frame, pixels=download(frame.signal), other_views=tuple(map(download, frame.other_views)))
    write(frame)
