"""Overlays: (3, height, width) BT.2020 nits, to SDR codes of the same size. Only white moves their scales."""

from functools import cache

import torch
from torch import Tensor

from nitlift.colour.primaries import BT709, BT2020, between, luminance, transform
from nitlift.colour.ramps import ramp
from nitlift.colour.sdr import monitor_preview
from nitlift.colour.transfer import BT1886_GAMMA, REFERENCE_WHITE_NITS, signed_power
from nitlift.kernels.per_pixel import Pixels, per_pixel
from nitlift.quality.metrics import NITS, gamut_distance, in_bt709, is_wide_gamut
from nitlift.tonemap.bt2446 import MASTER_PEAK_NITS
from nitlift.tonemap.degrade import reinhard_gain

HIGHLIGHT_STRIPE, WIDE_GAMUT_STRIPE = (1.0, 0.15, 0.1), (1.0, 0.1, 1.0)
GAIN_MAP_STOPS = 2.0
_GAIN_SHOWN_STOPS = (0.05, 0.25)  # over this range, the map's colour takes over from the grey picture
_DARK_NITS = 2.0  # added to both sides, so that debanding does not show as gain in deep shadows
_STRIPES_IN_HEIGHT = 90


def _tone_curve(nits: Tensor) -> Tensor:
    nits = nits.clamp(0, MASTER_PEAK_NITS)
    return signed_power((nits * reinhard_gain(nits)).clamp_max(1), 1 / BT1886_GAMMA)


@cache
def _turbo_table() -> Tensor:
    from matplotlib import colormaps

    return torch.tensor(colormaps["turbo"](range(256))[:, :3].T, dtype=torch.float32)


def _turbo(position: Tensor) -> Tensor:
    """Google's colour map, for positions in 0..1. The channels come first."""
    entry = (255 * position.clamp(0, 1)).round().long()
    return torch.stack([channel.take(entry) for channel in _turbo_table().to(position.device)])


def heat_colour(y_nits: Tensor, white_nits: float) -> Tensor:
    """For a plane: grey up to white, then turbo on a log scale up to ten times white."""
    decades = (y_nits / white_nits).clamp_min(1).log10()
    return torch.where(
        y_nits > white_nits, _turbo(decades), signed_power((y_nits / white_nits).clamp(0, 1), 1 / BT1886_GAMMA)
    )


def distance_colour(distance: Tensor) -> Tensor:
    return _turbo(distance.sqrt())


def gain_colour(stops: Tensor) -> Tensor:
    return _turbo(stops / GAIN_MAP_STOPS)


def gain_map(nits: Tensor, base_nits: Tensor) -> Tensor:
    """How many stops brighter than `base_nits` each pixel is. Where it is no brighter, the picture is grey."""
    base = luminance(base_nits)
    stops = ((luminance(nits) + _DARK_NITS) / (base + _DARK_NITS)).log2()[0]
    return torch.lerp(monitor_preview(base.expand_as(nits)), gain_colour(stops), ramp(stops, *_GAIN_SHOWN_STOPS))


@per_pixel(NITS)
def preview(nits: Tensor) -> Tensor:
    """For an SDR monitor: Reinhard's curve on each BT.709 channel, with white at 1000 nits."""
    return _tone_curve(transform(between(BT2020, BT709), nits))


def heat_map(nits: Tensor, white_nits: float = REFERENCE_WHITE_NITS) -> Tensor:
    return _heat(nits, float(white_nits))


def highlight_zebra(nits: Tensor, white_nits: float = REFERENCE_WHITE_NITS) -> Tensor:
    """Stripes over white. At 100 nits, that is what FHLP counts."""
    return _striped_highlights(nits, _stripes(nits), float(white_nits))


def wide_gamut_zebra(nits: Tensor, white_nits: float = REFERENCE_WHITE_NITS) -> Tensor:
    """Stripes wherever FWGP counts."""
    return _striped_wide_gamut(nits, _stripes(nits))


def gamut_map(nits: Tensor, white_nits: float = REFERENCE_WHITE_NITS) -> Tensor:
    """The distance outside BT.709 wherever FWGP counts, on a grey picture."""
    return _gamut_colours(nits)


@per_pixel(NITS, REFERENCE_WHITE_NITS)
def _heat(nits: Tensor, white_nits: float) -> Tensor:
    return heat_colour(luminance(nits)[0], white_nits)


@per_pixel(NITS)
def _gamut_colours(nits: Tensor) -> Tensor:
    bt709 = in_bt709(nits)
    return torch.where(is_wide_gamut(bt709), distance_colour(gamut_distance(bt709)), _tone_curve(luminance(nits)))


@per_pixel(NITS, Pixels(), REFERENCE_WHITE_NITS)
def _striped_highlights(nits: Tensor, stripes: Tensor, white_nits: float) -> Tensor:
    return _inked(nits, (luminance(nits)[0] > white_nits) & (stripes > 0.5), HIGHLIGHT_STRIPE)


@per_pixel(NITS, Pixels())
def _striped_wide_gamut(nits: Tensor, stripes: Tensor) -> Tensor:
    return _inked(nits, is_wide_gamut(in_bt709(nits)) & (stripes > 0.5), WIDE_GAMUT_STRIPE)


def _inked(nits: Tensor, where: Tensor, colour: tuple[float, float, float]) -> Tensor:
    return torch.where(where, nits.new_tensor(colour).view(3, 1, 1), preview.definition(nits))


def _stripes(nits: Tensor) -> Tensor:
    """A plane of diagonals, which are 0 and 1 in turn."""
    height, width = nits.shape[1:]
    period = 2 * max(3, height // (2 * _STRIPES_IN_HEIGHT))
    return (torch.arange(height + width - 1, device=nits.device) % period < period // 2).float().unfold(0, width, 1)
