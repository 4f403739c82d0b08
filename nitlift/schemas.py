"""Checking a table of a JSON or TOML file against a dataclass, by msgspec, in words for whoever edits the file."""

import re
import tomllib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar

from nitlift.errors import InputError
from nitlift.files import read_text

T = TypeVar("T")

_WORDS = {"int": "a whole number", "float": "a number", "str": "text", "bool": "true or false", "null": "empty"}
_WORDS |= {"array": "a list in [ ]", "object": "a table in { }"}


class KeyFault(InputError):
    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


class Grouped(float):
    """Written as 1.000 is, which in much of the world is a thousand."""


def parse_float(text: str) -> float:
    return Grouped(text) if re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", text) else float(text)


def read_toml(path: Path, parse: Callable[[dict[str, Any]], T]) -> T:
    text = read_text(path)
    try:
        return parse(tomllib.loads(text, parse_float=parse_float))
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error


def validated(table: dict[str, Any], kind: type[T], *, allows_others: bool = False) -> T:
    """A misspelt key must not pass for one that was left out, nor a number be read in one of two ways that fit."""
    import msgspec  # only here: a conversion starts without it

    known = [field.name for field in fields(kind)]  # type: ignore[arg-type]
    if not allows_others and (others := [key for key in table if key not in known]):
        raise KeyFault(others[0], f"unknown key {others[0]!r}; the keys are {', '.join(known)}")
    plain = {key: _plain(value) for key, value in table.items()}
    try:
        record = msgspec.convert(plain, kind)
    except msgspec.ValidationError as error:
        raise _in_words(str(error)) from error
    for key in (key for key, value in table.items() if isinstance(value, Grouped) and key in known):
        with suppress(msgspec.ValidationError):
            msgspec.convert(plain | {key: 1000 * plain[key]}, kind)
            raise KeyFault(key, f"{key} could be {plain[key]:g} or {1000 * plain[key]:g}; write it as one of those")
    return record


def _plain(value: Any) -> Any:
    """So that 1e4 is a whole number, and 1.000 is not."""
    if isinstance(value, float):
        return int(value) if type(value) is float and value.is_integer() else float(value)
    return list(map(_plain, value)) if isinstance(value, list) else value


def _in_words(message: str) -> KeyFault:
    if missing := re.search(r"missing required field `(\w+)`", message):
        return KeyFault("", f"it needs {missing[1]}")
    if not (wrong := re.fullmatch(r"(?:Expected )?(.*) - at `\$\.(\w+).*`", message)):
        return KeyFault(message.split()[0], message)  # the dataclass's own checks start with the key
    wanted = re.sub(
        r"`.*?`", lambda types: " or ".join(_WORDS.get(name, name) for name in re.findall(r"\w+", types[0])), wrong[1]
    )
    return KeyFault(
        wrong[2],
        f"{wrong[2]}{' must be' if message.startswith('Expected') else ':'} {wanted.replace(', got', ', not')}",
    )
