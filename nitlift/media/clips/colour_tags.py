"""What a clip's colour tags mean. The numbers are the code points of ITU-T H.273."""

import io
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import av
from av.video.codeccontext import VideoCodecContext
from av.video.frame import VideoFrame
from av.video.reformatter import ColorRange
from av.video.stream import VideoStream
from torch import Tensor

from nitlift.colour import primaries
from nitlift.colour.hdr import HdrTransfer, tagged_hdr_space
from nitlift.colour.primaries import Primaries
from nitlift.colour.sdr import REC709, SDR_SPACES, SdrSpace, bt1886, gamma_curve, linear
from nitlift.colour.transfer import srgb_decode
from nitlift.colour.ycbcr import BT601_LUMA
from nitlift.errors import InputError
from nitlift.media.frame import InputSpace

UNSPECIFIED = 2
BT709_MATRIX, BT2020_MATRIX = 1, 9
HDR_TRANSFERS: dict[HdrTransfer, int] = {"pq": 16, "hlg": 18}
WRITTEN_TRANSFERS = dict([("bt1886", 1), *HDR_TRANSFERS.items()])

_ILLUMINANT_C = (0.310, 0.316)
_PRIMARIES = {
    1: primaries.BT709,
    UNSPECIFIED: primaries.BT709,
    4: Primaries((0.67, 0.33), (0.21, 0.71), (0.14, 0.08), _ILLUMINANT_C),
    5: primaries.BT601_625,
    6: primaries.BT601_525,
    7: primaries.BT601_525,
    8: Primaries((0.681, 0.319), (0.243, 0.692), (0.145, 0.049), _ILLUMINANT_C),
    9: primaries.BT2020,
    11: primaries.P3_D65._replace(white=(0.314, 0.351)),
    12: primaries.P3_D65,
    22: Primaries((0.630, 0.340), (0.295, 0.605), (0.155, 0.077)),
}
_CURVES: dict[int, Callable[[Tensor], Tensor]] = {
    # These name the camera curves of BT.709, BT.601, ST 240, xvYCC, BT.1361 and BT.2020: one display for all.
    **dict.fromkeys((1, UNSPECIFIED, 6, 7, 11, 12, 14, 15), bt1886),
    4: SDR_SPACES["gamma22"].to_linear,
    5: gamma_curve(2.8),
    8: linear,
    13: srgb_decode,
}
_LUMA_WEIGHTS = {
    BT709_MATRIX: primaries.BT709_LUMA,
    4: (0.30, 0.59, 0.11),
    5: BT601_LUMA,
    6: BT601_LUMA,
    7: (0.212, 0.701, 0.087),
    BT2020_MATRIX: primaries.BT2020_LUMA,
}
_SD_WIDTHS = (352, 480, 528, 544, 640, 704, 720, 768)
_SD_HEIGHTS = (480, 486, 512, 576, 608)
_SD_QUARTER_SIZES = ((320, 240), (352, 240), (352, 288))

_LEFT = (0.5, 0.0)  # MPEG-2's siting, and the default of every later codec
_MATROSKA_SITING = re.compile(rb"\x55\xb7\x81([\x01\x02])\x55\xb8\x81([\x01-\x03])")


class Tags(NamedTuple):
    primaries: int
    transfer: int
    matrix: int
    range: int
    """FFmpeg's ColorRange."""

    @classmethod
    def of(cls, tagged: VideoFrame | VideoCodecContext) -> "Tags":
        # 0 is reserved, or means R'G'B', which the pixel format tells. ProRes uses it for unknown.
        codes = (tagged.color_primaries, tagged.color_trc, tagged.colorspace)
        colour_primaries, transfer, matrix = (UNSPECIFIED if code in (0, 3) else code for code in codes)
        return cls(colour_primaries, transfer, matrix, tagged.color_range)

    def completed_by(self, other: "Tags") -> "Tags":
        blanks = (UNSPECIFIED, UNSPECIFIED, UNSPECIFIED, ColorRange.UNSPECIFIED)
        return Tags(
            *(theirs if ours == blank else ours for ours, theirs, blank in zip(self, other, blanks, strict=True))
        )


def primaries_code(wanted: Primaries | None) -> int:
    return next(code for code, known in _PRIMARIES.items() if known == wanted)


def tagged_space(path: Path, tags: Tags) -> InputSpace | None:
    """None for HDR whose primaries are unknown."""
    for transfer, code in HDR_TRANSFERS.items():
        if code == tags.transfer:
            gamut = primaries.BT2020 if tags.primaries == UNSPECIFIED else _PRIMARIES.get(tags.primaries)
            return tagged_hdr_space(transfer, gamut) if gamut else None
    for kind, code, known in (
        ("transfer", tags.transfer, _CURVES),
        ("primaries", tags.primaries, _PRIMARIES),
    ):
        if code not in known:
            raise InputError(f"{path}: its {kind} tag ({code}) is not one nitlift knows; pass --input-space")
    return _shared_space(SdrSpace(_CURVES[tags.transfer], _PRIMARIES[tags.primaries]))


@cache
def _shared_space(space: SdrSpace) -> SdrSpace:
    """One object for each space, so that callers may compare by identity."""
    return REC709 if space == REC709 else space


def luma_weights(path: Path, tags: Tags, width: int, height: int, is_hdr: bool) -> tuple[float, float, float]:
    if tags.matrix in _LUMA_WEIGHTS:
        return _LUMA_WEIGHTS[tags.matrix]
    if tags.matrix != UNSPECIFIED:
        raise InputError(f"{path}: its Y'CbCr matrix ({tags.matrix} in ITU-T H.273) is not supported")
    if tags.primaries in _LUMA_WEIGHTS:  # a standard has the same number in both tables
        return _LUMA_WEIGHTS[tags.primaries]
    if is_hdr or tags.transfer in HDR_TRANSFERS.values():
        return primaries.BT2020_LUMA
    is_sd = (width in _SD_WIDTHS and height in _SD_HEIGHTS) or (width, height) in _SD_QUARTER_SIZES
    return BT601_LUMA if is_sd else primaries.BT709_LUMA


def matroska_header(video: VideoStream) -> bytes:
    """What FFmpeg would write for the stream, or nothing. It shows what PyAV has no attribute for."""
    header = io.BytesIO()
    with av.open(header, "w", format="matroska") as muxer:
        if video.codec_context.name not in muxer.supported_codecs or video.codec_context.name == "rawvideo":
            return b""
        muxer.add_stream_from_template(video, opaque=True)
        muxer.start_encoding()
    return header.getvalue()


def chroma_siting(header: bytes) -> tuple[float, float]:
    """From a `matroska_header`: where a halved chroma sample lies between its luma samples, down and across."""
    match = _MATROSKA_SITING.search(header)
    return ((match[2][0] - 1) / 2, (match[1][0] - 1) / 2) if match else _LEFT
