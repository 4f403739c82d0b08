"""Faults of the added light from one frame to the next: it blinks, or it falls over a cliff in a fade."""

import numpy as np

from nitlift.report.viewing.highlight_faults import solid
from nitlift.report.viewing.pair import Plane, ViewedPair

_BRIGHT_CODE = 0.85
_STEADY_ITP, _STEADY_CODES = 1.5, 0.01  # 2% of the light
_BLINK_ITP = 7.0  # 10% of the light

_LEAST_FADE_STOPS = 0.04
_TONE_QUANTILES, _FADING_SHARE = np.linspace(0.05, 0.95, 10), 0.8
_LIT_CODE, _BRIGHTEST_SHARES, _MIN_SAMPLES = 0.2, (0.001, 0.01), 16


def blinking_share(before: ViewedPair, now: ViewedPair) -> float:
    """How much of the picture is a highlight whose level jumps while its source holds still."""
    blinks = (np.abs(now.level - before.level) > _BLINK_ITP) & (now.top_code > _BRIGHT_CODE)
    if not blinks.any():
        return 0.0
    blinks &= np.abs(now.source_level - before.source_level) < _STEADY_ITP
    return float(solid(blinks & (np.abs(now.top_code - before.top_code) < _STEADY_CODES)).mean())


def is_fade(before: ViewedPair, now: ViewedPair) -> bool:
    """Whether all of the source's tones move the same way, as they do in a change of exposure too.

    It compares the frames' sorted tones and not their pixels, so that the picture may move meanwhile.
    """
    lit = np.maximum(before.top_code, now.top_code) > _LIT_CODE
    if np.count_nonzero(lit) < _MIN_SAMPLES:
        return False
    stops = _stops(*(np.quantile(pair.direct_y_nits[lit], _TONE_QUANTILES) for pair in (before, now)))
    return any((way * stops > _LEAST_FADE_STOPS).mean() >= _FADING_SHARE for way in (1, -1))


def fade_steepness(before: ViewedPair, now: ViewedPair) -> float:
    """How many times as many stops the brightest highlights move as their source does."""
    nits, steepness = np.maximum(before.y_nits, now.y_nits), 0.0
    for least_nits in np.quantile(nits, 1 - np.array(_BRIGHTEST_SHARES)):
        where = nits >= least_nits
        ours = _stops(before.y_nits[where], now.y_nits[where])
        theirs = _stops(before.direct_y_nits[where], now.direct_y_nits[where])
        if np.count_nonzero(moves := np.abs(theirs) > _LEAST_FADE_STOPS) >= _MIN_SAMPLES:
            steepness = max(steepness, float(np.median(ours[moves] / theirs[moves])))
    return steepness


def _stops(nits: Plane, later_nits: Plane) -> Plane:
    return np.asarray(np.log2(np.maximum(later_nits, 1e-6) / np.maximum(nits, 1e-6)))
