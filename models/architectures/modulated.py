"""What AGCM and CSRNet share: the global stream, under a condition network of their own."""

from torch import Tensor, nn

from nitlift.models.layers import CONDITION, GlobalStream
from nitlift.models.model import Context
from nitlift.models.network import Network


class ModulatedNetwork(Network):
    def __init__(self, architecture: str, condition: nn.Module, condition_width: int) -> None:
        super().__init__(architecture)
        self.condition, self.stream = condition, GlobalStream(condition_width)

    def initialise(self) -> None:
        self.stream.initialise(colour_gain=0.2)

    def analyse(self, overview: Tensor) -> Context:
        return {CONDITION: self.condition(overview).mean((2, 3))}

    def forward(self, codes: Tensor, context: Context) -> Tensor:
        return self.stream.forward(codes, context[CONDITION])
