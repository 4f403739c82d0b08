"""The frames that an older, longer sequence leaves beside the one that overwrites it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from nitlift.files import Folder
from nitlift.media.frame import Note
from nitlift.media.stamp import is_intact, read_stamp
from nitlift.media.stills import Pattern
from nitlift.render.frame_loop import Result
from nitlift.render.frame_range import format_frames, runs_of
from nitlift.render.sinks.sink import Output, StillsOutput
from nitlift.render.sources.inputs import Inputs

_MAX_RUNS_NAMED = 5


@contextmanager
def overwriting(outputs: list[Output], inputs: Inputs, result: Result) -> Iterator[None]:
    """Around a job. One with `--frames` removes nothing: its source may have a gap that another task is filling."""
    lasts = [each for each in outputs if each.delivery.overwrite and each.source.numbers[-1] in each.numbers]
    versions = [replaced_version(last) if inputs.wanted is None else None for last in lasts]
    failure_count = len(result.failures)
    yield
    is_whole = len(result.failures) == failure_count  # a sequence that failed has not replaced the old one
    for last, version in zip(lasts, versions, strict=True):
        clear_leftovers(last, version if is_whole else None, result.note)


def replaced_version(output: Output) -> str | None:
    """Which job, and which version of its source, made the frame that will become the last. Ask before writing it."""
    if not isinstance(output, StillsOutput) or not isinstance(output.names, Pattern):
        return None
    return _version(output, output.cadence.numbers[-1])


def clear_leftovers(output: Output, version: str | None, note: Note) -> None:
    """Remove the unchanged frames of that version which follow the source's last, and name all others outside it.

    If that version also has frames before the source's first, the source is a patch, and nothing is removed.
    """
    if not isinstance(output, StillsOutput) or not isinstance(pattern := output.names, Pattern):
        return
    own = output.cadence.numbers
    present = (pattern.number(name) for name in Folder(pattern.folder).names)
    outside = sorted(number for number in present if number is not None and number not in own)
    proven = [number for number in outside if version and _version(output, number) == version]
    removed = list(_removing(output, proven)) if proven and proven[0] >= own.stop else []
    if removed:
        note(f"removed frames {_named(removed)} of {pattern}, which the longer source before this one had made")
    if kept := sorted(set(outside).difference(removed)):
        note(f"{pattern} also has frames {_named(kept)}, which are not from this source, and were kept")


def _version(output: StillsOutput, number: int) -> str | None:
    with suppress(OSError):
        if (stamp := read_stamp(output.path(number))) and stamp.source:
            return stamp.job + stamp.source
    return None


def _removing(output: StillsOutput, numbers: list[int]) -> Iterator[int]:
    for number in numbers:
        with suppress(FileNotFoundError):  # a twin task was first
            if is_intact(output.path(number)):
                output.path(number).unlink()
                yield number


def _named(numbers: list[int]) -> str:
    runs = runs_of(numbers)
    return ", ".join(map(format_frames, runs[:_MAX_RUNS_NAMED])) + ", and more" * (len(runs) > _MAX_RUNS_NAMED)
