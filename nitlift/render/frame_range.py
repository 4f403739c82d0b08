"""Frame ranges as users type them."""

import re

from nitlift.errors import InputError


def parse_frames(text: str) -> range:
    """`A-B`, both ends included, or one frame.

    >>> parse_frames("1001-1003"), parse_frames("-2--1"), parse_frames("7")
    (range(1001, 1004), range(-2, 0), range(7, 8))
    """
    match = re.fullmatch(r"\s*(-?[0-9]{1,18})\s*(?:-\s*(-?[0-9]{1,18})\s*)?", text)
    if not match:
        raise InputError(f"frames must be A-B or one number, not {text!r}")
    first, last = int(match[1]), int(match[2] or match[1])
    if last < first:
        raise InputError(f"the frames {text.strip()} run backwards")
    return range(first, last + 1)


def format_frames(numbers: range) -> str:
    return f"{numbers[0]}-{numbers[-1]}" if len(numbers) > 1 else str(numbers[0])
