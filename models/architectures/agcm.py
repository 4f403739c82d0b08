"""AGCM, adaptive global colour mapping: Chen et al., ICCV 2021."""

from itertools import pairwise

from torch import nn

from nitlift.models.architectures.modulated import ModulatedNetwork
from nitlift.models.layers import LEAK, Conv1x1

_WIDTHS = (3, 16, 32, 64, 128, 128)
_CONDITION_WIDTH = 6


class Agcm(ModulatedNetwork):
    def __init__(self, architecture: str) -> None:
        layers: list[nn.Module] = []
        for inputs, outputs in pairwise(_WIDTHS):
            layers += [Conv1x1(inputs, outputs), nn.AvgPool2d(3, stride=2, padding=1), nn.LeakyReLU(LEAK)]
            layers.append(nn.InstanceNorm2d(outputs, affine=True))
        # The last block has no norm, which would take away the mean that follows.
        condition = nn.Sequential(*layers[:-1], nn.Dropout(0.5), Conv1x1(_WIDTHS[-1], _CONDITION_WIDTH))
        super().__init__(architecture, condition, _CONDITION_WIDTH)
