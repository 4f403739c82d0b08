"""Functions of the pixel that run as one kernel on every device, derived from their torch definitions.

A GPU's kernel is compiled at first use. The CPU's is written by `python -m nitlift.backends.cpu_source`.
"""

from collections.abc import Callable
from functools import cached_property, update_wrapper
from typing import Any, NamedTuple

import torch
from torch import Tensor

from nitlift.kernels import native
from nitlift.kernels.cuda.derived import Definition as Definition
from nitlift.kernels.cuda.derived import derived as derived  # for a definition that only a GPU makes a kernel of
from nitlift.kernels.tracing.cpu_writer import CpuProgram
from nitlift.kernels.tracing.symbol import Symbol


class Pixels(NamedTuple):
    """Declares an argument that is a picture. Numbers follow the pictures, and are declared by typical values."""

    channels: tuple[int, ...] = ()
    """The shape without the height and width."""
    top: float = 1.0
    """About the largest value, to check a GPU's kernel with."""


class Moments(NamedTuple):
    means: list[float]
    deviations: list[float]
    """Population standard deviations."""
    planes: list[Tensor]


class PixelFunction:
    """Pictures in float64 go through the definition itself, which is how a test gets its reference."""

    def __init__(self, definition: Callable[..., Any], kinds: tuple[Pixels | float, ...]) -> None:
        update_wrapper(self, definition)
        self.definition, self.name, self._kinds = definition, definition.__name__.strip("_"), kinds
        self._channels = [kind.channels for kind in kinds if isinstance(kind, Pixels)]
        self._elsewhere = derived(definition, *(kind.top if isinstance(kind, Pixels) else kind for kind in kinds))

    @cached_property
    def traced(self) -> tuple[CpuProgram, list[Symbol]]:
        program = CpuProgram()
        arguments = (
            Symbol.input(program, (*kind.channels, 1, 1))
            if isinstance(kind, Pixels)
            else Symbol.input(program, (), "terms")
            for kind in self._kinds
        )
        result = self.definition(*arguments)
        return program, list(result) if isinstance(result, tuple) else [result]

    def __call__(self, first: Tensor, *others: Tensor | float, out: Tensor | None = None) -> Tensor:
        """`out` is contiguous memory for the CPU's kernel to fill."""
        if not _suits_the_cpu_kernel(first):
            result: Tensor = self._elsewhere(first, *others)
            return result
        shape = self.traced[1][0].shape[:-2] + self._size(first)
        return self._on_cpu((first, *others), native.empty(*shape) if out is None else out.view(shape))

    def moments(self, first: Tensor, *others: Tensor | float, kept: int = 0) -> Moments:
        """For a definition that returns a tuple of planes: the moments of each, and the first `kept` planes."""
        if not _suits_the_cpu_kernel(first):
            planes = self._elsewhere(first, *others)
            deviations, means = torch.stack([torch.stack(torch.std_mean(plane, correction=0)) for plane in planes]).T
            return Moments(means.tolist(), deviations.tolist(), list(planes[:kept]))
        sums = torch.zeros(len(self.traced[1]), 2, dtype=torch.float64)
        planes = self._on_cpu((first, *others), native.empty(kept, *self._size(first)), sums)
        means, mean_squares = sums.T / self._size(first).numel()
        return Moments(means.tolist(), (mean_squares - means**2).clamp_min(0).sqrt().tolist(), list(planes))

    def _size(self, first: Tensor) -> torch.Size:
        return first.shape[len(self._channels[0]) :]

    def _on_cpu(self, arguments: tuple[Any, ...], out: Tensor, sums: Tensor | None = None) -> Tensor:
        count, size = len(self._channels), self._size(arguments[0])
        pictures = [x.expand(channels + size) for x, channels in zip(arguments[:count], self._channels, strict=True)]
        terms = native.constants((), *arguments[count:], *self.traced[0].tables)
        return run_on_pixels(self.name, pictures, size, terms, out, sums)


PIXEL_FUNCTIONS: list[PixelFunction] = []


def per_pixel(*kinds: Pixels | float) -> Callable[[Callable[..., Any]], PixelFunction]:
    """A decorator, given the kind of each argument."""

    def decorate(definition: Callable[..., Any]) -> PixelFunction:
        PIXEL_FUNCTIONS.append(PixelFunction(definition, kinds))
        return PIXEL_FUNCTIONS[-1]

    return decorate


def run_on_pixels(
    name: str, pictures: list[Tensor], size: torch.Size, terms: Tensor, out: Tensor, sums: Tensor | None = None
) -> Tensor:
    """A kernel of `each_pixel.h`. The shape of each picture, and of `out`, ends in `size`."""
    if not size.numel():
        return out
    width = size.numel() if all(picture.is_contiguous() for picture in pictures) else size[-1]
    height = size.numel() // width
    planes = [plane for picture in pictures for plane in picture.float().reshape(-1, height, width)]
    planes = [plane if plane.stride(1) == 1 else plane.contiguous() for plane in planes]
    places = torch.tensor([(plane.data_ptr(), plane.stride(0)) for plane in planes])
    native.call(f"each_{name}", places, height, width, terms, out, out.numel() // size.numel(), sums)
    return out


def _suits_the_cpu_kernel(picture: Tensor) -> bool:
    is_exported = torch.jit.is_tracing()  # type: ignore[attr-defined,no-untyped-call]
    return picture.is_cpu and picture.dtype != torch.float64 and not is_exported and picture.numel() > 0
