"""`manifest.csv`: what a folder's owner says of each file."""

from dataclasses import dataclass
from pathlib import Path

from nitlift.errors import InputError
from nitlift.spreadsheets import read_rows, truth

_NAME = "manifest.csv"
_REFERRED = ("display", "scene", "sdr")


@dataclass(frozen=True)
class Entry:
    scene: str = ""
    referred: str = "display"
    train_ok: bool = True


def find_manifest(folder: Path) -> Path | None:
    """In the folder or, since DATA may be one part of a collection, in the folder above."""
    return next((path for place in (folder, folder.resolve().parent) if (path := place / _NAME).is_file()), None)


def manifest_of(folder: Path) -> dict[str, Entry]:
    path = find_manifest(folder)
    return read_manifest(path) if path else {}


def read_manifest(path: Path) -> dict[str, Entry]:
    """The entries, keyed by each file's `entry_key`."""
    entries: dict[str, Entry] = {}

    def add(row: dict[str, str]) -> None:
        if not row["file"]:
            return
        if (referred := row.get("referred", "").lower() or "display") not in _REFERRED:
            raise InputError(f"referred is {referred!r}; use display, scene or sdr")
        entry = Entry(
            row.get("scene_group", "").casefold(), referred, truth("train_ok", row.get("train_ok", "yes") or "no")
        )
        if entries.setdefault(entry_key(path.parent / row["file"].replace("\\", "/")), entry) != entry:
            raise InputError(f"{row['file']} is listed twice, in different ways")

    read_rows(path, ("file", "scene_group", "referred", "train_ok"), add)
    return entries


def entry_key(path: Path) -> str:
    return str(path.parent.resolve() / path.name).casefold()
