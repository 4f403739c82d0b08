"""Writing a clip: encode and measure it, then remux it with all that it carries."""

import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Protocol, Self

import torch
from torch import Tensor

from nitlift.errors import Error, InputError
from nitlift.files import scratch_beside
from nitlift.limits import check_picture_size
from nitlift.media.clips.container import reporting
from nitlift.media.clips.encoding.encode import Encoder, Pictures, Raster, ReadyFrame
from nitlift.media.clips.encoding.remux import deliver
from nitlift.media.clips.encoding.target import StreamProperties, Target
from nitlift.media.clips.timecode import parse_timecode
from nitlift.media.frame import Frame, Note, Window
from nitlift.media.light_levels import LightMeter


class PictureEncoder(Protocol):
    pictures: Pictures

    def pack(self, picture: ReadyFrame) -> Callable[[], None]: ...

    def finish(self) -> None: ...

    def close(self) -> None: ...


class ClipWriter:
    """Takes frames whose pixels are in the target's space. Any thread may call it."""

    def __init__(
        self, target: Target, open_encoder: Callable[[Raster, StreamProperties], PictureEncoder], note: Note
    ) -> None:
        self.target, self._open_encoder, self._note = target, open_encoder, note
        self.properties, self._frame_count = StreamProperties(), 0
        self._encoder: PictureEncoder | None = None
        self._is_closed = False
        self._lock = threading.Lock()  # Ctrl-C must not close the encoder under a write

    def write(self, frame: Frame) -> None:
        self.pack(frame)()

    def pack(self, frame: Frame) -> Callable[[], None]:
        """It returns what is left to do in order. After the first, frames may be packed at once and in any order."""
        size = frame.display_shape[::-1]
        with reporting(self.target.path):
            encoder = self._encoder or self._opened(frame, size)
            if size != self._raster.size:
                raise InputError(
                    "frame {} is {}x{}, but the clip is {}x{}".format(frame.number, *size, *self._raster.size)
                )
            self._name_losses(frame)
            alpha = placed(frame.alpha, frame.window) if self._raster.with_alpha and frame.alpha is not None else None
            made = encoder.pictures.make(frame.planes or placed(frame.signal, frame.window), alpha)
            rest = encoder.pack(ReadyFrame(frame.number, frame.rendering.starts_shot, *made))
        return partial(self._write, rest, frame.metadata.captions)

    def _opened(self, frame: Frame, size: tuple[int, int]) -> PictureEncoder:
        with self._while_open():
            self._encoder = self._start(frame, size)
            return self._encoder

    def _write(self, rest: Callable[[], None], captions: bytes) -> None:
        with self._while_open(), reporting(self.target.path):
            if captions:
                self.properties.captions[self._frame_count] = captions
            self._frame_count += 1
            rest()

    @contextmanager
    def _while_open(self) -> Iterator[None]:
        with self._lock:
            if self._is_closed:
                raise Error(f"cannot write {self.target.path}: it is already closed")
            yield

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        with self._lock, reporting(self.target.path):
            encoder, self._encoder, self._is_closed = self._encoder, None, True
            if encoder:
                with closing(encoder):
                    if not error_type:
                        encoder.finish()
            elif not error_type:
                raise InputError(f"{self.target.path}: there are no frames to write")

    def _start(self, frame: Frame, size: tuple[int, int]) -> PictureEncoder:
        check_picture_size(self.target.path, *size)
        codec, rate = self.target.codec, self.target.rate
        self._raster = Raster(
            size, frame.metadata.pixel_aspect, codec.keeps_alpha and frame.alpha is not None, frame.metadata.field_order
        )
        self.properties.field_order = frame.metadata.field_order
        if frame.metadata.timecode and parse_timecode(frame.metadata.timecode, rate):
            self.properties.timecode = frame.metadata.timecode
        elif frame.metadata.timecode:
            self._note(f"timecode {frame.metadata.timecode} does not fit {rate} frames a second, and is dropped")
        encoder = self._open_encoder(self._raster, self.properties)
        if (coded := encoder.pictures.size) != size:
            self._note(
                f"{codec.name} cannot hold {size[0]}x{size[1]}: "
                f"the last column or row is repeated to make {coded[0]}x{coded[1]}"
            )
        return encoder

    def _name_losses(self, frame: Frame) -> None:
        if frame.alpha is not None and not self._raster.with_alpha:
            reason = "the first frame has none" if self.target.codec.keeps_alpha else "prores-4444 would keep it"
            self._note(f"alpha is dropped: {reason}")
        if frame.metadata.extra_names:
            self._note(f"dropped, as a clip cannot hold them: {', '.join(frame.metadata.extra_names)}")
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
def write_target(target: Target, meter: LightMeter, note: Note) -> Iterator[ClipWriter]:
    """The file appears under its name only when the block has succeeded."""
    with scratch_beside(target.path) as scratch:
        with movie_writer(target, scratch, meter, note) as writer:
            yield writer
        deliver([scratch], target, writer.properties, meter.levels, note)


def movie_writer(target: Target, movie: Path, meter: LightMeter, note: Note) -> ClipWriter:
    """For the picture alone."""
    return ClipWriter(target, partial(Encoder, movie, target, meter, note), note)
