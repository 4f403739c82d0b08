"""A clip made in pieces: each chunk is encoded apart, and they are joined without decoding.

A chunk is a movie of the picture alone. It ends in a `free` box, which holds what the join needs to know as JSON.
"""

import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from nitlift.errors import InputError
from nitlift.files import atomic_write, scratch_beside
from nitlift.media.clips.container import open_clip
from nitlift.media.clips.encoding.clip_writer import ClipWriter, movie_writer
from nitlift.media.clips.encoding.remux import deliver
from nitlift.media.clips.encoding.target import StreamProperties, Target
from nitlift.media.frame import FieldOrder, Note
from nitlift.media.hdr10plus import Tally
from nitlift.media.light_levels import FrameLight, LightMeter
from nitlift.media.stamp import seal

_LENGTH_BYTES = 4


class ChunkRecord(NamedTuple):
    timecode: str | None
    light: Any
    """The meter's state."""
    stamp: str
    field_order: FieldOrder | None
    captions: Sequence[tuple[int, str]]
    """Positions in the chunk, and triplets in hexadecimal."""
    shots: Sequence[str]
    """Packed tallies, for HDR10+."""


@contextmanager
def write_chunk(target: Target, meter: LightMeter, note: Note) -> Iterator[ClipWriter]:
    """As `write_target`. The stamp holds nitlift's version, so no other release joins this chunk."""
    assert target.stamp
    with atomic_write(target.path) as scratch:
        with movie_writer(target, scratch, meter, note) as writer:
            yield writer
        found = writer.properties
        captions = [(position, triplets.hex()) for position, triplets in found.captions.items()]
        shots = [tally.pack() for tally in found.shots.tallies]
        fields = ChunkRecord(found.timecode, meter.state(), target.stamp.text, found.field_order, captions, shots)
        # Sorting puts the stamp near the end, where it is sought.
        record = json.dumps(fields._asdict(), sort_keys=True).encode()
        with scratch.open("ab") as file:
            box_bytes = 8 + len(record) + _LENGTH_BYTES
            file.writelines([box_bytes.to_bytes(4), b"free", record, len(record).to_bytes(_LENGTH_BYTES)])
        seal(scratch)


def _read_record(chunk: Path) -> ChunkRecord:
    with chunk.open("rb") as file:
        file.seek(-_LENGTH_BYTES, os.SEEK_END)
        length = int.from_bytes(file.read())
        file.seek(-_LENGTH_BYTES - length, os.SEEK_END)
        return ChunkRecord(**json.loads(file.read(length)))


def join_chunks(chunks: dict[int, Path], target: Target, meter: LightMeter, note: Note) -> None:
    """`chunks` are keyed by the position of their first frame. `meter` is given the light of each."""
    (head, *others), records = chunks.values(), [*map(_read_record, chunks.values())]
    first_format = _format(head)
    if odd := next((chunk for chunk in others if _format(chunk) != first_format), None):
        raise InputError(f"cannot join {target.path}: {odd} differs from the first chunk in size, alpha or encoder")
    properties = StreamProperties(records[0].timecode, records[0].field_order)
    for start, record in zip(chunks, records, strict=True):
        meter.absorb(FrameLight(*record.light))
        properties.captions |= {start + position: bytes.fromhex(triplets) for position, triplets in record.captions}
        for tally in record.shots:
            properties.shots.add(Tally.unpack(tally))
    with scratch_beside(target.path) as first:
        shutil.copyfile(head, first)  # the programme's metadata is written into it
        deliver([first, *others], target, properties, meter.levels, note)


def _format(chunk: Path) -> tuple[object, ...]:
    with open_clip(chunk) as movie:
        codec = movie.streams.video[0].codec_context
        return codec.width, codec.height, codec.pix_fmt, codec.extradata
