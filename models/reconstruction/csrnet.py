"""CSRNet: He et al., ECCV 2020."""

from torch import Tensor, nn

from nitlift.models.layers import CONDITION, GlobalStream
from nitlift.models.model import Context
from nitlift.models.network import Network

_WIDTH = 32


class CsrNet(Network):
    def __init__(self, architecture: str) -> None:
        super().__init__(architecture)
        self.condition = nn.Sequential()
        for inputs, kernel in ((3, 7), (_WIDTH, 3), (_WIDTH, 3)):
            self.condition.append(nn.Conv2d(inputs, _WIDTH, kernel, stride=2, padding=1)).append(nn.ReLU())
        self.stream = GlobalStream(_WIDTH)

    def initialise(self) -> None:
        self.stream.initialise(colour_gain=0.2)

    def analyse(self, overview: Tensor) -> Context:
        return {CONDITION: self.condition(overview).mean((2, 3))}

    def forward(self, codes: Tensor, context: Context) -> Tensor:
        return self.stream.forward(codes, context[CONDITION])
