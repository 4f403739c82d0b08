"""The stamp in each converted file: what it was made from, and a checksum of the file itself.

A writer puts `FileStamp.text` in a text field of its format, and `seal` then fills in the checksum where it lies.
"""

import os
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, NamedTuple

FORMAT_VERSION = 2
DIGEST_CHARACTERS = 24
SOURCE_CHARACTERS = 12  # the Software field of a DPX holds 99 characters

_STAMP = re.compile(
    rb"nitlift [12] job=(?P<job>[0-9a-f]{%d}) from=(?P<from>[0-9a-f]{%d})(?: of=(?P<of>[0-9a-f]{%d}))?"
    rb" crc=(?P<crc>[0-9a-f]{8})" % (DIGEST_CHARACTERS, DIGEST_CHARACTERS, SOURCE_CHARACTERS)
)
_BLOCK_BYTES = 1 << 20
_NEAR_BYTES, _FAR_BYTES = 1 << 16, 1 << 26  # a movie's index comes before its tags
_PNG, _MATROSKA, _MXF = b"\x89PNG", b"\x1a\x45\xdf\xa3", b"\x06\x0e\x2b\x34"
_MATROSKA_TAGS = re.compile(rb"\x12\x54\xc3\x67([\x80-\xff]|[\x40-\x7f].|[\x20-\x3f]..)\xbf\x84", re.DOTALL)


@dataclass(frozen=True)
class FileStamp:
    job: str
    """A digest of what all the files of a job share: the settings and the checkpoint."""
    made_from: str
    """A digest of this file's own source frames, matte and trims."""
    source: str | None = field(compare=False)
    """A digest that all the frames made from one version of a source share. Format 1 has none."""

    @property
    def text(self) -> str:
        return f"nitlift {FORMAT_VERSION} job={self.job} from={self.made_from} of={self.source} crc={0:08x}"


class _Found(NamedTuple):
    stamp: FileStamp
    checksum: int
    place: range
    """The bytes of the checksum."""


def read_stamp(path: Path) -> FileStamp | None:
    with path.open("rb") as file:
        found = _find(file)
    return found.stamp if found else None


def is_intact(path: Path) -> bool:
    """Whether every byte is as it was sealed."""
    with path.open("rb") as file:
        found = _find(file)
        if found is None:
            return False
        own, own_bytes = _format_checksum(file, found.place)
        return _read(file, own) == own_bytes and _checksum(file, found.place, own) == found.checksum


def seal(path: Path) -> None:
    with path.open("rb+") as file:
        found = _find(file)
        if found is None:
            raise OSError("the file was cut short; is the disk full?")
        checksum = _checksum(file, found.place, _format_checksum(file, found.place)[0])
        file.seek(found.place.start)
        file.write(bytes(found.place.step - 1).join(bytes([digit]) for digit in b"%08x" % checksum))
        own, own_bytes = _format_checksum(file, found.place)
        file.seek(own.start)
        file.write(own_bytes)


def without_stamps(text: str) -> str:
    return re.sub(_STAMP.pattern.decode(), "", text).strip()


def header_spans(file: BinaryIO) -> Iterator[tuple[range, bytes]]:
    """The parts of a file where a format keeps its text, the likeliest first."""
    size = file.seek(0, os.SEEK_END)
    for span in (range(_NEAR_BYTES), range(max(0, size - _NEAR_BYTES), size), range(min(size, _FAR_BYTES))):
        yield span, _read(file, span)


def _find(file: BinaryIO) -> _Found | None:
    """MXF's text is UTF-16, so there the stamp is in every other byte."""
    step = 2 if _read(file, range(4)) == _MXF else 1
    for span, data in header_spans(file):
        for first in range(step):
            if match := _STAMP.search(data[first::step]):
                stamp = FileStamp(
                    match["job"].decode(), match["from"].decode(), match["of"].decode() if match["of"] else None
                )
                return _Found(stamp, int(match["crc"], 16), span[first::step][slice(*match.span("crc"))])
    return None


def _format_checksum(file: BinaryIO, place: range) -> tuple[range, bytes]:
    """PNG and Matroska have a checksum of their own over the stamp: where it lies, and what it should be."""
    kind = _read(file, range(4))
    before = _read(file, range(max(0, place.stop - _NEAR_BYTES), place.stop))
    if kind == _PNG:
        return range(place.stop, place.stop + 4), zlib.crc32(before[before.rfind(b"tEXt") :]).to_bytes(4)
    if kind == _MATROSKA and (matches := list(_MATROSKA_TAGS.finditer(before))):
        size, start = matches[-1][1], place.stop - len(before) + matches[-1].end()
        stop = start - 2 + (int.from_bytes(size) & ((1 << 7 * len(size)) - 1))
        return range(start, start + 4), zlib.crc32(_read(file, range(start + 4, stop))).to_bytes(4, "little")
    return range(0), b""


def _checksum(file: BinaryIO, *left_out: range) -> int:
    crc, at, size = 0, 0, file.seek(0, os.SEEK_END)
    for gap in (*sorted(left_out, key=lambda gap: gap.start), range(size, size)):
        for start in range(at, gap.start, _BLOCK_BYTES):
            crc = zlib.crc32(_read(file, range(start, min(start + _BLOCK_BYTES, gap.start))), crc)
        at = gap.stop
    return crc


def _read(file: BinaryIO, span: range) -> bytes:
    file.seek(span.start)
    return file.read(len(span))
