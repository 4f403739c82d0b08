"""A clip made in pieces: each chunk is encoded apart, and they are joined without decoding.

A chunk is a movie of the picture alone. It ends in a `free` box, which holds what the join needs to know as JSON.
"""

import json
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

from torch import Tensor

from nitlift.errors import InputError
from nitlift.files import CheckExisting, atomic_write, scratch_beside
from nitlift.media.clips.codecs import Codec
from nitlift.media.clips.container import open_clip
from nitlift.media.clips.timeline import Timeline
from nitlift.media.clips.write import Again, ClipWriter, deliver, encoding
from nitlift.media.frame import LightLevels, Mastering, Note, OutputSpace
from nitlift.media.stamp import Stamp, seal

FORMAT_VERSION = 1
_LENGTH_BYTES = 4


class ChunkRecord(NamedTuple):
    timecode: str | None
    light: Any
    """What `measure` returned."""
    stamp: str
    version: int = FORMAT_VERSION


@contextmanager
def write_chunk(
    path: Path,
    codec: Codec,
    space: OutputSpace,
    mastering: Mastering | None,
    rate: Fraction,
    measure: Callable[[Iterator[Tensor]], object],
    stamp: Stamp,
    note: Note,
    again: Again,
) -> Iterator[ClipWriter]:
    """As `write_clip`. What `measure` returns is kept, so it must be JSON."""
    with atomic_write(path) as scratch:
        with encoding(ClipWriter(path, scratch, codec, space, mastering, rate, note)) as writer:
            yield writer
        record = json.dumps(
            ChunkRecord(writer.timecode, writer.measured(measure, again), stamp.text)._asdict()
        ).encode()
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
    chunks: Sequence[Path],
    path: Path,
    *,
    timeline: Timeline,
    space: OutputSpace,
    mastering: Mastering | None,
    levels: LightLevels,
    audio_from: Path | None,
    stamp: Stamp,
    note: Note,
    check_existing: CheckExisting | None = None,
) -> None:
    """`timeline` and `levels` are those of the whole programme."""
    first_format = _format(chunks[0])
    if odd := next((chunk for chunk in chunks[1:] if _format(chunk) != first_format), None):
        raise InputError(f"cannot join {path}: {odd} differs from the first chunk in size, alpha or encoder")
    with scratch_beside(path) as first:
        shutil.copyfile(chunks[0], first)  # the programme's metadata is written into it
        timecode = read_record(chunks[0]).timecode
        deliver(
            [first, *chunks[1:]],
            path,
            timeline,
            timecode,
            space,
            mastering,
            levels,
            audio_from,
            stamp,
            note,
            check_existing,
        )


def _format(chunk: Path) -> tuple[object, ...]:
    with open_clip(chunk) as movie:
        codec = movie.streams.video[0].codec_context
        return codec.width, codec.height, codec.pix_fmt, codec.extradata
