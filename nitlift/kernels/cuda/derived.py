"""Kernels that are derived from the torch definition of a function of the pixel."""

import math
from collections.abc import Callable, Hashable
from functools import cache, lru_cache, wraps
from itertools import product, zip_longest
from typing import Any, TypeVar, cast

import torch
from torch import Tensor

from nitlift.errors import is_out_of_memory
from nitlift.kernels.cuda import runtime
from nitlift.kernels.cuda.checks import PROBE_SIZE, note, probe, reason_of, require_agreement
from nitlift.kernels.tracing.cuda_writer import CudaProgram
from nitlift.kernels.tracing.symbol import Symbol

Definition = TypeVar("Definition", bound=Callable[..., Any])
Signature = tuple[Hashable, ...]
"""For each argument: a picture's shape without its height and width; `float`; or any other value, as it is."""

_THREADS = 256
_MAX_PLANES = 4
_KERNEL = """
extern "C" __global__ void each_pixel(int height, int width, float* result, const float* tables, {parameters}) {{
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y;
    if (x >= width) return;
    const float in[] = {{{inputs}}};
    float out[{outputs}];
    pixel(in, out, tables);
#pragma unroll
    for (int plane = 0; plane < {outputs}; ++plane) result[(plane * height + y) * width + x] = out[plane];
}}
"""
_agreed: set[str] = set()


def derived(definition: Definition, *typical: float) -> Definition:
    """The definition, which runs as one kernel when its pictures are on a GPU. It returns a picture or a tuple of them.

    The kernel is checked before its first use, and the definition runs instead if it fails. For that, `typical` gives
    each argument in turn a value or, for a picture, a largest value. The default is 1.
    """

    @wraps(definition)
    def run(*arguments: Any) -> Any:
        if _suits_a_kernel(*arguments):
            signature = tuple(_kind_of(argument) for argument in arguments)
            if kernel := _checked_kernel(definition, signature, typical):
                return kernel(*arguments)
        return definition(*arguments)

    return cast(Definition, run)


def _suits_a_kernel(first: Any, *others: Any) -> bool:
    return runtime.started.is_set() and all(
        (picture.is_cuda and picture.dtype == torch.float32 and not picture.requires_grad)
        and (picture.ndim > 1 and picture.shape[-2:] == first.shape[-2:] and picture.shape[-2] < 1 << 16)
        and 0 < picture.numel() <= _MAX_PLANES * math.prod(picture.shape[-2:])
        for picture in (first, *(other for other in others if isinstance(other, Tensor)))
    )


def _kind_of(argument: Any) -> Hashable:
    if isinstance(argument, Tensor):
        return argument.shape[:-2]
    return float if isinstance(argument, float) else cast(Hashable, argument)


@lru_cache(maxsize=64)
def _checked_kernel(
    definition: Callable[..., Any], signature: Signature, typical: tuple[float, ...]
) -> "PixelKernel | None":
    try:
        kernel = PixelKernel(definition, signature)
        if kernel.source not in _agreed:  # a host makes the same function anew for each frame
            kernel.check(typical)
            _agreed.add(kernel.source)
    except Exception as error:  # if the fault is the definition's, it raises it again
        if is_out_of_memory(error):
            raise
        note(f"running {_name_of(definition)} without its GPU kernel: {reason_of(error)}")
        return None
    return kernel


def _name_of(definition: Callable[..., Any]) -> str:
    name = getattr(definition, "__qualname__", "<>")
    return "a colour transform" if "<" in name else name.strip("_")


@cache
def device_function(definition: Callable[..., Tensor], planes: tuple[int, ...], *constants: Hashable) -> str:
    """The definition as CUDA C++, for a kernel written by hand. It takes pixels of so many planes, then constants."""
    program = CudaProgram()
    result = cast(Symbol, definition(*(Symbol.input(program, (count, 1, 1)) for count in planes), *constants))
    return program.function(definition.__name__, result.values())


class PixelKernel:
    def __init__(self, definition: Callable[..., Any], signature: Signature) -> None:
        self._definition, self._signature = definition, signature
        program = CudaProgram()
        arguments: list[Any] = []
        parameters, inputs = [], []
        for number, kind in enumerate(signature):
            name = f"argument{number}"
            if isinstance(kind, torch.Size):  # by its strides, so that a crop or a broadcast needs no copy
                arguments.append(Symbol.input(program, (*kind, 1, 1)))
                parameters += [f"const float* {name}", *(f"int {name}_{axis}" for axis in range(len(kind) + 2))]
                for plane in product(*map(range, kind)):
                    offset = " + ".join(f"{at} * {name}_{axis}" for axis, at in enumerate((*plane, "y", "x")))
                    inputs.append(f"{name}[{offset}]")
            elif kind is float:
                arguments.append(Symbol.input(program, ()))
                parameters.append(f"float {name}")
                inputs.append(name)
            else:
                arguments.append(kind)
        result = definition(*arguments)
        self._gives_tuple = isinstance(result, tuple)
        symbols = result if self._gives_tuple else (result,)
        self._shapes = [symbol.shape[:-2] for symbol in symbols]
        outputs = [value for symbol in symbols for value in symbol.values()]
        self.source = program.function("pixel", outputs) + _KERNEL.format(
            parameters=", ".join(parameters), inputs=", ".join(inputs), outputs=len(outputs)
        )
        self._tables = torch.cat([*program.tables, torch.zeros(1)]).to("cuda")

    def __call__(self, *arguments: Any) -> Any:
        passed: list[runtime.KernelArgument] = []
        for argument, kind in zip(arguments, self._signature, strict=True):
            if isinstance(kind, torch.Size):
                passed += [argument, *argument.stride()]
            elif kind is float:
                passed.append(argument)
        size, counts = arguments[0].shape[-2:], [math.prod(shape) for shape in self._shapes]
        planes = arguments[0].new_empty(sum(counts), *size)
        blocks = runtime.blocks_for(size[1], _THREADS), size[0]
        runtime.launch(self.source, "each_pixel", blocks, _THREADS, *size, planes, self._tables, *passed)
        results = [part.view(*shape, *size) for part, shape in zip(planes.split(counts), self._shapes, strict=True)]
        return tuple(results) if self._gives_tuple else results[0]

    def check(self, typical: tuple[float, ...]) -> None:
        arguments: list[Any] = []
        for seed, (kind, top) in enumerate(zip_longest(self._signature, typical, fillvalue=1.0)):
            if isinstance(kind, torch.Size):
                noise = probe(*kind, *PROBE_SIZE, seed=seed)
                arguments.append(top * noise**4 if top > 1 else top * noise)  # light is mostly far below its peak
            else:
                arguments.append(float(top) if kind is float else kind)
        results = self(*arguments), self._definition(*arguments)
        for got, defined in zip(*results, strict=True) if self._gives_tuple else [results]:
            require_agreement(_name_of(self._definition), got, defined, flips=0.005)
