"""Writing a clip, to a file or to standard output."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from pathlib import Path

from nitlift.colour.hdr import HdrSpace
from nitlift.colour.ycbcr import YCbCrFormat
from nitlift.errors import InputError
from nitlift.media.clips import ClipSource
from nitlift.media.clips.encoding.clip_writer import write_target
from nitlift.media.clips.encoding.codecs import Codec
from nitlift.media.clips.encoding.encode import coded_layout, coded_size
from nitlift.media.clips.encoding.frame_times import FrameTimes
from nitlift.media.clips.encoding.pipe import write_pipe
from nitlift.media.clips.encoding.target import Target
from nitlift.media.frame import Note
from nitlift.media.frame_source import Source
from nitlift.media.stamp import FileStamp
from nitlift.quality.light_levels import LightMeter
from nitlift.render.result import Result
from nitlift.render.sinks.existing import check_arrival, is_finished
from nitlift.render.sinks.sink import DEFAULT_RATE, Sink, Write


@dataclass
class ClipSink(Sink):
    file: Path
    codec: Codec
    is_scratch = False

    @property
    def paths(self) -> list[Path]:
        return [self.file]

    @property
    def sidecars(self) -> list[Path]:
        return [] if self.codec.bitstream or self.is_scratch else super().sidecars

    @property
    def is_lossy(self) -> bool:
        return self.codec.ringing_pq > 0

    @property
    def has_long_gop(self) -> bool:
        return self.codec.rate_control is not None

    @cached_property
    def stamp(self) -> FileStamp:
        return self.stamp_of(self.written)

    def path(self, written: int) -> Path:
        return self.file

    @contextmanager
    def open(self, result: Result) -> Iterator[Write]:
        target, meter = self.target(result.note), LightMeter()
        stamp = self.stamp if self.delivery.provenance else None
        with write_target(target, self.times(target.rate), meter, result.note, stamp, self.check_existing) as writer:
            yield writer.write
        result.light_levels = meter.levels if target.hdr10_mastering else None

    def unfinished(self) -> list[Sink]:
        return [self] if self.written and not self.is_finished() else []

    def read_back(self, space: HdrSpace, note: Note) -> list[tuple[Source, range]]:
        return [(ClipSource(self.file, note, space), range(len(self.written)))]

    def plane_layout(self, shape: tuple[int, int]) -> YCbCrFormat | None:
        """None where the encoder must pad the picture, or give each field its own chroma."""
        size, is_interlaced = shape[::-1], self.cadence.mode == "keep"
        fits = coded_size(self.codec, *size, is_interlaced=is_interlaced) == size
        shares_chroma = is_interlaced and self.codec.subsampling[0] > 1
        return coded_layout(self.codec, self.space) if fits and not shares_chroma else None

    def is_finished(self) -> bool:
        """A clip's statistics come from its render, so a clip that has lost its JSON is not finished."""
        overwrite, files = self.delivery.overwrite, (self.file, *self.sidecars)
        return False not in [
            path.exists() and is_finished(path, self.stamp, overwrite=overwrite, is_scratch=self.is_scratch)
            for path in files
        ]

    def check_existing(self, path: Path) -> None:
        check_arrival(self.stamp if self.delivery.provenance else None, self.delivery.overwrite, path)

    def target(self, note: Note) -> Target:
        delivery, rate = self.delivery, self.delivery.rate or self.cadence.rate
        if rate is None and len(self.numbers) > 1:
            note(f"the source gives no frame rate, so the clip has {DEFAULT_RATE} a second; --rate sets another")
        rate, audio, hdr10plus = Fraction(rate or DEFAULT_RATE), delivery.options.audio, delivery.options.hdr10plus
        return Target(self.file, self.codec, self.space, delivery.mastering, rate, self.source.clip, audio, hdr10plus)

    def times(self, rate: Fraction) -> FrameTimes:
        return FrameTimes(rate, map(self.cadence.times, self.written))

    def _encoding(self) -> list[object]:
        return [self.codec.name, self.delivery.rate]


class PipeSink(ClipSink):
    @property
    def paths(self) -> list[Path]:
        return []

    @contextmanager
    def open(self, result: Result) -> Iterator[Write]:
        target = self.target(result.note)
        with write_pipe(target, self.times(target.rate), result.note) as writer:
            yield writer.write

    def unfinished(self) -> list[Sink]:
        raise InputError("standard output cannot be resumed")
