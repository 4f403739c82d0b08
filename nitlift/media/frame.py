"""What sources hand out and sinks take."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any, Literal, NamedTuple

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

    sdr: SdrSpace | None = None
    hdr: HdrSpace | None = None

    @classmethod
    def of(cls, space: InputSpace | None) -> "Readings":
        return cls(None, space) if isinstance(space, HdrSpace) else cls(space, None)


class Window(NamedTuple):
    """Where a picture's pixels lie in its display window, and that window's size."""

    left: int
    top: int
    display_width: int
    display_height: int


class Metadata(NamedTuple):
    """What a file says of a frame, and passes on to an output that can hold it."""

    pixel_aspect: Fraction = Fraction(1)
    timecode: str | None = None
    """HH:MM:SS:FF, with a semicolon before FF for drop-frame."""
    field_order: FieldOrder | None = None
    """Set where the frame is to be written as interlaced."""
    is_deinterlaced: bool = False
    captions: bytes = b""
    """Closed captions, as the triplets of CTA-708."""
    credits: Credits | None = None
    is_geotagged: bool = False
    """A position is never carried, so that it is not published unawares."""
    extras: object = None
    """Channels, parts and attributes that pass from a still to a still."""
    extra_names: tuple[str, ...] = ()
    """The further channels and parts in `extras`, for writers that must say they dropped them."""


class Rendering(NamedTuple):
    """What a renderer tells the sink about a frame."""

    starts_shot: bool = False
    header_text: str = ""
    """ASCII for a still's header, such as its look."""
    sdr_signal: Tensor | None = None
    """The signal before the conversion, for an output that holds both."""


@dataclass(frozen=True)
class Frame:
    """One upright picture, and its metadata."""

    number: int
    pixels: Tensor | YCbCrPicture
    """The integer planes of a clip; or float32 R'G'B' (3, height, width), with white at 1, unclipped, free of alpha."""
    readings: Readings = field(default_factory=Readings)
    alpha: Tensor | None = None
    """Float32 (height, width)."""
    window: Window | None = None
    """None where the pixels fill the display window."""
    other_views: tuple[Tensor, ...] = ()
    """R'G'B', for the further eyes of a stereo EXR."""
    metadata: Metadata = field(default_factory=Metadata)
    rendering: Rendering = field(default_factory=Rendering)

    @property
    def planes(self) -> YCbCrPicture | None:
        return None if isinstance(self.pixels, Tensor) else self.pixels

    @property
    def signal(self) -> Tensor:
        """The pixels as contiguous R'G'B'. Planes are converted at each use, so keep the result."""
        return self.pixels if isinstance(self.pixels, Tensor) else planes_to_rgb(*self.pixels)

    @property
    def shape(self) -> tuple[int, int]:
        """The height and the width of the pixels."""
        height, width = (self.planes.planes[0] if self.planes else self.signal).shape[-2:]
        return height, width

    @property
    def display_shape(self) -> tuple[int, int]:
        return (self.window.display_height, self.window.display_width) if self.window else self.shape

    def with_metadata(self, **changes: Any) -> "Frame":
        return replace(self, metadata=self.metadata._replace(**changes))


@dataclass(frozen=True)
class Mastering:
    """The display that the output is limited to (SMPTE ST 2086)."""

    primaries: Primaries
    peak_nits: float


class LightLevels(NamedTuple):
    """MaxCLL and MaxFALL (CTA-861.3), in whole nits."""

    max_cll: int
    max_fall: int
