"""A program as CUDA C++, for one pixel."""

from itertools import groupby
from typing import ClassVar

from nitlift.kernels.tracing.program import Program

_LARGEST = "3.402823466e38f"


class CudaProgram(Program):
    # The intrinsics are within a few units in the last place. Truth is 1 or 0.
    expressions: ClassVar = {
        **{name: f"{{0}} {sign} {{1}}" for name, sign in {"add": "+", "sub": "-", "mul": "*"}.items()},
        **{name: f"{{0}} {sign} {{1}}" for name, sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items()},
        "and": "{0} && {1}",
        "or": "{0} || {1}",
        "invert": "!{0}",
        "where": "{0} ? {1} : {2}",
        **{name: f"__{name}f({{0}})" for name in ("log", "log2", "log10", "exp")},
        **{name: f"{name}f({{0}})" for name in ("exp2", "expm1", "log1p", "sqrt", "tanh", "floor")},
        **{name: f"{name}f({{0}}, {{1}})" for name in ("copysign", "hypot")},
        "maximum": "fmaxf({0}, {1})",
        "minimum": "fminf({0}, {1})",
        "div": "__fdividef({0}, {1})",
        "clamp": "fminf(fmaxf({0}, {1}), {2})",
        "pow": "__powf({0}, {1})",
        "square": "{0} * {0}",
        "neg": "-{0}",
        "abs": "fabsf({0})",
        "relu": "fmaxf({0}, 0.f)",
        "sigmoid": "__fdividef(1.f, 1.f + __expf(-{0}))",
        "round": "rintf({0})",
        "long": "truncf({0})",
        "float": "{0}",
        "nan_to_num": f"{{0}} != {{0}} ? {{1}} : fminf(fmaxf({{0}}, -{_LARGEST}), {_LARGEST})",
    }

    def function(self, name: str, outputs: list[int]) -> str:
        values, order, guards = self.schedule(outputs)

        def named(number: int) -> str:
            return f"v{number}" if values[number].operands else values[number].operation

        computed = [number for number in order if values[number].operands]
        lines = [f"{values[number].type} v{number}{{}};" for number in computed]
        for guard, numbers in groupby(computed, guards.get):
            condition = " && ".join("!" * (not holds) + named(number) for number, holds in sorted(guard or ()))
            lines.append(f"if ({condition}) {{" if guard else "{")
            lines += [f"    v{n} = {self.text(values[n], list(map(named, values[n].operands)))};" for n in numbers]
            lines.append("}")
        lines += [f"out[{index}] = {named(number)};" for index, number in enumerate(outputs)]
        head = f"__device__ __forceinline__ void {name}(const float* in, float* out, const float* tables = nullptr) {{"
        return "\n".join([*self.helpers, head, *(f"    {line}" for line in lines), "}\n"])
