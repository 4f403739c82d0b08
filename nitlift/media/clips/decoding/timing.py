"""When each frame of a clip is shown."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

_DEFAULT_RATE = Fraction(25)  # FFmpeg's, for a stream that states none
_NTSC_FIELD_SECONDS = Fraction(1001, 60000)
_FILM_RATE = Fraction(24000, 1001)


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

    def times(self, number: int) -> tuple[Fraction, Fraction]:
        """When a frame is shown, and for how long."""
        seconds = self.seconds(number)
        return seconds, 1 / self.rate if self.ticks is None else self.seconds(number + 1) - seconds


def timing_of(
    timestamps: NDArray[np.int64], last_ticks: int, tick_seconds: Fraction, stated_rates: list[Fraction]
) -> Timing:
    """From rising timestamps, the last frame's duration (0 if unknown) and the header's rates, best first."""
    ticks, start_seconds = timestamps - timestamps[0], int(timestamps[0]) * tick_seconds
    if film := _without_pulldown(ticks, start_seconds, tick_seconds):
        return film
    rate = stated_rates[0] if stated_rates else _DEFAULT_RATE
    if len(ticks) > 1:
        # A header's rate may be that of the fields, or of the clock of a variable-rate clip.
        usual_rate = 1 / (Fraction(float(np.median(np.diff(ticks)))) * tick_seconds)
        rate = next((stated for stated in stated_rates if abs(stated / usual_rate - 1) < 0.1), usual_rate)
    rate = _exact_ntsc(rate)
    frame_ticks = 1 / (rate * tick_seconds)

    # Matroska rounds to milliseconds, which must not make a constant rate look variable.
    rounding_ticks = min(1.0, float(frame_ticks) / 4)
    on_grid = np.abs(ticks - np.arange(len(ticks)) * float(frame_ticks)).max() <= rounding_ticks
    if on_grid and last_ticks < 1.5 * frame_ticks:
        return Timing(rate, start_seconds, tick_seconds, None)
    end = ticks[-1] + (last_ticks or max(1, round(frame_ticks)))
    return Timing(rate, start_seconds, tick_seconds, np.append(ticks, end))


def _without_pulldown(ticks: NDArray[np.int64], start_seconds: Fraction, tick_seconds: Fraction) -> Timing | None:
    """Pulldown flags show film frames for three fields and two by turns. Video between them keeps its times."""
    exact_fields = np.diff(ticks) * float(tick_seconds / _NTSC_FIELD_SECONDS)
    fields = exact_fields.round().astype(np.int64)
    if not np.isin(fields, (2, 3)).all() or (np.abs(exact_fields - fields) > 0.1).any():
        return None
    is_late = (fields[:-1] == 3) & (fields[1:] == 2)
    if is_late.sum() < 2 or ((fields[:-1] == 3) & (fields[1:] == 3)).sum() > is_late.sum():
        return None
    if (fields[:-2] != fields[1:-1]).all():  # a muxer has to guess the time of the last frame
        return Timing(_FILM_RATE, start_seconds, tick_seconds, None)
    half_fields = 2 * np.cumsum([0, *fields, 2]) - np.array([0, *is_late, 0, 0])
    rate = _FILM_RATE if 4 * is_late.sum() > len(fields) else 1 / (2 * _NTSC_FIELD_SECONDS)
    return Timing(rate, start_seconds, _NTSC_FIELD_SECONDS / 2, half_fields)


def _exact_ntsc(rate: Fraction) -> Fraction:
    """Undo the rounding of a rate that was stored as a frame's nanoseconds.

    >>> _exact_ntsc(Fraction(19001, 317))
    Fraction(60000, 1001)
    """
    ntsc = Fraction(round(rate) * 1000, 1001)
    return ntsc if abs(ntsc / rate - 1) < 2e-6 else rate
