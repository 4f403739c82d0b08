"""Writes AVIF and JPEG XL, the compact stills that browsers show as HDR by their tags alone."""

import io
from fractions import Fraction
from pathlib import Path

import av
import OpenImageIO as oiio
import torch
from av.video.frame import VideoFrame
from av.video.reformatter import ColorRange
from av.video.stream import VideoStream
from torch.nn import functional

from nitlift.colour.primaries import BT2020_LUMA
from nitlift.colour.ycbcr import YCbCrFormat
from nitlift.errors import InputError
from nitlift.kernels.ycbcr_kernels import rgb_to_planes
from nitlift.media.clips.colour_tags import BT2020_MATRIX
from nitlift.media.clips.container import packet_of
from nitlift.media.clips.decoding.integrity import is_whole
from nitlift.media.clips.encoding.encode import svt_parallelism
from nitlift.media.clips.encoding.hdr_metadata import StaticMetadata
from nitlift.media.clips.patches.messages import add_to_sample
from nitlift.media.clips.pixels import sample_type, samples
from nitlift.media.frame import Frame, OutputSpace
from nitlift.media.stills.credits import add_credits, xmp_packet
from nitlift.media.stills.library import Samples, cut_short, write_parts
from nitlift.media.stills.tags import cicp_codes

_AVIF_LAYOUT = YCbCrFormat(BT2020_LUMA, 10, full_range=True, dithered=True)
_AVIF_OPTIONS = {"preset": "6", "crf": "3"}
_AVIF_MIN_SIDE, _AVIF_MAX_HEIGHT = 4, 8704
_JXL_DISTANCE = 0.1  # at 0.5, which is ample for SDR, noisy shadows stray by 4 ΔE and leave the gamut


def write_avif(path: Path, frame: Frame, space: OutputSpace, metadata: StaticMetadata | None, text: str) -> None:
    """In 4:2:0, which is all that SVT-AV1 encodes. Chroma is centred, since libavif takes it so whatever is stated."""
    (height, width), file = frame.signal.shape[1:], io.BytesIO()
    if min(width, height) < _AVIF_MIN_SIDE or height > _AVIF_MAX_HEIGHT:
        raise InputError(f"AVIF cannot be encoded at {width}x{height}; write .jxl")
    luma = rgb_to_planes(frame.signal, _AVIF_LAYOUT)[0]
    chroma = rgb_to_planes(functional.avg_pool2d(frame.signal, 2, ceil_mode=True), _AVIF_LAYOUT)[1:]
    picture = VideoFrame(width, height, "yuv420p10le")
    for target, plane in zip(picture.planes, (luma, *chroma), strict=True):
        samples(target, sample_type(picture.format))[:] = plane.numpy()
    with av.open(file, "w", "avif") as container:
        stream = container.add_stream("libsvtav1", 1, time_base=Fraction(1))
        assert isinstance(stream, VideoStream)
        context = stream.codec_context
        context.width, context.height, context.pix_fmt = width, height, picture.format.name
        parallelism = svt_parallelism(torch.get_num_threads())
        context.options = {**_AVIF_OPTIONS, "svtav1-params": f"avif=1:hbd-mds=1:{parallelism}"}
        for tagged in (context, picture):
            tagged.color_primaries, tagged.color_trc = cicp_codes(space)
            tagged.colorspace, tagged.color_range = BT2020_MATRIX, ColorRange.JPEG
        (encoded,) = stream.encode(picture) + stream.encode(None)
        packet = packet_of(add_to_sample(bytes(encoded), "av1", metadata.messages("av1") if metadata else []))
        packet.stream, packet.pts, packet.dts, packet.is_keyframe = stream, 0, 0, True
        container.mux(packet)
    path.write_bytes(file.getvalue() + _box(b"free", text.encode()))


def write_jxl(path: Path, pixels: Samples, spec: oiio.ImageSpec, frame: Frame, space: OutputSpace, text: str) -> None:
    spec.attribute("CICP", "int[4]", (*cicp_codes(space), 0, 1))
    spec.attribute("jpegxl:distance", _JXL_DISTANCE)
    spec.attribute("jpegxl:compress_boxes", 0)
    spec.attribute("jpegxl:xmp_box", 0)  # the library's has no caption or keywords
    add_credits(spec, frame.metadata.credits)
    write_parts(path, "jpegxl", [spec], iter([pixels]))
    with path.open("rb+") as file:
        if not is_whole(file, "mov"):
            raise cut_short()
        file.seek(0, io.SEEK_END)
        file.write(_box(b"xml ", xmp_packet(frame.metadata.credits)) + _box(b"free", text.encode()))


def _box(kind: bytes, body: bytes) -> bytes:
    return (8 + len(body)).to_bytes(4) + kind + body
