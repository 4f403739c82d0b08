"""LSN's layers, fused. Feature maps are (height, width, channels); weights arrive in torch's layouts."""

import ctypes
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from nitlift.kernels import native

_MIN_CHANNELS = 16  # the widest vector

Parts = tuple[Tensor, ...]
"""One feature map, or two of the same shape that count as concatenated."""


class _Features(ctypes.Structure):
    _fields_ = (("parts", ctypes.c_void_p * 2), ("height", ctypes.c_int64), ("width", ctypes.c_int64))


class _BlockWeights(ctypes.Structure):
    _fields_ = (("addresses", ctypes.c_void_p * 10),)


def _features(parts: Parts) -> _Features:
    return _Features(tuple(part.data_ptr() for part in parts), *parts[0].shape[:2])


def _pad_outputs(weight: Tensor) -> Tensor:
    return functional.pad(weight, (0, -weight.shape[-1] % _MIN_CHANNELS))


def _pack(weight: Tensor) -> Tensor:
    """A convolution's (out, in, rows, columns) as (rows, columns, in, out)."""
    return native.dense(_pad_outputs(weight.permute(2, 3, 1, 0)))


@dataclass(frozen=True)
class BlockWeights:
    heads: int
    norm1: tuple[Tensor, Tensor]
    qkv: Tensor
    qkv_depthwise: Tensor
    project_out: Tensor
    norm2: tuple[Tensor, Tensor]
    expand: Tensor
    expand_depthwise: Tensor
    contract: Tensor

    @property
    def channels(self) -> int:
        return len(self.project_out)

    def packed(self, attention: Tensor | None = None) -> _BlockWeights:
        """The C struct. `attention`, a matrix for each head, is folded into the projection after it."""
        mix = self.project_out.flatten(1)
        if attention is not None:
            mix = mix @ torch.block_diag(*attention)  # type: ignore[no-untyped-call]
        query_key, value = slice(2 * self.channels), slice(2 * self.channels, None)
        tensors = [
            native.dense(torch.cat(self.norm1)),
            *map(_pack, (self.qkv[value], self.qkv_depthwise[value], mix[..., None, None])),
            native.dense(torch.cat(self.norm2)),
            *map(_pack, (self.expand, self.expand_depthwise, self.contract)),
            *map(_pack, (self.qkv[query_key], self.qkv_depthwise[query_key])),
        ]
        struct = _BlockWeights(tuple(tensor.data_ptr() for tensor in tensors))
        struct.keep_alive = tensors
        return struct


def embed(picture: Tensor, weight: Tensor) -> Tensor:
    """The first convolution, of a (3 or 5, height, width) picture."""
    pixels = native.empty(*picture.shape[1:], len(picture))
    torch.stack(picture.unbind(), dim=-1, out=pixels)
    out = native.empty(*picture.shape[1:], 16)
    native.call("lsn_embed", _features((pixels,)), len(picture), _pack(weight), out)
    return out


def down(x: Tensor, weight: Tensor) -> Tensor:
    """A convolution, then pixel-unshuffle."""
    height, width, channels = x.shape
    out = native.empty(height // 2, width // 2, 2 * channels)
    native.call("lsn_down", _features((x,)), channels, _pack(weight), out)
    return out


def up(x: Tensor, weight: Tensor) -> Tensor:
    """A convolution, then pixel-shuffle."""
    height, width, channels = x.shape
    by_position = torch.unflatten(weight, 0, (-1, 4)).transpose(0, 1).flatten(0, 1)
    out = native.empty(2 * height, 2 * width, channels // 2)
    native.call("lsn_up", _features((x,)), channels, _pack(by_position), out)
    return out


def reduce(parts: Parts, weight: Tensor) -> Tensor:
    out = native.empty(*parts[0].shape)
    native.call("lsn_reduce", _features(parts), _pack(weight), out)
    return out


def block(parts: Parts, weights: BlockWeights, attention: Tensor) -> Tensor:
    out = native.empty(*parts[0].shape[:2], weights.channels)
    native.call("lsn_block", _features(parts), weights.channels, weights.packed(attention), out)
    return out


def add_last_block(parts: Parts, weights: BlockWeights, attention: Tensor, output: Tensor, total: Tensor) -> None:
    """The last block and the `output` convolution, added to a (3, height, width) picture."""
    terms = native.dense(_pad_outputs(output.permute(1, 2, 3, 0).flatten(1)))
    native.call("lsn_last_block", _features(parts), weights.packed(attention), terms, total)


def attention_sums(parts: Parts, weights: BlockWeights, rows: slice, columns: slice) -> Tensor:
    """Over that part of the map: q kᵀ, then q² and k² as two more columns, (heads, n, n + 2) in float64."""
    channels, heads = weights.channels, weights.heads
    per_head = channels // heads
    totals = torch.zeros(channels * (per_head + 2), dtype=torch.float64)
    area = torch.tensor([rows.start, columns.start, rows.stop, columns.stop], dtype=torch.int64)
    native.call("lsn_attention_sums", _features(parts), channels, heads, weights.packed(), area, totals)
    pieces = totals.tensor_split([channels * per_head, channels * (per_head + 1)])
    return torch.cat([piece.view(heads, per_head, -1) for piece in pieces], dim=-1)


def mid(codes: Tensor, layers: list[tuple[Tensor, Tensor]]) -> Tensor:
    """The mid branch on a (3, height, width) picture, from each layer's (out, in) weight and its bias."""
    weights = torch.cat([_pad_outputs(torch.cat([weight.T, bias[None]])).flatten() for weight, bias in layers])
    out = native.empty(*codes.shape)
    native.call("lsn_mid", native.dense(codes), native.dense(weights), out, out.numel() // 3)
    return out
