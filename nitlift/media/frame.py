"""What readers hand out and writers take."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

import torch
from torch import Tensor

from nitlift.colour.hdr import HdrSpace
from nitlift.colour.primaries import Primaries
from nitlift.colour.sdr import SdrEncoding, SdrSpace
from nitlift.colour.ycbcr import YCbCrPicture
from nitlift.kernels.ycbcr_kernels import planes_to_rgb

Note = Callable[[str], None]
"""Tells the user of something dropped or changed, in one line. Repeats are shown once."""

InputSpace = SdrSpace | HdrSpace
"""What a signal that is read can mean."""

OutputSpace = SdrEncoding | HdrSpace

FieldOrder = Literal["top", "bottom"]
"""Which field is first in time. The top one has the first row."""

Credits = dict[str, str | float]
"""A photo's descriptive tags, under OpenImageIO's names."""


class Readings(NamedTuple):
    """What a signal means if taken as SDR, and if taken as HDR. None where the file rules that out.

    A file without tags may have both. HDR in a space that its tags do not describe has neither.
    """

    sdr: SdrSpace | None
    hdr: HdrSpace | None

    @classmethod
    def of(cls, space: InputSpace | None) -> "Readings":
        return cls(None, space) if isinstance(space, HdrSpace) else cls(space, None)


class Window(NamedTuple):
    """Where a picture's pixels lie in its display window, and that window's size."""

    left: int
    top: int
    display_width: int
    display_height: int


@dataclass(frozen=True)
class Frame:
    """One upright picture, and all that travels with it."""

    number: int
    signal: Tensor
    """Contiguous float32 (3, height, width): the file's R'G'B' with white at 1, unclipped, free of alpha."""
    space: SdrSpace | None
    """What the signal is if taken as SDR. None if the source's tags say HDR."""
    alpha: Tensor | None = None
    """Float32 (height, width)."""
    window: Window | None = None
    """None where the pixels fill the display window."""
    other_views: tuple[Tensor, ...] = ()
    """Like `signal`, for the further eyes of a stereo EXR."""
    pixel_aspect: Fraction = Fraction(1)
    timecode: str | None = None
    """HH:MM:SS:FF, with a semicolon before FF for drop-frame."""
    seconds: Fraction | None = None
    """When a clip shows this frame, on the clock it shares with its audio."""
    duration_seconds: Fraction | None = None
    extra_names: tuple[str, ...] = ()
    """The further channels and parts in `extras`, for writers that must say they dropped them."""
    extras: object = None
    """Channels, parts and attributes that pass from a still to a still."""
    hdr_space: HdrSpace | None = None
    """What the signal is if taken as HDR. With `space`, these are the file's `Readings`."""
    stored: YCbCrPicture | None = None
    """The integer planes of a clip, in place of the signal's values. Only those who ask for them get them."""
    field_order: FieldOrder | None = None
    """Set where the frame is to be written as interlaced."""
    captions: bytes = b""
    """Closed captions, as the triplets of CTA-708."""
    credits: Credits | None = None
    is_geotagged: bool = False
    """A position is never carried, so that it is not published unawares."""
    look_line: str = ""
    """ASCII for a still's header: see `nitlift.render.renderers.still_look`. Readers leave it empty."""
    sdr_signal: Tensor | None = None
    """What `signal` was before the conversion, for an output that holds both."""
    starts_shot: bool = False
    """Set only on converted frames."""

    def with_planes(self, stored: YCbCrPicture) -> "Frame":
        return replace(self, signal=shape_of(stored), stored=stored)

    def with_signal(self) -> "Frame":
        return replace(self, signal=planes_to_rgb(*self.stored), stored=None) if self.stored else self


def shape_of(stored: YCbCrPicture) -> Tensor:
    """A signal that has no values."""
    return torch.empty(3, *stored.planes[0].shape, device="meta")


class Source(Protocol):
    """Frames that follow each other in time: a clip, a sequence or one still."""

    @property
    def numbers(self) -> range:
        """The frame numbers: a sequence's own, and from 0 in a clip."""

    @property
    def rate(self) -> Fraction | None:
        """Frames a second, if the source says."""

    @property
    def paths(self) -> list[Path]:
        """Every file that is read."""

    def read(self, numbers: range) -> Iterator[Frame]:
        """Those frames, in rising order. Each call is independent, and may run beside others."""


class Writer(Protocol):
    """Takes frames whose `signal` is in the output space, in rising order."""

    def write(self, frame: Frame) -> None: ...


@dataclass(frozen=True)
class Mastering:
    """The display that the output is limited to (SMPTE ST 2086)."""

    primaries: Primaries
    peak_nits: float


class LightLevels(NamedTuple):
    """MaxCLL and MaxFALL (CTA-861.3), in whole nits."""

    max_cll: int
    max_fall: int
