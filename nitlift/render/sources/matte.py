"""Mattes from files."""

from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from nitlift.errors import InputError
from nitlift.media.frame import Frame, Window
from nitlift.media.frame_source import Source
from nitlift.pipeline.mattes import matte_plane, uses_alpha
from nitlift.render.frame_range import format_frames


class Matte:
    """A still, which serves every frame, or a clip or sequence."""

    def __init__(self, path: Path, sources: list[Source]) -> None:
        self._path = path
        self.source, *others = sources
        if others:
            raise InputError(f"the matte {path} must be one still, sequence or clip")

    def numbers(self, source: Source, numbers: range) -> range:
        """The matte frames for those source frames: by position if the lengths agree, else by number."""
        own = self.source.numbers
        if len(own) == 1:
            return own
        shift = own.start - source.numbers.start if len(own) == len(source.numbers) else 0
        needed = range(numbers.start + shift, numbers.stop + shift, numbers.step)
        if needed[0] not in own or needed[-1] not in own:
            raise InputError(f"the matte {self._path} has frames {format_frames(own)}, not {format_frames(needed)}")
        return needed

    def reader(self, source: Source, numbers: range) -> Callable[[Frame], Callable[[], Tensor]]:
        """Reads the matte of any of those source frames, to be made on any thread. Rising order reads it once."""
        own = self.numbers(source, numbers)
        last = next(frames := self.source.read(own))

        def matte_of(frame: Frame) -> Callable[[], Tensor]:
            nonlocal frames, last
            position = numbers.index(frame.number) if len(own) > 1 else 0
            if last.number > own[position]:
                last = next(frames := self.source.read(own[position:]))
            while last.number < own[position]:
                last = next(frames)
            return partial(self._plane, last, frame)

        return matte_of

    def _plane(self, matte: Frame, frame: Frame) -> Tensor:
        """Over the frame's pixels: the matte's alpha or, if that is absent or always opaque, its brightest channel."""
        if frame.other_views:
            raise InputError("a matte fits one view, and the source is stereo: convert each eye apart")
        values = matte_plane(matte.signal, matte.alpha, lambda: self._uses_alpha)
        ours, theirs = _window(matte), _window(frame)
        if ours[2:] != theirs[2:]:
            raise InputError(
                f"the matte {self._path} is {ours.display_width}x{ours.display_height}, "
                f"but the picture is {theirs.display_width}x{theirs.display_height}"
            )
        # Pixels outside the matte's data window read the zero border added here.
        rows, columns = (
            (torch.arange(size) + offset + 1).clamp(0, own_size + 1)
            for size, own_size, offset in zip(
                frame.shape, values.shape, (theirs.top - ours.top, theirs.left - ours.left), strict=True
            )
        )
        return functional.pad(values, (1, 1, 1, 1))[rows][:, columns]

    @cached_property
    def _uses_alpha(self) -> bool:
        return uses_alpha(self.source.numbers, lambda number: self.source.frame(number).alpha)


def _window(frame: Frame) -> Window:
    return frame.window or Window(0, 0, *frame.shape[::-1])
