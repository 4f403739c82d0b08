"""Tidying a .cube file for OpenColorIO, which refuses stray comments but reads 0,5 or 0.5x without a word."""

import re

from nitlift.errors import InputError

_NUMBER = r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[-+]?[0-9]{1,3})?"
_ROW = re.compile(rf"{_NUMBER} {_NUMBER} {_NUMBER}")
_SIZE = re.compile(r"lut_([13])d_size ([0-9]{1,6})")
_DOMAIN = re.compile(rf"domain_(?:min|max) {_ROW.pattern}|lut_[13]d_input_range {_NUMBER} {_NUMBER}")
_MAX_QUOTED_CHARACTERS = 30


def tidy_cube(data: bytes) -> str:
    """Adobe's or Resolve's dialect, with only the keywords and rows that give the table."""
    header, rows, expected_rows, number = [], [], 0, 0
    for number, written in enumerate(data.splitlines(), 1):
        line = " ".join(written.partition(b"#")[0].decode("ascii", "replace").lower().split())
        if _ROW.fullmatch(line):
            rows.append(line)
            if len(rows) > expected_rows:
                raise InputError(f"line {number}: a row more than the {expected_rows} that the header's size gives")
        elif size := _SIZE.fullmatch(line):
            header.append(line)
            expected_rows += int(size[2]) ** int(size[1])
        elif _DOMAIN.fullmatch(line):
            header.append(line)
        elif line and not line.startswith("title"):
            raise InputError(f"line {number}: {_fault(line)}")
    if not rows:
        raise InputError("it holds no table")
    if len(rows) < expected_rows:
        raise InputError(f"line {number}: the table ends after {len(rows)} of its {expected_rows} rows")
    return "\n".join([*header, *rows, ""])


def _fault(line: str) -> str:
    if re.match(r"[-+.0-9 ]*[0-9],", line):
        return "its numbers hold commas; use decimal points and spaces"
    if line.endswith("video_range"):
        return "video range is not supported; export the LUT at full range"
    if not line.isascii() or not line.isprintable():
        return "it is damaged, or is not UTF-8 text"
    return f"{line[:_MAX_QUOTED_CHARACTERS]!r} is neither three numbers nor a keyword with its values"
