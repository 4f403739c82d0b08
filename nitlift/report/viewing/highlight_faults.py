"""Faults of highlights: blotches, flicker and amplified grain."""

from collections import deque

import numpy as np

from nitlift.report.viewing.pair import Plane, ViewedPair, around, running

FLICKER_REACHES_FRAMES = (1, 2)

_HOLE_RADIUS_PIXELS, _HOLE_ITP = 5, 12.0
_STEP_RADIUS_PIXELS, _STEP_ITP = 2, 20.0
_SAME_WHITE_ITP = 2.0  # three 8-bit codes

_BRIGHT_CODE = 0.85
_FLICKER_ITP = 12.0
_ITP_PER_CODE = 180.0  # the slope of direct mapping near white
_SOURCE_CHANGE_GAIN = 6.0  # the steepest curves multiply a change near white by this

_GRAIN_BAND_EDGES = np.array([0.3, 0.5, 0.7, 0.8, 0.88, 0.94, 0.98], np.float32)
_FLAT_RADIUS_PIXELS, _FLAT_RANGE_ITP = 2, 16.0
_CODING_NOISE_ITP = 1.0
_MIN_GRAIN_SHARE, _MIN_GRAIN_SAMPLES = 0.005, 50


def blotches(pair: ViewedPair) -> Plane:
    """The pixels of an even white in the source that lie in a dark hole of the HDR, or at the foot of a step."""
    inner, found = around(np.minimum, pair.is_white, 1), np.zeros_like(pair.is_white)
    if not len(rows := np.flatnonzero(inner.any(1))):
        return found
    band = slice(max(0, rows[0] - 2 * _HOLE_RADIUS_PIXELS), rows[-1] + 2 * _HOLE_RADIUS_PIXELS + 1)
    is_white, level, source_level = pair.is_white[band], pair.level[band], pair.source_level[band]
    beside = around(np.maximum, level * is_white, _STEP_RADIUS_PIXELS)
    spread = around(np.maximum, beside, _HOLE_RADIUS_PIXELS - _STEP_RADIUS_PIXELS)
    closed = around(np.minimum, np.where(is_white, spread, np.inf), _HOLE_RADIUS_PIXELS)
    is_even = source_level > around(np.maximum, source_level, _HOLE_RADIUS_PIXELS) - _SAME_WHITE_ITP
    found[band] = inner[band] & is_even & ((closed - level > _HOLE_ITP) | (beside - level > _STEP_ITP))
    return solid(found)


class HighlightFlicker:
    """Takes frames in order."""

    def __init__(self) -> None:
        self._frames: deque[ViewedPair] = deque(maxlen=2 * max(FLICKER_REACHES_FRAMES) + 1)

    def add(self, pair: ViewedPair) -> None:
        self._frames.append(pair)

    def share(self, reach: int) -> float:
        """Of the frame `reach` before the latest: how much is a highlight that is well above or below both the frames
        `reach` away from it, by more than the source explains."""
        if len(self._frames) <= 2 * reach:
            return 0.0
        before, now, after = (self._frames[-1 - n * reach] for n in (2, 1, 0))
        where = np.flatnonzero(now.top_code > _BRIGHT_CODE)
        into, out_of = (now.level.take(where) - other.level.take(where) for other in (before, after))
        swing = np.maximum(np.minimum(into, out_of), -np.maximum(into, out_of))
        where, swing = where[swing > _FLICKER_ITP], swing[swing > _FLICKER_ITP]
        # A curve may follow the largest channel, which can change while luminance does not.
        source = [(f.source_level.take(where), _ITP_PER_CODE * f.top_code.take(where)) for f in (before, now, after)]
        flickers = np.zeros(now.level.shape, bool)
        flickers.put(where, swing > _FLICKER_ITP + _SOURCE_CHANGE_GAIN * np.ptp(source, axis=0).max(0))
        return np.count_nonzero(solid(flickers)) / flickers.size


def grain_gain(pair: ViewedPair) -> float:
    """How many times rougher than the source the HDR is where that is flat, in the range of tones that is worst."""
    highest, lowest = (around(each, pair.source_level, _FLAT_RADIUS_PIXELS)[::4] for each in (np.maximum, np.minimum))
    is_flat = (highest - lowest < _FLAT_RANGE_ITP)[:, 1:-1]
    rough, source_rough = (_roughness(level[::4])[is_flat] for level in (pair.level, pair.source_level))
    codes = pair.top_code[::4]
    bands = np.searchsorted(_GRAIN_BAND_EDGES, ((codes[:, :-2] + codes[:, 1:-1] + codes[:, 2:]) / 3)[is_flat])
    counts, ours, theirs = (np.bincount(bands, weights) for weights in (None, rough, source_rough))
    common = counts >= max(_MIN_GRAIN_SAMPLES, _MIN_GRAIN_SHARE * is_flat.size)
    return float((ours[common] / (theirs + _CODING_NOISE_ITP * counts)[common]).max(initial=0))


def _roughness(level: Plane) -> Plane:
    """How far each pixel is from the mean of those to its left and right."""
    return np.asarray(np.abs(level[:, 1:-1] - (level[:, :-2] + level[:, 2:]) / 2))


def solid(marked: Plane) -> Plane:
    """Without the lines and specks that a codec's ringing leaves."""
    return running(np.minimum, running(np.minimum, marked, 2, 0), 2, 1)
