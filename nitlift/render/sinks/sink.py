"""What every sink answers for itself, so that a job need not ask whether it writes a clip or stills."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from pathlib import Path

import torch

from nitlift.colour.ycbcr import YCbCrFormat
from nitlift.errors import InputError
from nitlift.files import check_destinations
from nitlift.media.cadence import Cadence
from nitlift.media.clips.encoding.codecs import Codec
from nitlift.media.file_options import FileOptions
from nitlift.media.frame import Frame, LightLevels, Mastering, Note, OutputSpace
from nitlift.media.frame_source import Source
from nitlift.media.hdr10plus import json_beside
from nitlift.media.pattern import Pattern
from nitlift.media.stamp import FileStamp
from nitlift.render.sinks.provenance import Provenance

DEFAULT_RATE = Fraction(24)

Write = Callable[[], None]
Pack = Callable[[Frame], Write]
"""Does all for a frame that needs no other, on any thread. The first frame comes alone, and the rest in any order."""


@dataclass(frozen=True)
class Delivery:
    """The options that concern the files, not the picture."""

    mastering: Mastering | None
    """None for SDR, which has no `output_space` either."""
    output_space: str | None
    codec: str | None
    rate: Fraction | None
    overwrite: bool
    provenance: Provenance | None = None
    """What the files are stamped with."""
    options: FileOptions = field(default_factory=FileOptions)
    encoder_threads: int = field(default_factory=torch.get_num_threads)

    def __post_init__(self) -> None:
        if self.rate is not None and self.rate <= 0:
            raise InputError(f"the rate must be above 0, not {self.rate}")

    @property
    def is_hdr(self) -> bool:
        return self.mastering is not None


@dataclass
class Sink(ABC):
    """Where one run of a source's frames is written."""

    cadence: Cadence
    numbers: range
    """In the source."""
    space: OutputSpace
    delivery: Delivery
    file: Path
    """Its only file, unless it has a pattern."""
    pattern: Pattern | None = field(default=None, kw_only=True)
    """The names of its files, if they are numbered."""
    codec: Codec | None = field(default=None, kw_only=True)
    light_levels: LightLevels | None = field(default=None, kw_only=True)
    """Set once a PQ clip has been written."""

    @property
    def source(self) -> Source:
        return self.cadence.source

    @property
    def written(self) -> Sequence[int]:
        """The numbers of the output frames."""
        return self.cadence.written(self.numbers)

    @property
    def needed(self) -> range:
        """The source's frames that the output frames are made from."""
        return self.cadence.needed(self.written)

    @property
    def folder(self) -> Path:
        return self.file.parent

    @property
    def sidecars(self) -> list[Path]:
        """The HDR10+ JSON, if it is written."""
        return [self._json_path] * self.delivery.options.hdr10plus

    @cached_property
    def job_digest(self) -> str:
        assert self.delivery.provenance
        encoding = self.space.name, self.cadence.mode, self.codec and self.codec.name, self.delivery.rate
        return self.delivery.provenance.job([*encoding, self.delivery.options.changed])

    @property
    def paths(self) -> list[Path]:
        return list(map(self.path, self.written)) if self.pattern else [self.file]

    def path(self, written: int) -> Path:
        return self.pattern.path(written) if self.pattern else self.file

    @abstractmethod
    def open(self, note: Note) -> AbstractContextManager[Pack]:
        """It takes the output frames with their pixels in `space`. Their writes must be called in rising order."""

    @abstractmethod
    def unfinished(self) -> list["Sink"]:
        """The parts that `--resume` must still write. Refuses any file that must not be replaced."""

    @abstractmethod
    def read_back(self, note: Note) -> list[tuple[Source, range]]:
        """Each run of frames that was written, if they are HDR."""

    def chunk(self, numbers: range, folder: Path) -> "Sink":
        """The sink of a farm's task for those source frames. `folder` is for any files that are still to be joined."""
        return replace(self, numbers=numbers)

    def plane_layout(self, shape: tuple[int, int]) -> YCbCrFormat | None:
        """That of the planes which it takes in place of R'G'B' of this height and width, if it takes any."""
        return None

    def finish(self, note: Note) -> None:
        """For a whole output, once all its frames are written."""
        if not self.sidecars and os.path.exists(self._json_path):  # noqa: PTH110 - a name may be too long
            note(f"{self._json_path} was made for an earlier output, and may not fit this one")

    def stamp_of(self, written: Sequence[int]) -> FileStamp:
        """Of the file that holds these output frames."""
        assert self.delivery.provenance
        return self.delivery.provenance.stamp(self.job_digest, self.source, self.cadence.needed(written))

    @property
    def _json_path(self) -> Path:
        return json_beside(self.path(self.written[0]), self.path(self.written[-1]))


def frame_count(sinks: list[Sink]) -> int:
    return sum(len(sink.written) for sink in sinks)


def check_sinks(sinks: list[Sink], sources: Iterable[Source], *, overwrite: bool) -> None:
    """Refuse what must not be written."""
    written = (path for sink in sinks if sink.written for path in (*sink.paths, *sink.sidecars))
    check_destinations(written, (path for source in sources for path in source.files()), overwrite)
