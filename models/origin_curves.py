"""The curve of a named origin: its degradation inverted, by fitting a LUT to the colours that it is given."""

import torch
from torch import Tensor

from nitlift.colour.primaries import BT709, BT709_LUMA, BT2020, P3_D65, between, luminance, transform
from nitlift.colour.ramps import smoothstep
from nitlift.colour.transfer import BT1886_GAMMA, power, pq_decode, pq_encode
from nitlift.errors import InputError
from nitlift.models.lut_fit import fit_table
from nitlift.models.lut_models import BAKED_SIZE
from nitlift.tonemap.bt2446 import MASTER_PEAK_NITS
from nitlift.tonemap.degrade import Degradation
from nitlift.tonemap.upconvert import direct_mapping

_SIDE = 256
_GREY_ROWS, _WIDE_ROWS = 16, 32
_WIDE_WEIGHT = 0.1  # a colour outside BT.709 is rarer than the one inside that gives the same SDR
_CLIPPED_CODES, _PALE_CODES = (0.99, 0.999), (0.9, 0.99)
_CLIPPED_COLOUR_WEIGHT = 0.03


def inverse_table(origin: Degradation) -> Tensor:
    """A LUT in the layout of `nitlift.colour.lut`. Mid-tones land where direct mapping puts them."""
    nits = _master_colours()
    codes = origin.to_sdr(nits.float()).double()
    grey_codes, grey_nits = codes[:, :1], nits[:, :1]
    _check_greys(grey_codes.mean(0)[0], origin.name)
    # What clipped to white is left to the bright branch: its mean level would make a step there.
    clipped, pale = smoothstep(codes.amax(0), *_CLIPPED_CODES), smoothstep(codes.amin(0), *_PALE_CODES)
    weights = 1 - clipped * (1 - _CLIPPED_COLOUR_WEIGHT * (1 - pale))
    weights[-_WIDE_ROWS:] *= _WIDE_WEIGHT
    anchored = nits * midtone_gain(grey_codes, grey_nits)
    return fit_table(codes, anchored, weights.flatten(), BAKED_SIZE).float()


def midtone_gain(codes: Tensor, nits: Tensor) -> Tensor:
    """The gain that puts a master's mid-tones where direct mapping puts them, so that a curve adds no exposure."""
    weight = (-(((luminance(codes, BT709_LUMA) - 0.45) / 0.2) ** 2)).exp()
    direct, master = (luminance(light) + 0.05 for light in (direct_mapping(codes), nits))
    return (((direct / master).log() * weight).sum() / weight.sum()).exp()


def _master_colours() -> Tensor:
    """(3, _SIDE, _SIDE) nits. Each row runs from black to the peak: first greys, and last colours beyond BT.709."""
    draws = torch.rand(4, _SIDE, _SIDE, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    hues, saturation = draws[:3] - draws[:3].amin(0), draws[3] * draws[3].sqrt()
    saturation[:_GREY_ROWS] = 0
    colours = power(1 - (1.1 * saturation).clamp_max(1) * (1 - hues / hues.amax(0)), BT1886_GAMMA)
    narrow = transform(between(BT709, BT2020), colours[:, :-_WIDE_ROWS])
    wide = transform(between(P3_D65, BT2020), colours[:, -_WIDE_ROWS:]).clamp_min(0)
    steps = torch.arange(_SIDE) + (0.618034 * torch.arange(_SIDE)[:, None].double()).frac()
    level = pq_decode(steps / _SIDE * pq_encode(draws.new_tensor(MASTER_PEAK_NITS)))
    return level * torch.cat([narrow, wide], dim=1)


def _check_greys(codes: Tensor, name: str) -> None:
    """`codes` is the SDR of a ramp that is even in PQ code, from black to the master's peak."""
    falls = (codes.cummax(0).values - codes).amax()
    if not (codes[0] < 0.2 and codes[-1] > 0.8 and falls < 0.02):
        raise InputError(
            f"{name} cannot be an origin: greys from 0 to 1000 nits in PQ must rise from SDR black to white, "
            f"and it takes them from {codes[0]:.2f} to {codes[-1]:.2f}{', with a fall' * bool(falls >= 0.02)}"
        )
