"""The mid branch's view of the whole picture: a condition vector, made in one of two ways.

Both take a picture through `reduce`, to about a hundred rows, and `summarise`; neither step has weights, so the
trainer does them once for each example.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from nitlift.colour.primaries import BT709_LUMA, luminance

CONDITION_WIDTH = 32
LEAK = 0.1


class Condition(nn.Module):
    def reduce(self, codes: Tensor) -> Tensor:
        raise NotImplementedError

    def summarise(self, reduced: Tensor) -> Tensor:
        return reduced

    def from_summary(self, summary: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, codes: Tensor) -> Tensor:
        return self.from_summary(self.summarise(self.reduce(codes)))


class PictureCondition(Condition):
    """The authors': three convolutions of the picture at an eighth of its size."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 16, 3, stride=2, padding=1)
        self.conv2 = nn.Conv2d(16, 16, 3, stride=2, padding=1, groups=4)
        self.conv3 = nn.Conv2d(16, CONDITION_WIDTH, 3, stride=2, padding=1)

    def reduce(self, codes: Tensor) -> Tensor:
        return functional.avg_pool2d(codes, (min(8, codes.shape[-2]), min(8, codes.shape[-1])))

    def from_summary(self, summary: Tensor) -> Tensor:
        for conv in (self.conv1, self.conv2, self.conv3):
            summary = functional.leaky_relu(conv(summary), LEAK)
        return summary.mean((-2, -1))


class TonalCondition(Condition):
    """Ours: from how the picture's tones and saturation are distributed.

    Pooling blurs away the clipped pixels and the black level that tell how an SDR picture was made, and gives
    another look at another resolution. Distributions do neither.
    """

    _SAMPLES = 1 << 16
    _LEVELS = (0.015, 0.04, 0.08, 0.14, 0.22, 0.32, 0.44, 0.56, 0.68, 0.78, 0.86, 0.92, 0.96, 0.985)
    _BANDS = 10
    _RARE_SHARE = 3e-4  # rarer tones are as good as absent

    def __init__(self) -> None:
        super().__init__()
        self.hidden = nn.Linear(3 * len(self._LEVELS) + 3 * self._BANDS, 64)
        self.output = nn.Linear(64, CONDITION_WIDTH)

    def reduce(self, codes: Tensor) -> Tensor:
        step = max(1, math.isqrt(codes.shape[-2] * codes.shape[-1] // self._SAMPLES))
        return codes[..., ::step, ::step]

    def summarise(self, reduced: Tensor) -> Tensor:
        high, low, luma = (x.flatten(1) for x in (reduced.amax(1), reduced.amin(1), luminance(reduced, BT709_LUMA)))
        code = torch.linspace(0, 1, 256, device=reduced.device)[:, None]

        def histogram(of: Tensor, weights: Tensor | None = None) -> Tensor:
            bins = (of.clamp(0, 1) * 255).round().long()
            weights = torch.ones_like(of) if weights is None else weights
            return of.new_zeros(len(of), 256).scatter_add_(1, bins, weights) / of.shape[1]

        # The share of pixels above each level, as log odds; the levels are soft, so that noise moves it little.
        levels = torch.tensor(self._LEVELS, device=reduced.device)
        above = ((code - levels) / (0.004 + 0.06 * levels * (1 - levels))).sigmoid()
        by_luma = histogram(luma)
        shares = torch.cat([counts @ above for counts in (histogram(high), histogram(low), by_luma)], dim=1)
        odds = ((shares + self._RARE_SHARE) / ((1 - shares).clamp_min(0) + self._RARE_SHARE)).log() / 4

        # In each band of luma: the mean chroma, its spread, and the share of colours at the edge of the gamut.
        bands = (1 - (code * (self._BANDS - 1) - torch.arange(self._BANDS, device=code.device)).abs()).relu()
        chroma = high - low
        at_edge = (1 - low / (0.3 * high + 1e-3)).relu() * (high / 0.1).clamp_max(1)
        mean, square, edge = (
            histogram(luma, x) @ bands / (by_luma @ bands + self._RARE_SHARE) for x in (chroma, chroma**2, at_edge)
        )
        return torch.cat([odds, *(4 * (x + 1e-4).sqrt() - 1 for x in (mean, square, edge))], dim=1)

    def from_summary(self, summary: Tensor) -> Tensor:
        # Bounded, so that a picture unlike any in training still gets a look like one of them.
        return torch.tanh(self.output(functional.leaky_relu(self.hidden(summary), LEAK)))
