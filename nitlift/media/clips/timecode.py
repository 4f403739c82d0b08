"""SMPTE ST 12-1 timecode, as a count of frames since midnight and back."""

import re
from dataclasses import astuple, dataclass
from fractions import Fraction

_PATTERN = re.compile(r"(\d\d):([0-5]\d):([0-5]\d)([:;.])(\d{2,3})", re.ASCII)


@dataclass(frozen=True)
class Timecode:
    count: int
    labels_a_second: int
    dropped_a_minute: int
    """The labels skipped at the start of each minute but every tenth: 2 at 29.97 drop-frame."""

    def after(self, frames: int) -> str:
        """The label that many frames later.

        >>> parse_timecode("00:00:59;29", Fraction(30000, 1001)).after(1)
        '00:01:00;02'
        """
        dropped = self.dropped_a_minute
        short_minute = 60 * self.labels_a_second - dropped
        tens, within_ten = divmod(self.count + frames, 10 * short_minute + dropped)
        skipped = dropped * (9 * tens + max(0, within_ten - dropped) // short_minute)
        seconds, frame = divmod(self.count + frames + skipped, self.labels_a_second)
        clock = f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
        return f"{clock}{';' if dropped else ':'}{frame:02}"

    def scaled(self, ratio: Fraction) -> "Timecode":
        """The same moment, where that many frames take the place of each. Film has no drop-frame.

        >>> start = parse_timecode("01:00:00;15", Fraction(30000, 1001))
        >>> start.scaled(Fraction(2)).after(1), start.scaled(Fraction(4, 5)).after(0)
        ('01:00:00;31', '01:00:00:12')
        """
        if ratio.denominator == 1:
            return Timecode(*(value * ratio.numerator for value in astuple(self)))
        labelled = parse_timecode(self.after(0).replace(";", ":"), Fraction(self.labels_a_second))
        assert labelled
        return Timecode(round(labelled.count * ratio), round(self.labels_a_second * ratio), 0)


def parse_timecode(label: str, rate: Fraction) -> Timecode | None:
    """None if that is no timecode at this rate."""
    match = _PATTERN.fullmatch(label)
    if not match:
        return None
    hours, minutes, seconds, frame = (int(match[group]) for group in (1, 2, 3, 5))
    labels_a_second, drops = round(rate), match[4] != ":"
    if frame >= labels_a_second or (drops and labels_a_second % 30):
        return None
    dropped = labels_a_second // 15 if drops else 0
    minutes += 60 * hours
    count = (60 * minutes + seconds) * labels_a_second + frame - dropped * (minutes - minutes // 10)
    return Timecode(count, labels_a_second, dropped)
