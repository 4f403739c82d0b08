"""LSN on the CUDA kernels: the layers of `published_network.py`, in its order."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import torch
from torch import Tensor, nn

from nitlift.colour.transfer import pq_decode
from nitlift.kernels.cuda import cuda_lsn as kernels
from nitlift.kernels.cuda.checks import probe, require_agreement, unless_out_of_memory
from nitlift.kernels.cuda.derived import derived
from nitlift.models.architectures.lsn.branch_runner import BranchRunner, TileArea
from nitlift.models.architectures.lsn.condition import LEAK
from nitlift.models.architectures.lsn.cpu_runner import LsnModel
from nitlift.models.architectures.lsn.published_network import Block, Branch, Lsn
from nitlift.models.layers import CONDITION
from nitlift.models.model import Context
from nitlift.models.tiles import Tile, read_tile, write_tile

_MAX_TILE_PIXELS = 4096 * 2176  # a 4K frame is one tile
_MIN_TILE_PIXELS = 256 * 256
_PROBE_SIZE = (28, 60)  # more than one block of threads at every scale
_HALF_TOLERANCE = 2e-3
_WHOLE = slice(None), slice(None)

T = TypeVar("T")


class _Block:
    def __init__(self, block: Block, half: bool) -> None:
        self.attention, self._contract = block.attn, block.ffn.project_out.weight
        qkv, filters, width = block.attn.qkv.weight, block.attn.qkv_dwconv.weight, len(self._contract)
        self.query_key, self._value = (
            kernels.Term(block.norm1.body, qkv[part], filters[part], half=half)
            for part in (slice(2 * width), slice(2 * width, None))
        )
        self._gated = kernels.Term(block.norm2.body, block.ffn.project_in.weight, block.ffn.dwconv.weight, half=half)

    def __call__(self, x: Tensor, context: Context, out: Tensor | None = None) -> Tensor:
        matrices = context[self.attention.context_key][0]
        by_head = self.attention.project_out.weight.view(len(x), *matrices.shape[:2])
        folded = torch.einsum("ohi,hij->ohj", by_head, matrices).flatten(1)
        return self._gated.added_to(self._value.added_to(x, folded), self._contract, out)


class _Branch(BranchRunner):
    def __init__(self, branch: Branch, input_of: Callable[[Tensor], Tensor], half: bool) -> None:
        def convolution(layer: str, shuffle: int = 0, half: bool = half) -> kernels.Convolution:
            return kernels.Convolution(branch.get_parameter(f"{layer}.weight"), half=half, shuffle=shuffle)

        super().__init__(branch)
        self.blocks, self._input_of = [_Block(block, half) for block in branch.blocks()], derived(input_of)
        # These two read and write codes, which half precision would band.
        self._embed, self._output = convolution("patch_embed.proj", half=False), convolution("output", half=False)
        self._down = convolution("down1_2.body.0", -1), convolution("down2_3.body.0", -1)
        self._up = convolution("up3_2.body.0", 1), convolution("up2_1.body.0", 1)
        self._reduce = convolution("reduce_chan_level2")

    def steps(self, codes: Tensor, area: TileArea, context: Context) -> Iterator[Tensor]:
        x, joined = self._embed(self._input_of(codes)), []
        for block, down in zip(self.blocks, self._down, strict=False):
            yield x
            joined.append(x.new_empty(2 * len(x), *x.shape[1:]))  # the skip goes straight to where it is appended
            x = down(block(x, context, joined[-1][len(x) :]))
        for block, up in zip(self.blocks[2:], self._up, strict=False):
            yield x
            up(block(x, context), joined[-1].chunk(2)[0])
            x = joined.pop()
            x = self._reduce(x) if joined else x
        yield x
        yield self._output(self.blocks[-1](x, context))

    def sums(self, stage: int, block_input: Tensor, area: TileArea) -> Tensor:
        return self.sums_of(stage, self.blocks[stage].query_key.project(block_input), area)


@dataclass(frozen=True)
class GpuLsnModel(LsnModel):
    """Its network, pictures and contexts are all on the GPU."""

    @property
    def _half(self) -> bool:
        return self.fast and torch.cuda.get_device_capability() >= (8, 0)  # the first with this instruction

    @cached_property
    def _branches(self) -> list[_Branch]:
        return [_Branch(branch, input_of, self._half) for branch, input_of in self.network.branches()]

    @cached_property
    def _condition(self) -> nn.Module:
        """On the CPU, so that the condition is the same there and here."""
        return deepcopy(self.network.mid_branch.cond_net).cpu()

    def analyse(self, codes: Tensor) -> Context:
        context = {CONDITION: self._condition(codes[None]).to(codes.device)}
        for branch in [] if self.mid_only else self._branches:
            context |= _in_tiles(self.network, codes, False, branch.attention)
        return context

    def _mid_layers(self, context: Context) -> list[tuple[Tensor, Tensor]]:
        return [(weight[0], bias[0]) for weight, bias in self.network.mid_branch.layers(context[CONDITION])]

    def out_codes(self, codes: Tensor, context: Context) -> Tensor:
        layers = self._mid_layers(context)
        if self.mid_only:
            return kernels.mid(codes, layers, LEAK)

        def run(codes: Tensor, tiles: list[Tile]) -> Tensor:
            pq_code = torch.empty_like(codes)
            for rows, columns in tiles:
                tile = read_tile(codes, (rows, columns))
                bright, dark = (branch(tile, _WHOLE, context) for branch in self._branches)
                out = kernels.mid(tile, layers, LEAK) + bright + dark
                write_tile(pq_code, (rows, columns), out[:, rows.within(), columns.within()])
            return pq_code

        return _in_tiles(self.network, codes, self.is_mirrored, run)

    def apply(self, codes: Tensor, context: Context) -> Tensor:
        return derived(_scaled_nits)(self.out_codes(codes, context), float(self.light_scale))

    def check(self, *, mid_only: bool) -> None:
        """Each branch by itself, and the attention that analysis finds, against the definition with these weights."""
        codes, defined, network = probe(3, *_PROBE_SIZE), Context(), self.network
        mid_pq = network.mid_branch(codes[None], defined)[0]
        require_agreement("LSN's mid branch", kernels.mid(codes, self._mid_layers(defined), LEAK), mid_pq)
        tolerance = _HALF_TOLERANCE if self._half else 1e-4
        for ours, (branch, input_of) in () if mid_only else zip(self._branches, network.branches(), strict=True):
            out = branch(input_of(codes)[None], defined)[0]
            require_agreement("LSN's blocks", ours(codes, _WHOLE, defined), out, tolerance)
            for key, matrices in _in_tiles(self.network, codes, False, ours.attention).items():
                require_agreement("LSN's attention", matrices, defined[key], tolerance)


def _scaled_nits(pq_code: Tensor, light_scale: float) -> Tensor:
    return light_scale * pq_decode(pq_code)


def _in_tiles(network: Lsn, codes: Tensor, halo_outside: bool, run: Callable[[Tensor, list[Tile]], T]) -> T:
    """In the largest tiles that the GPU has the memory for."""
    pixels = min(codes[0].numel(), _MAX_TILE_PIXELS)
    while pixels > _MIN_TILE_PIXELS:
        with unless_out_of_memory():
            return run(codes, network.tiles(codes, pixels, halo_outside=halo_outside))
        pixels = (pixels + 1) // 2
    return run(codes, network.tiles(codes, pixels, halo_outside=halo_outside))
