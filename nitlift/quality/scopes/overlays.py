"""Overlays: (3, height, width) BT.2020 nits, to SDR codes of the same size. Scales are fixed."""

from collections.abc import Callable
from functools import cache, wraps

import torch
from torch import Tensor

from nitlift.colour.primaries import BT709, BT2020, BT2020_LUMA, between, luminance, transform
from nitlift.colour.transfer import BT1886_GAMMA
from nitlift.kernels import native
from nitlift.kernels.cuda.derived import derived
from nitlift.kernels.segments import Segmented
from nitlift.quality.fused import BT709_GAMUT
from nitlift.quality.metrics import (
    HIGHLIGHT_NITS,
    LARGEST_GAMUT_DISTANCE,
    gamut_distance,
    in_bt709,
    is_wide_gamut,
    of_nits,
)
from nitlift.tonemap.bt2446 import MASTER_PEAK_NITS
from nitlift.tonemap.degrade import reinhard

Colour = tuple[float, float, float]
Draw = Callable[[Tensor], Tensor]

HIGHLIGHT_STRIPE, WIDE_GAMUT_STRIPE = (1.0, 0.15, 0.1), (1.0, 0.1, 1.0)
_STRIPES_IN_HEIGHT = 90

_tone_curve = Segmented(
    lambda nits: reinhard(nits.flatten().expand(3, 1, -1))[1].view_as(nits), MASTER_PEAK_NITS, bits=6
)
_sdr_grey = Segmented(lambda nits: (nits / HIGHLIGHT_NITS) ** (1 / BT1886_GAMMA), HIGHLIGHT_NITS, bits=6)


@cache
def _turbo_table() -> Tensor:
    from matplotlib import colormaps

    return torch.tensor(colormaps["turbo"](range(256))[:, :3].T, dtype=torch.float32)


def _turbo(position: Tensor) -> Tensor:
    """Google's colour map, for positions in 0..1. The channels come first."""
    entry = (255 * position.clamp(0, 1)).round().long()
    return torch.stack([channel.take(entry) for channel in _turbo_table().to(position.device)])


def _fused(kind: int, curve: Segmented, stripe: Colour = (0, 0, 0)) -> Callable[[Draw], Draw]:
    """On the CPU, that kind of kernels/cpu/overlays.cpp stands in for the definition, which stays as `__wrapped__`."""

    def decorate(definition: Draw) -> Draw:
        @wraps(definition)
        def draw(nits: Tensor) -> Tensor:
            if not nits.is_cpu:
                return definition(nits)
            levels = HIGHLIGHT_NITS, LARGEST_GAMUT_DISTANCE
            constants = native.constants(*BT709_GAMUT, BT2020_LUMA, levels, stripe, _turbo_table().numpy())
            codes, layout = native.empty(*nits.shape), (*nits.shape[1:], kind, _stripe_period(nits))
            native.call("draw_overlay", native.dense(nits), codes, *layout, constants, curve.for_kernels)
            return codes

        return draw

    return decorate


def heat_colour(y_nits: Tensor) -> Tensor:
    """For a plane: grey up to 100 nits, then turbo on a log scale up to 1000."""
    decades = (y_nits / HIGHLIGHT_NITS).clamp_min(1).log10()
    return torch.where(y_nits > HIGHLIGHT_NITS, _turbo(decades), _sdr_grey(y_nits))


def distance_colour(distance: Tensor) -> Tensor:
    return _turbo(distance.sqrt())


def preview(nits: Tensor) -> Tensor:
    """For an SDR monitor: Reinhard's curve on each BT.709 channel, with white at 1000 nits."""
    return _tone_curve(transform(between(BT2020, BT709), nits))


@_fused(0, _sdr_grey)
@of_nits
def heat_map(nits: Tensor) -> Tensor:
    return heat_colour(luminance(nits)[0])


@_fused(1, _tone_curve, HIGHLIGHT_STRIPE)
def highlight_zebra(nits: Tensor) -> Tensor:
    """Stripes wherever FHLP counts."""
    return _striped(nits, _is_highlight, HIGHLIGHT_STRIPE)


@_fused(2, _tone_curve, WIDE_GAMUT_STRIPE)
def wide_gamut_zebra(nits: Tensor) -> Tensor:
    """Stripes wherever FWGP counts."""
    return _striped(nits, _is_wide, WIDE_GAMUT_STRIPE)


@_fused(3, _tone_curve)
@of_nits
def gamut_map(nits: Tensor) -> Tensor:
    """The distance outside BT.709 wherever FWGP counts, on a grey picture."""
    bt709 = in_bt709(nits)
    return torch.where(is_wide_gamut(bt709), distance_colour(gamut_distance(bt709)), _tone_curve(luminance(nits)))


def _stripe_period(nits: Tensor) -> int:
    return 2 * max(3, nits.shape[1] // (2 * _STRIPES_IN_HEIGHT))


def _is_highlight(nits: Tensor) -> Tensor:
    return luminance(nits)[0] > HIGHLIGHT_NITS


def _is_wide(nits: Tensor) -> Tensor:
    return is_wide_gamut(in_bt709(nits))


def _striped(nits: Tensor, is_marked: Draw, colour: Colour) -> Tensor:
    (height, width), period = nits.shape[1:], _stripe_period(nits)
    diagonals = (torch.arange(height + width - 1, device=nits.device) % period < period // 2).float()
    return derived(_zebra, MASTER_PEAK_NITS)(nits, diagonals.unfold(0, width, 1), is_marked, colour)


def _zebra(nits: Tensor, stripes: Tensor, is_marked: Draw, colour: Colour) -> Tensor:
    return torch.where(is_marked(nits) & (stripes > 0.5), nits.new_tensor(colour).view(3, 1, 1), preview(nits))
