"""A branch on the CPU's kernels. Neighbouring linear layers are multiplied out for them, in float64."""

from collections.abc import Callable, Iterator
from types import EllipsisType
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from nitlift.kernels import lsn_kernels as kernels
from nitlift.kernels.arena import Arena
from nitlift.kernels.lsn_kernels import NO_MAP, NO_WEIGHTS, Arithmetic, BlockInput, BlockWeights, Rect, Separable
from nitlift.models.architectures.lsn.branch_runner import REDUCTIONS, BranchRunner, TileArea
from nitlift.models.architectures.lsn.published_network import Block, Branch, ChannelNorm
from nitlift.models.model import Context

ARENA_FLOATS_A_PIXEL = 41  # the maps alive at one time come to 40 at most
_STRIP_PIXELS = 1 << 16
# How far beyond the branch's output each block is needed, and the convolution after it, in their own pixels.
_BLOCK_REACH = (31, 13, 4, 3, 0)
_RESAMPLE_REACH = (30, 12, 3, 2)


def strips_of(picture: Tensor) -> list[tuple[EllipsisType, slice, slice]]:
    """A few rows each, so that torch's temporaries stay in the cache."""
    step = max(1, _STRIP_PIXELS // picture.shape[-1])
    return [(..., slice(top, top + step), slice(None)) for top in range(0, picture.shape[-2], step)]


class CpuBranch(BranchRunner):
    """`reduce_chan_level2` is split: one half goes into the up-convolution before it, and one acts on the skip."""

    def __init__(
        self, branch: Branch, input_of: Callable[[Tensor], Tensor], arithmetic: Arithmetic, arena: Arena
    ) -> None:
        def weight(layer: str) -> Tensor:
            return branch.get_parameter(f"{layer}.weight").detach().double()

        super().__init__(branch)
        self._blocks, self._input_of, self._arithmetic, self._arena = branch.blocks(), input_of, arithmetic, arena
        self._embed = _by_row(weight("patch_embed.proj"))
        of_up, of_skip = weight("reduce_chan_level2").flatten(1).chunk(2, dim=1)
        self._reduce_skip, first_up = _unbiased(of_skip), weight("up3_2.body.0")
        ups = (of_up @ first_up.reshape(len(of_up), -1)).view(first_up.shape), weight("up2_1.body.0")
        self._resamples = [*map(_by_row, (weight("down1_2.body.0"), weight("down2_3.body.0"), *ups))]
        self._output_terms = weight("output").permute(2, 3, 0, 1).flatten(0, 2)

    def steps(self, codes: Tensor, area: TileArea, context: Context) -> Iterator[Any]:
        source, skips = BlockInput(NO_MAP, self._input(codes), self._embed), []
        for stage, resample in enumerate(self._resamples):
            yield source
            x = self._block(stage, source, area, context)
            del source  # this and `x` give up their places in the arena as soon as they can
            wanted = _rect(area, stage, x.shape[1:], _RESAMPLE_REACH[stage])
            if stage < 2:
                skips.append(x)
                source = BlockInput(NO_MAP, kernels.down(x, resample, wanted, self._arena))
            else:
                of_skip = self._reduce_skip if stage == 2 else NO_WEIGHTS
                source = BlockInput(kernels.up(x, resample, wanted, self._arena), skips.pop(), of_skip)
            del x
        yield source
        yield self._block(-1, source, area, context, then=self._output_terms)

    def sums(self, stage: int, block_input: BlockInput, area: TileArea) -> Tensor:
        block, wanted = self._blocks[stage], _rect(area, stage, block_input.map.shape[1:], 0)
        query_key = _projection(block, slice(2 * len(block.attn.project_out.weight)))
        return kernels.attention_sums(block_input, query_key, block.attn.heads, wanted)

    def _block(
        self, stage: int, source: BlockInput, area: TileArea, context: Context, then: Tensor | None = None
    ) -> Tensor:
        weights = _folded(self._blocks[stage], context[self.attentions[stage].context_key][0], then)
        wanted = _rect(area, stage, source.map.shape[1:], _BLOCK_REACH[stage])
        return kernels.block(source, weights, self._arithmetic, wanted, self._arena)

    def _input(self, codes: Tensor) -> Tensor:
        first_skip = self._arena.empty(len(self._embed), *codes.shape[1:])  # it lives longest, so gets the first place
        picture = self._arena.empty(len(self._input_of(codes[:, :1, :1])), *codes.shape[1:])
        del first_skip
        for strip in strips_of(codes):
            picture[strip] = self._input_of(codes[strip])
        return picture


def _rect(area: TileArea, stage: int, size: torch.Size, reach: int) -> Rect:
    """What lies within reach of the area, in that block's map."""
    top, left = (max(0, span.start // REDUCTIONS[stage] - reach) for span in area)
    bottom, right = (min(side, span.stop // REDUCTIONS[stage] + reach) for span, side in zip(area, size, strict=True))
    return top, bottom, left, right


def _folded(block: Block, attention: Tensor, then: Tensor | None) -> BlockWeights:
    """`attention` is a matrix for each head, and `then` is a 1x1 convolution that follows the block."""
    width, contract = len(block.attn.project_out.weight), _flat(block.ffn.project_out.weight)
    mix = _flat(block.attn.project_out.weight) @ torch.block_diag(*attention.double())  # type: ignore[no-untyped-call]
    paired = torch.arange(4 * width).view(2, -1).T.flatten()
    expand = _after_norm(block.ffn.project_in.weight[paired], block.norm2)
    return BlockWeights(
        value=_projection(block, slice(2 * width, None)),
        mix=_unbiased(mix),
        expand=Separable(expand, block.ffn.dwconv.weight[paired].flatten()),
        contract=_unbiased(contract if then is None else then @ contract),
        shortcut=NO_WEIGHTS if then is None else _unbiased(then),
    )


def _projection(block: Block, channels: slice) -> Separable:
    pointwise, depthwise = block.attn.qkv.weight[channels], block.attn.qkv_dwconv.weight[channels]
    return Separable(_after_norm(pointwise, block.norm1), depthwise.flatten())


def _flat(weight: Tensor) -> Tensor:
    return weight.detach().double().flatten(1)


def _unbiased(matrix: Tensor) -> Tensor:
    return functional.pad(matrix, (0, 1))


def _by_row(weight: Tensor) -> Tensor:
    return _unbiased(weight.transpose(1, 2).flatten(1))


def _after_norm(weight: Tensor, norm: ChannelNorm) -> Tensor:
    matrix, gain, bias = _flat(weight), norm.body.weight.detach().double(), norm.body.bias.detach().double()
    return torch.cat([matrix * gain, matrix @ bias[:, None]], dim=1)
