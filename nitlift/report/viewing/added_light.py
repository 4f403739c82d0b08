"""Faults of the added light from one frame to the next: it blinks, or it falls over a cliff in a fade."""

import numpy as np

from nitlift.report.viewing.highlights import solid
from nitlift.report.viewing.pair import ViewedPair

_BRIGHT_CODE = 0.85
_STEADY_ITP, _STEADY_CODES = 1.5, 0.01  # 2% of the light
_BLINK_ITP = 12.0

_LEAST_FADE_STOPS = 0.04
_FADING_SHARE = 0.8  # of the lit picture, which must move the same way
_LIT_CODE, _BRIGHTEST_SHARE, _MIN_SAMPLES = 0.2, 0.01, 16


def blinking_share(before: ViewedPair, now: ViewedPair) -> float:
    """How much of the picture is a highlight whose level jumps while its source holds still."""
    blinks = (np.abs(now.level - before.level) > _BLINK_ITP) & (now.top_code > _BRIGHT_CODE)
    if not blinks.any():
        return 0.0
    blinks &= np.abs(now.source_level - before.source_level) < _STEADY_ITP
    return float(solid(blinks & (np.abs(now.top_code - before.top_code) < _STEADY_CODES)).mean())


def fade_steepness(before: ViewedPair, now: ViewedPair) -> float:
    """In a fade, how many times as many stops the brightest highlights move as their source. Otherwise 0."""
    lit = np.minimum(before.top_code, now.top_code) > _LIT_CODE
    ours, theirs = (
        np.log2(np.maximum(second[lit], 1e-6) / np.maximum(first[lit], 1e-6))
        for first, second in ((before.y_nits, now.y_nits), (before.direct_y_nits, now.direct_y_nits))
    )
    if len(theirs) < _MIN_SAMPLES:
        return 0.0
    way = np.sign(np.median(theirs))
    if (fades := way * theirs > _LEAST_FADE_STOPS).mean() < _FADING_SHARE:
        return 0.0
    nits = np.maximum(before.y_nits, now.y_nits)[lit]
    brightest = (nits >= np.quantile(nits, 1 - _BRIGHTEST_SHARE)) & fades
    return float(np.median(ours[brightest] / theirs[brightest])) if brightest.sum() >= _MIN_SAMPLES else 0.0
