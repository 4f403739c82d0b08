"""Reading a file once for as long as it stays the same."""

from collections.abc import Callable, Hashable
from functools import lru_cache, wraps
from pathlib import Path
from typing import Any, TypeVar, cast

Reader = TypeVar("Reader", bound=Callable[..., Any])


def file_version(path: Path) -> tuple[Hashable, ...]:
    status = path.stat()
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def once_per_version(read: Reader) -> Reader:
    """Caches a function whose first argument is the path that it reads."""
    cached = lru_cache(maxsize=8)(lambda version, *arguments: read(*arguments))
    return cast(Reader, wraps(read)(lambda path, *arguments: cached(file_version(path), path, *arguments)))
