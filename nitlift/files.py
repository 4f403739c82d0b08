"""Writing files so that a final name never holds a partial one."""

import hashlib
import io
import json
import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from nitlift.errors import Error, InputError

_SCRATCH_PREFIX, _SCRATCH_SUFFIX = ".nitlift-", ".partial"

CheckExisting = Callable[[Path], object]
"""Raises if the file that is there must not be replaced."""


def read_text(path: Path) -> str:
    """A text file that a person or another program saved, with its line ends made LF."""
    try:
        data = path.read_bytes()
        return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: it is not UTF-8; save the file as UTF-8") from error


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """A hidden, unused name in the folder of `path`, removed on the way out."""
    scratch = path.with_name(f"{_scratch_stem(path)}-{secrets.token_hex(8)}{_SCRATCH_SUFFIX}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise Error(f"cannot write {path}: {error.strerror or error}") from error


@contextmanager
def atomic_write(path: Path, check_existing: CheckExisting | None = None) -> Iterator[Path]:
    """A scratch name to write to, which becomes `path` if the block succeeds.

    A file that it replaces keeps its permissions, and a symbolic link keeps pointing to it.
    """
    named, path = path, Path(os.path.realpath(path)) if os.path.islink(path) else path  # noqa: PTH114 - never raises
    with scratch_beside(path) as scratch:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())  # network file systems report a full disk only here
        if check_existing:
            with suppress(OSError):  # it exists, or this file system has no hard links
                path.hardlink_to(scratch)  # unlike a rename, this cannot replace what another job has just made
                return
        if path.exists():
            if check_existing:
                check_existing(named)
            with suppress(OSError):  # some file systems have no permissions
                shutil.copymode(path, scratch)
        scratch.replace(path)


def check_destinations(destinations: Iterable[Path], sources: Iterable[Path], overwrite: bool) -> None:
    """Refuse to write over a source, under any of its names, or over anything else unasked."""
    existing = {_identity(path): path for path in destinations if path.exists()}
    for source in sources if existing else ():
        if path := existing.get(_identity(source)):
            raise InputError(f"{path} is also an input; choose another output")
    for path in existing.values():
        if not path.is_file():
            raise InputError(f"{path} exists and is not a file")
    if existing and not overwrite:
        raise InputError(f"{next(iter(existing.values()))} exists; pass --overwrite to replace it")


class Folder:
    """One listing of a folder, which may not exist yet."""

    def __init__(self, path: Path) -> None:
        self.names: set[str] = set()
        self._scratches: dict[Path, object] = {}
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(path) as entries:
            for entry in entries:
                if entry.name.startswith(_SCRATCH_PREFIX) and entry.name.endswith(_SCRATCH_SUFFIX):
                    self._scratches[Path(entry)] = _state(Path(entry))
                else:
                    self.names.add(entry.name)

    def sweep(self, written: Iterable[Path]) -> None:
        """Remove what killed jobs left of these files: scratch files that have not changed since the listing."""
        stems = set(map(_scratch_stem, written)) if self._scratches else set()
        for scratch, state in self._scratches.items():
            if scratch.name.rpartition("-")[0] in stems and _state(scratch) == state:
                with suppress(OSError):
                    scratch.unlink()


def _scratch_stem(path: Path) -> str:
    return f"{_SCRATCH_PREFIX}{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:12]}"


def _state(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_size, status.st_mtime_ns
    return None


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
