"""Writing a clip, to a file, to standard output, or in a farm's chunks."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property, partial
from pathlib import Path
from typing import cast

from nitlift.colour.hdr import HdrSpace
from nitlift.colour.ycbcr import YCbCrFormat
from nitlift.errors import InputError
from nitlift.media.clips import ClipSource
from nitlift.media.clips.encoding.chunks import join_chunks, write_chunk
from nitlift.media.clips.encoding.clip_writer import ClipWriter, write_target
from nitlift.media.clips.encoding.codecs import Codec
from nitlift.media.clips.encoding.encode import coded_layout, coded_size
from nitlift.media.clips.encoding.pipe import PipeEncoder
from nitlift.media.clips.encoding.target import Target
from nitlift.media.frame import Note
from nitlift.media.frame_source import Source
from nitlift.media.light_levels import LightMeter
from nitlift.media.stamp import FileStamp
from nitlift.render.sinks.existing import check_arrival, is_finished
from nitlift.render.sinks.sink import DEFAULT_RATE, Pack, Sink

CHUNK_NAMES = "chunk.*.mov"


@dataclass
class ClipSink(Sink):
    codec: Codec = field(kw_only=True)
    is_scratch = False

    @property
    def sidecars(self) -> list[Path]:
        return [] if self.codec.bitstream or self.is_scratch else super().sidecars

    @cached_property
    def stamp(self) -> FileStamp:
        return self.stamp_of(self.written)

    @contextmanager
    def open(self, note: Note) -> Iterator[Pack]:
        meter = LightMeter()
        with write_target(self._stamped_target(note), meter, note) as writer:
            yield writer.pack
        self.light_levels = meter.levels if self.space.transfer == "pq" else None

    def chunk(self, numbers: range, folder: Path) -> "ChunkSink":
        path = folder / CHUNK_NAMES.replace("*", f"{numbers[0]}-{numbers[-1]}")
        delivery = replace(self.delivery, overwrite=True)
        return ChunkSink(self.cadence, numbers, self.space, delivery, path, self.written, codec=self.codec)

    def join(self, chunks: list[Sink], note: Note) -> None:
        """Each chunk has measured its own light, so that the join decodes nothing."""
        files, meter = {chunk.written[0] - self.written[0]: chunk.paths[0] for chunk in chunks}, LightMeter()
        join_chunks(files, self._stamped_target(note), meter, note)
        self.light_levels = meter.levels if self.space.transfer == "pq" else None

    def unfinished(self) -> list[Sink]:
        return [self] if self.written and not self.is_finished() else []

    def read_back(self, note: Note) -> list[tuple[Source, range]]:
        return [(ClipSource(self.file, note, cast(HdrSpace, self.space)), range(len(self.written)))]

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

    def target(self, note: Note) -> Target:
        delivery, rate = self.delivery, self.delivery.rate or self.cadence.rate
        if rate is None and len(self.numbers) > 1:
            note(f"the source gives no frame rate, so the clip has {DEFAULT_RATE} a second; --rate sets another")
        picture = self.codec, self.space, delivery.mastering, Fraction(rate or DEFAULT_RATE)
        times, options = map(self.cadence.times, self.written), delivery.options
        carried = self.source.clip, options.audio, options.hdr10plus
        return Target(self.file, *picture, *carried, times, threads=delivery.encoder_threads)

    def _stamped_target(self, note: Note) -> Target:
        """Making the stamp reads the source."""
        stamp = self.stamp if self.delivery.provenance else None
        check_existing = partial(check_arrival, stamp, self.delivery.overwrite)
        return replace(self.target(note), stamp=stamp, check_existing=check_existing)


@dataclass
class ChunkSink(ClipSink):
    whole: Sequence[int]
    """The output frames of the whole clip."""
    is_scratch = True

    @contextmanager
    def open(self, note: Note) -> Iterator[Pack]:
        target = self._stamped_target(note)
        if self.written != self.whole:
            target = replace(target, piece_seconds=len(self.written) / target.rate)
        with write_chunk(target, LightMeter(), note) as writer:
            yield writer.pack


class PipeSink(ClipSink):
    @property
    def paths(self) -> list[Path]:
        return []

    @contextmanager
    def open(self, note: Note) -> Iterator[Pack]:
        target = self.target(note)
        with ClipWriter(target, partial(PipeEncoder, target, note), note) as writer:
            yield writer.pack

    def unfinished(self) -> list[Sink]:
        raise InputError("standard output cannot be resumed")
