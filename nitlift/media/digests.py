"""Digests of a source's bytes, whole or by samples, for the stamps of its outputs."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from io import FileIO
from pathlib import Path

from nitlift.errors import InputError

_BLOCK_BYTES = 1 << 12
_STILL_BLOCKS, _CLIP_BLOCKS = 16, 256
_CLIP_END_BYTES = 1 << 22  # its index and its dates are at one end or the other
_PIECE_BYTES = 1 << 22


def pieces_of(span: range) -> range:
    return range(span.start // _PIECE_BYTES, -(-span.stop // _PIECE_BYTES))


def piece_digest(path: Path, piece: int, *, is_whole: bool) -> str:
    digest, step = hashlib.sha256(), _PIECE_BYTES // _STILL_BLOCKS
    with _reading(path) as file:
        for start in range(piece * _PIECE_BYTES, (piece + 1) * _PIECE_BYTES, step):
            file.seek(start)
            digest.update(file.read(step if is_whole else _BLOCK_BYTES))
    return digest.hexdigest()


def file_digest(path: Path, blocks: int | None = None, end_bytes: int = 0) -> str:
    """Of a whole file or, with `blocks`, of its size, its two ends and that many blocks between them."""
    with _reading(path) as file:
        size = os.fstat(file.fileno()).st_size
        if blocks is None or size <= 2 * (end_bytes + blocks * _BLOCK_BYTES):
            return hashlib.file_digest(file, "sha256").hexdigest()
        digest = hashlib.sha256(size.to_bytes(8))
        between = ((size * block // (blocks + 1), _BLOCK_BYTES) for block in range(1, blocks + 1))
        for start, count in ((0, end_bytes), *between, (size - end_bytes, end_bytes)):
            file.seek(start)
            digest.update(file.read(count))
        return digest.hexdigest()


def sampled_still_digest(path: Path) -> str:
    return file_digest(path, _STILL_BLOCKS, 8 * _BLOCK_BYTES)


def sampled_clip_digest(path: Path) -> str:
    return file_digest(path, _CLIP_BLOCKS, _CLIP_END_BYTES)


@contextmanager
def _reading(path: Path) -> Iterator[FileIO]:
    try:
        with path.open("rb", buffering=0) as file:
            yield file
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
