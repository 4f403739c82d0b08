"""What nodes keep between renders, within a memory budget."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar

from nitlift.errors import InputError
from nitlift.models.file_cache import file_version

DEFAULT_BUDGET_BYTES = 512 << 20

Kept = TypeVar("Kept")


class Cache:
    """The entries used longest ago go first. The newest stays even if it alone is over the budget."""

    def __init__(self, budget_bytes: int = DEFAULT_BUDGET_BYTES) -> None:
        self._budget_bytes = budget_bytes
        self._entries: OrderedDict[tuple[Hashable, ...], tuple[Any, int]] = OrderedDict()
        self._lock = Lock()

    def get(self, key: tuple[Hashable, ...], make: Callable[[], Kept], size_bytes: int) -> Kept:
        """`key` holds everything that `make` reads."""
        with self._lock:
            entry = self._entries.pop(key, None)
        value: Kept = entry[0] if entry else make()
        with self._lock:
            self._entries[key] = value, size_bytes
            while len(self._entries) > 1 and sum(size for _, size in self._entries.values()) > self._budget_bytes:
                self._entries.popitem(last=False)
        return value

    def forget(self, owner: Hashable) -> None:
        """Drop the entries whose key starts with `owner`."""
        with self._lock:
            self._entries = OrderedDict((key, entry) for key, entry in self._entries.items() if key[0] != owner)


def file_key(path: str | Path) -> tuple[Hashable, ...]:
    """Part of a key, which changes when the file does."""
    try:
        return str(path), *file_version(Path(path))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
