"""Writing files so that a final name never holds a partial one."""

import io
import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nitlift.errors import Error, InputError


def read_text(path: Path) -> str:
    """A text file that a person or another program saved, with its line ends made LF."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data), "replace").read()


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """A hidden, unused name in the folder of `path`, removed on the way out."""
    scratch = path.with_name(f".nitlift-{secrets.token_hex(8)}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise Error(f"cannot write {path}: {error.strerror or error}") from error


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """A scratch name to write to, which becomes `path` if the block succeeds."""
    with scratch_beside(path) as scratch:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())  # network file systems report a full disk only here
        scratch.replace(path)


def check_destinations(destinations: list[Path], sources: list[Path], overwrite: bool) -> None:
    """Refuse to write over a source, under any of its names, or over anything else unasked."""
    existing = [path for path in destinations if path.exists()]
    source_ids = {_identity(path) for path in sources} if existing else set()
    for path in existing:
        if _identity(path) in source_ids:
            raise InputError(f"{path} is also an input; choose another output")
        if not path.is_file():
            raise InputError(f"{path} exists and is not a file")
    if existing and not overwrite:
        raise InputError(f"{existing[0]} exists; pass --overwrite to replace it")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
