"""CSRNet: He et al., ECCV 2020."""

from torch import nn

from nitlift.models.architectures.modulated import ModulatedNetwork

_WIDTH = 32


class CsrNet(ModulatedNetwork):
    def __init__(self, architecture: str) -> None:
        condition = nn.Sequential()
        for inputs, kernel in ((3, 7), (_WIDTH, 3), (_WIDTH, 3)):
            condition.append(nn.Conv2d(inputs, _WIDTH, kernel, stride=2, padding=1)).append(nn.ReLU())
        super().__init__(architecture, condition, _WIDTH)
