"""The list of tags of a TIFF or BigTIFF. A file opens only if its tags are all there."""

import struct
from contextlib import AbstractContextManager
from pathlib import Path
from typing import BinaryIO

import numpy as np
import OpenImageIO as oiio

from nitlift.media.stills.library import Samples, damaged, open_picture

_TYPES = {
    1: "u1",
    2: "u1",
    3: "u2",
    4: "u4",
    5: "2u4",
    7: "u1",
    8: "i2",
    9: "i4",
    10: "2i4",
    11: "f4",
    12: "f8",
    16: "u8",
}
_FIRST_PRIVATE_TAG, _ICC_PROFILE_TAG = 32768, 34675


def open_tiff(path: Path) -> AbstractContextManager[oiio.ImageInput]:
    """Tags often come last in the file, and libtiff silently skips one that is cut off, even a profile."""
    read_tags(path)
    return open_picture(path, "tiff")


def read_tags(path: Path, *wanted: int) -> dict[int, Samples]:
    """The numbers in the wanted tags of the first picture. Raises if any tag that matters is cut off."""
    size, values = path.stat().st_size, {}
    with path.open("rb") as file:
        start = file.read(4)
        order = "<" if start.startswith(b"II") else ">"
        header, count_code, word = ("4xQ", "Q", "Q") if b"+" in start else ("I", "H", "I")
        file.seek(min(*_read(file, order + header), size))
        entries = [_read(file, f"{order}HH{word}{word}") for _ in range(*_read(file, order + count_code))]
        for tag, kind, count, offset in (entry for entry in entries if entry[1] in _TYPES):
            dtype = np.dtype(order + _TYPES[kind])
            is_inline = (length := count * dtype.itemsize) <= struct.calcsize(word)
            if (tag < _FIRST_PRIVATE_TAG or tag == _ICC_PROFILE_TAG) and not is_inline and offset + length > size:
                raise damaged(f"tag {tag} is cut off")
            if tag in wanted and count:
                file.seek(0 if is_inline else offset)
                data = struct.pack(order + word, offset) if is_inline else file.read(length)
                numbers = np.frombuffer(data, dtype, count).astype(float)
                with np.errstate(all="ignore"):
                    values[tag] = numbers[:, 0] / numbers[:, 1] if dtype.shape else numbers
    return values


def _read(file: BinaryIO, layout: str) -> tuple[int, ...]:
    data = file.read(struct.calcsize(layout))
    if len(data) < struct.calcsize(layout):
        raise damaged("its list of tags is cut off")
    return struct.unpack(layout, data)
