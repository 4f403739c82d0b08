"""The chunks of a clip, and their join. Each chunk measures its own light, so that the join decodes nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from nitlift.media.clips.encoding.chunks import join_chunks, read_record, write_chunk
from nitlift.media.frame import LightLevels, Note
from nitlift.quality.bars import Area
from nitlift.quality.light_levels import LightMeter
from nitlift.render.result import Result
from nitlift.render.sinks.clip_sink import ClipSink
from nitlift.render.sinks.sink import Write

CHUNK_NAMES = "chunk.*.mov"


@dataclass
class ChunkSink(ClipSink):
    whole: ClipSink
    is_scratch = True

    @classmethod
    def of(cls, whole: ClipSink, numbers: range, folder: Path) -> "ChunkSink":
        path = folder / CHUNK_NAMES.replace("*", f"{numbers[0]}-{numbers[-1]}")
        delivery = replace(whole.delivery, overwrite=True)
        return cls(whole.cadence, numbers, whole.space, delivery, path, whole.codec, whole)

    @contextmanager
    def open(self, result: Result) -> Iterator[Write]:
        target = self.target(result.note)
        if self.written != self.whole.written:
            target = replace(target, piece_seconds=len(self.written) / target.rate)
        with write_chunk(self.file, target, _Meter(), self.stamp, result.note) as writer:
            yield writer.write


class _Meter(LightMeter):
    """Bars are those of the whole programme, so MaxFALL is not the largest of the chunks' own."""

    def state(self) -> list[Any]:
        return [self._peak_nits, self._largest_mean_nits, self._active, self._frame_pixels]

    def absorb(self, peak_nits: float, mean_nits: float, active: list[int] | None, frame_pixels: int) -> None:
        self._peak_nits = max(self._peak_nits, peak_nits)
        self._largest_mean_nits = max(self._largest_mean_nits, mean_nits)
        self._frame_pixels = frame_pixels
        if active:
            known = self._active or active
            self._active = Area(*map(min, active[:2], known[:2]), *map(max, active[2:], known[2:]))


def join(whole: ClipSink, chunks: dict[int, Path], note: Note) -> LightLevels | None:
    """`chunks` are keyed by the position of their first frame."""
    meter, target = _Meter(), whole.target(note)
    for chunk in chunks.values():
        meter.absorb(*read_record(chunk).light)
    join_chunks(chunks, target, whole.times(target.rate), meter.levels, whole.stamp, note, whole.check_existing)
    return meter.levels if whole.space.transfer == "pq" else None
