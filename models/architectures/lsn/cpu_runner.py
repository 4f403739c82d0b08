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
from nitlift.models.architectures.lsn.published_network import Lsn
from nitlift.models.layers import CONDITION
from nitlift.models.lut_models import BakedDraft, FittedDraft
from nitlift.models.model import Context, Model
from nitlift.models.network import NetworkModel
from nitlift.models.tiles import Tile, edge_tiles, read_tile, write_tile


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
        if self.mid_only:
            return self._mid(codes, context, Arithmetic.FLOAT32)
        # Smaller tiles cost only their halos here, where `analyse` would have to run each again and again.
        tiles = self.network.tiles(codes, self.max_tile_pixels // 2, halo_outside=self.is_mirrored)
        return self._run(codes, context, tiles, native.empty(*codes.shape))

    @torch.no_grad()
    def apply_alone(self, codes: Tensor) -> tuple[Context, Tensor]:
        """The analysis is run on to its end. It pads with zeros, so only the mirrored edges are run again."""
        network, (height, width) = self.network, codes.shape[1:]
        tiles = network.tiles(codes, self.max_tile_pixels)
        if self.mid_only or self.fast or len(tiles) > 1:
            return super().apply_alone(codes)
        context = network.mid_branch.context_of(codes[None])
        pq_code = self._mid(codes, context, Arithmetic.FLOAT32)
        for branch in self._cpu_branches(tiles, Arithmetic.FLOAT32):
            matrices, rest = branch.attention_and_rest(codes, tiles)
            assert rest
            context |= matrices
            pq_code += next(rest)[:, :height, :width]
            del rest  # it holds a place in the arena
        if self.is_mirrored:
            self._run(codes, context, edge_tiles(tiles[0], network.reach_pixels), pq_code)
        return context, self.nits_of(pq_code)

    def _mid(self, codes: Tensor, context: Context, arithmetic: Arithmetic) -> Tensor:
        layers = self.network.mid_branch.layers(context[CONDITION])
        return kernels.perceptron(codes, [torch.cat([weight[0], bias.T], dim=1) for weight, bias in layers], arithmetic)

    def _run(self, codes: Tensor, context: Context, tiles: list[Tile], out: Tensor) -> Tensor:
        arithmetic = kernels.fastest_arithmetic() if self.fast else Arithmetic.FLOAT32
        branches = self._cpu_branches(tiles, arithmetic)
        for tile in tiles:
            read, (rows, columns) = read_tile(codes, tile), (span.within() for span in tile)
            pq_code = self._mid(read[:, rows, columns], context, arithmetic)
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
