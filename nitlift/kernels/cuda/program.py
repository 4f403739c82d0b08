"""The arithmetic of one pixel, as a graph of values that is written out as CUDA C++."""

from itertools import groupby
from typing import NamedTuple

import numpy as np
from torch import Tensor

SELECT = "{0} ? {1} : {2}"

Guard = frozenset[tuple[int, bool]]
"""The conditions under which a value is needed, and whether each must hold or fail."""


class Value(NamedTuple):
    text: str
    """An expression, with `{0}` and so on for the operands."""
    operands: tuple[int, ...] = ()
    type: str = "float"


class Program:
    def __init__(self) -> None:
        self.helpers: list[str] = []
        self.tables: list[Tensor] = []
        self._numbers: dict[Value, int] = {}
        self._inputs = 0

    def value(self, text: str, *operands: int, type: str = "float") -> int:
        """The same expression twice is one value."""
        return self._numbers.setdefault(Value(text, operands, type), len(self._numbers))

    def constant(self, number: float) -> int:
        single = np.float32(number)
        return self.value(f"({single:.9e}f)" if np.isfinite(single) else f"__int_as_float({single.view(np.int32)})")

    def input(self) -> int:
        self._inputs += 1
        return self.value(f"in[{self._inputs - 1}]")

    def table(self, values: Tensor) -> str:
        """A pointer to these values."""
        self.tables.append(values.flatten().float().cpu())
        return f"(tables + {sum(len(table) for table in self.tables[:-1])})"

    def function(self, name: str, outputs: list[int]) -> str:
        """Torch computes both sides of a `where`. Here, what only one side needs is computed only for that side."""
        values = list(self._numbers)
        order = _operands_first(values, outputs)
        guards = _guards(values, order, outputs)

        def named(number: int) -> str:
            return f"v{number}" if values[number].operands else values[number].text

        computed = [number for number in order if values[number].operands]
        lines = [f"{values[number].type} v{number}{{}};" for number in computed]
        for guard, numbers in groupby(computed, guards.get):
            condition = " && ".join("!" * (not holds) + named(number) for number, holds in sorted(guard or ()))
            lines.append(f"if ({condition}) {{" if guard else "{")
            lines += [f"    v{n} = {values[n].text.format(*map(named, values[n].operands))};" for n in numbers]
            lines.append("}")
        lines += [f"out[{index}] = {named(number)};" for index, number in enumerate(outputs)]
        head = f"__device__ __forceinline__ void {name}(const float* in, float* out, const float* tables = nullptr) {{"
        return "\n".join([*self.helpers, head, *(f"    {line}" for line in lines), "}\n"])


def _operands_first(values: list[Value], outputs: list[int]) -> list[int]:
    """Depth first, so that a condition comes before all that it guards."""
    done: dict[int, None] = {}
    stack = outputs[::-1]
    while stack:
        waiting = next((number for number in values[stack[-1]].operands if number not in done), None)
        if waiting is None:
            done[stack.pop()] = None
        else:
            stack.append(waiting)
    return list(done)


def _guards(values: list[Value], order: list[int], outputs: list[int]) -> dict[int, Guard]:
    guards: dict[int, Guard] = dict.fromkeys(outputs, frozenset())
    for number in reversed(order):
        text, operands, _ = values[number]
        for place, operand in enumerate(operands):
            guard = guards[number] | ({(operands[0], place == 1)} if text == SELECT and place else set())
            guards[operand] = guards.get(operand, guard) & guard
    return guards
