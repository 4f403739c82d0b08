"""The times of the frames written to a clip."""

import math
from array import array
from collections.abc import Iterable
from fractions import Fraction

_MIN_TIMESCALE = 10000  # QuickTime's edits are counted in it too, and must place audio finely
_MAX_TIMESCALE = 1_000_000
_MPEG_TIMESCALE = 90000


class FrameTimes:
    """`times` has when each frame is shown, and for how long. A frame with None follows the one before at `rate`."""

    def __init__(self, rate: Fraction, times: Iterable[tuple[Fraction, Fraction] | None]) -> None:
        self.rate = rate
        self.start_seconds = self.end_seconds = Fraction(0)
        self._offsets_seconds = array("d")
        self._denominator = rate.numerator
        for given in times:
            seconds, duration_seconds = given or (self.end_seconds, 1 / rate)
            if not self._offsets_seconds:
                self.start_seconds = seconds
            self.end_seconds, offset_seconds = seconds + duration_seconds, seconds - self.start_seconds
            self._offsets_seconds.append(float(offset_seconds))
            if self._denominator <= _MAX_TIMESCALE:
                denominators = offset_seconds.denominator, duration_seconds.denominator
                self._denominator = math.lcm(self._denominator, *denominators)

    def __len__(self) -> int:
        return len(self._offsets_seconds)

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
