"""Opens a TIFF or BigTIFF only if its tags are all there."""

import struct
from contextlib import AbstractContextManager
from pathlib import Path
from typing import BinaryIO

import OpenImageIO as oiio

from nitlift.media.stills.library import damaged, open_picture

_TYPE_BYTES = {1: 1, 2: 1, 3: 2, 4: 4, 5: 8, 7: 1, 16: 8}
_FIRST_PRIVATE_TAG, _ICC_PROFILE_TAG = 32768, 34675


def open_tiff(path: Path) -> AbstractContextManager[oiio.ImageInput]:
    """Tags often come last in the file, and libtiff silently skips one that is cut off, even a profile."""
    size = path.stat().st_size
    with path.open("rb") as file:
        start = file.read(4)
        order = "<" if start.startswith(b"II") else ">"
        header, count_code, word = ("4xQ", "Q", "Q") if b"+" in start else ("I", "H", "I")
        file.seek(min(*_read(file, order + header), size))
        (entries,) = _read(file, order + count_code)
        for _ in range(entries):
            tag, kind, count, offset = _read(file, f"{order}HH{word}{word}")
            length = count * _TYPE_BYTES.get(kind, 0)
            is_needed = tag < _FIRST_PRIVATE_TAG or tag == _ICC_PROFILE_TAG
            if is_needed and length > struct.calcsize(word) and offset + length > size:
                raise damaged(f"tag {tag} is cut off")
    return open_picture(path, "tiff")


def _read(file: BinaryIO, layout: str) -> tuple[int, ...]:
    data = file.read(struct.calcsize(layout))
    if len(data) < struct.calcsize(layout):
        raise damaged("its list of tags is cut off")
    return struct.unpack(layout, data)
