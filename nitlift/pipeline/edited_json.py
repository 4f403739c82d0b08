"""JSON that people edit: it may have comments, trailing commas and keys in any case, and each fault names its line."""

import json
import re
from json import decoder, scanner
from pathlib import Path
from typing import Any, TypeVar

from nitlift.errors import InputError
from nitlift.files import read_text

T = TypeVar("T")

_STRING = r'"(?:[^"\\\n]++|\\.)*+"?'
_COMMENT = re.compile(rf"{_STRING}|((?://|#)[^\n]*|/\*.*?(?:\*/|\Z))", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|(,)(?=\s*+[\]}}])")
_KINDS = {int: "a whole number", str: "text in double quotes", list: "a list in [ ]"}


class Fields(dict[str, Any]):
    """An object, with its keys in lower case, that knows where it stands in its file."""

    def __init__(self, pairs: list[tuple[str, Any]], path: Path, text: str, span: tuple[int, int]) -> None:
        self._path, self._text, self._span = path, text, span
        for key, value in pairs:
            if key.lower() in self:
                raise self.fault(f'"{key}" is given twice', key)
            self[key.lower()] = value

    def fault(self, message: str, key: str = "") -> InputError:
        found = re.compile(f'"{re.escape(key)}"\\s*:', re.IGNORECASE).search(self._text, *self._span)
        line = self._text.count("\n", 0, found.start() if found else self._span[0]) + 1
        return InputError(f"{self._path}, line {line}: {message}")

    def take(self, key: str, kind: type[T]) -> T:
        if key not in self:
            raise self.fault(f'"{key}" is missing')
        if type(self[key]) is not kind:
            raise self.fault(f'"{key}" must be {_KINDS.get(kind, "an object in { }")}', key)
        value: T = self[key]
        return value

    def objects(self, key: str) -> list["Fields"]:
        entries = self.take(key, list)
        if not entries or not all(isinstance(entry, Fields) for entry in entries):
            raise self.fault(f'"{key}" must list one or more objects in {{ }}', key)
        return entries

    def allow_only(self, *keys: str) -> None:
        """A misspelt key must not pass for one that was left out."""
        for key in self:
            if key not in keys:
                raise self.fault(f'"{key}" is not one of {", ".join(keys)}', key)


def read_edited_json(path: Path) -> Fields:
    text = read_text(path)
    for pattern in (_COMMENT, _TRAILING_COMMA):
        text = pattern.sub(lambda match: "\n" * match[1].count("\n") if match[1] else match[0], text)

    def parse_object(at: tuple[str, int], *arguments: Any) -> tuple[Fields, int]:
        pairs, end = decoder.JSONObject(at, *arguments)  # type: ignore[attr-defined]
        return Fields(pairs, path, text, (at[1], end)), end

    # Only the scanner that is written in Python tells where each object stands.
    reader: Any = json.JSONDecoder(object_pairs_hook=list, strict=False)
    reader.parse_object = parse_object
    reader.scan_once = scanner.py_make_scanner(reader)  # type: ignore[attr-defined]
    try:
        document = reader.decode(text)
    except InputError:
        raise
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON: {error.msg.lower()}") from error
    except (RecursionError, ValueError) as error:
        raise InputError(f"{path} is not valid JSON: it nests too deep, or a number is too long") from error
    if not isinstance(document, Fields):
        raise InputError(f"{path}, line 1: it must hold one object in {{ }}")
    return document
