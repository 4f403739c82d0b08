"""Statistics of an SDR picture that betray the curve it was made with.

A shoulder piles tones up under white and flattens their contrast. Clipping by channel, by luminance or by the
largest channel each leaves another shape in the bright corner of the colour cube.
"""

import torch
from torch import Tensor

from nitlift.colour.primaries import BT709, BT709_LUMA, BT2020, between, luminance, transform
from nitlift.colour.transfer import BT1886_GAMMA, power

GRID = (84, 132)
"""Neighbours are one step of this grid apart, whatever the picture's resolution."""

_BOXES_DOWN = 256  # about the height of the training pictures
_TAPS = 4  # along a box
_LEVELS = 48
_BANDS = (0, 0.05, 0.1, 0.17, 0.25, 0.35, 0.45, 0.55, 0.65, 0.73, 0.8, 0.86, 0.91, 0.95, 0.98, 1)
_CORNER_BANDS = (0.2, 0.5, 0.68, 0.8, 0.89, 0.95, 0.983, 1)
_ODDS_CODES = (0.015, 0.04, 0.08, 0.14, 0.22, 0.32, 0.44, 0.56, 0.68, 0.78, 0.86, 0.92, 0.96, 0.985)
_RARE_SHARE = 2e-4  # rarer tones are as good as absent
COUNT = 3 * len(_ODDS_CODES) + (4 + 4 + 4) * len(_BANDS) + 3 * len(_CORNER_BANDS) ** 2


def statistics_of_picture(codes: Tensor) -> Tensor:
    """The statistics of a picture of any size."""
    return tone_statistics(boxes(codes), neighbour_pixels=2)


def boxes(codes: Tensor) -> Tensor:
    """Means of small boxes, on twice the GRID. A proxy shares them, and wider ones would blur away clipping."""
    height = torch.ones_like(codes[0, 0, :, 0], dtype=torch.long).sum().clamp_min(_BOXES_DOWN)  # can be traced
    for axis, count in zip((2, 3), GRID, strict=True):
        size = codes.shape[axis]
        pixels = (2 * torch.arange(2 * count, device=codes.device) + 1) * size // (4 * count)
        box = pixels * _BOXES_DOWN // height
        places = ((2 * (_TAPS * box + tap) + 1) * height // (2 * _TAPS * _BOXES_DOWN) for tap in range(_TAPS))
        tapped = [codes.index_select(axis, torch.minimum(place, 0 * place + size - 1)) for place in places]
        codes = sum(tapped[1:], tapped[0]) / _TAPS
    return codes


def tone_statistics(codes: Tensor, neighbour_pixels: int) -> Tensor:
    """(batch, COUNT) numbers of about unit size, from (batch, 3, height, width) codes."""
    codes = codes.clamp(0, 1)
    high, low, luma = codes.amax(1), codes.amin(1), luminance(codes, BT709_LUMA)[:, 0]
    wide = power(transform(between(BT709, BT2020), power(codes, BT1886_GAMMA)).amax(1), 1 / BT1886_GAMMA)
    high_level, low_level, luma_level, wide_level = (_level(x).flatten(1) for x in (high, low, luma, wide))
    level_codes = 1 - torch.linspace(1, 0, _LEVELS, device=codes.device).square()
    bands, corner = _hats(level_codes, _BANDS), _hats(level_codes, _CORNER_BANDS)

    def by_band(level: Tensor, *values: Tensor) -> list[Tensor]:
        share = _histogram(level) @ bands + _RARE_SHARE
        return [_histogram(level, value.flatten(1)) @ bands / share for value in values]

    counts = [_histogram(level) for level in (high_level, low_level, luma_level, wide_level)]
    odds_codes = torch.tensor(_ODDS_CODES, device=codes.device)
    above = ((level_codes[:, None] - odds_codes) / 0.02 + 0.5).clamp(0, 1)
    statistics = [_log_odds(count @ above) / 4 for count in counts[:3]]
    widths = (bands * torch.linspace(2, 0.05, _LEVELS, device=codes.device)[:, None]).sum(0) / _LEVELS
    statistics += [((count @ bands / widths + 0.01).log() + 1) / 2 for count in counts]

    for first, second in ((high_level, low_level), (high_level, luma_level), (wide_level, luma_level)):
        joint = _histogram(first * _LEVELS + second, bins=_LEVELS**2).view(-1, _LEVELS, _LEVELS)
        statistics.append(((corner.T @ joint @ corner + _RARE_SHARE / 2).log().flatten(1) + 7) / 3)

    log_chroma = (high - low + 0.005).log() + 3
    at_gamut_edge = (1 - low / (0.3 * high + 1e-3)).relu() * (high / 0.1).clamp_max(1)
    chroma, edge = by_band(luma_level, log_chroma, at_gamut_edge)
    statistics += [chroma, 4 * (edge + 1e-4).sqrt() - 1, *by_band(high_level, log_chroma)]

    # Between neighbours: the contrast below and above each tone, and whether the brighter one is the paler.
    (luma_a, luma_b), (high_a, high_b), (saturation_a, saturation_b) = (
        _neighbours(x, neighbour_pixels) for x in (luma, high, (high - low) / (high + 0.03))
    )
    step = luma_a - luma_b
    contrast = _log_contrast(step)
    paling = (saturation_a - saturation_b) / (saturation_a + saturation_b + 0.05) * step / (step.abs() + 0.02)
    statistics += by_band(_level(torch.max(luma_a, luma_b)), contrast)
    statistics += by_band(_level(torch.min(luma_a, luma_b)), contrast)
    statistics += by_band(_level((luma_a + luma_b) / 2), contrast, 8 * paling)
    statistics += by_band(_level((high_a + high_b) / 2), _log_contrast(high_a - high_b))
    return torch.cat(statistics, dim=1)


def _level(codes: Tensor) -> Tensor:
    """A histogram bin. They are finest near white."""
    return ((1 - (1 - codes).relu().sqrt()) * (_LEVELS - 1)).round().long()


def _histogram(level: Tensor, weights: Tensor | None = None, bins: int = _LEVELS) -> Tensor:
    weights = torch.ones_like(level, dtype=torch.float32) if weights is None else weights
    return weights.new_zeros(len(level), bins).scatter_add_(1, level, weights) / level.shape[1]


def _hats(codes: Tensor, centres: tuple[float, ...]) -> Tensor:
    """How much of each code belongs to each band, so that a drifting tone moves the statistics smoothly."""
    centre = torch.tensor(centres, device=codes.device)
    past = ((codes[:, None] - centre[:-1]) / (centre[1:] - centre[:-1])).clamp(0, 1)
    edge = torch.ones_like(past[:, :1])
    return torch.cat([edge, past], 1) - torch.cat([past, 0 * edge], 1)


def _log_odds(share: Tensor) -> Tensor:
    return ((share + _RARE_SHARE) / ((1 - share).clamp_min(0) + _RARE_SHARE)).log()


def _neighbours(plane: Tensor, apart: int) -> tuple[Tensor, Tensor]:
    """Pairs along the diagonal, which meet upright and level edges alike."""
    return plane[:, apart:, apart:].flatten(1), plane[:, :-apart, :-apart].flatten(1)


def _log_contrast(step: Tensor) -> Tensor:
    """Relative to the picture's mean contrast, so that sharpness and grain count for little."""
    contrast = (step.abs() + 0.004).log()
    return contrast - _histogram(torch.zeros_like(step, dtype=torch.long), contrast, bins=1)
