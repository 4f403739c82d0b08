"""The codecs that clips are written in, and the containers that hold each."""

import math
import os
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache
from typing import Literal, NamedTuple

import av

from nitlift.colour.hdr import HDR_SPACES, HdrSpace
from nitlift.errors import InputError
from nitlift.media.clips.colour_tags import HDR_TRANSFERS, WRITTEN_TRANSFERS
from nitlift.media.clips.encoding.wrappers import WRAPPERS, WRITE_SUFFIXES
from nitlift.media.file_options import STANDARD_OUTPUT, FileOptions
from nitlift.media.frame import OutputSpace

os.environ.setdefault("SVT_LOG", "0")  # SVT-AV1 prints its settings, and has no other switch

Bitstream = Literal["h264", "hevc", "av1"]

_MIN_HDR_BITS = 10
_BUFFER_SECONDS = 2
_TRIAL_SIZE = 256


class RateControl(NamedTuple):
    """The encoder's options behind `--crf` and `--bitrate`."""

    quality: str
    worst: int
    with_bitrate: dict[str, str]
    max_bitrate: float = math.inf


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
    rate_control: RateControl | None = None
    field_encoder: str | None = None
    """The encoder for interlaced pictures, if the codec holds them."""
    bitstream: Bitstream | None = None
    """The syntax of its own HDR metadata and captions, if it has any."""
    hardware_format: str | None = None
    """The pixel format of an encoder on a GPU."""
    packet_filter: str | None = None
    """A bitstream filter that states what the encoder cannot."""

    @property
    def takes_any_order(self) -> bool:
        """Whether a frame's bytes depend on no other. DNxHR starts its search for a quantiser from the last one."""
        return not self.rate_control and self.encoder != "dnxhd"


# Without cpu-independent, the bits that x264 spends depend on memory that it has not written.
_X264_PARAMS = "chromaloc=2:aq-mode=3:cpu-independent=1"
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
    "const-vbv=1:frame-threads=1",  # without both, a rate limit makes the bytes differ from run to run
    "cll=0",  # light levels are not known until the clip is encoded
    "info=0",  # the settings string would say max-cll=0,0
)

_SVT_PARAMS = "tune=0:hbd-mds=1"  # deciding modes in 8 bits leaves every other frame of a slow fade 3 codes off
# SVT-AV1 models a buffer only at low delay. With no limit on its quantiser, it starves the frames after the first.
_SVT_BITRATE = f"{_SVT_PARAMS}:rc=2:pred-struct=1:min-qp=1:max-qp=45"

_MPEG = (".mp4", ".mkv", ".mov", ".ts")
_MASTER = (".mov", ".mxf")
_CRF = RateControl("crf", 51, {})

_HEVC = Codec(
    "hevc",
    "libx265",
    {"preset": "fast", "crf": "12", "profile": "main10", "x265-params": ":".join(_X265_PARAMS)},
    (2, 2),
    _MPEG,
    min_size=(32, 32),  # the least coding tree block from level 5 on; x265 crashes on less
    ringing_pq=0.04,
    reorder_frames=2,  # a pyramid of B-frames
    rate_control=_CRF,
    bitstream="hevc",
)
_PRORES = Codec("prores-422", "prores_ks", {"profile": "standard"}, (1, 2), _MASTER, field_encoder="prores_ks")
_PRORES_4444 = replace(_PRORES, name="prores-4444", options={"profile": "4444"}, subsampling=(1, 1), keeps_alpha=True)
_LOSSLESS = Codec("raw-422", "rawvideo", {}, (1, 2), (STANDARD_OUTPUT,), ringing_pq=0, field_encoder="rawvideo")

CODECS = {
    codec.name: codec
    for codec in (
        _HEVC,
        replace(
            _HEVC,
            name="hevc-nvenc",
            encoder="hevc_nvenc",
            options={"preset": "p6", "profile": "main10", "rc": "vbr", "cq": "16", "bf": "0", "spatial-aq": "1"},
            min_size=(144, 144),
            reorder_frames=0,
            rate_control=RateControl("cq", 51, {"rc": "cbr"}),
            hardware_format="p010le",
            packet_filter="hevc_metadata=chroma_sample_loc_type=2",
        ),
        Codec(
            "h264",
            "libx264",
            {"preset": "fast", "crf": "14", "profile": "high", "x264-params": _X264_PARAMS},
            (2, 2),
            _MPEG,
            bits=8,
            reorder_frames=2,
            rate_control=_CRF,
            field_encoder="libx264",
            bitstream="h264",
        ),
        Codec(
            "av1",
            "libsvtav1",
            {"preset": "8", "crf": "14", "chroma_sample_location": "topleft", "svtav1-params": _SVT_PARAMS},
            (2, 2),
            (".mp4", ".mkv"),
            min_size=(64, 64),
            ringing_pq=0.04,
            rate_control=RateControl("crf", 63, {"svtav1-params": _SVT_BITRATE}, max_bitrate=100_000_000),
            bitstream="av1",
        ),
        _PRORES,
        # With fields, prores_aw reads past the picture at some heights.
        replace(_PRORES, name="prores-422hq", encoder="prores_aw", options={"profile": "3"}),
        _PRORES_4444,
        replace(_PRORES_4444, name="prores-4444xq", options={"profile": "4444xq"}),
        Codec("dnxhr-hqx", "dnxhd", {"profile": "dnxhr_hqx"}, (1, 2), _MASTER, min_size=(256, 120)),
        Codec("dnxhr-444", "dnxhd", {"profile": "dnxhr_444"}, (1, 1), _MASTER, min_size=(256, 120)),
        replace(
            _LOSSLESS,
            name="ffv1",
            encoder="ffv1",
            field_encoder="ffv1",
            options={"level": "3", "g": "1", "slicecrc": "1"},
            suffixes=(".mkv",),
            min_size=(16, 16),
        ),
        _LOSSLESS,
        replace(_LOSSLESS, name="raw-420", subsampling=(2, 2)),
        replace(_LOSSLESS, name="raw-444", subsampling=(1, 1)),
    )
}


def check_output(suffix: str, codec: str | None, space: OutputSpace, options: FileOptions | None = None) -> Codec:
    """The codec to write with, which None leaves to the suffix, set to the options. Refuses what cannot be written."""
    suffix, options = suffix.lower(), options or FileOptions()
    if suffix not in WRAPPERS:
        raise InputError(f"clips are written as {', '.join(WRITE_SUFFIXES)}, not {suffix!r}")
    is_hdr = isinstance(space, HdrSpace)
    name = codec or (WRAPPERS[suffix].hdr_codec if is_hdr else WRAPPERS[suffix].sdr_codec)
    fitting = [known for known in CODECS.values() if suffix in known.suffixes]
    fitting = [known for known in fitting if known.bits >= _MIN_HDR_BITS or not is_hdr]
    choices = f"for {suffix}, choose from {', '.join(known.name for known in fitting)}"
    if not (chosen := CODECS.get(name)):
        raise InputError(f"unknown codec {name!r}; {choices}")
    if suffix not in chosen.suffixes:
        raise InputError(f"{name} is written to {', '.join(chosen.suffixes)}, not {suffix}; {choices}")
    if chosen not in fitting:
        raise InputError(f"{name} has {chosen.bits} bits, and HDR needs {_MIN_HDR_BITS}; {choices}")
    if options.depth not in (None, chosen.bits):
        depths = ", ".join(f"{known.name} ({known.bits})" for known in fitting)
        raise InputError(f"{name} has {chosen.bits} bits, not {options.depth}; for {suffix}, choose from {depths}")
    if space.transfer not in WRITTEN_TRANSFERS:
        names = ", ".join(known.name for known in HDR_SPACES.values() if known.transfer in HDR_TRANSFERS)
        raise InputError(f"a clip cannot hold {space.name}; choose from {names}, or write stills")
    if chosen.hardware_format and not _opens(chosen.encoder, chosen.hardware_format):
        others = ", ".join(known.name for known in fitting if not known.hardware_format)
        raise InputError(f"{name} needs an NVIDIA GPU with NVENC and its driver, and none works here; use {others}")
    return _with_rate(chosen, options)


def _with_rate(codec: Codec, options: FileOptions) -> Codec:
    if options.crf is None and not options.bitrate:
        return codec
    if not (control := codec.rate_control):
        names = ", ".join(known.name for known in CODECS.values() if known.rate_control)
        raise InputError(f"{codec.name} takes no --crf or --bitrate; {names} do")
    if options.bitrate:
        if options.bitrate > control.max_bitrate:
            most, asked = (f"{bits / 1e6:g}M" for bits in (control.max_bitrate, options.bitrate))
            raise InputError(f"--bitrate must be at most {most} for {codec.name}, not {asked}")
        rates = {"b": options.bitrate, "maxrate": options.bitrate, "bufsize": _BUFFER_SECONDS * options.bitrate}
        others = {name: value for name, value in codec.options.items() if name != control.quality}
        return replace(codec, options=others | {name: str(bits) for name, bits in rates.items()} | control.with_bitrate)
    if not 1 <= (options.crf or 0) <= control.worst:
        raise InputError(f"--crf must be from 1 to {control.worst} for {codec.name}, not {options.crf:g}")
    return replace(codec, options=codec.options | {control.quality: f"{options.crf:g}"})


@cache
def _opens(encoder: str, pixel_format: str) -> bool:
    try:
        context = av.CodecContext.create(encoder, "w")
        assert isinstance(context, av.VideoCodecContext)
        context.width = context.height = _TRIAL_SIZE
        context.pix_fmt, context.time_base = pixel_format, Fraction(1, 25)
        context.open()
    except (av.FFmpegError, ValueError):
        return False
    return True
