"""Overlays: (3, height, width) BT.2020 nits, to SDR codes of the same size. Scales are fixed."""

from collections.abc import Callable
from functools import cache, wraps

import torch
from torch import Tensor

from nitlift.colour.primaries import BT709, BT2020, BT2020_LUMA, between, luminance, transform
from nitlift.colour.transfer import BT1886_GAMMA
from nitlift.kernels import native
from nitlift.kernels.segments import Segmented
from nitlift.quality.fused import BT709_GAMUT
from nitlift.quality.metrics import HIGHLIGHT_NITS, LARGEST_GAMUT_DISTANCE, gamut_distance, in_bt709, is_wide_gamut
from nitlift.tonemap.bt2446 import MASTER_PEAK_NITS
from nitlift.tonemap.degrade import reinhard

Colour = tuple[float, float, float]
Draw = Callable[[Tensor], Tensor]

HIGHLIGHT_STRIPE, WIDE_GAMUT_STRIPE = (1.0, 0.15, 0.1), (1.0, 0.1, 1.0)
_STRIPES_IN_HEIGHT = 90

_tone_curve = Segmented(lambda nits: reinhard(nits.expand(3, 1, -1))[1, 0], MASTER_PEAK_NITS, bits=6)
_sdr_grey = Segmented(lambda nits: (nits / HIGHLIGHT_NITS) ** (1 / BT1886_GAMMA), HIGHLIGHT_NITS, bits=6)


@cache
def _turbo_table() -> Tensor:
    from matplotlib import colormaps

    return torch.tensor(colormaps["turbo"](range(256))[:, :3].T, dtype=torch.float32)


def _turbo(position: Tensor) -> Tensor:
    """Google's colour map, for positions in 0..1. The channels come first."""
    return _turbo_table().to(position.device)[:, (255 * position.clamp(0, 1)).round().long()]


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
def heat_map(nits: Tensor) -> Tensor:
    return heat_colour(luminance(nits)[0])


@_fused(1, _tone_curve, HIGHLIGHT_STRIPE)
def highlight_zebra(nits: Tensor) -> Tensor:
    """Stripes wherever FHLP counts."""
    return _striped(nits, luminance(nits)[0] > HIGHLIGHT_NITS, HIGHLIGHT_STRIPE)


@_fused(2, _tone_curve, WIDE_GAMUT_STRIPE)
def wide_gamut_zebra(nits: Tensor) -> Tensor:
    """Stripes wherever FWGP counts."""
    return _striped(nits, is_wide_gamut(in_bt709(nits)), WIDE_GAMUT_STRIPE)


@_fused(3, _tone_curve)
def gamut_map(nits: Tensor) -> Tensor:
    """The distance outside BT.709 wherever FWGP counts, on a grey picture."""
    bt709 = in_bt709(nits)
    return torch.where(is_wide_gamut(bt709), distance_colour(gamut_distance(bt709)), _tone_curve(luminance(nits)))


def _stripe_period(nits: Tensor) -> int:
    return 2 * max(3, nits.shape[1] // (2 * _STRIPES_IN_HEIGHT))


def _striped(nits: Tensor, marked: Tensor, colour: Colour) -> Tensor:
    rows, columns = (torch.arange(side, device=nits.device) for side in marked.shape)
    on_stripe = (rows[:, None] + columns) % _stripe_period(nits) < _stripe_period(nits) // 2
    return torch.where(marked & on_stripe, nits.new_tensor(colour).view(3, 1, 1), preview(nits))
