"""What every source of frames answers for itself, so that a job need not ask whether it has a clip or stills."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from nitlift.media.frame import Frame, Note

if TYPE_CHECKING:
    from nitlift.media.cadence import Cadence
    from nitlift.media.clips import ClipSource
    from nitlift.media.pattern import Pattern

SamplingStep = Callable[[int], int]
"""From a picture's count of pixels, the step between the rows and columns that are wanted."""


class FrameReader(ABC):
    """Frames that follow each other in time."""

    numbers: range
    """The frame numbers: a sequence's own, and from 0 in a clip."""
    rate: Fraction | None
    """Frames a second, if the files say."""
    clip: "ClipSource | None" = None
    """The clip whose sound, tags and other tracks go with these frames."""

    @abstractmethod
    def path(self, number: int) -> Path: ...

    @abstractmethod
    def read(self, numbers: Sequence[int]) -> Iterator[Frame]:
        """Those frames, in rising order. Each call is independent, and may run beside others."""

    def frame(self, number: int) -> Frame:
        return next(self.read(range(number, number + 1)))

    def files(self) -> Iterator[Path]:
        """Every file that is read."""
        return map(self.path, self.numbers)

    def cadence_giving(self, count: int) -> "Cadence | None":
        """The cadence that makes that many frames of interlaced ones, if that is not their own count."""
        return None


class Source(FrameReader):
    """A clip, a sequence or one still."""

    pattern: "Pattern | None" = None
    """The names that its frames have as stills. None for a lone still."""
    is_lone_still = False
    """Whether it is one still, whose header may hold its look."""
    has_own_times = False
    """Whether each frame has its time, so that no other rate can be given."""
    has_random_access = False
    """Whether a frame read alone costs no more than one read in turn."""
    is_tiny = False
    """Whether handing its frames between threads costs more than the threads save."""
    rec709_shape: tuple[int, int] | None = None
    """The height and width of every frame, if the first is stored as Rec.709 Y'CbCr planes."""
    lost_in_stills: Sequence[str] = ()
    """Names for all that it holds and stills cannot."""

    @cached_property
    def frame_pixels(self) -> int:
        """Of the first frame."""
        return math.prod(self.frame(self.numbers[0]).shape)

    @abstractmethod
    def cadence(self, numbers: range, fields: str, note: Note, *, holds_fields: bool) -> "Cadence":
        """What the option `--fields` comes to for these frames."""

    @abstractmethod
    def read_progressive(self, numbers: range, sampling_step: SamplingStep | None = None) -> Iterator[Frame]:
        """For analysis: an interlaced frame gives its first field. With a step, a frame may be only that sample."""

    @abstractmethod
    def sampled_digests(self, numbers: range) -> Iterator[str]:
        """Of samples of the files that hold these frames."""

    @abstractmethod
    def whole_digests(self, numbers: range, near: range) -> Iterator[str]:
        """Of every byte of these frames. The frames `near` them are sampled, where `sampled_digests` cannot."""

    def save_index(self, path: Path) -> None:
        """Stores what opening had to read a whole file to learn, if anything."""
        return
