"""JSON that people edit: it may have comments, trailing commas and keys in any case, and each fault names its line."""

import json
import re
from bisect import bisect_left
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

from nitlift.errors import InputError
from nitlift.files import read_text
from nitlift.schemas import KeyFault, parse_float, validated

T = TypeVar("T")

_STRING = r'"(?:[^"\\\n]++|\\.)*+"?'
_COMMENT = re.compile(rf"{_STRING}|((?://|#)[^\n]*|/\*.*?(?:\*/|\Z))", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|(,)(?=\s*+[\]}}])")
_PLUS_SIGN = re.compile(rf"{_STRING}|(?<![\w.])(\+)(?=\.?\d)")  # stops are written +0.5, or .5
_BARE_POINT = re.compile(rf"{_STRING}|(?<!\d)(\.)(?=\d)")
_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"?|([\[{])|([\]}])', re.DOTALL)
_MAX_DEPTH = 100


class _Document:
    """A file's text as strict JSON on the same lines, and its comments."""

    def __init__(self, path: Path) -> None:
        self.path, self.text = path, read_text(path)
        self._line_ends = _line_ends(self.text)
        found = [match for match in _COMMENT.finditer(self.text) if match[1]]
        self.comments = deque((self.line_at(match.start()), _closed(match[1])) for match in found)
        for pattern in (_COMMENT, _TRAILING_COMMA, _PLUS_SIGN):
            self.text = pattern.sub(lambda match: "\n" * match[1].count("\n") if match[1] else match[0], self.text)
        self.text = _BARE_POINT.sub(lambda match: "0." if match[1] else match[0], self.text)
        self._line_ends = _line_ends(self.text)

    def line_at(self, position: int) -> int:
        return bisect_left(self._line_ends, position) + 1


def _line_ends(text: str) -> list[int]:
    return [match.start() for match in re.finditer("\n", text)]


def _closed(comment: str) -> str:
    return comment + " */" * (comment.startswith("/*") and not comment[2:].endswith("*/"))


class Fields(dict[str, Any]):
    """An object, with its keys in lower case, that knows where it stands in its file."""

    def __init__(self, pairs: list[tuple[str, Any]], document: _Document, span: tuple[int, int]) -> None:
        self._document, self._span = document, span
        for key, value in pairs:
            if key.lower() in self:
                raise self.fault(f'"{key}" is given twice', key)
            self[key.lower()] = value

    def fault(self, message: str, key: str = "") -> InputError:
        found = re.compile(f'"{re.escape(key)}"\\s*:', re.IGNORECASE).search(self._document.text, *self._span)
        line = self._document.line_at(found.start() if found else self._span[0])
        return InputError(f"{self._document.path}, line {line}: {message}")

    def claim_comments(self, *, all_left: bool = False) -> tuple[str, ...]:
        """The comments down to this object's last line that nothing has claimed yet."""
        comments, last_line, claimed = self._document.comments, self._document.line_at(self._span[1] - 1), []
        while comments and (all_left or comments[0][0] <= last_line):
            claimed.append(comments.popleft()[1])
        return tuple(claimed)

    def read(self, kind: type[T], *, allows_others: bool = False) -> T:
        try:
            return validated(self, kind, allows_others=allows_others)
        except KeyFault as error:
            raise self.fault(str(error), error.key) from error


def _object_spans(text: str) -> Iterator[tuple[int, int]]:
    """In the order in which the objects close, which is the order in which a JSON parser finishes them."""
    starts: list[int] = []
    for match in _BRACKET.finditer(text):
        if match[1]:
            starts.append(match.end())
            if len(starts) > _MAX_DEPTH:
                raise RecursionError
        elif match[2] and starts:
            span = starts.pop(), match.end()
            yield from [span] * (match[2] == "}")


def read_edited_json(path: Path) -> Fields:
    file = _Document(path)
    try:
        spans = deque(_object_spans(file.text))
        document = json.loads(
            file.text,
            object_pairs_hook=lambda pairs: Fields(pairs, file, spans.popleft()),
            parse_float=parse_float,
            strict=False,
        )
    except InputError:
        raise
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON: {error.msg.lower()}") from error
    except (RecursionError, ValueError) as error:
        raise InputError(f"{path} is not valid JSON: it nests too deep, or a number is too long") from error
    if not isinstance(document, Fields):
        raise InputError(f"{path}, line 1: it must hold one object in {{ }}")
    return document
