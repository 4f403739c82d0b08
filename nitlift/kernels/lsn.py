"""LSN's layers, fused. Feature maps are (channels, height, width).

A matrix of weights has a row for each output: the weight of each input, and then the bias.
"""

import ctypes
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from nitlift.kernels import native
from nitlift.kernels.arena import Arena

_SELF_CHECK_TOLERANCE = 2e-3


class Arithmetic(IntEnum):
    """How the 1x1 convolutions multiply. Sums of int16 are exact, so both of its forms give the same bits."""

    FLOAT32 = 0
    INT16 = 1
    INT16_VNNI = 2


class Need(NamedTuple):
    """The pixels to compute: those within `reach` of a cell that is not zero. The rest of a map is undefined."""

    cells: Tensor
    """int32 squares that cover the map."""
    reach: int


class BlockInput(NamedTuple):
    """`lower` and `map`, which are of one size.

    With no `weights`, the channels of `map` are appended. Otherwise its 1x1 convolution is added, or its 3x3 one
    is the whole input.
    """

    lower: Tensor | None
    map: Tensor
    weights: Tensor | None = None


class Separable(NamedTuple):
    pointwise: Tensor
    depthwise: Tensor
    """(channels, 3, 3)"""


@dataclass(frozen=True)
class BlockWeights:
    value: Separable
    mix: Tensor
    expand: Separable
    """Each gate is followed by the channel that it scales."""
    contract: Tensor
    shortcut: Tensor | None
    """What the last residual is multiplied by, if anything."""


def block(source: BlockInput, weights: BlockWeights, arithmetic: Arithmetic, need: Need, arena: Arena) -> Tensor:
    out = arena.empty(len(weights.contract), *source.map.shape[1:])
    native.call("lsn_block", _input(source), _block(weights), arithmetic, _need(need), _features(out))
    return out


def last_block(source: BlockInput, weights: BlockWeights, arithmetic: Arithmetic, need: Need, arena: Arena) -> Tensor:
    """A block whose outputs are the terms of a 3x3 convolution to three channels, by (row, column, channel)."""
    out = arena.empty(3, *source.map.shape[1:])
    native.call("lsn_last_block", _input(source), _block(weights), arithmetic, _need(need), _features(out))
    return out


def attention_sums(source: BlockInput, query_key: Separable, heads: int, cells: Tensor) -> Tensor:
    """Over a rectangle of cells: q kᵀ, then q² and k² as two more columns, (heads, n, n + 2) in float64."""
    per_head = len(query_key.pointwise) // 2 // heads
    totals = torch.zeros(heads, per_head, per_head + 2, dtype=torch.float64)
    arguments = _input(source), _struct(_separable(query_key)), heads, _need(Need(cells, 0))
    native.call("lsn_attention_sums", *arguments, totals)
    return totals


def down(x: Tensor, weights: Tensor, need: Need, arena: Arena) -> Tensor:
    """A 3x3 convolution, with inputs by (row, channel, column), then pixel-unshuffle. The reach must be even."""
    out = arena.empty(4 * len(weights), x.shape[1] // 2, x.shape[2] // 2)
    native.call("lsn_down", _features(x), _struct(_matrix(weights)), _need(need), _features(out))
    return out


def up(x: Tensor, weights: Tensor, need: Need, arena: Arena) -> Tensor:
    """A 3x3 convolution, with inputs by (row, channel, column), then pixel-shuffle."""
    out = arena.empty(len(weights) // 4, 2 * x.shape[1], 2 * x.shape[2])
    native.call("lsn_up", _features(x), _struct(_matrix(weights)), _need(need), _features(out))
    return out


def perceptron(planes: Tensor, layers: list[Tensor], arithmetic: Arithmetic) -> Tensor:
    """From (inputs, height, width) to three planes, through layers that are at most 64 wide."""
    weights = _struct(*map(_matrix, layers))
    out = native.empty(3, *planes.shape[1:])
    native.call("lsn_perceptron", native.dense(planes), weights, len(layers), arithmetic, out, out.numel() // 3)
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


# The C structs of kernels/cpu. Every member is an int64 or a pointer.
_Members = tuple[int | Tensor, ...]
_Struct = ctypes.Array[ctypes.c_int64]


def _struct(*parts: _Members) -> _Struct:
    members = [member for part in parts for member in part]
    if not all(member.is_cpu and member.is_contiguous() for member in members if isinstance(member, Tensor)):
        raise TypeError("kernels take contiguous CPU tensors")
    struct = (ctypes.c_int64 * len(members))(*(x.data_ptr() if isinstance(x, Tensor) else x for x in members))
    vars(struct)["keep_alive"] = members
    return struct


def _map(x: Tensor | None) -> _Members:
    return (0,) * 4 if x is None else (*x.shape[1:], len(x), x)


def _matrix(weights: Tensor | None) -> _Members:
    return (0,) * 3 if weights is None else (len(weights), weights.shape[1] - 1, native.dense(weights))


def _separable(weights: Separable) -> _Members:
    return *_matrix(weights.pointwise), native.dense(weights.depthwise)


def _features(x: Tensor) -> _Struct:
    return _struct(_map(x))


def _input(source: BlockInput) -> _Struct:
    return _struct(_map(source.lower), _map(source.map), _matrix(source.weights))


def _need(need: Need) -> _Struct:
    return _struct((*need.cells.shape, need.cells, need.reach))


def _block(w: BlockWeights) -> _Struct:
    return _struct(_separable(w.value), _matrix(w.mix), _separable(w.expand), _matrix(w.contract), _matrix(w.shortcut))
