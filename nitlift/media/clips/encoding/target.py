"""What a clip is written as."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from pathlib import Path

import torch

from nitlift.files import CheckExisting
from nitlift.media.clips.decoding.clip_source import ClipSource
from nitlift.media.clips.encoding.codecs import Codec
from nitlift.media.clips.encoding.frame_times import FrameTimes
from nitlift.media.clips.encoding.wrappers import WRAPPERS, Wrapper, suffix_of
from nitlift.media.frame import FieldOrder, Mastering, OutputSpace
from nitlift.media.hdr10plus import Shots
from nitlift.media.stamp import FileStamp


@dataclass(frozen=True)
class Target:
    """All that is known before the first frame."""

    path: Path
    codec: Codec
    space: OutputSpace
    mastering: Mastering | None
    """None for SDR."""
    rate: Fraction
    original: ClipSource | None = None
    """The clip whose clock the frames' times are on, and whose other tracks and tags are carried over."""
    audio: str = "copy"
    hdr10plus: bool = False
    frame_times: Iterable[tuple[Fraction, Fraction] | None] = ()
    """For `times`. It may be an iterator, as most targets are never asked."""
    stamp: FileStamp | None = None
    check_existing: CheckExisting | None = None
    piece_seconds: Fraction | None = None
    """How long it lasts, if it is one piece of a longer clip."""
    threads: int = field(default_factory=torch.get_num_threads)
    """For its encoder."""

    @cached_property
    def times(self) -> FrameTimes:
        return FrameTimes(self.rate, self.frame_times)

    @property
    def wrapper(self) -> Wrapper:
        return WRAPPERS[suffix_of(self.path)]

    @property
    def hdr10_mastering(self) -> Mastering | None:
        """HLG states none."""
        return self.mastering if self.space.transfer == "pq" else None


@dataclass
class StreamProperties:
    """What the frames bring, beside their pixels and times."""

    timecode: str | None = None
    field_order: FieldOrder | None = None
    captions: dict[int, bytes] = field(default_factory=dict)
    """By position in the clip."""
    shots: Shots = field(default_factory=Shots)
    """Empty unless HDR10+ is asked for."""
