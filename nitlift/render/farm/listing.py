"""A batch as a CSV list, the way spreadsheets save one."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from nitlift.errors import InputError
from nitlift.files import read_text
from nitlift.media.file_options import FILE_OPTIONS, FileOptions
from nitlift.pipeline.settings import OPTIONS, Settings
from nitlift.render.frame_range import parse_frames

LIST_SUFFIXES = (".csv", ".tsv", ".txt")

_SETTINGS = tuple(name for name in OPTIONS if name != "device")  # that is the cluster's
_COLUMNS: tuple[str, ...] = ("source", "output", "frames", "shots", "matte", "input_space", "output_space", "codec")
_COLUMNS += (*FILE_OPTIONS, *_SETTINGS)
_ALIASES = {"input": "source", "in": "source", "out": "output"}
_TRUTHS = dict.fromkeys(("true", "yes", "y", "1"), True) | dict.fromkeys(("false", "no", "n", "0"), False)
_DECIMAL = re.compile(r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?")
_GROUPED = re.compile(r"(\d{1,3})[.,'’](\d{3})([.,]\d+)?")


def read_list(path: Path, note: Callable[[str], None]) -> list[dict[str, Any]]:
    """Each row's cells that are not empty, by column. A cell that cannot be right refuses the whole list."""
    names, rows = _table(path)
    for name in names:
        if name and names.count(name) > 1:
            raise InputError(f"{path} has two columns named {name}")
        if name and name not in _COLUMNS:
            if likely := get_close_matches(name, _COLUMNS, 1, cutoff=0.75):
                raise InputError(f"{path} has a column {name!r}; name it {likely[0]}, or something less like it")
            note(f"{path}: the column {name!r} is not used")
    entries = []
    for line, cells in rows:
        if not any(cells) or list(map(_column_name, cells)) == names:
            continue
        try:
            if any(cells[len(names) :]):
                raise InputError("it has more cells than the header; put quotes around a cell that holds the separator")
            given = {name: cell for name, cell in zip(names, cells, strict=False) if cell and name in _COLUMNS}
            if given and "source" not in given:
                raise InputError("it names no source")
            entries += [{name: _value(name, cell) for name, cell in given.items()}] if given else []
        except InputError as error:
            raise InputError(f"{path}, line {line}: {error}") from error
    if not entries:
        raise InputError(f"{path} lists no source")
    return entries


def _table(path: Path) -> tuple[list[str], Iterator[tuple[int, list[str]]]]:
    """The header is the first row with a source column, and its separator is the one that makes it so."""
    text, headers = read_text(path), []
    for separator in ",;\t|":
        rows = _rows(path, text, separator)
        for line, cells in rows:
            if "source" in (names := list(map(_column_name, cells))):
                headers.append(((line, -len(names)), names, rows))
                break
    if not headers:
        raise InputError(f"{path} has no header row with a column named source")
    _, names, rows = min(headers, key=lambda header: header[0])
    return names, rows


def _rows(path: Path, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            yield reader.line_num, [cell.strip() for cell in cells]
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}") from error


def _column_name(cell: str) -> str:
    name = re.sub(r"[\s_-]+", "_", re.sub(r"\(.*\)", "", cell.lower()).strip(" -"))
    return _ALIASES.get(name, name)


def _value(name: str, cell: str) -> object:
    if "\ufffd" in cell:
        raise InputError("it is not UTF-8; save the list as CSV UTF-8")
    if "\n" in cell or "\0" in cell:
        raise InputError(f"its {name} runs over several lines; is a quote left open?")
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
        if cell.lower() not in _TRUTHS:
            raise InputError(f"{name} must be yes or no, not {cell!r}")
        return _TRUTHS[cell.lower()]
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
