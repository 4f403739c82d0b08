"""What is declared of an option besides its name and default. Nothing here loads torch, so `--help` is quick."""

from dataclasses import dataclass, fields
from numbers import Real
from typing import Any, get_args

from nitlift.errors import InputError


@dataclass(frozen=True)
class Option:
    help: str
    metavar: str | None = None
    limits: tuple[float, float] | None = None
    choices: tuple[str, ...] | None = None
    slider: tuple[float, float] | None = None
    """The part of `limits` that a node's slider spans."""

    def check(self, name: str, value: Any) -> None:
        if self.choices and value not in self.choices:
            raise InputError(f"{name} must be one of {', '.join(self.choices)}, not {value!r}")
        if self.limits and not (isinstance(value, Real) and self.limits[0] <= float(value) <= self.limits[1]):
            raise InputError(f"{name} must be from {self.limits[0]:g} to {self.limits[1]:g}, not {value!r}")


def options_of(record: type[Any]) -> dict[str, Option]:
    """The Option that each field of a dataclass is `Annotated` with."""
    return {field.name: get_args(field.type)[1] for field in fields(record)}


def flag_of(name: str) -> str:
    """
    >>> flag_of("wide_colour")
    '--wide-colour'
    """
    return "--" + name.replace("_", "-")
