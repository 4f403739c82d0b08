"""A batch as a CSV list, the way spreadsheets save one."""

import re
from collections.abc import Callable, Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from nitlift.errors import InputError
from nitlift.media.file_options import FILE_OPTIONS, FileOptions
from nitlift.pipeline.settings import OPTIONS, Settings
from nitlift.render.frame_range import parse_frames
from nitlift.spreadsheets import read_rows, truth

LIST_SUFFIXES = (".csv", ".tsv", ".txt")

_SETTINGS = tuple(name for name in OPTIONS if name != "device")  # that is the cluster's
_COLUMNS: tuple[str, ...] = ("source", "output", "frames", "shots", "matte", "input_space", "output_space", "codec")
_COLUMNS += (*FILE_OPTIONS, *_SETTINGS)
_ALIASES = {"input": "source", "in": "source", "out": "output"}
_DECIMAL = re.compile(r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?")
_GROUPED = re.compile(r"(\d{1,3})[.,'’](\d{3})([.,]\d+)?")


def read_list(path: Path, note: Callable[[str], None]) -> list[dict[str, Any]]:
    """Each row's cells that are not empty, by column. A cell that cannot be right refuses the whole list."""

    def unused(name: str) -> None:
        if likely := get_close_matches(name, _COLUMNS, 1, cutoff=0.75):
            raise InputError(f"{path} has a column {name!r}; name it {likely[0]}, or something less like it")
        note(f"{path}: the column {name!r} is not used")

    if not (entries := read_rows(path, _COLUMNS, _entry, _ALIASES, unused)):
        raise InputError(f"{path} lists no source")
    return entries


def _entry(row: dict[str, str]) -> dict[str, Any]:
    if not row["source"]:
        raise InputError("it names no source")
    return {name: _value(name, cell) for name, cell in row.items() if cell}


def _value(name: str, cell: str) -> object:
    if name == "frames":
        parse_frames(cell)
    if name in FILE_OPTIONS:
        if name == "bitrate" and _GROUPED.match(cell):
            raise InputError(f"bitrate {cell!r} could have a decimal or a thousands separator; write it without")
        FileOptions.take({name: (text := cell.replace(",", "."))})
        return text
    if name not in OPTIONS or name in ("model", "origin"):
        return cell
    if isinstance(getattr(Settings, name), bool):
        return truth(name, cell)
    limits = OPTIONS[name].limits
    fitting = {number for number in _readings(cell) if limits[0] <= number <= limits[1]} if limits else set()
    if len(fitting) > 1:
        raise InputError(f"{name} {cell!r} could be {min(fitting):g} or {max(fitting):g}; write it as one of those")
    value = fitting.pop() if fitting else cell.lower()
    OPTIONS[name].check(name, value)
    return value


def _readings(cell: str) -> Iterator[float]:
    """What a number may mean. 1,000 and 1.000 are one or a thousand."""
    text = re.sub(r"\s", "", cell).replace("\N{MINUS SIGN}", "-")
    if _DECIMAL.fullmatch(number := text.removesuffix("%")):
        yield float(number.replace(",", ".")) / (1 if number == text else 100)
    if grouped := _GROUPED.fullmatch(text):
        yield float(grouped[1] + grouped[2] + (grouped[3] or "").replace(",", "."))
