"""`lsn-tonal`, of release 0.1.0: LSN with a condition from the picture's tones, and a head for highlights."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from nitlift.colour.primaries import BT709_LUMA, luminance
from nitlift.colour.ramps import ramp
from nitlift.models import tones
from nitlift.models.architectures.lsn.branch_runner import BranchRunner, TileArea
from nitlift.models.architectures.lsn.condition import CONDITION_WIDTH, LEAK
from nitlift.models.architectures.lsn.published_network import Branch, Lsn, MidBranch
from nitlift.models.architectures.retired.tonal_highlights import KINDS, SPREAD_PIXELS, Highlights, closeness_to_white
from nitlift.models.layers import CONDITION
from nitlift.models.lut_models import BakedDraft
from nitlift.models.model import Context, Model
from nitlift.models.network import NetworkModel

TONAL = "lsn-tonal"


class TonalCondition(nn.Module):
    """The first KINDS elements are the chances of each kind of degradation, and the others are free."""

    def __init__(self) -> None:
        super().__init__()
        self.hidden1, self.hidden2 = nn.Linear(tones.COUNT, 128), nn.Linear(128, 64)
        self.output = nn.Linear(64, CONDITION_WIDTH)

    def forward(self, codes: Tensor) -> Tensor:
        # A GPU would add up the histograms in a different order each time.
        summary = tones.statistics_of_picture(codes.cpu()).to(codes.device)
        for layer in (self.hidden1, self.hidden2):
            summary = functional.leaky_relu(_linear(layer, summary), LEAK)
        out = _linear(self.output, summary)
        return torch.cat([(3 * out[:, :KINDS]).softmax(1), out[:, KINDS:].tanh()], dim=1)


def _linear(layer: nn.Linear, vectors: Tensor) -> Tensor:
    """On Intel CPUs, MKL sums one vector's product in an order that depends on the number of threads."""
    return (vectors[:, None] * layer.weight).sum(-1) + layer.bias


class TonalLsn(Lsn):
    reach_pixels = Lsn.reach_pixels + SPREAD_PIXELS
    tile_pixels = 1 << 18

    def __init__(self, architecture: str = TONAL) -> None:
        super().__init__(architecture)
        self.mid_branch, self.bright_branch = MidBranch(TonalCondition()), Branch("bright", 5)
        self.bright_branch.highlights = Highlights()

    def model(self, **usage: Any) -> Model:
        return TonalModel(self, **usage)

    def bright_input(self, codes: Tensor) -> Tensor:
        extremes = codes.amax(-3, keepdim=True), codes.amin(-3, keepdim=True)
        return torch.cat([super().bright_input(codes), *map(closeness_to_white, extremes)], dim=-3)

    def forward(self, codes: Tensor, context: Context | None = None) -> Tensor:
        context = {} if context is None else context
        mid_pq = self.mid_branch(codes, context)
        bright, dark = (branch(input_of(codes), context) for branch, input_of in self.branches())
        pq_code: Tensor = self.bright_branch.get_submodule("highlights")(mid_pq, bright, codes, context[CONDITION])
        return pq_code + dark * ramp(luminance(codes, BT709_LUMA), 0.25, 0.15)  # type: ignore[no-any-return]


@dataclass(frozen=True)
class TonalModel(NetworkModel):
    network: TonalLsn

    def analyse(self, codes: Tensor) -> Context:
        context = self.network.mid_branch.context_of(codes[None])
        for branch, input_of in self.network.branches():
            context |= _TorchBranch(branch, input_of).attention(codes, self.network.tiles(codes, TonalLsn.tile_pixels))
        return context

    def draft(self) -> Model:
        if not self.mid_is_draft:
            return super().draft()
        return BakedDraft(NetworkModel(self.network.mid_branch, self.light_scale))


class _TorchBranch(BranchRunner):
    """Finds the attention a tile at a time. The whole of a 1080p picture would take 5 GB."""

    def __init__(self, branch: Branch, input_of: Callable[[Tensor], Tensor]) -> None:
        super().__init__(branch)
        self._branch, self._input_of = branch, input_of

    def steps(self, codes: Tensor, area: TileArea, context: Context) -> Iterator[Tensor]:
        return self._branch.steps(self._input_of(codes)[None].contiguous(memory_format=torch.channels_last), context)

    def sums(self, stage: int, block_input: Tensor, area: TileArea) -> Tensor:
        block = self._branch.blocks()[stage]
        return self.sums_of(
            stage, block.attn.project(block.norm1(block_input), slice(2 * block_input.shape[1]))[0], area
        )
