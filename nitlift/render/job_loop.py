"""The loop of every job: source, renderer, sink."""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from operator import call
from threading import Lock

from nitlift.backends.devices import download
from nitlift.errors import InputError, exit_code_of
from nitlift.heap import release_freed_memory
from nitlift.media.cadence import OutputFrame
from nitlift.media.frame import LightLevels
from nitlift.media.frame_source import Source
from nitlift.render.overlap import in_lanes, joined_lanes, lanes_for, read_ahead, write_behind
from nitlift.render.renderers.renderer import Renderer
from nitlift.render.sinks.sink import Pack, Sink, Write, frame_count
from nitlift.render.sources.kept_frames import KeptFrames

_PIXELS_A_RELEASE = 1 << 26  # taking memory again costs a third of a frame's time
_NOTING = Lock()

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
        with _NOTING:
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
        is_threaded, lanes = not sink.source.is_tiny, lanes_for(sink.source)
        with (
            sink.open(result.note) as pack,
            write_behind(call, is_threaded=is_threaded) as submit,
            _reading(sink, kept, lanes) as frames,
            joined_lanes(map(partial(_packing, renderer, pack), frames), lanes) as packed,
        ):
            for write, pixels in packed:
                submit(write)
                if result.frames % -(-_PIXELS_A_RELEASE // pixels) == 0:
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


def _reading(sink: Sink, kept: KeptFrames | None, lanes: int) -> AbstractContextManager[Iterator[OutputFrame]]:
    cadence, written = sink.cadence, sink.written
    if sink.source.has_random_access and lanes > 1:
        return nullcontext(in_lanes((partial(next, cadence.output_frames([number])) for number in written), lanes))
    frames = kept.read(cadence, written) if kept else cadence.output_frames(written)
    return read_ahead(frames, is_threaded=not sink.source.is_tiny)


def _packing(renderer: Renderer, pack: Pack, source: OutputFrame) -> Callable[[], tuple[Write, int]]:
    """A lane's task. It gives what is left to do in order, and the frame's count of pixels."""
    render = renderer.prepare(source)
    rendered = None if renderer.runs_in_lanes else render()

    def task() -> tuple[Write, int]:
        frame = rendered or render()
        if not frame.planes:  # here, the copy from a GPU overlaps with its work on the next frame
            frame = replace(frame, pixels=download(frame.signal), other_views=tuple(map(download, frame.other_views)))
        return pack(frame), math.prod(frame.shape)

    return task
