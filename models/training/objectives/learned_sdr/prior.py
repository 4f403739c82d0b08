"""The hybrid tone mapping prior (HTMP) of Cheng et al.: what a camera does to highlights, shadows and the rest."""

import math

import torch
from torch import Tensor

from nitlift.colour.primaries import luminance
from nitlift.models.training.recipe import HYBRID, NONE
from nitlift.tonemap.bt2446 import SDR_WHITE_NITS
from nitlift.tonemap.degrade import DEGRADATIONS, MU

_SHADOW_SHARE, _HIGHLIGHT_SHARE = 0.1, 0.05


def region_bounds(nits: Tensor) -> tuple[Tensor, Tensor]:
    """β and α of each whole picture of a batch. α is at least SDR white, lest night scenes be driven to white."""
    shares = nits.new_tensor([_SHADOW_SHARE, 1 - _HIGHLIGHT_SHARE])
    low, high = luminance(nits).flatten(1).quantile(shares, dim=1)[..., None, None, None]
    return low, high.clamp_min(SDR_WHITE_NITS).maximum(low + 1)


def hybrid_target(nits: Tensor, low_nits: Tensor, high_nits: Tensor) -> Tensor:
    """White above α, Linear below β, and between them Hable, for YouTube's LUT, which turns into the μ-law near α."""
    y = luminance(nits)
    linear, mu_law, hable = (DEGRADATIONS[name].to_sdr(nits) for name in ("linear", "mu-law", "hable"))
    place = ((y - low_nits) / (high_nits - low_nits)).clamp(0, 1)
    between = torch.lerp(hable, mu_law, (place * math.log1p(MU)).expm1() / MU)
    return torch.where(y > high_nits, 1, torch.where(y < low_nits, linear, between))


def prior_loss(sdr: Tensor, nits: Tensor, whole_nits: Tensor, prior: str = HYBRID) -> Tensor:
    """The loss of SDR made from `nits`, patches of the pictures `whole_nits`. The other PRIORS are ablations."""
    if prior == NONE:
        return sdr.new_zeros(())
    target = hybrid_target(nits, *region_bounds(whole_nits)) if prior == HYBRID else DEGRADATIONS[prior].to_sdr(nits)
    return (sdr - target).abs().mean()
