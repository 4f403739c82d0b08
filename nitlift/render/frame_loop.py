"""The loop of every job: read, convert, write."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from torch import Tensor

from nitlift.backends.devices import download
from nitlift.errors import InputError, exit_code_of
from nitlift.heap import release_freed_memory
from nitlift.kernels.bands import in_bands
from nitlift.kernels.transfer_kernels import fastest
from nitlift.media.clips.decoding.clip_cadence import Showing
from nitlift.media.frame import Frame, LightLevels, Source
from nitlift.media.stills import GAIN_MAPPED
from nitlift.pipeline.repair import repair
from nitlift.render.overlap import in_lanes, read_ahead, write_behind
from nitlift.render.sinks.sink import ClipOutput, Output, Write
from nitlift.render.sources.inputs import is_tiny
from nitlift.render.sources.source_codes import Stage, UpConversion

_PIXELS_A_RELEASE = 1 << 24  # taking memory again costs a tenth of a frame's time

_Task = Callable[[], Frame]
Progress = Callable[[int, int], None]
"""Told the frames done and the frames in all."""
Observer = Callable[[Output, Frame, Tensor], None]
"""Shown each source picture, numbered as in the output, and the signal that is written for it."""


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


def render(
    outputs: list[Output],
    stage_for: Callable[[Source, range], Stage],
    result: Result,
    progress: Progress | None,
    observer: Observer | None = None,
    *,
    goes_on: bool = False,
    starts_shot: Callable[[Source, int], bool] = lambda source, number: False,
) -> list[Source]:
    """If it `goes_on`, as through a folder of photos, a source that cannot be used is one of the result's failures.

    Returns those sources. `starts_shot` is asked about a frame once the stage has been given it.
    """
    total, failed = frame_count(outputs), []

    def render_one(output: Output) -> None:
        stage = stage_for(output.source, output.cadence.needed(output.written))
        convert, has_lanes = _converter(stage, output, result, observer), bool(_shortcut(stage, output, observer))
        showings, is_threaded = output.cadence.showings(output.written), not is_tiny(output.source)

        def with_cut(showing: Showing) -> _Task:
            task, number = convert(showing), showing.moments[0].number
            is_cut = not output.cadence.is_second_field(showing) and starts_shot(output.source, number)
            return lambda: replace(task(), starts_shot=is_cut)

        with (
            output.open(result.note) as write,
            write_behind(partial(_write_from_cpu, write), is_threaded=is_threaded) as submit,
            read_ahead(showings, is_threaded=is_threaded) as ready,
            # No name holds the source's frame while its result is written.
            in_lanes(map(with_cut, ready), is_threaded=is_threaded and has_lanes) as converted,
        ):
            for frame in converted:
                submit(frame)
                if result.frames % -(-_PIXELS_A_RELEASE // frame.signal.shape[1:].numel()) == 0:
                    release_freed_memory()
                result.frames += 1
                if progress:
                    progress(result.frames, total)
        result.light_levels = output.light_levels

    for output in (output for output in outputs if output.written):
        try:
            render_one(output)
        except InputError as error:
            if not goes_on or exit_code_of(error) != InputError.exit_code:
                raise
            result.failures.append(str(error))
            failed.append(output.source)
    return failed


def _converter(stage: Stage, output: Output, result: Result, observer: Observer | None) -> Callable[[Showing], _Task]:
    """Looks are found in order. A frame that takes the shortcut is rendered later, by its task."""
    shortcut = _shortcut(stage, output, observer)
    keeps_sdr = output.space is GAIN_MAPPED
    is_read_again = bool(observer) or keeps_sdr or output.cadence.ratio > 1

    def convert(showing: Showing) -> _Task:
        if shortcut and all(tasks := list(map(shortcut, showing.moments))):
            return lambda: showing.joined([task() for task in filter(None, tasks)])
        moments = [moment.with_signal() for moment in showing.moments]
        frame = showing.joined([_converted(moment, stage, output, result, is_read_again) for moment in moments])
        if keeps_sdr:
            frame = replace(frame, sdr_signal=repair(showing.joined(moments).signal)[0])
        if observer:
            observer(output, showing.joined(moments), download(frame.signal))
        return lambda: frame

    return convert


def _shortcut(stage: Stage, output: Output, observer: Observer | None) -> Callable[[Frame], _Task | None] | None:
    """From planes to planes, where the job allows that."""
    if observer or not (isinstance(stage, UpConversion) and stage.has_one_pass and isinstance(output, ClipOutput)):
        return None
    return lambda frame: stage.in_one_pass(frame, layout) if (layout := output.pq_layout(frame)) else None


def _converted(frame: Frame, stage: Stage, output: Output, result: Result, is_read_again: bool) -> Frame:
    views, repaired = zip(*map(repair, (frame.signal, *frame.other_views)), strict=True)
    result.repaired_pixels += sum(repaired)
    pictures = stage(frame, [view.clone() if is_read_again else view for view in views])
    signal, *others = (in_bands(fastest(output.space.encode), picture, overwrites=True) for picture in pictures)
    look_line = stage.look_line if isinstance(stage, UpConversion) else ""
    return replace(frame, signal=signal, other_views=tuple(others), look_line=look_line)


def _write_from_cpu(write: Write, frame: Frame) -> None:
    """On the writer's thread, the copy from a GPU overlaps with its work on the next frame."""
    if not frame.stored:
        frame = replace(frame, signal=download(frame.signal), other_views=tuple(map(download, frame.other_views)))
    write(frame)


def frame_count(outputs: list[Output]) -> int:
    return sum(len(output.written) for output in outputs)
