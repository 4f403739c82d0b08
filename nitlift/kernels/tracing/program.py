"""The arithmetic of one pixel, as a graph of values."""

from collections import Counter
from itertools import count, takewhile
from typing import ClassVar, NamedTuple

import numpy as np
from torch import Tensor

Guard = frozenset[tuple[int, bool]]
"""The conditions under which a value is needed, and whether each must hold or fail."""


class Value(NamedTuple):
    operation: str
    """One of the program's `expressions`; or else an expression itself, with `{0}` and so on for the operands."""
    operands: tuple[int, ...] = ()
    type: str = "float"


class Program:
    """Each device has a subclass, which writes it out."""

    expressions: ClassVar[dict[str, str]]

    def __init__(self) -> None:
        self.helpers: list[str] = []
        self.tables: list[Tensor] = []
        self._numbers: dict[Value, int] = {}
        self.inputs = Counter[str]()

    def value(self, operation: str, *operands: int, type: str = "float") -> int:
        """The same expression twice is one value."""
        return self._numbers.setdefault(Value(operation, operands, type), len(self._numbers))

    def constant(self, number: float) -> int:
        single = np.float32(number)
        return self.value(f"({single:.9e}f)" if np.isfinite(single) else f"__int_as_float({single.view(np.int32)})")

    def input(self, source: str) -> int:
        self.inputs[source] += 1
        return self.value(f"{source}[{self.inputs[source] - 1}]")

    def table(self, values: Tensor) -> str:
        """A pointer to these values."""
        self.tables.append(values.flatten().float().cpu())
        return f"(tables + {sum(len(table) for table in self.tables[:-1])})"

    def lookup(self, values: Tensor) -> str:
        """An expression for one of these values, by its index."""
        return f"{self.table(values)}[int({{0}})]"

    def schedule(self, outputs: list[int]) -> tuple[list[Value], list[int], dict[int, Guard]]:
        """All values; the numbers of those that the outputs need, in order; and when each of them is needed.

        Torch computes both sides of a `where`. A kernel computes what only one side needs only for that side.
        """
        values = list(self._numbers)
        guards = _guards(values, _operands_first(values, outputs, {}), outputs)
        return values, _operands_first(values, outputs, guards), guards

    def text(self, value: Value, operands: list[str]) -> str:
        return self.expressions.get(value.operation, value.operation).format(*operands)


def _operands_first(values: list[Value], outputs: list[int], guards: dict[int, Guard]) -> list[int]:
    """Depth first, so that a condition comes before all that it guards.

    Given the `guards`, a `where` takes its channels together, so that one branch holds all first sides.
    """
    done: dict[int, None] = {}
    stack = outputs[::-1]
    while stack:
        together = _with_siblings(values, guards, stack[-1])
        places = (0, 2, 1) if len(together) > 1 else range(len(values[stack[-1]].operands))
        operands = (values[number].operands[place] for place in places for number in together)
        if (waiting := next((number for number in operands if number not in done), None)) is None:
            done |= dict.fromkeys(together)
            stack.pop()
        else:
            stack.append(waiting)
    return list(done)


def _with_siblings(values: list[Value], guards: dict[int, Guard], number: int) -> range:
    """One `where` on several channels gives values that follow each other, and that need none of each other."""
    operation, operands, _ = values[number]

    def is_sibling(other: int) -> bool:
        """One with another guard must wait for that guard's conditions."""
        is_needed_alike = other in guards and guards[other] == guards[number]
        return is_needed_alike and values[other].operation == "where" and values[other].operands[0] == operands[0]

    if operation == "where":
        before, after = (len([*takewhile(is_sibling, count(number + step, step))]) for step in (-1, 1))
        run = range(number - before, number + after + 1)
        if not any(operand in run for other in run for operand in values[other].operands):
            return run
    return range(number, number + 1)


def _guards(values: list[Value], order: list[int], outputs: list[int]) -> dict[int, Guard]:
    guards: dict[int, Guard] = dict.fromkeys(outputs, frozenset())
    for number in reversed(order):
        operation, operands, _ = values[number]
        for place, operand in enumerate(operands):
            guard = guards[number] | ({(operands[0], place == 1)} if operation == "where" and place else set())
            guards[operand] = guards.get(operand, guard) & guard
    return guards
