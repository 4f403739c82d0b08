"""A branch's weights as the CPU kernels take them: neighbouring linear layers multiplied out, in float64."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from nitlift.kernels.lsn import BlockWeights, Separable
from nitlift.models.architectures.lsn.network import Block, Branch, ChannelNorm


@dataclass(frozen=True)
class FoldedBlock:
    block: Block
    then: Tensor | None = None
    """A 1x1 convolution that follows the block."""

    def query_key(self) -> Separable:
        return self._projection(slice(2 * len(self.block.attn.project_out.weight)))

    def weights(self, attention: Tensor) -> BlockWeights:
        """`attention` is a matrix for each head."""
        attn, ffn = self.block.attn, self.block.ffn
        width = len(attn.project_out.weight)
        mix = _flat(attn.project_out.weight) @ torch.block_diag(*attention.double())  # type: ignore[no-untyped-call]
        paired = torch.arange(4 * width).view(2, -1).T.flatten()
        expand = _after_norm(ffn.project_in.weight[paired], self.block.norm2)
        contract = _flat(ffn.project_out.weight)
        return BlockWeights(
            value=self._projection(slice(2 * width, None)),
            mix=_unbiased(mix),
            expand=Separable(expand, ffn.dwconv.weight[paired]),
            contract=_unbiased(contract if self.then is None else self.then @ contract),
            shortcut=None if self.then is None else _unbiased(self.then),
        )

    def _projection(self, channels: slice) -> Separable:
        attn = self.block.attn
        return Separable(_after_norm(attn.qkv.weight[channels], self.block.norm1), attn.qkv_dwconv.weight[channels])


class FoldedBranch:
    """`reduce_chan_level2` is split: one half goes into the up-convolution before it, and one acts on the skip."""

    def __init__(self, branch: Branch, input_of: Callable[[Tensor], Tensor]) -> None:
        def weight(layer: str) -> Tensor:
            return branch.get_parameter(f"{layer}.weight").detach().double()

        self.input_of = input_of
        self.embed = _by_row(weight("patch_embed.proj"))
        self.downs = [_by_row(weight(f"{layer}.body.0")) for layer in ("down1_2", "down2_3")]
        of_up, of_skip = weight("reduce_chan_level2").flatten(1).chunk(2, dim=1)
        self.reduce_skip = _unbiased(of_skip)
        first = weight("up3_2.body.0")
        ups = (of_up @ first.reshape(len(of_up), -1)).view(first.shape), weight("up2_1.body.0")
        self.ups = [_by_row(up) for up in ups]
        output_terms = weight("output").permute(2, 3, 0, 1).flatten(0, 2)
        thens = None, None, None, None, output_terms
        self.blocks = [FoldedBlock(block, then) for block, then in zip(branch.blocks(), thens, strict=True)]


def _flat(weight: Tensor) -> Tensor:
    return weight.detach().double().flatten(1)


def _unbiased(matrix: Tensor) -> Tensor:
    return functional.pad(matrix, (0, 1))


def _by_row(weight: Tensor) -> Tensor:
    return _unbiased(weight.transpose(1, 2).flatten(1))


def _after_norm(weight: Tensor, norm: ChannelNorm) -> Tensor:
    matrix, gain, bias = _flat(weight), norm.body.weight.detach().double(), norm.body.bias.detach().double()
    return torch.cat([matrix * gain, matrix @ bias[:, None]], dim=1)
