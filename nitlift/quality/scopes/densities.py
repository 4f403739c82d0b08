"""Where a picture's pixels fall on the waveform, the vectorscope and the chromaticity diagram.

Each density is a plane of 0..1 on a fixed log scale, with the highest values at the top.
"""

import math

import torch
from torch import Tensor

from nitlift.colour.ictcp import LMS_TO_ICTCP, RGB_TO_LMS
from nitlift.colour.primaries import BT2020, Primaries, between, luminance, to_xyz, transform
from nitlift.kernels.transfer_kernels import pq_encode
from nitlift.quality.metrics import HIGHLIGHT_NITS

CHROMA_LIMIT = 0.5
XY_LIMIT = 0.9
PARADE_COLOURS = (1.0, 0.35, 0.3), (0.35, 1.0, 0.4), (0.4, 0.55, 1.0)
_TICKS_NITS = (0.1, 1, 10, 100, 1000, 4000)
_TICK_CLEARANCE = 1.5
_FAINTEST = 0.2  # so that a single pixel shows
_BLACK_NITS = 0.001
_HUE_CORNERS = ((1, 0, 0), (1, 1, 0), (0, 1, 0), (0, 1, 1), (0, 0, 1), (1, 0, 1), (1, 0, 0))


def waveform_ticks_nits(white_nits: float) -> list[float]:
    """White, and the round levels whose labels do not collide with its own.

    >>> waveform_ticks_nits(120)
    [0.1, 1, 10, 120, 1000, 4000]
    """
    return sorted([white_nits, *(n for n in _TICKS_NITS if max(n / white_nits, white_nits / n) > _TICK_CLEARANCE)])


def waveform_density(nits: Tensor, rows: int, columns: int) -> Tensor:
    """For each column, a histogram of luminance as a PQ code. `columns` is at most the picture's width."""
    return _column_density(luminance(nits)[0], rows, columns)


def parade_density(nits: Tensor, rows: int, columns: int) -> Tensor:
    """The waveforms of BT.2020 red, green and blue, side by side, each of so many columns."""
    return torch.cat([_column_density(channel, rows, columns) for channel in nits], dim=1)


def _column_density(plane_nits: Tensor, rows: int, columns: int) -> Tensor:
    height, width = plane_nits.shape
    across = torch.arange(width, dtype=torch.int32) * columns // width
    counts = _counts(pq_encode(plane_nits), across, rows, columns)
    pixels_in_column = height * torch.bincount(across)
    return _shaded(counts * (height / pixels_in_column), height / 8)


def vector_density(nits: Tensor, size: int, limit: float = CHROMA_LIMIT) -> Tensor:
    """Ct across and Cp up, each within ±`limit`."""
    return _plane_density(chroma(nits).mul_(0.5 / limit).add_(0.5), size)


def xy_density(nits: Tensor, size: int) -> Tensor:
    return _plane_density(chromaticities(nits)[:2] / XY_LIMIT, size)


def chroma(nits: Tensor) -> Tensor:
    """Ct and Cp."""
    return transform(LMS_TO_ICTCP[1:], pq_encode(transform(RGB_TO_LMS, nits)))


def chromaticities(nits: Tensor) -> Tensor:
    """CIE 1931 x, y, and luminance in nits, of the pixels that are not black, as (3, pixels)."""
    xyz = transform(to_xyz(BT2020), nits).flatten(1)
    xyz = xyz[:, (xyz[1] > _BLACK_NITS) & (xyz.sum(0) > _BLACK_NITS)]
    return torch.cat([xyz[:2] / xyz.sum(0), xyz[1:2]])


def gamut_outline(primaries: Primaries, points_a_side: int) -> Tensor:
    """Ct and Cp of a gamut's purest colours at 100 nits, round from red to red, as (2, points)."""
    corners = torch.tensor(_HUE_CORNERS, dtype=torch.float32).T[None]
    rgb = torch.nn.functional.interpolate(corners, 6 * points_a_side + 1, mode="linear", align_corners=True)[0] ** 2
    return chroma(transform(between(primaries, BT2020), HIGHLIGHT_NITS * rgb[:, None]))[:, 0]


def thinned(nits: Tensor, pixels: int) -> Tensor:
    """An even grid of about so many of the picture's pixels, or more."""
    step = max(1, math.isqrt(nits[0].numel() // pixels))
    return nits[:, step // 2 % nits.shape[1] :: step, step // 2 % nits.shape[2] :: step].contiguous()


def _plane_density(points: Tensor, size: int) -> Tensor:
    counts = _counts(points[1], (points[0] * size).clamp_(0, size - 1).int(), size, size)
    return _shaded(counts, max(1, points[0].numel() / 100))


def _counts(up: Tensor, column: Tensor, rows: int, columns: int) -> Tensor:
    cells = up.mul_(rows).clamp_(0, rows - 1).int().mul_(columns).add_(column)
    return torch.bincount(cells.flatten(), minlength=rows * columns).view(rows, columns).float().flip(0)


def _shaded(counts: Tensor, full: float) -> Tensor:
    return counts.log1p().mul_((1 - _FAINTEST) / math.log1p(full)).add_(counts.sign(), alpha=_FAINTEST).clamp_max_(1)
