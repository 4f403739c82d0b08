"""AGCM, adaptive global colour mapping: Chen et al., ICCV 2021."""

from itertools import pairwise

from torch import Tensor, nn

from nitlift.models.layers import CONDITION, LEAK, Conv1x1, GlobalStream
from nitlift.models.model import Context
from nitlift.models.network import Network

_WIDTHS = (3, 16, 32, 64, 128, 128)
_CONDITION_WIDTH = 6


class Agcm(Network):
    def __init__(self, architecture: str) -> None:
        super().__init__(architecture)
        layers: list[nn.Module] = []
        for inputs, outputs in pairwise(_WIDTHS):
            layers += [Conv1x1(inputs, outputs), nn.AvgPool2d(3, stride=2, padding=1), nn.LeakyReLU(LEAK)]
            layers.append(nn.InstanceNorm2d(outputs, affine=True))
        # The last block has no norm, which would take away the mean that follows.
        self.condition = nn.Sequential(*layers[:-1], nn.Dropout(0.5), Conv1x1(_WIDTHS[-1], _CONDITION_WIDTH))
        self.stream = GlobalStream(_CONDITION_WIDTH)

    def initialise(self) -> None:
        self.stream.initialise(colour_gain=0.2)

    def analyse(self, overview: Tensor) -> Context:
        return {CONDITION: self.condition(overview).mean((2, 3))}

    def forward(self, codes: Tensor, context: Context) -> Tensor:
        return self.stream.forward(codes, context[CONDITION])
