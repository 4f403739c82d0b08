"""Frame ranges as Nuke, Deadline and OpenJD write them."""

import re
from collections.abc import Iterable

from nitlift.errors import InputError
from nitlift.limits import MAX_FRAMES

_NUMBER = r"(-?[0-9]{1,18})"
_TERM = re.compile(rf"{_NUMBER}(?:[-:]{_NUMBER}(?:(?:x|:|step|by|every){_NUMBER})?)?", re.IGNORECASE)


def parse_frame_list(text: str) -> list[range]:
    """Ranges with both ends included, apart by commas or spaces. Each frame comes once, in rising order.

    >>> parse_frame_list("1-100x2"), parse_frame_list("9-12,1, 10"), parse_frame_list("-2--1")
    ([range(1, 101, 2)], [range(1, 2), range(9, 13)], [range(-2, 0)])
    """
    terms = [_TERM.fullmatch(term) for term in re.findall(r"[^\s,]+", re.sub(r"(?<=\d)\s*-\s+", "-", text))]
    if not terms or not all(term and int(term[3] or 1) for term in terms):
        raise InputError(f"frames must be like 7, 1-100, 1-100x2 or 1,5,9-12, not {text!r}")
    ranges = [_range(int(term[1]), int(term[2] or term[1]), abs(int(term[3] or 1))) for term in terms if term]
    if len(ranges) == 1:
        return ranges
    if sum(map(len, ranges)) > MAX_FRAMES:
        raise InputError(f"the frames {text.strip()} are past the limit of {MAX_FRAMES} frames")
    return runs_of(sorted(set().union(*ranges)))


def parse_frames(text: str) -> range:
    """A list that is one range."""
    first, *others = parse_frame_list(text)
    if others:
        raise InputError(f"frames must be one range here, not {text!r}")
    return first


def runs_of(numbers: Iterable[int]) -> list[range]:
    """Rising numbers, as ranges. A step other than 1 takes three numbers.

    >>> runs_of([1, 3, 5, 8, 10, 11])
    [range(1, 6, 2), range(8, 9), range(10, 12)]
    """
    runs: list[range] = []
    for number in numbers:
        if runs and number == runs[-1][-1] + runs[-1].step:
            runs[-1] = range(runs[-1].start, number + 1, runs[-1].step)
        elif len(runs) > 1 and len(runs[-2]) == len(runs[-1]) == 1 and runs[-2][0] + number == 2 * runs[-1][0]:
            runs[-2:] = [range(runs[-2][0], number + 1, number - runs[-1][0])]
        else:
            runs.append(range(number, number + 1))
    return runs


def format_frames(numbers: range) -> str:
    step = f"x{numbers.step}" if numbers.step != 1 else ""
    return f"{numbers[0]}-{numbers[-1]}{step}" if len(numbers) > 1 else str(numbers[0])


def _range(first: int, last: int, step: int) -> range:
    return range(first, last + 1, step) if first <= last else range(first, last - 1, -step)[::-1]


def spread(frames: range, count: int | None) -> list[int]:
    """At most `count` of the frames, evenly spaced.

    >>> spread(range(10, 20), 3), spread(range(10, 12), 3)
    ([11, 15, 18], [10, 11])
    """
    count = len(frames) if count is None else min(count, len(frames))
    return [frames[(2 * i + 1) * len(frames) // (2 * count)] for i in range(count)]
