"""Overlays: (3, height, width) BT.2020 nits, to SDR codes of the same size. Only white moves their scales."""

from collections.abc import Callable
from functools import cache, lru_cache, wraps
from typing import Protocol

import torch
from torch import Tensor

from nitlift.colour.primaries import BT709, BT2020, BT2020_LUMA, between, luminance, transform
from nitlift.colour.transfer import BT1886_GAMMA, REFERENCE_WHITE_NITS
from nitlift.kernels import native
from nitlift.kernels.cuda.derived import derived
from nitlift.kernels.segments import Segmented
from nitlift.quality.fused import BT709_GAMUT
from nitlift.quality.metrics import (
    LARGEST_GAMUT_DISTANCE,
    gamut_distance,
    in_bt709,
    is_wide_gamut,
    of_nits,
)
from nitlift.tonemap.bt2446 import MASTER_PEAK_NITS
from nitlift.tonemap.degrade import reinhard

Colour = tuple[float, float, float]
_Marks = Callable[[Tensor, float], Tensor]


class Overlay(Protocol):
    def __call__(self, nits: Tensor, white_nits: float = ..., /) -> Tensor: ...


HIGHLIGHT_STRIPE, WIDE_GAMUT_STRIPE = (1.0, 0.15, 0.1), (1.0, 0.1, 1.0)
_STRIPES_IN_HEIGHT = 90

_tone_curve = Segmented(
    lambda nits: reinhard(nits.flatten().expand(3, 1, -1))[1].view_as(nits), MASTER_PEAK_NITS, bits=6
)


def _grey(y_nits: Tensor, white_nits: float) -> Tensor:
    return (y_nits / white_nits).clamp(0, 1) ** (1 / BT1886_GAMMA)


@lru_cache(maxsize=4)
def _grey_segments(white_nits: float) -> Segmented:
    return Segmented(lambda y_nits: _grey(y_nits, white_nits), white_nits, bits=6)


@cache
def _turbo_table() -> Tensor:
    from matplotlib import colormaps

    return torch.tensor(colormaps["turbo"](range(256))[:, :3].T, dtype=torch.float32)


def _turbo(position: Tensor) -> Tensor:
    """Google's colour map, for positions in 0..1. The channels come first."""
    entry = (255 * position.clamp(0, 1)).round().long()
    return torch.stack([channel.take(entry) for channel in _turbo_table().to(position.device)])


def _fused(
    kind: int, curve: Callable[[float], Segmented] = lambda _: _tone_curve, stripe: Colour = (0, 0, 0)
) -> Callable[[Overlay], Overlay]:
    """On the CPU, that kind of kernels/cpu/overlays.cpp stands in for the definition, which stays as `__wrapped__`."""

    def decorate(definition: Overlay) -> Overlay:
        @wraps(definition)
        def draw(nits: Tensor, white_nits: float = REFERENCE_WHITE_NITS) -> Tensor:
            if not nits.is_cpu:
                return definition(nits, float(white_nits))
            levels = white_nits, LARGEST_GAMUT_DISTANCE
            constants = native.constants(*BT709_GAMUT, BT2020_LUMA, levels, stripe, _turbo_table().numpy())
            codes, layout = native.empty(*nits.shape), (*nits.shape[1:], kind, _stripe_period(nits))
            native.call("draw_overlay", native.dense(nits), codes, *layout, constants, curve(white_nits).for_kernels)
            return codes

        return draw

    return decorate


def heat_colour(y_nits: Tensor, white_nits: float) -> Tensor:
    """For a plane: grey up to white, then turbo on a log scale up to ten times white."""
    decades = (y_nits / white_nits).clamp_min(1).log10()
    return torch.where(y_nits > white_nits, _turbo(decades), _grey(y_nits, white_nits))


def distance_colour(distance: Tensor) -> Tensor:
    return _turbo(distance.sqrt())


def preview(nits: Tensor) -> Tensor:
    """For an SDR monitor: Reinhard's curve on each BT.709 channel, with white at 1000 nits."""
    return _tone_curve(transform(between(BT2020, BT709), nits))


@_fused(0, _grey_segments)
def heat_map(nits: Tensor, white_nits: float = REFERENCE_WHITE_NITS) -> Tensor:
    return derived(_heat, 2 * MASTER_PEAK_NITS, REFERENCE_WHITE_NITS)(nits, white_nits)


@_fused(1, stripe=HIGHLIGHT_STRIPE)
def highlight_zebra(nits: Tensor, white_nits: float = REFERENCE_WHITE_NITS) -> Tensor:
    """Stripes over white. At 100 nits, that is what FHLP counts."""
    return _striped(nits, white_nits, _is_highlight, HIGHLIGHT_STRIPE)


@_fused(2, stripe=WIDE_GAMUT_STRIPE)
def wide_gamut_zebra(nits: Tensor, white_nits: float = REFERENCE_WHITE_NITS) -> Tensor:
    """Stripes wherever FWGP counts."""
    return _striped(nits, white_nits, _is_wide, WIDE_GAMUT_STRIPE)


@_fused(3)
def gamut_map(nits: Tensor, white_nits: float = REFERENCE_WHITE_NITS) -> Tensor:
    """The distance outside BT.709 wherever FWGP counts, on a grey picture."""
    return _gamut_colours(nits)


def _heat(nits: Tensor, white_nits: float) -> Tensor:
    return heat_colour(luminance(nits)[0], white_nits)


@of_nits
def _gamut_colours(nits: Tensor) -> Tensor:
    bt709 = in_bt709(nits)
    return torch.where(is_wide_gamut(bt709), distance_colour(gamut_distance(bt709)), _tone_curve(luminance(nits)))


def _stripe_period(nits: Tensor) -> int:
    return 2 * max(3, nits.shape[1] // (2 * _STRIPES_IN_HEIGHT))


def _is_highlight(nits: Tensor, white_nits: float) -> Tensor:
    return luminance(nits)[0] > white_nits


def _is_wide(nits: Tensor, white_nits: float) -> Tensor:
    return is_wide_gamut(in_bt709(nits))


def _striped(nits: Tensor, white_nits: float, is_marked: _Marks, colour: Colour) -> Tensor:
    (height, width), period = nits.shape[1:], _stripe_period(nits)
    diagonals = (torch.arange(height + width - 1, device=nits.device) % period < period // 2).float()
    return derived(_zebra, MASTER_PEAK_NITS, REFERENCE_WHITE_NITS)(
        nits, white_nits, diagonals.unfold(0, width, 1), is_marked, colour
    )


def _zebra(nits: Tensor, white_nits: float, stripes: Tensor, is_marked: _Marks, colour: Colour) -> Tensor:
    return torch.where(
        is_marked(nits, white_nits) & (stripes > 0.5), nits.new_tensor(colour).view(3, 1, 1), preview(nits)
    )
