"""LSN's layers, fused. Feature maps are (channels, height, width).

A matrix of weights has a row for each output: the weight of each input, and then the bias.
"""

from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor

from nitlift.kernels import native
from nitlift.kernels.arena import Arena

NO_MAP, NO_WEIGHTS = torch.empty(0, 0, 0), torch.empty(0, 1)
Rect = tuple[int, int, int, int]
"""The top, bottom, left and right of the pixels to compute. The rest of a map is undefined."""
_SELF_CHECK_TOLERANCE = 2e-3


class Arithmetic(IntEnum):
    """How the 1x1 convolutions multiply. Sums of int16 are exact, so both of its forms give the same bits."""

    FLOAT32 = 0
    INT16 = 1
    INT16_VNNI = 2


class BlockInput(NamedTuple):
    """`lower` and `map`, which are of one size.

    With no `weights`, the channels of `map` are appended. Otherwise its 1x1 convolution is added, or its 3x3 one
    is the whole input.
    """

    lower: Tensor
    map: Tensor
    weights: Tensor = NO_WEIGHTS


class Separable(NamedTuple):
    pointwise: Tensor
    depthwise: Tensor
    """(channels, 3, 3), flattened."""


class BlockWeights(NamedTuple):
    value: Separable
    mix: Tensor
    expand: Separable
    """Each gate is followed by the channel that it scales."""
    contract: Tensor
    shortcut: Tensor
    """Multiplies the residual of the last block, whose outputs are the terms of a 3x3 convolution to three channels."""


def block(source: BlockInput, weights: BlockWeights, arithmetic: Arithmetic, rect: Rect, arena: Arena) -> Tensor:
    name, channels = ("lsn_last_block", 3) if len(weights.shortcut) else ("lsn_block", len(weights.contract))
    out = arena.empty(channels, *source.map.shape[1:])
    native.call(name, _struct(source), _struct(weights), arithmetic, _struct(rect), _struct(out))
    return out


def attention_sums(source: BlockInput, query_key: Separable, heads: int, rect: Rect) -> Tensor:
    """q kᵀ, then q² and k² as two more columns: (heads, n, n + 2) in float64."""
    per_head = len(query_key.pointwise) // 2 // heads
    totals = torch.zeros(heads, per_head, per_head + 2, dtype=torch.float64)
    native.call("lsn_attention_sums", _struct(source), _struct(query_key), heads, _struct(rect), totals)
    return totals


def down(x: Tensor, weights: Tensor, rect: Rect, arena: Arena) -> Tensor:
    """A 3x3 convolution, with inputs by (row, channel, column), then pixel-unshuffle. The edges must be even."""
    out = arena.empty(4 * len(weights), x.shape[1] // 2, x.shape[2] // 2)
    native.call("lsn_down", *map(_struct, (x, weights, rect, out)))
    return out


def up(x: Tensor, weights: Tensor, rect: Rect, arena: Arena) -> Tensor:
    """A 3x3 convolution, with inputs by (row, channel, column), then pixel-shuffle."""
    out = arena.empty(len(weights) // 4, 2 * x.shape[1], 2 * x.shape[2])
    native.call("lsn_up", *map(_struct, (x, weights, rect, out)))
    return out


def perceptron(planes: Tensor, layers: list[Tensor], arithmetic: Arithmetic) -> Tensor:
    """From (inputs, height, width) to three planes, through layers that are at most 64 wide."""
    out = native.empty(3, *planes.shape[1:])
    native.call("lsn_perceptron", native.dense(planes), _struct(layers), len(layers), arithmetic, out, out[0].numel())
    return out


def fastest_arithmetic() -> Arithmetic:
    """The best that this CPU has, and that agrees here and now with float32."""
    return _fastest_arithmetic(native.instruction_set())


@cache
def _fastest_arithmetic(_build: str) -> Arithmetic:
    best = torch.zeros((), dtype=torch.int64)
    native.call("lsn_best_arithmetic", best)
    generator = torch.Generator().manual_seed(0)
    shapes = (32, 4), (64, 33), (64, 65), (32, 65), (3, 33)
    layers = [torch.randn(shape, generator=generator, dtype=torch.float32) / shape[1] ** 0.5 for shape in shapes]
    codes = 8 * torch.rand(3, 1, 96, generator=generator, dtype=torch.float32) - 4
    expected = perceptron(codes, layers, Arithmetic.FLOAT32)
    for arithmetic in map(Arithmetic, range(int(best), Arithmetic.FLOAT32, -1)):
        if torch.allclose(perceptron(codes, layers, arithmetic), expected, rtol=0, atol=_SELF_CHECK_TOLERANCE):
            return arithmetic
    return Arithmetic.FLOAT32


def _struct(record: Any) -> native.Argument:
    return native.struct(*_members(record))


def _members(part: Any) -> list[int | Tensor]:
    """A map is `Features`, a matrix is `Weights`, and a vector is its address."""
    if not isinstance(part, Tensor):
        return [part] if isinstance(part, int) else [member for each in part for member in _members(each)]
    sizes = {3: (*part.shape[1:], len(part)), 2: (len(part), part.shape[-1] - 1), 1: ()}
    return [*sizes[part.ndim], native.dense(part)]
