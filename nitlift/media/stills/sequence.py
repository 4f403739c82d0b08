"""Numbered stills as a source of frames."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from nitlift.errors import InputError
from nitlift.limits import MAX_FRAMES
from nitlift.media.frame import Frame, InputSpace, Note
from nitlift.media.stills.library import Thinning
from nitlift.media.stills.read import PHOTO_SUFFIXES, READ_SUFFIXES, read_rate, read_still

# A letter or digit straight after it makes it part of a name: "take#1.png", "100%done.png".
_PLACEHOLDER = re.compile(r"(?:(#+)|%(0[1-9][0-9]?)?d)(?![^\W_]|#)")
_MIN_FOLDER_DIGITS = 3
_MAX_GAPS_NAMED = 5


@dataclass(frozen=True)
class Pattern:
    """File names that differ in one number, padded with zeros to `digits`."""

    folder: Path
    prefix: str
    digits: int
    suffix: str
    """All that follows the number."""

    @classmethod
    def parse(cls, text: str | Path) -> "Pattern | None":
        """The last `####`, `%04d` or `%d` in the file name is the number. None if there is none.

        >>> Pattern.parse("shot.####.exr").path(12).name, Pattern.parse("shot.%04d.dpx").path(-1).name
        ('shot.0012.exr', 'shot.-001.dpx')
        """
        path = Path(text)
        matches = list(_PLACEHOLDER.finditer(path.name))
        if not matches:
            return None
        last = matches[-1]
        digits = len(last[1]) if last[1] else int(last[2] or 1)
        return cls(path.parent, path.name[: last.start()], digits, path.name[last.end() :])

    def __str__(self) -> str:
        return str(self.folder / f"{self.prefix}{'#' * self.digits}{self.suffix}")

    def path(self, number: int) -> Path:
        return self.folder / self._name(number)

    def number(self, name: str) -> int | None:
        """The frame that has this file name, if any does."""
        middle = name.removeprefix(self.prefix).removesuffix(self.suffix)
        if not re.fullmatch(r"-?[0-9]{1,18}", middle):
            return None
        return int(middle) if self._name(int(middle)) == name else None

    def _name(self, number: int) -> str:
        return f"{self.prefix}{number:0{self.digits}d}{self.suffix}"


@dataclass(frozen=True)
class StillSource:
    """One still, or a sequence without gaps."""

    numbers: range
    path: Callable[[int], Path]
    note: Note
    space: InputSpace | None
    pattern: Pattern | None = None
    prefer_hdr: bool = False
    """Whether a gain-map JPEG gives its HDR."""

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
    def rate(self) -> Fraction | None:
        return read_rate(self.path(self.numbers.start), self.note)

    @property
    def paths(self) -> list[Path]:
        return [self.path(number) for number in self.numbers]

    def read(self, numbers: range, thinning: Thinning | None = None) -> Iterator[Frame]:
        for number in numbers:
            yield read_still(
                self.path(number), number, self.note, space=self.space, thinning=thinning, prefer_hdr=self.prefer_hdr
            )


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
