"""Closed captions, as the triplets of CTA-708: a marker and two bytes, of CTA-608 or of 708's own packets."""

from collections import defaultdict
from fractions import Fraction

from av.container import InputContainer

from nitlift.media.clips.container import codec_name, demux_only, fraction_of

TRACK_CODEC = "eia_608"
_PAIR_SECONDS = Fraction(1001, 30000)
_FIRST_FIELD = 0xFC


def triplets_of(captions: bytes) -> list[bytes]:
    return [captions[at : at + 3] for at in range(0, len(captions) - 2, 3)]


def share(captions: bytes, count: int) -> list[bytes]:
    """Among that many frames, in order, and with CTA-608 first in each.

    >>> share(b"\\xfcab\\xfdcd\\xfeef\\xfegh", 2)
    [b'\\xfcab\\xfeef', b'\\xfdcd\\xfegh']
    """
    kinds = [[each for each in triplets_of(captions) if each[0] & 2 == kind] for kind in (0, 2)]
    return [
        b"".join(b"".join(kind[-(-len(kind) * at // count) : -(-len(kind) * (at + 1) // count)]) for kind in kinds)
        for at in range(count)
    ]


def for_track(captions: bytes) -> bytes:
    """What QuickTime's caption track holds, without the padding: channels 1 and 2 of CTA-608."""
    return b"".join(each for each in triplets_of(captions) if each[0] == _FIRST_FIELD and _says_anything(each))


def passes_track(captions: bytes) -> bool:
    return any(each[0] != _FIRST_FIELD and _says_anything(each) for each in triplets_of(captions))


def _says_anything(triplet: bytes) -> bool:
    return bool(triplet[0] & 4 and (triplet[1] | triplet[2]) & 0x7F)


def read_track(container: InputContainer, start_seconds: Fraction, rate: Fraction) -> dict[int, bytes]:
    """The first caption track, by frame. A sample may hold a whole caption, which goes out one pair at a time."""
    tracks = [s for s in container.streams.subtitles if codec_name(s) == TRACK_CODEC]
    by_frame: dict[int, bytes] = defaultdict(bytes)
    for packet in demux_only(container, tracks[:1]):
        seconds = (packet.pts or 0) * fraction_of(packet.time_base) - start_seconds
        for field in (0, 1):
            for at, triplet in enumerate(each for each in triplets_of(bytes(packet)) if each[0] & 1 == field):
                by_frame[max(0, round((seconds + at * _PAIR_SECONDS) * rate))] += triplet
    return dict(by_frame)
