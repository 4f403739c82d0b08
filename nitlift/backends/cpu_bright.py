"""The bright branch's operations on the CPU's kernels."""

from functools import cache

import torch
from torch import Tensor, nn

from nitlift.kernels import native
from nitlift.kernels.arena import Arena
from nitlift.models.operations import DIFFUSION_LEVELS, LEAK, Operations

_ARENA_FLOATS = 6 << 20  # the most that is in use at once, at the working size


class CpuOperations(Operations):
    """For one run of the branch on one frame. Its maps share an arena, as faulting in new ones doubles the time."""

    def __init__(self) -> None:
        self._arena = Arena(_ARENA_FLOATS)

    def convolved(self, maps: Tensor, layer: nn.Module, *, activates: bool = True, adds_input: bool = False) -> Tensor:
        assert isinstance(layer, nn.Conv2d) and layer.bias is not None
        batch, _, height, width = maps.shape
        out, leak = self._arena.empty(batch, layer.out_channels, height, width), _floats(LEAK if activates else 1)
        weights = layer.weight.contiguous(), layer.bias, layer.out_channels
        native.call("bright_convolve", maps.contiguous(), *maps.shape, *weights, leak, adds_input, out)
        return out

    def filtered(self, maps: Tensor, taps: tuple[int, ...], stride: int = 1) -> Tensor:
        batch, channels, height, width = maps.shape
        out = self._arena.empty(batch, channels, height // stride, width // stride)
        native.call("bright_filter", *_planes(maps), _floats(*(t / sum(taps) for t in taps)), len(taps), stride, out)
        return out

    def merged(self, coarse: Tensor, fine: Tensor) -> Tensor:
        out = self.room_like(fine)
        native.call("bright_merge", *_planes(coarse), fine.contiguous(), out)
        return out

    def diffused(self, maps: Tensor, conductance: Tensor, rounds: int) -> Tensor:
        out, links = self.room_like(maps).copy_(maps), self._arena.empty(2 * DIFFUSION_LEVELS, *maps.shape[2:])
        steps = conductance.contiguous(), DIFFUSION_LEVELS, rounds
        native.call("bright_diffuse", *_planes(out), *steps, links, self.room_like(maps))
        return out

    def joined(self, parts: list[Tensor], axis: int) -> Tensor:
        shape = list(parts[0].shape)
        shape[axis] = sum(part.shape[axis] for part in parts)
        return torch.cat(parts, axis, out=self._arena.empty(*shape))

    def room_like(self, maps: Tensor) -> Tensor:
        return self._arena.empty(*maps.shape)

    def laid_out(self, maps: Tensor) -> Tensor:
        return native.dense(maps)


def _planes(maps: Tensor) -> tuple[Tensor, int, int, int]:
    batch, channels, height, width = maps.shape
    return maps.contiguous(), batch * channels, height, width


_floats = cache(native.constants)
