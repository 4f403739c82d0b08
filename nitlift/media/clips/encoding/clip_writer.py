"""Writing a clip: encode and measure it, then remux it with all that it carries."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Protocol

import torch
from av.video.frame import VideoFrame
from torch import Tensor

from nitlift.errors import Error, InputError
from nitlift.files import CheckExisting, scratch_beside
from nitlift.limits import check_picture_size
from nitlift.media.clips.container import reporting
from nitlift.media.clips.encoding.encode import Encoder, Meter, Pictures, Raster
from nitlift.media.clips.encoding.frame_times import FrameTimes
from nitlift.media.clips.encoding.remux import deliver
from nitlift.media.clips.encoding.target import StreamProperties, Target
from nitlift.media.clips.timecode import parse_timecode
from nitlift.media.frame import Frame, LightLevels, Note, Window
from nitlift.media.stamp import FileStamp


class Sink(Protocol):
    pictures: Pictures

    def encode(self, number: int, picture: VideoFrame, starts_shot: bool) -> None: ...

    def finish(self) -> None: ...

    def close(self) -> None: ...


class ClipWriter:
    """Takes frames whose `signal` is in the target's space. `write` may be called from another thread."""

    light_levels: LightLevels | None = None
    """Set for PQ when the block of `write_target` ends."""

    def __init__(self, target: Target, open_sink: Callable[[Raster, StreamProperties], Sink], note: Note) -> None:
        self.target, self._open_sink, self._note = target, open_sink, note
        self.timeline, self.properties = FrameTimes(target.rate), StreamProperties()
        self._sink: Sink | None = None
        self._is_closed = False
        self._lock = threading.Lock()  # Ctrl-C must not close the encoder under a write

    def write(self, frame: Frame) -> None:
        with self._lock, reporting(self.target.path):
            if self._is_closed:
                raise Error(f"cannot write {self.target.path}: it is already closed")
            height, width = frame.signal.shape[1:]
            size = (frame.window.display_width, frame.window.display_height) if frame.window else (width, height)
            self._sink = self._sink or self._start(frame, size)
            if size != self._raster.size:
                raise InputError(
                    "frame {} is {}x{}, but the clip is {}x{}".format(frame.number, *size, *self._raster.size)
                )
            self._name_losses(frame)
            if frame.captions:
                self.properties.captions[len(self.timeline)] = frame.captions
            self.timeline.add(frame)
            alpha = placed(frame.alpha, frame.window) if self._raster.with_alpha and frame.alpha is not None else None
            picture = self._sink.pictures.make(frame.stored or placed(frame.signal, frame.window), alpha)
            self._sink.encode(frame.number, picture, frame.starts_shot)

    def close(self, finished: bool) -> None:
        with self._lock:
            sink, self._sink, self._is_closed = self._sink, None, True
            if sink is None:
                if finished:
                    raise InputError(f"{self.target.path}: there are no frames to write")
                return
            with closing(sink):
                if finished:
                    sink.finish()

    def _start(self, frame: Frame, size: tuple[int, int]) -> Sink:
        check_picture_size(self.target.path, *size)
        codec, rate = self.target.codec, self.target.rate
        self._raster = Raster(
            size, frame.pixel_aspect, codec.keeps_alpha and frame.alpha is not None, frame.field_order
        )
        self.properties.field_order = frame.field_order
        if frame.timecode and parse_timecode(frame.timecode, rate):
            self.properties.timecode = frame.timecode
        elif frame.timecode:
            self._note(f"timecode {frame.timecode} does not fit {rate} frames a second, and is dropped")
        sink = self._open_sink(self._raster, self.properties)
        if (coded := sink.pictures.size) != size:
            self._note(
                f"{codec.name} cannot hold {size[0]}x{size[1]}: "
                f"the last column or row is repeated to make {coded[0]}x{coded[1]}"
            )
        return sink

    def _name_losses(self, frame: Frame) -> None:
        if frame.alpha is not None and not self._raster.with_alpha:
            reason = "the first frame has none" if self.target.codec.keeps_alpha else "prores-4444 would keep it"
            self._note(f"alpha is dropped: {reason}")
        if frame.extra_names:
            self._note(f"dropped, as a clip cannot hold them: {', '.join(frame.extra_names)}")
        if frame.other_views:
            self._note("a clip holds one view: the others are dropped")
        if frame.window and min(_margins(frame.signal, frame.window)) < 0:
            self._note("pixels outside the display window are dropped")


def _margins(picture: Tensor, window: Window) -> tuple[int, int, int, int]:
    """Left, right, top and bottom. Negative where the pixels pass the display window."""
    height, width = picture.shape[-2:]
    return (
        window.left,
        window.display_width - window.left - width,
        window.top,
        window.display_height - window.top - height,
    )


def placed(picture: Tensor, window: Window | None) -> Tensor:
    """The display window, black and clear where it has no pixels."""
    if window is None:
        return picture
    left, right, top, bottom = _margins(picture, window)
    if min(left, right) <= -picture.shape[-1] or min(top, bottom) <= -picture.shape[-2]:
        return picture.new_zeros(*picture.shape[:-2], window.display_height, window.display_width)
    return torch.nn.functional.pad(picture, (left, right, top, bottom))


@contextmanager
def write_target(
    target: Target,
    meter: Meter,
    note: Note,
    stamp: FileStamp | None = None,
    check_existing: CheckExisting | None = None,
) -> Iterator[ClipWriter]:
    """The file appears under its name only when the block has succeeded."""
    with scratch_beside(target.path) as scratch:
        with writing_movie(target, scratch, meter, note) as writer:
            yield writer
        levels = writer.light_levels = meter.levels if target.hdr10_mastering else None
        deliver([scratch], target, writer.timeline, writer.properties, levels, stamp, note, check_existing)


def writing_movie(target: Target, movie: Path, meter: Meter, note: Note) -> AbstractContextManager[ClipWriter]:
    """The picture alone."""
    return writing(ClipWriter(target, partial(Encoder, movie, target, meter, note), note))


@contextmanager
def writing(writer: ClipWriter) -> Iterator[ClipWriter]:
    with reporting(writer.target.path):
        finished = False
        try:
            yield writer
            finished = True
        finally:
            writer.close(finished)
