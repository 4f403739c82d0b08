"""The times of the frames written to a clip."""

import math
from array import array
from fractions import Fraction

from nitlift.errors import InputError
from nitlift.media.frame import Frame

_MIN_TIMESCALE = 10000  # QuickTime's edits are counted in it too, and must place audio finely
_MAX_TIMESCALE = 1_000_000
_MPEG_TIMESCALE = 90000


class FrameTimes:
    """Frames without a time of their own follow each other at `rate`."""

    def __init__(self, rate: Fraction) -> None:
        self.rate = rate
        self.start_seconds = self.last_seconds = self.end_seconds = Fraction(0)
        self._offsets_seconds = array("d")
        self._denominator = rate.numerator

    def __len__(self) -> int:
        return len(self._offsets_seconds)

    def add(self, frame: Frame) -> None:
        self.add_time(frame.number, frame.seconds, frame.duration_seconds)

    def add_time(self, number: int, seconds: Fraction | None, duration_seconds: Fraction | None) -> None:
        seconds = self.end_seconds if seconds is None else seconds
        if not self._offsets_seconds:
            self.start_seconds = seconds
        elif seconds <= self.last_seconds:
            raise InputError(f"frame {number} is timed no later than the frame before it")
        duration_seconds = duration_seconds or 1 / self.rate
        self.last_seconds, self.end_seconds = seconds, seconds + duration_seconds
        offset_seconds = seconds - self.start_seconds
        self._offsets_seconds.append(float(offset_seconds))
        if self._denominator <= _MAX_TIMESCALE:
            self._denominator = math.lcm(self._denominator, offset_seconds.denominator, duration_seconds.denominator)

    @property
    def timescale(self) -> int:
        """Ticks a second, in which every time is exact if that can be had."""
        if self._denominator > _MAX_TIMESCALE:
            return _MPEG_TIMESCALE
        return self._denominator * math.ceil(_MIN_TIMESCALE / self._denominator)

    def ticks(self, position: int) -> int:
        """From the first frame to the one at that position. Decoding starts at negative positions."""
        if position < 0:
            return round(position / self.rate * self.timescale)
        if position == len(self._offsets_seconds):
            return round((self.end_seconds - self.start_seconds) * self.timescale)
        return round(self._offsets_seconds[position] * self.timescale)
