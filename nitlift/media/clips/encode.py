"""Encoding frames into a movie that holds the picture alone, at a constant rate."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import torch
from av.codec.context import Flags
from av.container import OutputContainer
from av.packet import Packet
from av.video.codeccontext import VideoCodecContext
from av.video.frame import VideoFrame
from av.video.reformatter import ColorRange
from av.video.stream import VideoStream
from torch import Tensor

from nitlift.colour.hdr import HdrSpace
from nitlift.colour.primaries import BT709_LUMA, BT2020_LUMA
from nitlift.colour.transfer import pq_encode
from nitlift.colour.ycbcr import YCbCrFormat, YCbCrPicture
from nitlift.errors import InputError
from nitlift.kernels.ycbcr import rgb_to_planes
from nitlift.media.clips.codecs import Codec
from nitlift.media.clips.container import file_url
from nitlift.media.clips.headroom import limit_luma
from nitlift.media.clips.interlace import flagged
from nitlift.media.clips.pixels import SUBSAMPLING_NAMES, sample_type, samples
from nitlift.media.clips.tags import BT709_MATRIX, BT2020_MATRIX, WRITTEN_TRANSFERS, primaries_code
from nitlift.media.clips.target import Target
from nitlift.media.frame import FieldOrder, OutputSpace

_KEYFRAME_SECONDS = 2
_MAX_ASPECT_TERM = 10000  # HEVC gives each term 16 bits
_CUTREE_MIN_WIDTH = 64  # on narrower pictures, x265's cutree writes outside its buffers
_DNXHR_FORMAT_BYTE, _DNXHR_BT2020 = 0x2C, 0b010  # the colour volume field of SMPTE ST 2019-1
FIELD_ORDERS = {None: 1, "top": 4, "bottom": 5}  # AVFieldOrder, for fields that are interleaved
_SVT_MAX_LEVEL = 6  # of parallelism

Lower = Callable[[YCbCrPicture], None]


class Raster(NamedTuple):
    """What the first frame decides."""

    size: tuple[int, int]
    pixel_aspect: Fraction
    with_alpha: bool
    field_order: FieldOrder | None


def coded_size(codec: Codec, width: int, height: int, *, is_interlaced: bool = False) -> tuple[int, int]:
    """The least width and height that the codec holds and the picture fits."""
    down, across = codec.subsampling
    down *= 1 + is_interlaced
    return max(width + -width % across, codec.min_size[0]), max(height + -height % down, codec.min_size[1])


def keyframe_spacing(rate: Fraction) -> int:
    return max(1, round(_KEYFRAME_SECONDS * rate))


def coded_layout(codec: Codec, space: OutputSpace) -> YCbCrFormat:
    is_hdr = isinstance(space, HdrSpace)
    luma = BT2020_LUMA if is_hdr else BT709_LUMA
    return YCbCrFormat(luma, codec.bits, full_range=False, subsampling=codec.subsampling, dithered=is_hdr)


def open_movie(path: Path, target: Target) -> OutputContainer:
    timescale, muxer = str(target.rate.numerator), "mov" if ".mov" in target.codec.suffixes else "mp4"
    options = {"video_track_timescale": timescale, "movie_timescale": timescale}
    return av.open(file_url(path), "w", format=muxer, container_options=options)


class Pictures:
    """Makes frames into FFmpeg's pictures, of the codec's size and pixel format."""

    def __init__(self, target: Target, raster: Raster) -> None:
        codec, space = target.codec, target.space
        self._codec, self._space, self._raster = codec, space, raster
        mastering = target.hdr10_mastering
        self._peak_pq = float(pq_encode(torch.tensor(float(mastering.peak_nits)))) if mastering else None
        self._layout = coded_layout(codec, space)
        self.size = coded_size(codec, *raster.size, is_interlaced=raster.field_order is not None)
        depth = "" if codec.bits == 8 else f"{codec.bits}le"
        self._pixel_format = f"yuv{'a' * raster.with_alpha}{SUBSAMPLING_NAMES[codec.subsampling]}p{depth}"

    def describe(self, context: VideoCodecContext) -> None:
        context.width, context.height = self.size
        context.pix_fmt = self._codec.hardware_format or self._pixel_format
        context.sample_aspect_ratio = self._raster.pixel_aspect.limit_denominator(_MAX_ASPECT_TERM)
        context.field_order = FIELD_ORDERS[self._raster.field_order]
        self._tag(context)

    def make(self, signal: Tensor | YCbCrPicture, alpha: Tensor | None, lower: Lower | None = None) -> VideoFrame:
        """Planes are of the coded size and layout, and are changed."""
        if isinstance(signal, Tensor):
            signal = YCbCrPicture(self._planes(self._padded(signal)), self._layout)
        if self._peak_pq:
            limit_luma(signal, self._peak_pq, self._codec.ringing_pq)
        if lower:
            lower(signal)
        planes = list(signal.planes)
        if self._raster.with_alpha:
            opacity = torch.ones(planes[0].shape) if alpha is None else alpha.clamp(0, 1)
            planes.append((self._padded(opacity[None])[0] * (2**self._codec.bits - 1)).round().to(torch.int16))
        picture = VideoFrame(*self.size, self._pixel_format)
        for target, plane in zip(picture.planes, planes, strict=True):
            samples(target, sample_type(picture.format))[:] = plane.numpy()
        if self._raster.field_order:
            picture = flagged(picture, self._raster.field_order)
        self._tag(picture)
        return picture

    def _planes(self, signal: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        if not self._raster.field_order or self._codec.subsampling[0] == 1:
            return rgb_to_planes(signal, self._layout)
        top, bottom = (rgb_to_planes(signal[:, first::2], self._layout) for first in (0, 1))  # each has its own chroma
        luma, cb, cr = (torch.stack(fields, 1).flatten(0, 1) for fields in zip(top, bottom, strict=True))
        return luma, cb, cr

    def _tag(self, tagged: VideoFrame | VideoCodecContext) -> None:
        tagged.color_primaries = primaries_code(self._space.primaries)
        assert self._space.transfer
        tagged.color_trc = WRITTEN_TRANSFERS[self._space.transfer]
        tagged.colorspace = BT2020_MATRIX if isinstance(self._space, HdrSpace) else BT709_MATRIX
        tagged.color_range = ColorRange.MPEG

    def _padded(self, picture: Tensor) -> Tensor:
        right, bottom = self.size[0] - picture.shape[2], self.size[1] - picture.shape[1]
        return torch.nn.functional.pad(picture, (0, right, 0, bottom), "replicate") if right or bottom else picture


class Encoder:
    """Frame n has the timestamp n / rate. True times are given to the packets when they are remuxed."""

    def __init__(self, path: Path, target: Target, raster: Raster) -> None:
        self._codec = codec = target.codec
        self._is_hdr, self._frame_seconds = isinstance(target.space, HdrSpace), 1 / target.rate
        self._frame_count = self._packet_count = 0
        self.pictures = Pictures(target, raster)

        self._container = open_movie(path, target)
        threads, options = torch.get_num_threads(), dict(codec.options)
        if "x265-params" in options:  # left alone, it starts a thread for each CPU of the machine
            options["x265-params"] += f":pools={threads}" + ":cutree=0" * (self.pictures.size[0] < _CUTREE_MIN_WIDTH)
        if "x264-params" in options and raster.field_order:  # it takes the frames' own order only after the first
            options["x264-params"] += f":{raster.field_order[0]}ff=1"
        if "svtav1-params" in options:  # likewise
            options["svtav1-params"] += f":lp={min(threads.bit_length(), _SVT_MAX_LEVEL)}"
        encoder = (raster.field_order and codec.field_encoder) or codec.encoder
        stream = self._container.add_stream(encoder, target.rate, options, time_base=self._frame_seconds)
        assert isinstance(stream, VideoStream)
        self._stream = stream
        context = stream.codec_context
        if "x265-params" not in options:
            context.thread_count = threads
        if codec.encoder.startswith("prores"):  # within a frame it threads only its search; the bytes are the same
            context.thread_type = "FRAME"
        if raster.field_order:
            context.flags |= Flags.interlaced_dct | Flags.interlaced_me
        context.gop_size = keyframe_spacing(target.rate)
        self.pictures.describe(context)
        try:
            context.open()
        except av.FFmpegError as error:
            size = "{}x{}".format(*raster.size)
            raise InputError(f"{codec.name} cannot encode {size} at {target.rate} frames a second") from error

    def encode(self, picture: VideoFrame) -> None:
        picture.pts, picture.duration, picture.time_base = self._frame_count, 1, self._frame_seconds
        self._frame_count += 1
        self._mux(self._stream.encode(picture))

    def finish(self) -> None:
        self._mux(self._stream.encode(None))
        self._container.close()

    def close(self) -> None:
        with suppress(av.FFmpegError):  # a full disk fails again here, and would hide the first error
            self._container.close()

    def _mux(self, packets: list[Packet[VideoStream]]) -> None:
        for packet in packets:
            if self._codec.encoder == "dnxhd" and self._is_hdr:
                # FFmpeg always says BT.709 here, and decoders believe it over the container.
                memoryview(packet)[_DNXHR_FORMAT_BYTE] |= _DNXHR_BT2020
            # x265's own decoding times are garbage in a clip of one or two frames.
            packet.dts = self._packet_count - self._codec.reorder_frames
            packet.duration = 1
            self._packet_count += 1
            self._container.mux(packet)
