"""Overlays: (3, height, width) BT.2020 nits, to SDR codes of the same size. Scales are fixed."""

from collections.abc import Callable
from functools import cache, wraps

import torch
from torch import Tensor

from nitlift.colour.primaries import BT709, BT2020, between, luminance, transform
from nitlift.colour.transfer import BT1886_GAMMA
from nitlift.kernels import native
from nitlift.kernels.segments import Segmented
from nitlift.quality.metrics import HIGHLIGHT_NITS, gamut_distance, in_bt709, is_wide_gamut
from nitlift.tonemap.bt2446 import MASTER_PEAK_NITS
from nitlift.tonemap.degrade import reinhard

HIGHLIGHT_STRIPE, WIDE_GAMUT_STRIPE = (1.0, 0.15, 0.1), (1.0, 0.1, 1.0)
_STRIP_PIXELS = 1 << 16
_STRIPES_IN_HEIGHT = 90
_LARGEST_HALF_BITS = 0x7BFF

Draw = Callable[[Tensor], Tensor]


@cache
def _turbo_table() -> Tensor:
    from matplotlib import colormaps

    return torch.tensor(colormaps["turbo"](range(256))[:, :3].T, dtype=torch.float32)


def turbo(position: Tensor) -> Tensor:
    """Google's colour map, for positions in 0..1. The channels come first."""
    return _turbo_table()[:, (255 * position.clamp(0, 1)).round().long()]


def _tabulated(curve: Draw) -> Draw:
    """A colour scale of positive values, looked up by their half-float bits, which are within 0.05%."""

    @cache
    def table() -> Tensor:
        values = torch.arange(_LARGEST_HALF_BITS + 1, dtype=torch.int16).view(torch.float16).float()
        return curve(values).contiguous()

    def look_up(values: Tensor) -> Tensor:
        bits = values.half().view(torch.int16).clamp_(0, _LARGEST_HALF_BITS).int().flatten()
        colours = torch.empty(3, len(bits))
        for channel, row in zip(colours, table(), strict=True):
            torch.index_select(row, 0, bits, out=channel)
        return colours.view(3, *values.shape[-2:])

    return look_up


def _in_strips(draw: Callable[[Tensor, slice], Tensor]) -> Draw:
    """`draw` on a few rows at a time, whose steps then stay in the cache."""

    @wraps(draw)
    def whole(nits: Tensor) -> Tensor:
        codes, step = native.empty(*nits.shape), max(1, _STRIP_PIXELS // nits.shape[2])
        for top in range(0, nits.shape[1], step):
            rows = slice(top, top + step)
            codes[:, rows] = draw(nits, rows)
        return codes

    return whole


_tone_curve = Segmented(lambda nits: reinhard(nits.expand(3, 1, -1))[1, 0], MASTER_PEAK_NITS, bits=6)


@_tabulated
def heat_colour(y_nits: Tensor) -> Tensor:
    """Grey up to 100 nits, then turbo on a log scale up to 1000."""
    light = y_nits / HIGHLIGHT_NITS
    return torch.where(light > 1, turbo(light.clamp_min(1).log10()), light ** (1 / BT1886_GAMMA))


@_tabulated
def distance_colour(distance: Tensor) -> Tensor:
    return turbo(distance.sqrt())


def _preview(nits: Tensor) -> Tensor:
    return _tone_curve(transform(between(BT2020, BT709), nits))


@_in_strips
def preview(nits: Tensor, rows: slice) -> Tensor:
    """For an SDR monitor: Reinhard's curve on each BT.709 channel, with white at 1000 nits."""
    return _preview(nits[:, rows])


@_in_strips
def heat_map(nits: Tensor, rows: slice) -> Tensor:
    return heat_colour(luminance(nits[:, rows]))


@_in_strips
def gamut_map(nits: Tensor, rows: slice) -> Tensor:
    """The distance outside BT.709 wherever FWGP counts, on a grey picture."""
    bt709, grey = in_bt709(nits[:, rows]), _tone_curve(luminance(nits[:, rows]))
    ink = is_wide_gamut(bt709).float()
    return distance_colour(gamut_distance(bt709)).mul_(ink).add_(grey.mul_(1 - ink))


@_in_strips
def highlight_zebra(nits: Tensor, rows: slice) -> Tensor:
    """Stripes wherever FHLP counts."""
    return _striped(nits, rows, luminance(nits[:, rows])[0] > HIGHLIGHT_NITS, HIGHLIGHT_STRIPE)


@_in_strips
def wide_gamut_zebra(nits: Tensor, rows: slice) -> Tensor:
    """Stripes wherever FWGP counts."""
    return _striped(nits, rows, is_wide_gamut(in_bt709(nits[:, rows])), WIDE_GAMUT_STRIPE)


def _striped(nits: Tensor, rows: slice, marked: Tensor, colour: tuple[float, float, float]) -> Tensor:
    _, height, width = nits.shape
    period = 2 * max(3, height // (2 * _STRIPES_IN_HEIGHT))
    diagonals = ((torch.arange(len(marked) + width) + rows.start) % period < period // 2).float()
    stripes = diagonals.as_strided(marked.shape, (1, 1))  # each row starts one further on
    ink, codes = stripes * marked, _preview(nits[:, rows])
    for plane, value in zip(codes.mul_(1 - ink), colour, strict=True):
        plane.add_(ink, alpha=value)
    return codes
