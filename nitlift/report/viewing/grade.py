"""How far an HDR frame has left its source's grade: in the shadows, in skin, and since the frame before."""

import numpy as np
import torch
from torch import Tensor

from nitlift.colour.primaries import BT2020, to_xyz, transform
from nitlift.report.viewing.pair import Plane, ViewedPair

_SHADOW_CODES = (0.06, 0.2)
_MIN_SHADOW_SHARE, _MIN_BAND_SHARE, _MIN_SAMPLES = 0.01, 0.005, 16

_D65_UV = (0.19783, 0.46832)
_SKIN_HUE_DEGREES, _SKIN_SATURATION = (20, 60), (0.025, 0.09)  # about D65 in CIE 1976 u'v'
_SKIN_BAND_EDGES = (0.2, 0.35, 0.6, 0.92)  # of the source's largest channel: from dark skin to light

_LOOK_BAND_EDGES = np.linspace(0.06, 0.76, 21)  # above these, a look may follow the picture


def shadow_stops(pair: ViewedPair) -> float:
    """The median gain of the shadows over direct mapping; 0 if the frame has few."""
    dark = pair.is_smooth & (pair.top_code > _SHADOW_CODES[0]) & (pair.top_code < _SHADOW_CODES[1])
    if np.count_nonzero(dark) < max(_MIN_SAMPLES, _MIN_SHADOW_SHARE * dark.size):
        return 0.0
    gains = pair.y_nits[dark] / pair.direct_y_nits[dark].clip(1e-6)
    return float(np.log2(max(np.median(gains), 1e-6)))


def skin_saturation_lost(pair: ViewedPair) -> float:
    """The median share that skin's colours have lost, in the range of tones where that is most."""
    ours, theirs = _from_white(pair.nits), _from_white(pair.direct_nits)
    hue, saturation = np.degrees(np.arctan2(theirs[1], theirs[0])), np.hypot(*theirs)
    is_skin = pair.is_smooth & (hue > _SKIN_HUE_DEGREES[0]) & (hue < _SKIN_HUE_DEGREES[1])
    is_skin &= (saturation > _SKIN_SATURATION[0]) & (saturation < _SKIN_SATURATION[1])
    kept, bands = np.hypot(*ours)[is_skin] / saturation[is_skin], np.digitize(pair.top_code[is_skin], _SKIN_BAND_EDGES)
    by_band = (kept[bands == band] for band in range(1, len(_SKIN_BAND_EDGES)))
    fewest = max(_MIN_SAMPLES, _MIN_BAND_SHARE * is_skin.size)
    return max([0.0, *(1 - float(np.median(each)) for each in by_band if len(each) >= fewest)])


def tone_curve(pair: ViewedPair) -> Plane:
    """For each range of the source's shadows and mid-tones, the mean ΔE_ITP up from direct mapping; NaN if rare."""
    bands, size = np.digitize(pair.top_code[pair.is_smooth], _LOOK_BAND_EDGES), len(_LOOK_BAND_EDGES) + 1
    counts, rises = (
        np.bincount(bands, w, size)[1:-1] for w in (None, (pair.level - pair.source_level)[pair.is_smooth])
    )
    return np.asarray(rises / np.where(counts >= max(_MIN_SAMPLES, _MIN_BAND_SHARE * pair.level.size), counts, np.nan))


def look_step(curve: Plane, other_curve: Plane) -> float:
    """The mean ΔE_ITP between two tone curves, over the tones that both frames have."""
    steps = np.abs(curve - other_curve)
    known = steps[~np.isnan(steps)]
    return float(known.mean()) if len(known) else 0.0


def _from_white(nits: Tensor) -> Plane:
    """CIE 1976 u'v', less that of D65."""
    x, y, z = transform(to_xyz(BT2020), nits)
    uv = torch.stack([4 * x, 9 * y]) / (x + 15 * y + 3 * z).clamp_min(1e-6)
    return np.asarray(uv - torch.tensor(_D65_UV).view(2, 1, 1))
