"""`manifest.csv`: what a folder's owner says of each file."""

import csv
import io
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from nitlift.errors import InputError

_NAME = "manifest.csv"
_YES = {"": False, "yes": True, "y": True, "true": True, "1": True, "no": False, "n": False, "false": False, "0": False}
_REFERRED = {"": "display", "display": "display", "scene": "scene", "sdr": "sdr"}


@dataclass(frozen=True)
class Entry:
    scene: str = ""
    referred: str = "display"
    train_ok: bool = True


def find_manifest(folder: Path) -> Path | None:
    """In the folder or, since DATA may be one part of a collection, in the folder above."""
    return next((path for place in (folder, folder.resolve().parent) if (path := place / _NAME).is_file()), None)


def read_manifest(path: Path) -> dict[str, Entry]:
    """By `entry_key` of each file."""
    try:
        rows = _rows(path.read_text("utf-8-sig"))
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path} must be saved as CSV in UTF-8: {error}") from error
    if rows is None:
        raise InputError(f"{path} has no header row with the column 'file'")
    entries: dict[str, Entry] = {}
    for row in rows:
        if not (name := row.get("file")):
            continue
        referred, train_ok = row.get("referred", "").lower(), row.get("train_ok", "yes").lower()
        if referred not in _REFERRED:
            raise InputError(f"{path}: {name} has referred {referred!r}; use display, scene or sdr")
        if train_ok not in _YES:
            raise InputError(f"{path}: {name} has train_ok {train_ok!r}; use yes or no")
        entry = Entry(row.get("scene_group", "").casefold(), _REFERRED[referred], _YES[train_ok])
        if entries.setdefault(entry_key(path.parent / name.replace("\\", "/")), entry) != entry:
            raise InputError(f"{path} lists {name} twice, in different ways")
    return entries


def entry_key(path: Path) -> str:
    return str(path.parent.resolve() / path.name).casefold()


def _rows(text: str) -> list[dict[str, str]] | None:
    """The rows under the header, which a title may precede. Its separator is whichever shows the column 'file'."""
    for separator in ",;\t":
        table = [
            [cell.strip() for cell in row]
            for row in csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        ]
        for index, row in enumerate(table):
            header = ["_".join(cell.lower().replace("-", " ").split()) for cell in row]
            if "file" in header:
                return [dict(zip_longest(header, cells, fillvalue="")) for cells in table[index + 1 :] if cells != row]
    return None
