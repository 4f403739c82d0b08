"""CSV files, the way spreadsheets and people save them."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from nitlift.errors import InputError
from nitlift.files import read_text

T = TypeVar("T")

_TRUTHS = dict.fromkeys(("true", "yes", "y", "1"), True) | dict.fromkeys(("false", "no", "n", "0"), False)


def read_rows(
    path: Path,
    columns: Sequence[str],
    parse: Callable[[dict[str, str]], T],
    aliases: Mapping[str, str] = {},
    other_column: Callable[[str], None] = lambda name: None,
) -> list[T]:
    """`parse` is given each row that has anything in `columns`, and its InputError is given the line.

    The header is the first row that has the first of `columns`, and the separator is whichever makes it so.
    """

    def names_in(cells: list[str]) -> list[str]:
        names = (re.sub(r"[\s_-]+", "_", re.sub(r"\(.*\)", "", cell.lower()).strip(" -")) for cell in cells)
        return [aliases.get(name, name) for name in names]

    text, headers, parsed = read_text(path), [], []
    for rows in (_rows(path, text, separator) for separator in ",;\t|"):
        if header := next(
            ((line, names_in(cells), rows) for line, cells in rows if columns[0] in names_in(cells)), None
        ):
            headers.append(header)
    if not headers:
        raise InputError(f"{path} has no header row with the column {columns[0]!r}")
    _, names, rows = min(headers, key=lambda header: (header[0], -len(header[1])))
    for name in filter(None, names):
        if names.count(name) > 1:
            raise InputError(f"{path} has two columns named {name}")
        if name not in columns:
            other_column(name)
    for line, cells in rows:
        row = {name: cell for name, cell in zip(names, cells + [""] * len(names), strict=False) if name in columns}
        try:
            if any(cells[len(names) :]):
                raise InputError("it has more cells than the header; put quotes around a cell that holds the separator")
            for name, cell in row.items():
                if "\0" in cell:
                    raise InputError("it is not UTF-8; save the file as CSV UTF-8")
                if "\n" in cell:
                    raise InputError(f"its {name} runs over several lines; is a quote left open?")
            parsed += [parse(row)] if any(row.values()) and names_in(cells) != names else []
        except InputError as error:
            raise InputError(f"{path}, line {line}: {error}") from error
    return parsed


def truth(name: str, cell: str) -> bool:
    if cell.lower() not in _TRUTHS:
        raise InputError(f"{name} is {cell!r}; use yes or no")
    return _TRUTHS[cell.lower()]


def _rows(path: Path, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            yield reader.line_num, [cell.strip() for cell in cells]
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}") from error
