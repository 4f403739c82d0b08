"""The frames that an older, longer sequence leaves beside the one that overwrites it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from nitlift.files import Folder
from nitlift.media.frame import Note
from nitlift.media.stamp import is_intact, read_stamp
from nitlift.render.frame_range import format_frames, runs_of
from nitlift.render.job_loop import Result
from nitlift.render.sinks.sink import Sink

_MAX_RUNS_NAMED = 5


@contextmanager
def overwriting(sinks: list[Sink], result: Result, *, has_all_frames: bool) -> Iterator[None]:
    """Around a job. One with `--frames` removes nothing: its source may have a gap that another task is filling."""
    lasts = [sink for sink in sinks if sink.delivery.overwrite and sink.source.numbers[-1] in sink.numbers]
    versions = [replaced_version(last) if has_all_frames else None for last in lasts]
    failure_count = len(result.failures)
    yield
    is_whole = len(result.failures) == failure_count  # a sequence that failed has not replaced the old one
    for last, version in zip(lasts, versions, strict=True):
        clear_leftovers(last, version if is_whole else None, result.note)


def replaced_version(sink: Sink) -> str | None:
    """Which job, and which version of its source, made the frame that will become the last. Ask before writing it."""
    return _version(sink.path(sink.cadence.numbers[-1])) if sink.pattern else None


def clear_leftovers(sink: Sink, version: str | None, note: Note) -> None:
    """Remove the unchanged frames of that version which follow the source's last, and name all others outside it.

    If that version also has frames before the source's first, the source is a patch, and nothing is removed.
    """
    if not (pattern := sink.pattern):
        return
    own = sink.cadence.numbers
    present = (pattern.number(name) for name in Folder(pattern.folder).names)
    outside = sorted(number for number in present if number is not None and number not in own)
    proven = [number for number in outside if version and _version(pattern.path(number)) == version]
    removed = list(_removing(sink, proven)) if proven and proven[0] >= own.stop else []
    if removed:
        note(f"removed frames {_named(removed)} of {pattern}, which the longer source before this one had made")
    if kept := sorted(set(outside).difference(removed)):
        note(f"{pattern} also has frames {_named(kept)}, which are not from this source, and were kept")


def _version(path: Path) -> str | None:
    with suppress(OSError):
        if (stamp := read_stamp(path)) and stamp.source:
            return stamp.job + stamp.source
    return None


def _removing(sink: Sink, numbers: list[int]) -> Iterator[int]:
    for number in numbers:
        with suppress(FileNotFoundError):  # a twin task was first
            if is_intact(sink.path(number)):
                sink.path(number).unlink()
                yield number


def _named(numbers: list[int]) -> str:
    runs = runs_of(numbers)
    return ", ".join(map(format_frames, runs[:_MAX_RUNS_NAMED])) + ", and more" * (len(runs) > _MAX_RUNS_NAMED)
