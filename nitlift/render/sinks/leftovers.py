"""The frames that an older, longer sequence leaves beside the one that overwrites it."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from nitlift.files import Folder
from nitlift.media.frame import Note
from nitlift.media.pattern import Pattern
from nitlift.media.stamp import is_intact, read_stamp
from nitlift.render.frame_range import format_frames, runs_of

_MAX_RUNS_NAMED = 5


def version_of(path: Path) -> str | None:
    """Which job, and which version of its source, made this frame."""
    with suppress(OSError):
        if (stamp := read_stamp(path)) and stamp.source:
            return stamp.job + stamp.source
    return None


def clear(pattern: Pattern, own: range, version: str | None, note: Note) -> None:
    """Remove the unchanged frames of that version which follow the source's last, and name all others outside it.

    If that version also has frames before the source's first, the source is a patch, and nothing is removed.
    """
    present = (pattern.number(name) for name in Folder(pattern.folder).names)
    outside = sorted(number for number in present if number is not None and number not in own)
    proven = [number for number in outside if version and version_of(pattern.path(number)) == version]
    removed = list(_removing(pattern, proven)) if proven and proven[0] >= own.stop else []
    if removed:
        note(f"removed frames {_named(removed)} of {pattern}, which the longer source before this one had made")
    if kept := sorted(set(outside).difference(removed)):
        note(f"{pattern} also has frames {_named(kept)}, which are not from this source, and were kept")


def _removing(pattern: Pattern, numbers: list[int]) -> Iterator[int]:
    for number in numbers:
        with suppress(FileNotFoundError):  # a twin task was first
            if is_intact(pattern.path(number)):
                pattern.path(number).unlink()
                yield number


def _named(numbers: list[int]) -> str:
    runs = runs_of(numbers)
    return ", ".join(map(format_frames, runs[:_MAX_RUNS_NAMED])) + ", and more" * (len(runs) > _MAX_RUNS_NAMED)
