"""LSN on the CPU's kernels: `Lsn.forward`, a tile at a time."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from nitlift.kernels import lsn_kernels as kernels
from nitlift.kernels import native
from nitlift.kernels.arena import Arena
from nitlift.kernels.lsn_kernels import Arithmetic
from nitlift.models.architectures.lsn.cpu_branch import ARENA_FLOATS_A_PIXEL, CpuBranch
from nitlift.models.architectures.lsn.perceptron import Layers
from nitlift.models.architectures.lsn.published_network import Lsn
from nitlift.models.layers import CONDITION
from nitlift.models.lut_models import BakedDraft, FittedDraft
from nitlift.models.model import Context, Model
from nitlift.models.network import NetworkModel
from nitlift.models.tiles import Tile, read_tile, write_tile


@dataclass(frozen=True)
class LsnModel(NetworkModel):
    """With `fast`, it multiplies in int16. Attention is always exact, so that both precisions share a shot file."""

    network: Lsn
    mid_only: bool = False
    max_tile_pixels: int = Lsn.tile_pixels

    @torch.no_grad()
    def analyse(self, codes: Tensor) -> Context:
        context, tiles = (
            self.network.mid_branch.context_of(codes[None]),
            self.network.tiles(codes, self.max_tile_pixels),
        )
        for branch in [] if self.mid_only else self._cpu_branches(tiles, Arithmetic.FLOAT32):
            context |= branch.attention(codes, tiles)
        return context

    @torch.no_grad()
    def out_codes(self, codes: Tensor, context: Context) -> Tensor:
        network, mid_layers = self.network, self.network.mid_branch.layers(context[CONDITION])
        if self.mid_only:
            return _perceptron(codes[None], mid_layers, Arithmetic.FLOAT32)[0]
        # Smaller tiles cost only their halos here, where `analyse` would have to run each again and again.
        tiles = network.tiles(codes, self.max_tile_pixels // 2, halo_outside=self.is_mirrored)
        arithmetic = kernels.fastest_arithmetic() if self.fast else Arithmetic.FLOAT32
        branches, out = self._cpu_branches(tiles, arithmetic), native.empty(*codes.shape)
        for tile in tiles:
            read, (rows, columns) = read_tile(codes, tile), (span.within() for span in tile)
            pq_code = _perceptron(read[None, :, rows, columns], mid_layers, arithmetic)[0]
            for branch in branches:
                pq_code += branch(read, (rows, columns), context)
            write_tile(out, tile, pq_code)
        return out

    def draft(self) -> Model:
        return BakedDraft(replace(self, mid_only=True)) if self.mid_is_draft else FittedDraft(self)

    def on_gpu(self, *, for_draft: bool) -> "LsnModel":
        from nitlift.models.architectures.lsn.cuda_runner import GpuLsnModel  # it imports this module

        model = GpuLsnModel(**vars(super().on_gpu(for_draft=for_draft)))
        model.check(mid_only=for_draft and self.mid_is_draft)
        return model

    def traceable(self) -> Model:
        network = self.network.mid_branch if self.mid_only else self.network
        return NetworkModel(network, self.light_scale, self.mirror_edges).traceable()

    def _cpu_branches(self, tiles: list[Tile], arithmetic: Arithmetic) -> list[CpuBranch]:
        pixels = max(math.prod(span.reads.stop - span.reads.start for span in tile) for tile in tiles)
        arena = Arena(ARENA_FLOATS_A_PIXEL * pixels)
        return [CpuBranch(branch, input_of, arithmetic, arena) for branch, input_of in self.network.branches()]


def _perceptron(planes: Tensor, layers: Layers, arithmetic: Arithmetic) -> Tensor:
    with_biases = [torch.cat([weight[0], bias.T], dim=1) for weight, bias in layers]
    return kernels.perceptron(planes[0], with_biases, arithmetic)[None]
