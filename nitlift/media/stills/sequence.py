"""Numbered stills as a source of frames."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import cache, cached_property, lru_cache, partial
from itertools import pairwise
from pathlib import Path

from nitlift.errors import InputError
from nitlift.limits import MAX_FRAMES
from nitlift.media.cadence import Cadence
from nitlift.media.digests import file_digest, sampled_still_digest
from nitlift.media.frame import Frame, InputSpace, Note
from nitlift.media.frame_source import SamplingStep, Source
from nitlift.media.pattern import Pattern
from nitlift.media.stills.read import PHOTO_SUFFIXES, READ_SUFFIXES, read_rate, read_still

_MIN_FOLDER_DIGITS = 3
_MAX_GAPS_NAMED = 5
_DIGESTS_KEPT = 512  # twice the neighbours that bear on a frame


class StillSource(Source):
    """One still, or a sequence without gaps. With `prefer_hdr`, a gain-map JPEG gives its HDR."""

    has_random_access = True

    def __init__(
        self,
        numbers: range,
        path_of: Callable[[int], Path],
        note: Note,
        space: InputSpace | None,
        pattern: Pattern | None = None,
        prefer_hdr: bool = False,
    ) -> None:
        self.numbers, self.pattern, self._path_of, self._note = numbers, pattern, path_of, note
        self.is_lone_still = len(numbers) == 1
        self._read = partial(read_still, note=note, space=space, prefer_hdr=prefer_hdr)
        self._sampled_digest = lru_cache(_DIGESTS_KEPT)(lambda number: sampled_still_digest(path_of(number)))
        self._whole_digest = cache(file_digest)

    @classmethod
    def single(
        cls, path: Path, note: Note, space: InputSpace | None = None, *, prefer_hdr: bool = False
    ) -> "StillSource":
        if not path.is_file():
            raise InputError(f"{path}: no such file")
        return cls(range(1), lambda _: path, note, space, None, prefer_hdr)

    @classmethod
    def sequence(
        cls,
        pattern: Pattern,
        note: Note,
        space: InputSpace | None = None,
        wanted: range | None = None,
        *,
        prefer_hdr: bool = False,
    ) -> "StillSource":
        """The files that match. With `wanted`, only the unbroken run around those frames."""
        found = sorted(number for number in map(pattern.number, _names(pattern.folder)) if number is not None)
        if not found:
            raise InputError(f"no file matches {pattern}")
        whole = range(found[0], found[-1] + 1)
        needed = whole if wanted is None else _overlap(wanted, whole)
        if not needed:
            raise InputError(f"{pattern} has frames {_span(whole)}, and none of those asked for")
        gaps = [range(before + 1, after) for before, after in pairwise(found) if after - before > 1]
        if missing := [_span(hole) for gap in gaps if (hole := _overlap(gap, needed))]:
            more = ", and more" if len(missing) > _MAX_GAPS_NAMED else ""
            raise InputError(f"{pattern} is missing frames {', '.join(missing[:_MAX_GAPS_NAMED])}{more}")
        start = max((gap.stop for gap in gaps if gap.stop <= needed.start), default=whole.start)
        stop = min((gap.start for gap in gaps if gap.start >= needed.stop), default=whole.stop)
        if stop - start > MAX_FRAMES:
            raise InputError(f"{pattern} is past the limit of {MAX_FRAMES} frames")
        return cls(range(start, stop), pattern.path, note, space, pattern, prefer_hdr)

    @cached_property
    def rate(self) -> Fraction | None:  # type: ignore[override]
        return read_rate(self.path(self.numbers.start), self._note)

    def path(self, number: int) -> Path:
        return self._path_of(number)

    def read(self, numbers: Sequence[int]) -> Iterator[Frame]:
        return (self._read(self.path(number), number) for number in numbers)

    def read_progressive(self, numbers: range, sampling_step: SamplingStep | None = None) -> Iterator[Frame]:
        return (self._read(self.path(number), number, sampling_step=sampling_step) for number in numbers)

    def cadence(self, numbers: range, fields: str, note: Note, *, holds_fields: bool) -> Cadence:
        if fields != "auto":
            note("--fields is for clips, and stills are converted as they are")
        return Cadence(self)

    def sampled_digests(self, numbers: range) -> Iterator[str]:
        return map(self._sampled_digest, numbers)

    def whole_digests(self, numbers: range, near: range) -> Iterator[str]:
        return map(self._whole_digest, map(self.path, numbers))


def folder_stills(folder: Path) -> list[Path]:
    """The stills directly in a folder, sorted, without hidden files."""
    paths = (folder / name for name in sorted(_names(folder)) if not name.startswith("."))
    return [path for path in paths if path.suffix.lower() in READ_SUFFIXES]


def pattern_of(paths: Sequence[Path]) -> Pattern | None:
    """The pattern of these files, if they are exactly one sequence."""
    if len(paths) < 2 or paths[0].suffix.lower() in PHOTO_SUFFIXES:
        return None
    shortest = min(paths, key=lambda path: len(path.name))
    name = shortest.name
    # Without the sign first: the dash in "shot-0001" is no minus.
    for match in (*re.finditer(r"[0-9]+", name), *re.finditer(r"-[0-9]+", name)):
        pattern = Pattern(shortest.parent, name[: match.start()], len(match[0]), name[match.end() :])
        if pattern.digits >= _MIN_FOLDER_DIGITS and all(
            path.parent == pattern.folder and pattern.number(path.name) is not None for path in paths
        ):
            return pattern
    return None


def _names(folder: Path) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            return [entry.name for entry in entries if not entry.is_dir()]
    except OSError as error:
        raise InputError(f"cannot list {folder}: {error.strerror}") from error


def _overlap(numbers: range, others: range) -> range:
    return range(max(numbers.start, others.start), min(numbers.stop, others.stop))


def _span(numbers: range) -> str:
    return str(numbers.start) if numbers.start == numbers[-1] else f"{numbers.start}-{numbers[-1]}"
