"""Learned SDR synthesis, by Cheng et al., ECCV 2022: BT.2020 PQ codes to SDR like a camera's.

It adds a global and a local stream. The context is the condition vector, and the moments that each
highlight-aware block normalises by.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from nitlift.colour.transfer import pq_decode
from nitlift.models.layers import CONDITION, LEAK, GlobalStream, Modulation, conv3x3, sigmoid
from nitlift.models.model import Context
from nitlift.models.network import Network
from nitlift.tonemap.degrade import DEGRADATIONS

SYNTHESIS = "synthesis"
NO_LOCAL, NO_GLOBAL, NO_CONDITION, HDR_CONDITION = ABLATIONS = tuple(
    f"{SYNTHESIS}-{change}" for change in ("no-local", "no-global", "no-condition", "hdr-condition")
)
_PRIORS = ("clip", "linear", "reinhard", "hable")  # Hable stands in for YouTube's unpublished LUT
_CONDITION_WIDTH = 32
_LOCAL_WIDTHS = (3, 16, 16, 16)
_NORM_EPSILON = 0.01  # large, or a title that the overview of a black frame missed would be scaled by hundreds


class HighlightAware(nn.Module):
    """A gate on normalised features, plus two plain paths (J. Guo et al., SIGGRAPH 2021), then the modulation."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self._widths = [outputs, outputs // 2, outputs // 2]
        self.gate_and_paths = conv3x3(inputs, sum(self._widths))
        self.normalised = conv3x3(inputs, outputs)
        self.deeper = conv3x3(outputs // 2, outputs // 2)
        self.modulation = Modulation(_CONDITION_WIDTH, outputs)

    def forward(self, maps: Tensor, moments: Tensor, condition: Tensor) -> Tensor:
        mean, variance = moments[..., None, None].unbind(1)
        gate, near, far = self.gate_and_paths(maps).split(self._widths, dim=1)
        gated = sigmoid(gate) * _act(self.normalised((maps - mean) / (variance + _NORM_EPSILON).sqrt()))
        paths = _act(torch.cat([near, self.deeper(_act(far))], 1))
        return self.modulation.forward(_act(gated + paths), condition)


class LocalStream(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(HighlightAware(*widths) for widths in pairwise(_LOCAL_WIDTHS))
        self.output = nn.Linear(_LOCAL_WIDTHS[-1], 3)

    def initialise(self) -> None:
        self.output.weight.mul_(0.1)
        self.output.bias.zero_()
        for block in self.modules():
            if isinstance(block, Modulation):
                block.initialise()

    def moments(self, maps: Tensor, condition: Tensor) -> Context:
        """The mean and variance of each block's input."""
        found: list[Tensor] = []
        for index in range(len(self.blocks)):
            maps = self.blocks[index - 1](maps, found[-1], condition) if index else maps
            mean = maps.mean((2, 3), keepdim=True)
            found.append(torch.stack([mean.flatten(1), (maps - mean).square().mean((2, 3))], 1))
        return {f"moments{index}": moments for index, moments in enumerate(found)}

    def forward(self, maps: Tensor, context: Context) -> Tensor:
        for index, block in enumerate(self.blocks):
            maps = block(maps, context[f"moments{index}"], context[CONDITION])
        return self.output.forward(maps.movedim(1, -1)).movedim(-1, 1)


class SynthesisNetwork(Network):
    """`architecture` is SYNTHESIS, or one of the paper's ABLATIONS."""

    overview_size = (42, 66)
    reach_pixels = 2 * (len(_LOCAL_WIDTHS) - 1)

    def __init__(self, architecture: str) -> None:
        super().__init__(architecture)
        self.condition = None if architecture == NO_CONDITION else _condition_network(architecture)
        self.global_stream = None if architecture == NO_GLOBAL else GlobalStream(_CONDITION_WIDTH)
        self.local_stream = None if architecture == NO_LOCAL else LocalStream()

    def initialise(self) -> None:
        if self.global_stream:
            self.global_stream.initialise(colour_gain=3)
        if self.local_stream:
            self.local_stream.initialise()

    def analyse(self, overview: Tensor) -> Context:
        overview = overview.contiguous(memory_format=torch.channels_last)
        if self.condition is None:
            condition = overview.new_zeros(len(overview), _CONDITION_WIDTH)
        else:
            seen = overview if self.architecture == HDR_CONDITION else _prior_versions(overview)
            condition = self.condition(seen).mean((2, 3))
        return {CONDITION: condition} | (self.local_stream.moments(overview, condition) if self.local_stream else {})

    def forward(self, codes: Tensor, context: Context) -> Tensor:
        out = torch.zeros_like(codes) if self.global_stream is None else self.global_stream(codes, context[CONDITION])
        return out if self.local_stream is None else out + self.local_stream(codes, context)


def _condition_network(architecture: str) -> nn.Sequential:
    inputs = 3 if architecture == HDR_CONDITION else 3 * len(_PRIORS)
    layers = nn.Sequential(nn.Conv2d(inputs, _CONDITION_WIDTH, 7, stride=4, padding=3), nn.ReLU())
    for _ in range(2):
        layers.append(nn.Conv2d(_CONDITION_WIDTH, _CONDITION_WIDTH, 5, stride=2, padding=2)).append(nn.ReLU())
    return layers


def _prior_versions(pq_codes: Tensor) -> Tensor:
    nits = pq_decode(pq_codes.contiguous())
    return torch.cat([DEGRADATIONS[name].to_sdr(nits) for name in _PRIORS], 1)


def _act(maps: Tensor) -> Tensor:
    return functional.leaky_relu(maps, LEAK)
