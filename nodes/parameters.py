"""The kinds of control a node can have.

Saved projects hold a parameter's name and a choice's position, so a name is never changed or reused, and new
choices go at the end.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import Any

from nitlift.errors import InputError

Values = Mapping[str, Any]
"""By parameter name: a float, an int, a bool, a choice's key or a string."""


@dataclass(frozen=True)
class Parameter:
    name: str
    label: str
    hint: str
    _: KW_ONLY
    default: Any
    group: str = ""
    """The label of the section it is shown in."""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9_]*", self.name):
            raise InputError(f"the parameter name {self.name!r} must be lower-case letters, digits and _")
        self.check(self.default)

    def check(self, value: Any) -> None:
        if not isinstance(value, type(self.default)):
            raise InputError(f"{self.label} cannot be {value!r}")


@dataclass(frozen=True, kw_only=True)
class Number(Parameter):
    """The one kind that can be animated."""

    limits: tuple[float, float]
    slider: tuple[float, float] | None = None
    """The part of `limits` that a slider spans."""
    unit: str = ""

    def check(self, value: Any) -> None:
        low, high = self.limits
        if not (isinstance(value, Real) and low <= float(value) <= high):
            raise InputError(f"{self.label} must be from {low:g} to {high:g}, not {value!r}")


@dataclass(frozen=True, kw_only=True)
class Integer(Number):
    def check(self, value: Any) -> None:
        super().check(value)
        if not isinstance(value, Integral):
            raise InputError(f"{self.label} must be a whole number, not {value!r}")


@dataclass(frozen=True, kw_only=True)
class Toggle(Parameter):
    default: bool = False


@dataclass(frozen=True, kw_only=True)
class Choice(Parameter):
    choices: Mapping[str, str]
    """From the key that a node is given to the label that a menu shows."""
    linear_default: str = ""
    """Stands in for the default in hosts that work in linear light: Nuke and Natron."""

    def check(self, value: Any) -> None:
        if value not in self.choices:
            raise InputError(f"{self.label} must be one of {', '.join(self.choices)}, not {value!r}")


@dataclass(frozen=True, kw_only=True)
class Text(Parameter):
    default: str = ""


@dataclass(frozen=True, kw_only=True)
class File(Text):
    """The path of a file to read, or nothing."""


@dataclass(frozen=True, kw_only=True)
class Stamp(Text):
    """Text that the node writes into the saved project: on creation, when cleared, and when `follows` change."""

    follows: tuple[str, ...]
    write: Callable[[Values], str]
