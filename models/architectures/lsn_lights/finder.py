"""The network that says what each bright thing in an overview is."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from nitlift.models.architectures.lsn_lights.mobilenet import WIDTHS, InvertedResidual, MobileNet, Unit
from nitlift.models.lights import KINDS

FEATURES = 128
_MIDDLE_WIDTH, _FINE_WIDTH = 32, 24
_FINE_STRIDE = 4
# Pretrained networks take codes less this mean, over this deviation: those of ImageNet.
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def standardised(codes: Tensor) -> Tensor:
    planes = codes.unbind(1)
    return torch.stack([(x - mean) / scale for x, mean, scale in zip(planes, _MEAN, _DEVIATION, strict=True)], dim=1)


class Logits(NamedTuple):
    kinds: Tensor
    """For each of KINDS, in each cell."""
    graphics: Tensor
    """That a pixel is part of a drawn graphic."""
    features: Tensor
    """What `kinds` is made from. Training teaches these too."""


class Finder(nn.Module):
    """A MobileNet with two heads. The sides of its input are multiples of 32."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = MobileNet()
        self.coarsest, self.coarse = (Unit(width, FEATURES, nn.Identity) for width in (WIDTHS[3], WIDTHS[2]))
        self.cells = InvertedResidual(FEATURES, 5, 2 * FEATURES, FEATURES, 0, 1, nn.Hardswish)
        self.kinds = nn.Conv2d(FEATURES, len(KINDS), 1)
        self.of_cells, self.middle = (Unit(width, _MIDDLE_WIDTH, nn.Identity) for width in (FEATURES, WIDTHS[1]))
        self.shapes = Unit(_MIDDLE_WIDTH, _FINE_WIDTH, nn.ReLU, 3)
        self.fine = Unit(WIDTHS[0], _FINE_WIDTH, nn.Identity)
        self.pixels = Unit(3, _FINE_WIDTH, nn.ReLU, _FINE_STRIDE, _FINE_STRIDE)
        self.strokes = nn.Sequential(*(Unit(_FINE_WIDTH, _FINE_WIDTH, nn.ReLU, 3) for _ in range(2)))
        self.graphics = nn.Conv2d(_FINE_WIDTH, _FINE_STRIDE**2, 1)

    def forward(self, codes: Tensor) -> Logits:
        picture = standardised(codes).contiguous(memory_format=torch.channels_last)
        fine, middle, coarse, coarsest = self.encoder(picture)
        features = self.cells(_doubled(self.coarsest(coarsest)) + self.coarse(coarse))
        shapes = self.shapes(_doubled(self.of_cells(features)) + self.middle(middle))
        strokes = self.strokes(_doubled(shapes) + self.fine(fine) + self.pixels(picture))
        return Logits(self.kinds(features), functional.pixel_shuffle(self.graphics(strokes), _FINE_STRIDE), features)


def _doubled(maps: Tensor) -> Tensor:
    return functional.interpolate(maps, scale_factor=2.0, mode="bilinear")
