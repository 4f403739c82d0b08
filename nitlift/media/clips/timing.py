"""When each frame of a clip is shown."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

_DEFAULT_RATE = Fraction(25)  # FFmpeg's, for a stream that states none


@dataclass(frozen=True)
class Timing:
    rate: Fraction
    start_seconds: Fraction
    tick_seconds: Fraction
    ticks: NDArray[np.int64] | None
    """From the start to each frame, and to the end of the last. None at a constant rate."""

    def seconds(self, number: int) -> Fraction:
        if self.ticks is None:
            return self.start_seconds + number / self.rate
        return self.start_seconds + int(self.ticks[number]) * self.tick_seconds


def timing_of(
    timestamps: NDArray[np.int64], last_ticks: int, tick_seconds: Fraction, stated_rates: list[Fraction]
) -> Timing:
    """From rising timestamps, the last frame's duration (0 if unknown) and the header's rates, best first."""
    ticks = timestamps - timestamps[0]
    rate = stated_rates[0] if stated_rates else _DEFAULT_RATE
    if len(ticks) > 1:
        # A header's rate may be that of the fields, or of the clock of a variable-rate clip.
        usual_rate = 1 / (Fraction(float(np.median(np.diff(ticks)))) * tick_seconds)
        rate = next((stated for stated in stated_rates if abs(stated / usual_rate - 1) < 0.1), usual_rate)
    rate = _exact_ntsc(rate)
    frame_ticks = 1 / (rate * tick_seconds)
    start_seconds = int(timestamps[0]) * tick_seconds

    # Matroska rounds to milliseconds, which must not make a constant rate look variable.
    rounding_ticks = min(1.0, float(frame_ticks) / 4)
    on_grid = np.abs(ticks - np.arange(len(ticks)) * float(frame_ticks)).max() <= rounding_ticks
    if on_grid and last_ticks < 1.5 * frame_ticks:
        return Timing(rate, start_seconds, tick_seconds, None)
    end = ticks[-1] + (last_ticks or max(1, round(frame_ticks)))
    return Timing(rate, start_seconds, tick_seconds, np.append(ticks, end))


def _exact_ntsc(rate: Fraction) -> Fraction:
    """Undo the rounding of a rate that was stored as a frame's nanoseconds.

    >>> _exact_ntsc(Fraction(19001, 317))
    Fraction(60000, 1001)
    """
    ntsc = Fraction(round(rate) * 1000, 1001)
    return ntsc if abs(ntsc / rate - 1) < 2e-6 else rate
