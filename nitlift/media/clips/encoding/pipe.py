"""A clip on standard output: uncompressed, in Matroska, which tags it and needs no seeking."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from fractions import Fraction
from functools import partial
from typing import Any

import av
from av.packet import Packet
from av.video.frame import VideoFrame
from av.video.stream import VideoStream

from nitlift.errors import Error, InputError
from nitlift.media.clips.encoding.encode import Pictures, Raster, ReadyFrame
from nitlift.media.clips.encoding.hdr_metadata import StaticMetadata
from nitlift.media.clips.encoding.masters import Contexts
from nitlift.media.clips.encoding.target import StreamProperties, Target
from nitlift.media.clips.patches.boxes import add_boxes
from nitlift.media.clips.patches.matroska_aspect import display_width, reserve_room, with_display_width
from nitlift.media.clips.tracks.carried import Carried, by_time, framing_boxes
from nitlift.media.frame import Note

_STANDARD_OUTPUT, _BUFFER_BYTES = 1, 1 << 20


def check_pipe() -> None:
    if os.isatty(_STANDARD_OUTPUT):
        raise InputError("standard output is a terminal; pipe it into a program, as in | ffmpeg -i - OUT")


class _Descriptor:
    """A file for FFmpeg. It keeps an error for later, since PyAV prints those that are raised inside a write."""

    def __init__(self, shown_width: int | None) -> None:
        self._shown_width = shown_width
        if sys.platform == "linux":  # with its usual 64 kB, a pipe makes both ends wait hundreds of times a frame
            import fcntl

            with suppress(OSError):  # it is a file, or may not be so large
                fcntl.fcntl(_STANDARD_OUTPUT, fcntl.F_SETPIPE_SZ, _BUFFER_BYTES)
        self.error: OSError | None = None

    def write(self, data: bytes) -> int:
        if self._shown_width:
            data, self._shown_width = with_display_width(data, self._shown_width), None
        left = memoryview(data)
        try:
            while left and not self.error:
                left = left[os.write(_STANDARD_OUTPUT, left) :]
        except OSError as error:
            self.error = error
        return len(data)


class PipeEncoder:
    def __init__(self, target: Target, note: Note, raster: Raster, properties: StreamProperties) -> None:
        self._timeline, self._properties, self._note, self._position = target.times, properties, note, 0
        self.pictures, self._stack = Pictures(target, raster), ExitStack()
        self._packers = Contexts(partial(self._new_packer, target))
        with self._packers.borrowed() as packer:
            shown_width, codec_tag = display_width(target, packer, raster.pixel_aspect), packer.codec_tag

        self._file = _Descriptor(shown_width)
        # Packets come in order, so the muxer need hold no frames back while it waits for a sparse track.
        options = {"max_interleave_delta": "1", "write_crc32": "0"}
        options["strict"] = "unofficial"  # or it refuses the four-character codes of 10-bit planes
        self._output = av.open(self._file, "w", "matroska", container_options=options, buffer_size=_BUFFER_BYTES)
        with av.open(_template(target, self.pictures.size), "r") as template:
            self._video = self._output.add_stream_from_template(template.streams.video[0], opaque=True)
        context = self._video.codec_context
        self.pictures.describe(context)
        context.codec_tag, context.framerate = codec_tag, target.rate
        if shown_width:
            reserve_room(self._video)
        self._carried = Carried(self._stack, target, self._output, self._video, properties.timecode, note)
        self._waiting = next(self._carried.packets, None)

    def pack(self, picture: ReadyFrame) -> Callable[[], None]:
        return partial(self._write, self._packers.encode(picture.frame))

    def _new_packer(self, target: Target) -> av.VideoCodecContext:
        packer = av.CodecContext.create(target.codec.encoder, "w")
        assert isinstance(packer, av.VideoCodecContext)
        packer.time_base, packer.thread_count = 1 / target.rate, 1
        self.pictures.describe(packer)
        packer.open()
        return packer

    def _write(self, packet: Packet[Any]) -> None:
        start, end = (Fraction(self._timeline.ticks(self._position + n), self._timeline.timescale) for n in (0, 1))
        self._position += 1
        self._mux_others(until_seconds=start + self._carried.delay_seconds)
        packet.stream, packet.time_base = self._video, Fraction(1, self._timeline.timescale)
        packet.pts = packet.dts = round((start + self._carried.delay_seconds) * self._timeline.timescale)
        packet.duration = round((end - start) * self._timeline.timescale)
        self._output.mux(packet)
        self._check()

    def finish(self) -> None:
        self._mux_others(until_seconds=None)
        self._output.close()
        self._check()
        self._carried.finish(None)
        if self._properties.captions:
            self._note("closed captions are dropped: an uncompressed stream cannot hold them")

    def close(self) -> None:
        with self._stack, suppress(av.FFmpegError):
            self._output.close()

    def _mux_others(self, until_seconds: Fraction | None) -> None:
        while self._waiting is not None and (until_seconds is None or by_time(self._waiting) < until_seconds):
            self._output.mux(self._waiting)
            self._waiting = next(self._carried.packets, None)

    def _check(self) -> None:
        if isinstance(error := self._file.error, BrokenPipeError):
            raise Error("the program that reads standard output closed it before the end")
        if error:
            raise Error(f"cannot write to standard output: {error.strerror}")


def _template(target: Target, size: tuple[int, int]) -> io.BytesIO:
    """A movie of one blank frame, from which a track gets the mastering display and the crop."""
    movie = io.BytesIO()
    with av.open(movie, "w", "mov") as output:
        video = output.add_stream("rawvideo", 1)
        assert isinstance(video, VideoStream)
        context = video.codec_context
        (context.width, context.height), context.pix_fmt = size, "rgb24"
        output.mux(video.encode(VideoFrame(*size, "rgb24")) + video.encode(None))
    mastering = target.hdr10_mastering
    add_boxes(movie, (StaticMetadata(mastering, None).boxes() if mastering else {}) | framing_boxes(target, size))
    movie.seek(0)
    return movie
