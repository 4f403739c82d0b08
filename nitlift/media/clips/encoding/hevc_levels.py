"""The levels and tiers of HEVC (ITU-T H.265, annex A), and the rate limits that keep a stream within one."""

from fractions import Fraction
from typing import NamedTuple

from nitlift.media.frame import Note

# The level; the most luma samples in a picture and in a second; and the most Mb/s in the Main and High tiers. A full
# buffer holds one second at that rate. Level 1 is left out, since its buffer does not.
_LIMITS = (
    (2.0, 122_880, 3_686_400, (1.5,)),
    (2.1, 245_760, 7_372_800, (3,)),
    (3.0, 552_960, 16_588_800, (6,)),
    (3.1, 983_040, 33_177_600, (10,)),
    (4.0, 2_228_224, 66_846_720, (12, 30)),
    (4.1, 2_228_224, 133_693_440, (20, 50)),
    (5.0, 8_912_896, 267_386_880, (25, 100)),
    (5.1, 8_912_896, 534_773_760, (40, 160)),
    (5.2, 8_912_896, 1_069_547_520, (60, 240)),
    (6.0, 35_651_584, 1_069_547_520, (60, 240)),
    (6.1, 35_651_584, 2_139_095_040, (120, 480)),
    (6.2, 35_651_584, 4_278_190_080, (240, 800)),
)
_USUAL_LEVEL = 5.1  # with the Main tier, what UHD televisions decode
# Grain takes about a bit a pixel at the default quality, and a small picture takes more.
_LEAST_ROOM_BITRATE, _MOST_ROOM_BITRATE = 6_000_000, 40_000_000
_PIECE_BUFFER_SECONDS = Fraction(1, 2)


class Level(NamedTuple):
    number: float
    is_high_tier: bool
    max_bitrate: int

    @property
    def is_usual(self) -> bool:
        return self.number <= _USUAL_LEVEL and not self.is_high_tier

    def rate_limits(self, piece_seconds: Fraction | None) -> tuple[int, int]:
        """The most bits in a second, and in the encoder's buffer.

        Each piece of a longer clip starts with a full buffer, which the piece before it must have refilled from its
        own rate. So pieces have a smaller buffer, and a rate that is lower by one buffer a piece.
        """
        if not piece_seconds:
            return self.max_bitrate, self.max_bitrate
        buffer_bits = self.max_bitrate * min(_PIECE_BUFFER_SECONDS, piece_seconds / 2)
        return int(self.max_bitrate - buffer_bits / piece_seconds), int(buffer_bits)


def choose_level(width: int, height: int, rate: Fraction, bitrate: int, note: Note) -> Level | None:
    """The least that holds the picture and the bit rate, among the usual ones if any does. A bit rate of 0
    stands for constant quality.

    >>> choose_level(1920, 1080, Fraction(25), 30_000_000, print)
    Level(number=5.1, is_high_tier=False, max_bitrate=40000000)
    """
    width, height = width + -width % 8, height + -height % 8  # whole coding blocks count
    needed = bitrate or min(max(int(width * height * rate), _LEAST_ROOM_BITRATE), _MOST_ROOM_BITRATE)
    fitting = [
        Level(number, bool(tier), round(megabits * 1e6))
        for number, samples, samples_a_second, tiers in _LIMITS
        if max(width * height, max(width, height) ** 2 / 8) <= samples and width * height * rate <= samples_a_second
        for tier, megabits in enumerate(tiers)
        if needed <= megabits * 1e6
    ]
    if usual := next((level for level in fitting if level.is_usual), None):
        return usual
    if not fitting:
        note("no level of HEVC holds this size, frame rate and bit rate, so few players will decode it")
        return None
    level, tier = fitting[0], "High" if fitting[0].is_high_tier else "Main"
    note(f"the HEVC needs level {level.number:g}, {tier} tier; many players stop at level 5.1, Main tier, with 40 Mb/s")
    return level
