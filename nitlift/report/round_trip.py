"""An HDR frame beside its SDR source. Both are the same sample of pixels, as (3, height, width)."""

import numpy as np
import torch
from torch import Tensor

from nitlift.colour.primaries import luminance
from nitlift.kernels.transfer_kernels import pq_encode
from nitlift.quality.flicker import ITP_PER_PQ_CODE
from nitlift.quality.scopes.densities import chroma
from nitlift.report.evidence import darkest
from nitlift.tonemap.bt2446 import SDR_WHITE_NITS

_SATURATION_RANGE = (0.5, 2.0)
_BAND_EDGES = (0.03, 0.15, 0.5, 0.97)  # of the source's white
_MIN_BAND_SAMPLES = 3
_SAME_GAIN = 0.035  # a codec moves the shadows by up to two 10-bit codes
_SAME_CODE = 0.01


def round_trip_error(nits: Tensor, light: Tensor) -> float:
    """The mean ΔE_ITP from the source at 100 nits, once the HDR's tone curve and saturation are undone.

    The curve is whichever rising one gives it the source's histogram, so no model is assumed.
    """
    nits, source = nits.clamp_min(0) + 1e-6, SDR_WHITE_NITS * light.clamp_min(0)
    y, source_y = luminance(nits).flatten(), luminance(source).flatten()
    # Equal pixels must stay equal, or a frame that had lost its picture could be given one back.
    _, group, sizes = np.unique(y.numpy(), return_inverse=True, return_counts=True)
    matched = torch.from_numpy(np.sort(source_y.numpy())[sizes.cumsum() - 1 - sizes // 2][group])
    weights = torch.tensor([[0.5], [1.0]])  # Ct and Cp, to T and P
    ours = weights * chroma(nits * (matched / y).view(nits.shape[1:])).flatten(1)
    theirs = weights * chroma(source).flatten(1)
    saturation = (theirs.norm() / (ours.norm() + 1e-9)).clamp(*_SATURATION_RANGE)
    difference = torch.cat([(pq_encode(matched) - pq_encode(source_y))[None], saturation * ours - theirs])
    return ITP_PER_PQ_CODE * float(difference.square().sum(0).sqrt().mean())


def shadows(nits: Tensor, light: Tensor) -> tuple[float, float]:
    """Where the source is darkest: the HDR's nits, and the source's light."""
    y, source_y = luminance(nits).flatten(), luminance(light).flatten()
    where = source_y <= source_y[darkest(source_y)].max()
    return float(y[where].median()), max(0.0, float(source_y[where].median()))


def direct_white_nits(nits: Tensor, light: Tensor, *, is_clipped: bool) -> float:
    """Where SDR white lies, if the HDR is only the source at one gain, highlights and all; otherwise 0.

    A frame with no highlights cannot tell. `is_clipped` vouches that it has some, of any colour.
    """
    y, source_y = luminance(nits).flatten(), luminance(light).flatten()
    bands = torch.bucketize(source_y, torch.tensor(_BAND_EDGES))
    by_band = [(y / source_y)[bands == band] for band in range(1, len(_BAND_EDGES) + 1)]
    gains = [float(each.median()) for each in by_band if len(each) >= _MIN_BAND_SAMPLES]
    if len(gains) < 3 or not (is_clipped or len(by_band[-1]) >= _MIN_BAND_SAMPLES):
        return 0.0
    return gains[1] if max(gains) < (1 + _SAME_GAIN) * min(gains) else 0.0


def is_only_retagged(signal: Tensor, codes: Tensor) -> bool:
    """Whether the HDR signal is the SDR codes themselves, on a picture varied enough to tell."""
    lit = (codes > 0.1) & (codes < 0.9)  # black and white are the same in many encodings
    same = lit & ((signal - codes).abs() < _SAME_CODE)
    if same.count_nonzero() <= 0.75 * lit.count_nonzero():
        return False
    return bool(codes[lit].std(correction=0) >= 10 * _SAME_CODE)
