"""A program as C++ for a line of pixels, in the vectors of `simd.h`.

It is written as several short loops, since one long loop would wait on its own latency. Each transfer curve has a
loop to itself, and so does each run of arithmetic between them.
"""

import textwrap
from collections.abc import Iterator
from functools import partial
from itertools import count, groupby, takewhile
from typing import ClassVar

from torch import Tensor

from nitlift.kernels.tracing.fitted_curves import CURVES
from nitlift.kernels.tracing.program import Program

_CURVES = {operation: name for operation, (name, _) in CURVES.items()}
_WORTH_A_BRANCH = 8  # values in a row that a condition must guard
_GATHER_COST = 8  # as values
_LOOP_VALUES = 80


class CpuProgram(Program):
    """Its inputs are `in`, the planes of a line, and `terms`, numbers that are the same for all pixels."""

    # Truth is a lane with all bits set.
    expressions: ClassVar = {
        **{name: f"{{0}} {sign} {{1}}" for name, sign in {"add": "+", "sub": "-", "mul": "*", "div": "/"}.items()},
        **{name: f"(Vec)({{0}} {sign} {{1}})" for name, sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items()},
        **{name: f"(Vec)((IntVec){{0}} {sign} (IntVec){{1}})" for name, sign in {"and": "&", "or": "|"}.items()},
        **{name: f"follow<{curve}>({{0}})" for name, curve in _CURVES.items()},
        **{name: f"v{name}({{0}})" for name in ("abs", "sqrt", "exp2", "log2")},
        **{name: f"{name}({{0}})" for name in ("mantissa", "octave")},
        "add_octaves": "add_octaves({0}, {1})",
        "log": "vlog2({0}) * LN2",
        "log1p": "vlog2(1.f + {0}) * LN2",
        "exp": "vexp2({0} * (1 / LN2))",
        "expm1": "vexp2({0} * (1 / LN2)) - 1.f",
        "log10": "vlog2({0}) * 0.30103f",
        "pow": "{0} > 0 ? vexp2(vmax({1} * vlog2({0}), -125.f)) : Vec{{}}",
        "hypot": "vsqrt({0} * {0} + {1} * {1})",
        "round": "nearest({0})",
        "long": "to_float(truncate({0}))",
        "float": "(Vec)((IntVec){0} & (IntVec)splat(1))",  # of a truth
        "where": "(IntVec){0} < 0 ? {1} : {2}",
        "maximum": "vmax({0}, {1})",
        "max_abs": "vmax_abs({0}, {1})",
        "minimum": "vmin({0}, {1})",
        "clamp": "clamp({0}, {1}, {2})",
        "square": "{0} * {0}",
        "neg": "-{0}",
        "nan_to_num": "{0} == {0} ? {0} : {1}",
    }

    def __init__(self) -> None:
        super().__init__()
        self.varying: set[int] = set()
        self._magnitudes: dict[int, int] = {}  # what each is the magnitude of

    def input(self, source: str) -> int:
        number = super().input(source)
        if source == "in":
            self.varying.add(number)
        return number

    def value(self, operation: str, *operands: int, type: str = "float") -> int:
        if operation == "div" and operands[0] in self.varying and operands[1] not in self.varying:
            return self.value("mul", operands[0], self.value("div", self.constant(1), operands[1]))
        if operation == "maximum" and self._magnitudes.keys() >= {*operands}:
            return self.value("max_abs", *(self._magnitudes[operand] for operand in operands))
        number = super().value(operation, *operands, type=type)
        if operation == "abs":
            self._magnitudes[number] = operands[0]
        if self.varying.intersection(operands):
            self.varying.add(number)
        return number

    def lookup(self, values: Tensor) -> str:
        """The tables follow the numbers in `terms`."""
        return f"gather({self.table(values).replace('tables', 'terms')} + {self.inputs['terms']}, {{0}})"

    def function(self, name: str, outputs: list[int]) -> str:
        """An output may be one of the inputs' planes."""
        planes = f"Inputs<{self.inputs['in']}> in, Outputs<{len(outputs)}> out"
        head = f"inline void {name}({planes}, [[maybe_unused]] const float* terms, int count) {{"
        return "\n".join([head, textwrap.indent("\n".join(_Body(self, outputs).lines()), "    "), "}\n"])

    def curve(self, name: str, output: int) -> str:
        """A function of one value, for N vectors at once. They take each step in turn, so that none waits."""
        values, order, _ = self.schedule([output])
        names = {n: f"v{n}[i]" if values[n].operands else f"splat({values[n].operation})" for n in order} | {0: "x[i]"}
        steps = [(n, self.text(values[n], [names[o] for o in values[n].operands])) for n in order if values[n].operands]
        lines = [f"struct {name} {{", "    template <int N>", "    static INLINE void apply(Vec* x) {"]
        lines += [f"        Vec v{number}[N]; EACH_OF(N) {names[number]} = {text};" for number, text in steps]
        return "\n".join([*lines, f"        EACH_OF(N) x[i] = {names[output]};", "    }", "};\n"])


class _Body:
    def __init__(self, program: CpuProgram, outputs: list[int]) -> None:
        self._program, self._outputs = program, outputs
        self._values, self._order, guards = program.schedule(outputs)
        self._computed = [n for n in self._order if n in program.varying and self._values[n].operands]
        # A line skips only the first side of a `where`, so a definition puts its rare case there.
        worthwhile = {
            condition
            for guard, run in groupby(self._computed, guards.get)
            if sum(_GATHER_COST if self._values[n].operation.startswith("gather") else 1 for n in run)
            >= _WORTH_A_BRANCH
            for condition, holds in guard or ()
            if holds
        }
        self._guards = {n: [c for c in sorted(worthwhile) if (c, True) in guards[n]] for n in self._computed}
        self._places = {n: self._values[n].operation for n in self._order if n in program.varying}
        """Where each value that outlives its loop is kept."""

    def lines(self) -> Iterator[str]:
        loops = self._loops()
        uniform = [n for n in self._order if n not in self._program.varying and self._values[n].operands]
        yield from (f"const Vec v{number} = {self._text(number)};" for number in uniform)
        needs = [self._needs(loop) for loop in loops]
        needs[-1] |= set(self._outputs) - set(loops[-1])
        slots: dict[int, int] = {}
        body, slot_count = [], 0
        for index, loop in enumerate(loops):
            later = set[int]().union(*needs[index + 1 :])
            slots = {number: slot for number, slot in slots.items() if number in later}
            kept = [number for number in loop if number in later]
            for number in kept:
                slots[number] = next(slot for slot in count() if slot not in slots.values())
                self._places[number], slot_count = f"kept[{slots[number]}]", max(slot_count, slots[number] + 1)
            results = [(self._places[number], number) for number in kept]
            results += [(f"out[{place}]", n) for place, n in enumerate(self._outputs) if loop is loops[-1]]
            body += self._loop_lines(loop, needs[index], results)
        if slot_count:
            yield f"alignas(64) float kept[{slot_count}][Line::STRIDE];"
            yield "count = whole_curves(count);"
        yield from body

    def _has_own_loop(self, number: int) -> bool:
        return self._values[number].operation in _CURVES and not self._guards[number]

    def _loops(self) -> list[list[int]]:
        """Curves run as early as they can, in the odd stages, and all else as late as it can."""
        curves_before: dict[int, int] = {}
        for number in self._computed:
            before = max(curves_before.get(operand, 0) for operand in self._values[number].operands)
            curves_before[number] = before + self._has_own_loop(number)
        last = 2 * max(curves_before.values())
        stages = dict.fromkeys(self._computed, last)
        for number in reversed(self._computed):
            if self._has_own_loop(number):
                stages[number] = 2 * curves_before[number] - 1
            for operand in stages.keys() & self._values[number].operands:
                stages[operand] = min(stages[operand], stages[number] // 2 * 2)
        loops: list[list[int]] = []
        for stage in range(last + 1):
            loops.append([])
            for number in (number for number in self._computed if stages[number] == stage):
                is_full = stage % 2 or (last and len(loops[-1]) >= _LOOP_VALUES and self._may_split(loops[-1], number))
                loops += [[]] if is_full else []
                loops[-1].append(number)
        ends_in_curve = not loops[-1] and len(self._outputs) == 1  # which can write the output itself
        return [loop for loop in loops[:-1] if loop] + ([] if ends_in_curve else loops[-1:])

    def _may_split(self, loop: list[int], number: int) -> bool:
        """Not while a guarded value is in use: keeping it would cost every pixel."""
        rest = self._computed[self._computed.index(number) :]
        in_use = {operand for later in rest for operand in self._values[later].operands}
        return not any(self._guards[made] for made in in_use.intersection(loop))

    def _needs(self, loop: list[int]) -> set[int]:
        conditions = {condition for number in loop for condition in self._guards[number]}
        operands = {operand for number in loop for operand in self._values[number].operands}
        return (conditions | operands) & self._program.varying - set(loop)

    def _loop_lines(self, loop: list[int], needs: set[int], results: list[tuple[str, int]]) -> list[str]:
        if loop and self._has_own_loop(loop[0]):
            value = self._values[loop[0]]
            return [f"follow<{_CURVES[value.operation]}>({self._places[value.operands[0]]}, {results[0][0]}, count);"]
        lines = [f"const Vec v{number} = load({self._places[number]} + x);" for number in sorted(needs)]
        blended: list[int] = []
        for guard, group in groupby(loop, self._guards.get):
            numbers = [number for number in group if number not in blended]
            if not guard:
                lines += [f"const Vec v{number} = {self._text(number)};" for number in numbers]
                continue
            # The `where` itself goes into the branch, and is otherwise its second side.
            following = loop[loop.index(numbers[-1]) + 1 :]
            blended = [*takewhile(partial(self._can_blend, guard, numbers + following), following)]
            others = [n for n in self._computed if n not in numbers + blended]
            shared = {operand for n in others for operand in self._values[n].operands} | {*self._outputs, *blended}
            lines += [f"Vec v{number}{{}};" for number in numbers if number in shared]
            lines += [f"Vec v{number} = {self._name(self._values[number].operands[2])};" for number in blended]
            condition = " && ".join(f"in_any_lane((IntVec)v{n})" for n in guard)
            lines.append(f"if ({condition}) {{")
            lines += [f"    {'const Vec ' * (n not in shared)}v{n} = {self._text(n)};" for n in numbers + blended]
            lines.append("}")
        lines += [f"store({place} + x, {self._name(number)});" for place, number in results]
        return ["for (int x = 0; x < count; x += LANES) {", *(f"    {line}" for line in lines), "}"]

    def _can_blend(self, guard: list[int], not_yet_made: list[int], number: int) -> bool:
        operation, operands, _ = self._values[number]
        is_its_own = operation == "where" and guard == [operands[0]] and not self._guards[number]
        return is_its_own and operands[2] not in not_yet_made

    def _text(self, number: int) -> str:
        value = self._values[number]
        return self._program.text(value, list(map(self._name, value.operands)))

    def _name(self, number: int) -> str:
        value = self._values[number]
        return f"v{number}" if value.operands or number in self._program.varying else f"splat({value.operation})"
