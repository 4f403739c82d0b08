"""Layers that several networks share."""

from itertools import pairwise

import torch
from torch import Tensor, nn

LEAK = 0.2
CONDITION = "condition"


def conv3x3(inputs: int, outputs: int, stride: int = 1) -> nn.Conv2d:
    """Pads by repeating the edge. Zeros would draw a border, and would be most of what a small patch shows."""
    return nn.Conv2d(inputs, outputs, 3, stride, padding=1, padding_mode="replicate")


class Conv1x1(nn.Conv2d):
    """A matrix product. For Conv2d, torch picks a method by the number of threads, which changes the last bit."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 1)

    def forward(self, input: Tensor) -> Tensor:
        return nn.functional.linear(input.movedim(1, -1), self.weight.flatten(1), self.bias).movedim(-1, 1)


def sigmoid(x: Tensor) -> Tensor:
    """The last bit of torch's sigmoid depends on the number of threads, as does that of its softmax."""
    return 0.5 + 0.5 * (0.5 * x).tanh()


def softmax(maps: Tensor) -> Tensor:
    """Across the channels of (batch, channels, height, width)."""
    return maps.movedim(1, -1).softmax(-1).movedim(-1, 1)


class Modulation(nn.Module):
    """Global feature modulation: each channel's gain and shift, from a picture's condition vector."""

    def __init__(self, condition_width: int, width: int) -> None:
        super().__init__()
        self.scale, self.shift = nn.Linear(condition_width, width), nn.Linear(condition_width, width)

    def initialise(self) -> None:
        for layer in (self.scale, self.shift):
            nn.init.normal_(layer.weight, std=0.01)
            nn.init.zeros_(layer.bias)

    def forward(self, maps: Tensor, condition: Tensor) -> Tensor:
        return torch.addcmul(self.shift(condition)[..., None, None], maps, 1 + self.scale(condition)[..., None, None])


class GlobalStream(nn.Module):
    """A function of the pixel: three 1x1 layers, each modulated."""

    _WIDTHS = (3, 64, 64, 3)

    def __init__(self, condition_width: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(*widths) for widths in pairwise(self._WIDTHS))
        self.modulations = nn.ModuleList(Modulation(condition_width, width) for width in self._WIDTHS[1:])

    def initialise(self, colour_gain: float) -> None:
        """As a rising curve for each channel, made of ramps that start at all levels.

        Each ramp sees its channel's distance from grey multiplied by between 1 and `colour_gain`. Footage has few
        strong colours, so from random weights their saturation takes many times as long to learn.
        """
        first, middle, last = (self.get_parameter(f"layers.{index}.weight") for index in range(3))
        units = torch.arange(len(first))
        own = torch.eye(3)[units % 3]
        gains = 1 + (colour_gain - 1) * torch.rand(len(units), 1)
        first.copy_(2 * (1 / 3 + gains * (own - 1 / 3)) + 0.2 * torch.randn_like(first))
        self.get_parameter("layers.0.bias").copy_(-first.sum(1) * 0.9 * (units / len(units)) ** 1.5)
        middle.mul_(0.3).add_(torch.eye(len(units)))
        self.get_parameter("layers.1.bias").zero_()
        last.mul_(0.1).add_(own.T / 40)
        self.get_parameter("layers.2.bias").fill_(0.15)
        for modulation in self.modules():
            if isinstance(modulation, Modulation):
                modulation.initialise()

    def forward(self, codes: Tensor, condition: Tensor) -> Tensor:
        maps = codes
        for index, (layer, modulation) in enumerate(zip(self.layers, self.modulations, strict=True)):
            maps = maps.relu() if index else maps
            maps = modulation(layer(maps.movedim(1, -1)).movedim(-1, 1), condition)
        return maps
