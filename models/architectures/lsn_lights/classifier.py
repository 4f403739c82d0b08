"""Guessing how a picture's SDR was made, from the statistics of its tones."""

from torch import Tensor, nn
from torch.nn import functional

from nitlift.models import tones
from nitlift.models.model import FINDABLE


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.hidden1, self.hidden2 = nn.Linear(tones.COUNT, 128), nn.Linear(128, 64)
        self.output = nn.Linear(64, len(FINDABLE))

    def forward(self, statistics: Tensor) -> Tensor:
        """The log of each origin's chance, where all are equally common."""
        for layer in (self.hidden1, self.hidden2):
            statistics = functional.leaky_relu(layer(statistics), 0.1)
        return functional.log_softmax(self.output(statistics), -1)
