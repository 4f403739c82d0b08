"""Encoding frames into a movie that holds the picture alone, at a constant rate."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import av
import torch
from av.bitstream import BitStreamFilterContext
from av.codec.context import Flags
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
from nitlift.kernels.block_light import BlockLight
from nitlift.kernels.ycbcr_kernels import rgb_to_planes
from nitlift.media.clips.colour_tags import BT709_MATRIX, BT2020_MATRIX, WRITTEN_TRANSFERS, primaries_code
from nitlift.media.clips.container import file_url
from nitlift.media.clips.encoding.codecs import Codec
from nitlift.media.clips.encoding.headroom import limit_luma
from nitlift.media.clips.encoding.hevc_levels import choose_level
from nitlift.media.clips.encoding.masters import Contexts, PeakGuard
from nitlift.media.clips.encoding.target import StreamProperties, Target
from nitlift.media.clips.interlace import flagged
from nitlift.media.clips.pixels import SUBSAMPLING_NAMES, sample_type, samples
from nitlift.media.frame import FieldOrder, Note, OutputSpace
from nitlift.media.hdr10plus import Tally
from nitlift.media.light_levels import FrameLight, LightMeter

_KEYFRAME_SECONDS = 2
_MAX_ASPECT_TERM = 10000  # HEVC gives each term 16 bits
_CUTREE_MIN_WIDTH = 64  # on narrower pictures, x265's cutree writes outside its buffers
_DNXHR_FORMAT_BYTE, _DNXHR_BT2020 = 0x2C, 0b010  # the colour volume field of SMPTE ST 2019-1
FIELD_ORDERS = {None: 1, "top": 4, "bottom": 5}  # AVFieldOrder, for fields that are interleaved
_SVT_MAX_LEVEL = 6  # of parallelism

_Measured = tuple[FrameLight | None, Tally | None]


class Raster(NamedTuple):
    """What the first frame decides."""

    size: tuple[int, int]
    pixel_aspect: Fraction
    with_alpha: bool
    field_order: FieldOrder | None


class ReadyFrame(NamedTuple):
    """A frame that is ready for its encoder."""

    number: int
    starts_shot: bool
    frame: VideoFrame
    light: BlockLight | None
    """Set for a PQ clip."""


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

    def make(self, signal: Tensor | YCbCrPicture, alpha: Tensor | None) -> tuple[VideoFrame, BlockLight | None]:
        """Planes are of the coded size and layout, and are changed."""
        if isinstance(signal, Tensor):
            signal = YCbCrPicture(self._planes(self._padded(signal)), self._layout)
        light = limit_luma(signal, self._peak_pq, self._codec.ringing_pq) if self._peak_pq else None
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
        return picture, light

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
    """Frame n has the timestamp n / rate. True times are given to the packets when they are remuxed.

    A PQ master is measured as it decodes, and any other PQ clip as it goes into the encoder.
    """

    def __init__(
        self, path: Path, target: Target, meter: LightMeter, note: Note, raster: Raster, properties: StreamProperties
    ) -> None:
        self._target, self._raster, self._meter, codec = target, raster, meter, target.codec
        self._shots, self._frame_count, self._packet_count = properties.shots, 0, 0
        self.pictures = Pictures(target, raster)
        self._name = (raster.field_order and codec.field_encoder) or codec.encoder
        self._options = encoder_options(target, self.pictures.size, raster.field_order, note)
        self._filter = BitStreamFilterContext(codec.packet_filter, codec.bitstream) if codec.packet_filter else None

        timescale, muxer = str(target.rate.numerator), "mov" if ".mov" in codec.suffixes else "mp4"
        timescales = {"video_track_timescale": timescale, "movie_timescale": timescale}
        self._container = av.open(file_url(path), "w", format=muxer, container_options=timescales)
        stream = self._container.add_stream(self._name, target.rate, time_base=1 / target.rate)
        assert isinstance(stream, VideoStream)
        self._stream = stream
        if self._filter:  # the headers must pass through it, and the muxer then takes them from the first packet
            stream.codec_context.flags &= ~Flags.global_header
        self._open(stream.codec_context)
        self._encoders, self._guard = Contexts(self._another_encoder), None
        if (mastering := target.hdr10_mastering) and codec.ringing_pq and not codec.rate_control:
            reads_rows = codec.encoder.startswith("prores") and not (raster.field_order or target.hdr10plus)
            self._guard = PeakGuard(self._encoders, mastering.peak_nits, meter, reads_rows=reads_rows)

    def pack(self, picture: ReadyFrame) -> Callable[[], None]:
        """On any thread. It returns what is left to do in order."""
        frame, codec = picture.frame, self._target.codec
        frame.pts, frame.duration, frame.time_base = 0, 1, 1 / self._target.rate
        if codec.rate_control:
            return partial(self._encode_in_turn, frame, self._measured(picture))
        return self._encode_alone(picture) if codec.takes_any_order else lambda: self._encode_alone(picture)()

    def finish(self) -> None:
        self._mux(self._stream.encode(None))
        if self._guard:
            self._guard.finish()
        self._container.close()

    def close(self) -> None:
        with suppress(av.FFmpegError):  # a full disk fails again here, and would hide the first error
            self._container.close()

    def _open(self, context: VideoCodecContext) -> None:
        rate, context.options = self._target.rate, dict(self._options)
        if "x265-params" not in self._options:
            context.thread_count = (
                torch.get_num_threads() if self._target.codec.takes_any_order else self._target.threads
            )
        if self._raster.field_order:
            context.flags |= Flags.interlaced_dct | Flags.interlaced_me
        context.framerate, context.time_base, context.gop_size = rate, 1 / rate, keyframe_spacing(rate)
        self.pictures.describe(context)
        try:
            context.open()
        except av.FFmpegError as error:
            size = "{}x{}".format(*self._raster.size)
            raise InputError(f"{self._target.codec.name} cannot encode {size} at {rate} frames a second") from error

    def _another_encoder(self) -> VideoCodecContext:
        context = av.CodecContext.create(self._name, "w")
        assert isinstance(context, VideoCodecContext)
        self._open(context)
        return context

    def _encode_in_turn(self, frame: VideoFrame, measured: _Measured) -> None:
        self._record(measured)
        frame.pts, self._frame_count = self._frame_count, self._frame_count + 1
        self._mux(self._stream.encode(frame))

    def _encode_alone(self, picture: ReadyFrame) -> Callable[[], None]:
        if not (self._guard and picture.light):
            return partial(self._write, self._encoders.encode(picture.frame), self._measured(picture))
        if not (checked := self._guard.encode(picture.number, picture.frame, picture.light)):
            raise InputError(
                f"cannot write {self._target.path}: {self._target.codec.name} takes frame {picture.number} past the "
                "peak, even when lowered; give a --codec with more bits"
            )
        return partial(self._write, checked.packet, (checked.light, self._tally(checked.measured, picture.starts_shot)))

    def _write(self, packet: Packet[Any], measured: _Measured) -> None:
        self._record(measured)
        packet.pts = self._packet_count
        self._mux([packet])

    def _measured(self, picture: ReadyFrame) -> _Measured:
        light = picture.light
        return (self._meter.light_of_planes(light), self._tally(light, picture.starts_shot)) if light else (None, None)

    def _tally(self, light: BlockLight, starts_shot: bool) -> Tally | None:
        target = self._target
        return Tally.of(light.picture, target.space, starts_shot=starts_shot) if target.hdr10plus else None

    def _record(self, measured: _Measured) -> None:
        light, tally = measured
        if light:
            self._meter.absorb(light)
        if tally:
            self._shots.add(tally)

    def _mux(self, packets: list[Packet[Any]]) -> None:
        codec = self._target.codec
        for packet in packets:
            if self._filter:
                (packet,) = self._filter.filter(packet)
            if codec.encoder == "dnxhd" and isinstance(self._target.space, HdrSpace):
                # FFmpeg always says BT.709 here, and decoders believe it over the container.
                memoryview(packet)[_DNXHR_FORMAT_BYTE] |= _DNXHR_BT2020
            packet.stream, packet.time_base, packet.duration = self._stream, 1 / self._target.rate, 1
            # x265's own decoding times are garbage in a clip of one or two frames.
            packet.dts = self._packet_count - codec.reorder_frames
            self._packet_count += 1
            self._container.mux(packet)


def svt_parallelism(threads: int) -> str:
    """Left alone, SVT-AV1 uses every CPU of the machine."""
    return f"lp={min(threads.bit_length(), _SVT_MAX_LEVEL)}"


def encoder_options(target: Target, size: tuple[int, int], order: FieldOrder | None, note: Note) -> dict[str, str]:
    """The codec's own, and those that depend on the picture or the machine."""
    threads, options = target.threads, dict(target.codec.options)
    if "x265-params" in options:  # left alone, it starts a thread for each CPU of the machine
        options["x265-params"] += f":pools={threads}" + ":cutree=0" * (size[0] < _CUTREE_MIN_WIDTH)
    if "x264-params" in options and order:  # it takes the frames' own order only after the first
        options["x264-params"] += f":{order[0]}ff=1"
    if "svtav1-params" in options:
        options["svtav1-params"] += f":{svt_parallelism(threads)}"
    bitrate = int(options.get("b", 0))
    if target.codec.bitstream == "hevc" and (level := choose_level(*size, target.rate, bitrate, note)):
        most_bitrate, buffer_bits = level.rate_limits(target.piece_seconds)
        limits = {"maxrate": most_bitrate, "bufsize": buffer_bits} | ({"b": most_bitrate} if bitrate else {})
        options |= {name: str(min(bits, int(options.get(name, bits)))) for name, bits in limits.items()}
        if "x265-params" in options:
            options["x265-params"] += f":level-idc={level.number}:high-tier={level.is_high_tier:d}"
        else:  # NVENC
            options |= {"level": f"{level.number:g}", "tier": "high" if level.is_high_tier else "main"}
    return options
