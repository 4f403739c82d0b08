"""Lifted blacks. A foggy picture has no black either, so a high level alone is only a warning."""

from bisect import bisect

import numpy as np

from nitlift.report.checks.verdict import Mask, Verdict, judged
from nitlift.report.inspection import Findings

_MAX_SHADOW_GAIN = 6.0  # over direct mapping: past what a trim of the shadows reaches
_MAX_SHADOW_NITS = 2.0  # above this, how far to lift is a matter of look
_MAX_FLOOR_NITS = 5.0
_FLOOR_SHARE = (0.01, 0.98)  # a frame that is all one grey is a card
_MIN_STEP_PQ = 0.015
_MIN_STEP_RATIO = 1.5


def black_level(findings: Findings) -> Verdict:
    columns, limit = findings.columns, findings.profile.black
    black = columns["black"]
    if findings.source:
        expected = columns["source_shadow"]
        lifted = (columns["shadow"] > limit + _MAX_SHADOW_GAIN * expected) & (expected < _MAX_SHADOW_NITS)
        reason = "where the source is darker"
    else:
        is_floor = (columns["floor"] > _FLOOR_SHARE[0]) & (columns["floor"] < _FLOOR_SHARE[1])
        lifted, reason = is_floor & (black > limit) & (black < _MAX_FLOOR_NITS), "as a flat floor"
    if (fails := lifted | _stepped_up(findings)).any():
        level = np.where(lifted, columns.get("shadow", black), black)
        return judged(
            fails,
            level,
            lambda at: f"black is lifted to {level[at]:.2g} nits, {reason if lifted[at] else 'in one step'}",
            findings.status_of_a_guess,
        )
    if black.min() > limit and not findings.source:
        return Verdict(
            "warning", f"nothing is darker than {black.min():.2f} nits; --source would tell if that is right"
        )
    return Verdict("pass", f"the deepest black is {black.min():.3f} nits, and none is lifted")


def _stepped_up(findings: Findings) -> Mask:
    """The frames after a sudden rise of the shadows, or before a sudden fall, for as long as black stays up."""
    columns, black = findings.columns, findings.columns["black"]
    bounds, lifted = [0, *findings.cuts, len(black)], np.zeros(len(black), bool)
    for name, direction in (("rise", 1), ("fall", -1)):
        steps = columns[name] - 2 * columns.get(f"source_{name}", 0)
        for after in np.flatnonzero(steps > _MIN_STEP_PQ).tolist():
            high, low = (after, after - 1)[::direction]
            if lifted[high] or black[high] < max(findings.profile.black, _MIN_STEP_RATIO * black[low]):
                continue
            shot = bisect(bounds, high)
            onward = slice(high, bounds[shot]) if direction > 0 else slice(bounds[shot - 1], high + 1)
            stays_up = black[onward][::direction] > (black[high] + black[low]) / 2
            lifted[onward][::direction] |= np.logical_and.accumulate(stays_up)
    return lifted
