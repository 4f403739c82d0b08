"""Encoding frames into a movie that holds the picture alone, at a constant rate."""

from __future__ import annotations

from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import torch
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
from nitlift.media.clips.overshoot import Overshoot
from nitlift.media.clips.pixels import SUBSAMPLING_NAMES, samples
from nitlift.media.clips.tags import BT709_MATRIX, BT2020_MATRIX, WRITTEN_TRANSFERS, primaries_code
from nitlift.media.frame import Mastering, OutputSpace

_KEYFRAME_SECONDS = 2
_MAX_ASPECT_TERM = 10000  # HEVC gives each term 16 bits
_CUTREE_MIN_WIDTH = 64  # on narrower pictures, x265's cutree writes outside its buffers
_PROGRESSIVE = 1  # AVFieldOrder
_DNXHR_FORMAT_BYTE, _DNXHR_BT2020 = 0x2C, 0b010  # the colour volume field of SMPTE ST 2019-1


def coded_size(codec: Codec, width: int, height: int) -> tuple[int, int]:
    """The least width and height that the codec holds and the picture fits."""
    down, across = codec.subsampling
    return max(width + -width % across, codec.min_size[0]), max(height + -height % down, codec.min_size[1])


def keyframe_spacing(rate: Fraction) -> int:
    return max(1, round(_KEYFRAME_SECONDS * rate))


def coded_layout(codec: Codec, space: OutputSpace) -> YCbCrFormat:
    is_hdr = isinstance(space, HdrSpace)
    luma = BT2020_LUMA if is_hdr else BT709_LUMA
    return YCbCrFormat(luma, codec.bits, full_range=False, subsampling=codec.subsampling, dithered=is_hdr)


def open_movie(path: Path, rate: Fraction) -> OutputContainer:
    timescale = str(rate.numerator)
    options = {"video_track_timescale": timescale, "movie_timescale": timescale}
    return av.open(file_url(path), "w", format="mov", container_options=options)


class Encoder:
    """Frame n has the timestamp n / rate. True times are given to the packets when they are remuxed."""

    def __init__(
        self,
        path: Path,
        codec: Codec,
        space: OutputSpace,
        mastering: Mastering | None,
        rate: Fraction,
        size: tuple[int, int],
        pixel_aspect: Fraction,
        with_alpha: bool,
    ) -> None:
        self._codec, self._space = codec, space
        self._peak_pq = float(pq_encode(torch.tensor(float(mastering.peak_nits)))) if mastering else 1.0
        self._matrix = BT2020_MATRIX if isinstance(space, HdrSpace) else BT709_MATRIX
        self._size = coded_size(codec, *size)
        self._layout = coded_layout(codec, space)
        depth = "" if codec.bits == 8 else f"{codec.bits}le"
        self._pixel_format = f"yuv{'a' if with_alpha else ''}{SUBSAMPLING_NAMES[codec.subsampling]}p{depth}"
        self._with_alpha = with_alpha
        self._frame_seconds = 1 / rate
        self._frame_count = self._packet_count = 0

        self._container = open_movie(path, rate)
        threads, codec_options = torch.get_num_threads(), dict(codec.options)
        if "x265-params" in codec_options:  # left alone, it starts a thread for each CPU of the machine
            codec_options["x265-params"] += f":pools={threads}" + ":cutree=0" * (self._size[0] < _CUTREE_MIN_WIDTH)
        stream = self._container.add_stream(codec.encoder, rate, codec_options, time_base=1 / rate)
        assert isinstance(stream, VideoStream)
        self._stream = stream
        context = stream.codec_context
        if "x265-params" not in codec_options:
            context.thread_count = threads
        if codec.encoder.startswith("prores"):  # within a frame it threads only its search; the bytes are the same
            context.thread_type = "FRAME"
        context.width, context.height = self._size
        context.pix_fmt = self._pixel_format
        context.sample_aspect_ratio = pixel_aspect.limit_denominator(_MAX_ASPECT_TERM)
        context.field_order = _PROGRESSIVE
        context.gop_size = keyframe_spacing(rate)
        self._tag(context)
        try:
            context.open()
        except av.FFmpegError as error:
            raise InputError(f"{codec.name} cannot encode {size[0]}x{size[1]} at {rate} frames a second") from error

    def encode(self, signal: Tensor | YCbCrPicture, alpha: Tensor | None, overshoot: Overshoot | None = None) -> None:
        """Planes are of the coded size and layout, and are changed."""
        if isinstance(signal, Tensor):
            signal = YCbCrPicture(rgb_to_planes(self._padded(signal), self._layout), self._layout)
        if self._space.transfer == "pq":
            limit_luma(signal, self._peak_pq, self._codec.ringing_pq)
        if overshoot:
            overshoot.lower(self._frame_count, signal)
        planes = list(signal.planes)
        if self._with_alpha:
            opacity = torch.ones(planes[0].shape) if alpha is None else alpha.clamp(0, 1)
            planes.append((self._padded(opacity[None])[0] * (2**self._codec.bits - 1)).round().to(torch.int16))
        picture = VideoFrame(*self._size, self._pixel_format)
        for target, plane in zip(picture.planes, planes, strict=True):
            samples(target, np.uint8 if self._codec.bits == 8 else np.int16)[:] = plane.numpy()
        self._tag(picture)
        picture.pts, picture.duration, picture.time_base = self._frame_count, 1, self._frame_seconds
        self._frame_count += 1
        self._mux(self._stream.encode(picture))

    def finish(self) -> None:
        self._mux(self._stream.encode(None))
        self._container.close()

    def close(self) -> None:
        with suppress(av.FFmpegError):  # a full disk fails again here, and would hide the first error
            self._container.close()

    def _tag(self, tagged: VideoFrame | VideoCodecContext) -> None:
        tagged.color_primaries = primaries_code(self._space.primaries)
        assert self._space.transfer
        tagged.color_trc = WRITTEN_TRANSFERS[self._space.transfer]
        tagged.colorspace = self._matrix
        tagged.color_range = ColorRange.MPEG

    def _padded(self, picture: Tensor) -> Tensor:
        right, bottom = self._size[0] - picture.shape[2], self._size[1] - picture.shape[1]
        return torch.nn.functional.pad(picture, (0, right, 0, bottom), "replicate") if right or bottom else picture

    def _mux(self, packets: list[Packet[VideoStream]]) -> None:
        for packet in packets:
            if self._codec.encoder == "dnxhd" and self._matrix == BT2020_MATRIX:
                # FFmpeg always says BT.709 here, and decoders believe it over the container.
                memoryview(packet)[_DNXHR_FORMAT_BYTE] |= _DNXHR_BT2020
            # x265's own decoding times are garbage in a clip of one or two frames.
            packet.dts = self._packet_count - self._codec.reorder_frames
            packet.duration = 1
            self._packet_count += 1
            self._container.mux(packet)
