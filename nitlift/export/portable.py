"""While tracing, operations that ONNX or an old PyTorch lacks are written with ones that both have."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode


class Portable(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        return _REWRITES.get(func, func)(*args, **(kwargs or {}))


def _clamp(x: Tensor, low: Tensor | float | None = None, high: Tensor | float | None = None) -> Tensor:
    """A trace would keep the value that a tensor bound had at the time."""
    if low is not None:
        x = torch.maximum(x, low) if isinstance(low, Tensor) else x.clamp(min=low)
    if high is not None:
        x = torch.minimum(x, high) if isinstance(high, Tensor) else x.clamp(max=high)
    return x


def _expm1(x: Tensor) -> Tensor:
    half = (x / 2).clamp(min=-20).tanh()
    return 2 * half / (1 - half)


def _log1p(x: Tensor) -> Tensor:
    """The second term gives back what the rounding of 1 + x took."""
    rounded = 1 + x
    return rounded.log() + (x - (rounded - 1)) / rounded


def _cummax(x: Tensor, dim: int) -> torch.return_types.cummax:
    """For vectors only. The indices that it returns are not the maxima's."""
    place = torch.arange(len(x))
    values = torch.where(place <= place[:, None], x, x[:1]).amax(1)
    return torch.return_types.cummax((values, place))


def _unflatten(x: Tensor, dim: int, sizes: Sequence[int]) -> Tensor:
    return x.reshape(*x.shape[:dim], *sizes, *x.shape[dim:][1:])


def _movedim(x: Tensor, source: int, destination: int) -> Tensor:
    order = list(range(x.dim()))
    order.insert(destination % x.dim(), order.pop(source))
    return x.permute(order)


def _diff(x: Tensor, dim: int) -> Tensor:
    return x.narrow(dim, 1, x.shape[dim] - 1) - x.narrow(dim, 0, x.shape[dim] - 1)


def _avg_pool2d(x: Tensor, size: int | tuple[int, int], *others: Any, **options: Any) -> Tensor:
    sides = [size, size] if isinstance(size, int) else list(map(int, size))
    pooled = functional.avg_pool2d(x if x.dim() == 4 else x[None], sides, *others, **options)
    return pooled if x.dim() == 4 else pooled[0]


def _bincount(bins: Tensor, minlength: int) -> Tensor:
    return torch.zeros(minlength).scatter_add(0, bins, torch.ones_like(bins).float())


def _interpolate(x: Tensor, size: Sequence[int] | None = None, mode: str = "nearest", **options: Any) -> Tensor:
    if size is None or mode != "nearest-exact":
        return functional.interpolate(x, size, mode=mode, **options)
    for axis, count in enumerate(size, 2):
        step = torch.arange(x.shape[axis])[-1:].add(1).float() / count
        x = x.index_select(axis, ((torch.arange(count) + 0.5) * step).long())
    return x


_REWRITES: dict[Any, Callable[..., Any]] = {
    Tensor.clamp: _clamp,
    Tensor.clamp_min: _clamp,
    Tensor.clamp_max: lambda x, high: _clamp(x, None, high),
    Tensor.cummax: _cummax,
    Tensor.diff: _diff,
    Tensor.exp2: lambda x: (x * math.log(2)).exp(),
    Tensor.movedim: _movedim,
    Tensor.mT.__get__: lambda x: x.transpose(-2, -1),  # type: ignore[attr-defined]
    Tensor.__floordiv__: lambda x, y: torch.div(x, y, rounding_mode="floor"),
    functional.avg_pool2d: _avg_pool2d,
    functional.interpolate: _interpolate,
    torch.bincount: _bincount,
    torch.copysign: lambda size, sign: size.abs() * sign.sign(),
    torch.expm1: _expm1,
    torch.log1p: _log1p,
    torch.unflatten: _unflatten,
}
