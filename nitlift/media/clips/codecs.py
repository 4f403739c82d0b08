"""The codecs that clips are written in, and the containers that hold each."""

from dataclasses import dataclass

from nitlift.colour.hdr import HDR_SPACES, HdrSpace
from nitlift.errors import InputError
from nitlift.media.clips.tags import HDR_TRANSFERS, WRITTEN_TRANSFERS
from nitlift.media.frame import OutputSpace

MUXERS = {".mp4": "mp4", ".mkv": "matroska", ".mov": "mov"}
WRITE_SUFFIXES = tuple(MUXERS)
_DEFAULT_HDR_CODECS = {".mp4": "hevc", ".mkv": "hevc", ".mov": "prores-422hq"}
_DEFAULT_SDR_CODECS = {".mp4": "h264", ".mkv": "h264", ".mov": "prores-422hq"}
_MIN_HDR_BITS = 10


@dataclass(frozen=True)
class Codec:
    """A narrow-range Y'CbCr codec."""

    name: str
    encoder: str
    options: dict[str, str]
    subsampling: tuple[int, int]
    """Luma samples to a chroma sample: down, across."""
    suffixes: tuple[str, ...] = (".mov",)
    bits: int = 10
    keeps_alpha: bool = False
    min_size: tuple[int, int] = (1, 1)
    """Width, height."""
    ringing_pq: float = 0.02
    """How far a decoded channel overshoots at a hard edge."""
    reorder_frames: int = 0
    """How far decoding runs ahead of presentation."""


_X265_PARAMS = (
    "log-level=none",
    "repeat-headers=1",
    "open-gop=0",
    "chromaloc=2",
    "aq-mode=3",  # spends bits on flat and dark areas, where bands would show
    "sao=0",  # it smooths away the grain and dither that hide them
    "cbqpoffs=-3:crqpoffs=-3",  # BT.2020 PQ leaves chroma few codes, and its errors are what pass the peak
    "pbratio=1",  # coarser B-frames leave a moving highlight's prediction error uncorrected
    "rc-lookahead=3:bframes=2:ref=2",  # each frame held costs memory
    "cll=0",  # light levels are not known until the clip is encoded
    "info=0",  # the settings string would say max-cll=0,0
)

CODECS = {
    codec.name: codec
    for codec in (
        Codec(
            "hevc",
            "libx265",
            {"preset": "fast", "crf": "12", "profile": "main10", "x265-params": ":".join(_X265_PARAMS)},
            (2, 2),
            WRITE_SUFFIXES,
            min_size=(16, 16),
            ringing_pq=0.04,
            reorder_frames=2,  # a pyramid of B-frames
        ),
        Codec(
            "h264",
            "libx264",
            {"preset": "fast", "crf": "14", "profile": "high", "x264-params": "chromaloc=2:aq-mode=3"},
            (2, 2),
            WRITE_SUFFIXES,
            bits=8,
            reorder_frames=2,
        ),
        Codec("prores-422", "prores_ks", {"profile": "standard"}, (1, 2)),
        Codec("prores-422hq", "prores_aw", {"profile": "3"}, (1, 2)),
        Codec("prores-4444", "prores_ks", {"profile": "4444"}, (1, 1), keeps_alpha=True),
        Codec("prores-4444xq", "prores_ks", {"profile": "4444xq"}, (1, 1), keeps_alpha=True),
        Codec("dnxhr-hqx", "dnxhd", {"profile": "dnxhr_hqx"}, (1, 2), min_size=(256, 120)),
        Codec("dnxhr-444", "dnxhd", {"profile": "dnxhr_444"}, (1, 1), min_size=(256, 120)),
    )
}


def check_output(suffix: str, codec: str | None, space: OutputSpace) -> Codec:
    """The codec to write with, which None leaves to the suffix. Refuses what cannot be written."""
    suffix = suffix.lower()
    if suffix not in MUXERS:
        raise InputError(f"clips are written as {', '.join(WRITE_SUFFIXES)}, not {suffix!r}")
    is_hdr = isinstance(space, HdrSpace)
    name = codec or (_DEFAULT_HDR_CODECS if is_hdr else _DEFAULT_SDR_CODECS)[suffix]
    offered = [known.name for known in CODECS.values() if known.bits >= _MIN_HDR_BITS or not is_hdr]
    if name not in offered:
        raise InputError(f"unknown codec {name!r}; choose from {', '.join(offered)}")
    if suffix not in CODECS[name].suffixes:
        raise InputError(f"{name} is written to {', '.join(CODECS[name].suffixes)}, not {suffix}")
    if space.transfer not in WRITTEN_TRANSFERS:
        names = ", ".join(known.name for known in HDR_SPACES.values() if known.transfer in HDR_TRANSFERS)
        raise InputError(f"a clip cannot hold {space.name}; choose from {names}, or write stills")
    return CODECS[name]
