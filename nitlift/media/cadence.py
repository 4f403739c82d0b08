"""Which frames of an output come from which frames of its source."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

from torch import Tensor

from nitlift.colour.ycbcr import YCbCrPicture
from nitlift.media.frame import Frame
from nitlift.media.frame_source import FrameReader, Source


class OutputFrame(NamedTuple):
    """What one frame of the output is made from."""

    number: int
    """In the output."""
    fields: tuple[Frame, ...]
    """Under their number in the source: one frame, or two fields in turn, each with its missing rows filled in."""
    first_field: int = 0
    """1 where the frame shows only the second field of a source frame."""

    def woven(self, fields: Sequence[Frame]) -> Frame:
        """Given each of its fields, rendered or not."""
        frame = fields[0]
        if len(fields) == 1:
            return replace(frame, number=self.number)
        top, bottom = fields if frame.metadata.field_order == "top" else reversed(fields)
        alpha = None if top.alpha is None or bottom.alpha is None else _woven(top.alpha, bottom.alpha)
        if not (top.planes and bottom.planes and top.planes.layout.subsampling[0] == 1):
            return replace(frame, number=self.number, pixels=_woven(top.signal, bottom.signal), alpha=alpha)
        luma, cb, cr = map(_woven, top.planes.planes, bottom.planes.planes)
        return replace(frame, number=self.number, pixels=YCbCrPicture((luma, cb, cr), top.planes.layout), alpha=alpha)


class Cadence(FrameReader):
    """One output frame for each of the source's, as stills have it. Its own numbers are the output's."""

    mode = "progressive"
    has_fields = False

    def __init__(self, source: Source, ratio: Fraction = Fraction(1)) -> None:
        """`ratio` is the count of output frames to one frame of the source."""
        self.source, self.ratio, self.clip = source, ratio, source.clip
        self.numbers = self.span(source.numbers)

    @property
    def rate(self) -> Fraction | None:  # type: ignore[override]
        return self.source.rate and self.source.rate * self.ratio

    @property
    def as_written(self) -> FrameReader:
        """What the output's frames are compared with."""
        return self if self.has_fields or self.ratio != 1 else self.source

    def span(self, numbers: range) -> range:
        """The output frames of the source's frames from the first of these to the last."""
        return range(math.ceil(numbers[0] * self.ratio), math.ceil((numbers[-1] + 1) * self.ratio))

    def written(self, numbers: range) -> Sequence[int]:
        """The output frames of just these frames."""
        if self.ratio == 1:
            return numbers
        return self.span(numbers) if numbers.step == 1 else [at for n in numbers for at in self.span(range(n, n + 1))]

    def needed(self, written: Sequence[int]) -> range:
        """The source's frames that these output frames may be."""
        if self.ratio == 1 and isinstance(written, range):  # its step counts
            return written
        last = math.floor(written[-1] / self.ratio) + (self.ratio < 1)
        return range(math.floor(written[0] / self.ratio), min(last + 1, self.source.numbers.stop))

    def times(self, number: int) -> tuple[Fraction, Fraction] | None:
        """When an output frame is shown, and for how long, if the source says."""
        return None

    def output_frames(self, written: Sequence[int]) -> Iterator[OutputFrame]:
        return (OutputFrame(frame.number, (frame,)) for frame in self.source.read(written))

    def path(self, number: int) -> Path:
        return self.source.path(number)

    def files(self) -> Iterator[Path]:
        return self.source.files()

    def read(self, numbers: Sequence[int]) -> Iterator[Frame]:
        return (frame.woven(frame.fields) for frame in self.output_frames(numbers))


def _woven(top: Tensor, bottom: Tensor) -> Tensor:
    both = top.clone()
    both[..., 1::2, :] = bottom[..., 1::2, :]
    return both
