"""The mid branch's view of the whole picture: a condition vector, made in one of two ways.

Both first `reduce` the picture to about a hundred rows, which takes no weights.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from nitlift.models import tones

CONDITION_WIDTH = 32
KINDS = 12
SHARPNESS = 3.0  # probabilities are raised to this power: the likeliest curve beats a blend of all curves
LEAK = 0.1


class Condition(nn.Module):
    def reduce(self, codes: Tensor) -> Tensor:
        raise NotImplementedError

    def from_reduced(self, reduced: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, codes: Tensor) -> Tensor:
        return self.from_reduced(self.reduce(codes))


class PictureCondition(Condition):
    """The authors' condition: three convolutions of the picture at an eighth of its size."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 16, 3, stride=2, padding=1)
        self.conv2 = nn.Conv2d(16, 16, 3, stride=2, padding=1, groups=4)
        self.conv3 = nn.Conv2d(16, CONDITION_WIDTH, 3, stride=2, padding=1)

    def reduce(self, codes: Tensor) -> Tensor:
        return functional.avg_pool2d(codes, (min(8, codes.shape[-2]), min(8, codes.shape[-1])))

    def from_reduced(self, reduced: Tensor) -> Tensor:
        for conv in (self.conv1, self.conv2, self.conv3):
            reduced = functional.leaky_relu(conv(reduced), LEAK)
        return reduced.mean((-2, -1))


class TonalCondition(Condition):
    """The condition of `lsn-tonal`: a guess at how the SDR was made, from the statistics of its tones.

    The first KINDS elements are the chances of each kind of degradation, so the mid branch learns one curve for
    each and hedges between them. The others are free.
    """

    def __init__(self) -> None:
        super().__init__()
        self.hidden1 = nn.Linear(tones.COUNT, 128)
        self.hidden2 = nn.Linear(128, 64)
        self.output = nn.Linear(64, CONDITION_WIDTH)

    def reduce(self, codes: Tensor) -> Tensor:
        return tones.boxes(codes)

    def from_reduced(self, reduced: Tensor) -> Tensor:
        summary = tones.tone_statistics(reduced, neighbour_pixels=2)
        for layer in (self.hidden1, self.hidden2):
            summary = functional.leaky_relu(_linear(layer, summary), LEAK)
        out = _linear(self.output, summary)
        # Bounded, so that a picture unlike any in training still gets a look like one of them.
        return torch.cat([(SHARPNESS * out[:, :KINDS]).softmax(1), out[:, KINDS:].tanh()], dim=1)


def _linear(layer: nn.Linear, vectors: Tensor) -> Tensor:
    """On Intel CPUs, MKL sums one vector's product in an order that depends on the number of threads."""
    return (vectors[:, None] * layer.weight).sum(-1) + layer.bias
