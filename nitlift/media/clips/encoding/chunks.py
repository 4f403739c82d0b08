"""A clip made in pieces: each chunk is encoded apart, and they are joined without decoding.

A chunk is a movie of the picture alone. It ends in a `free` box, which holds what the join needs to know as JSON.
"""

import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from nitlift.errors import InputError
from nitlift.files import CheckExisting, atomic_write, scratch_beside
from nitlift.media.clips.container import open_clip
from nitlift.media.clips.encoding.clip_writer import ClipWriter, writing_movie
from nitlift.media.clips.encoding.encode import Meter
from nitlift.media.clips.encoding.frame_times import FrameTimes
from nitlift.media.clips.encoding.remux import deliver
from nitlift.media.clips.encoding.target import StreamProperties, Target
from nitlift.media.frame import FieldOrder, LightLevels, Note
from nitlift.media.hdr10plus import Shots, Tally
from nitlift.media.stamp import FileStamp, seal

FORMAT_VERSION = 2
_LENGTH_BYTES = 4


class ChunkRecord(NamedTuple):
    timecode: str | None
    light: Any
    """The meter's state."""
    stamp: str
    version: int = FORMAT_VERSION
    field_order: FieldOrder | None = None
    captions: Sequence[tuple[int, str]] = ()
    """Positions in the chunk, and triplets in hexadecimal. Format 1 has neither this nor a field order."""
    shots: Sequence[str] = ()
    """Packed tallies, for HDR10+."""


class ChunkMeter(Meter, Protocol):
    def state(self) -> object:
        """What it has found, as JSON can hold it."""


@contextmanager
def write_chunk(path: Path, target: Target, meter: ChunkMeter, stamp: FileStamp, note: Note) -> Iterator[ClipWriter]:
    """As `write_target`."""
    with atomic_write(path) as scratch:
        with writing_movie(target, scratch, meter, note) as writer:
            yield writer
        found, light = writer.properties, meter.state()
        captions = [(position, triplets.hex()) for position, triplets in found.captions.items()]
        shots = [tally.pack() for tally in found.shots.tallies]
        fields = ChunkRecord(found.timecode, light, stamp.text, FORMAT_VERSION, found.field_order, captions, shots)
        # Sorting puts the stamp near the end, where it is sought.
        record = json.dumps(fields._asdict(), sort_keys=True).encode()
        with scratch.open("ab") as file:
            box_bytes = 8 + len(record) + _LENGTH_BYTES
            file.writelines([box_bytes.to_bytes(4), b"free", record, len(record).to_bytes(_LENGTH_BYTES)])
        seal(scratch)


def read_record(chunk: Path) -> ChunkRecord:
    with chunk.open("rb") as file:
        file.seek(-_LENGTH_BYTES, os.SEEK_END)
        length = int.from_bytes(file.read())
        file.seek(-_LENGTH_BYTES - length, os.SEEK_END)
        return ChunkRecord(**json.loads(file.read(length)))


def join_chunks(
    chunks: dict[int, Path],
    target: Target,
    timeline: FrameTimes,
    levels: LightLevels,
    stamp: FileStamp,
    note: Note,
    check_existing: CheckExisting,
) -> None:
    """`chunks` are keyed by the position of their first frame. `timeline` and `levels` are the whole programme's."""
    head, *others = chunks.values()
    first_format, record = _format(head), read_record(head)
    if odd := next((chunk for chunk in others if _format(chunk) != first_format), None):
        raise InputError(f"cannot join {target.path}: {odd} differs from the first chunk in size, alpha or encoder")
    captions = {
        start + position: bytes.fromhex(triplets)
        for start, chunk in chunks.items()
        for position, triplets in read_record(chunk).captions
    }
    shots = Shots(Tally.unpack(tally) for chunk in chunks.values() for tally in read_record(chunk).shots)
    properties = StreamProperties(record.timecode, record.field_order, captions, shots)
    with scratch_beside(target.path) as first:
        shutil.copyfile(head, first)  # the programme's metadata is written into it
        deliver([first, *others], target, timeline, properties, levels, stamp, note, check_existing)


def _format(chunk: Path) -> tuple[object, ...]:
    with open_clip(chunk) as movie:
        codec = movie.streams.video[0].codec_context
        return codec.width, codec.height, codec.pix_fmt, codec.extradata
