"""Header fields that formats share: timecode, frame rate and pixel aspect."""

import math
import re
from fractions import Fraction

from nitlift.media.frame import Note

_TIME_BITS = 0x3F7F7F3F  # the rest of an SMPTE ST 12-1 word is flags
_DROP_FRAME_BIT = 0x40
_TIMECODE = re.compile(r"([01][0-9]|2[0-3]):([0-5][0-9]):([0-5][0-9])([:;])([0-3][0-9])")


def unpack_timecode(word: int) -> str | None:
    """None if the word's digits are no time of day.

    >>> unpack_timecode(0x01020344)
    '01:02:03;04'
    """
    digits = f"{word & _TIME_BITS:08x}"
    text = f"{digits[:2]}:{digits[2:4]}:{digits[4:6]}{';' if word & _DROP_FRAME_BIT else ':'}{digits[6:]}"
    return text if _TIMECODE.fullmatch(text) else None


def pack_timecode(timecode: str | None, note: Note) -> int | None:
    if timecode is None:
        return None
    match = _TIMECODE.fullmatch(timecode)
    if match is None:
        note("dropped timecodes past frame 39 or hour 23, which DPX and EXR cannot hold")
        return None
    hours, minutes, seconds, separator, frames = match.groups()
    return int(hours + minutes + seconds + frames, 16) | (_DROP_FRAME_BIT if separator == ";" else 0)


def frame_rate(frames_a_second: float) -> Fraction | None:
    """The exact rate that a rounded one stands for. None for the values that mean "not set".

    >>> frame_rate(23.98), frame_rate(24.0), frame_rate(0.0)
    (Fraction(24000, 1001), Fraction(24, 1), None)
    """
    if not 1 <= frames_a_second <= 1000:
        return None
    ntsc = Fraction(round(frames_a_second) * 1000, 1001)
    if math.isclose(frames_a_second, ntsc, rel_tol=3e-4):
        return ntsc
    return Fraction(frames_a_second).limit_denominator(1001)


def pixel_aspect(width_over_height: float) -> Fraction:
    """The ratio that a float stands for. Square for the values that mean "not set"."""
    if not 0.01 <= width_over_height <= 100:
        return Fraction(1)
    return Fraction(width_over_height).limit_denominator(1000)
