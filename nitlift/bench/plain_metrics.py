"""The no-reference metrics as their formulas read, in NumPy: the baseline that `nitlift measure` is timed against."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nitlift.colour.ictcp import LMS_TO_ICTCP, RGB_TO_LMS
from nitlift.colour.primaries import BT709, BT2020, BT2020_LUMA, between, to_xyz
from nitlift.colour.transfer import PQ_C1, PQ_C3, PQ_M1, PQ_M2

Array = NDArray[np.floating[Any]]


def plain_metrics(nits: Array) -> dict[str, float]:
    """Of (3, height, width) nits, in their own precision. Planar layout, as that is NumPy's fastest."""

    def times(matrix: Any, planes: Array) -> Array:
        return np.tensordot(np.asarray(matrix, nits.dtype), planes, 1)

    def pq(light: Array) -> Array:
        y = np.clip(light / 10000, 0, 1) ** PQ_M1
        return np.asarray(((PQ_C1 + (PQ_C3 + 1 - PQ_C1) * y) / (1 + PQ_C3 * y)) ** PQ_M2)

    y, brightest = times(BT2020_LUMA, nits), nits.max(0)
    r = times(between(BT2020, BT709), np.clip(nits / 1000, 0, 1))
    top = r.max(0)
    ct, cp = times(LMS_TO_ICTCP[1:], pq(times(RGB_TO_LMS, nits)))
    red, green, blue = 255 * pq(nits)
    a, b = red - green, (red + green) / 2 - blue
    code = 255 * pq(y)
    columns, rows = code[:-2] + 2 * code[1:-1] + code[2:], code[:, :-2] + 2 * code[:, 1:-1] + code[:, 2:]
    sdr_top = np.clip(times(between(BT2020, BT709), np.clip(nits / 100, 0, 1)).max(0), 0, 1) ** (1 / 2.4)
    values = {
        "FHLP": (y > 100).mean(),
        "EHL": np.maximum(y - 100, 0).mean() / 1000,
        "FWGP": ((r.min(0) < -0.01 * top) | (top > 1.01)).mean(),
        "EWG": np.sqrt((times(to_xyz(BT709), r - np.clip(r, 0, 1)) ** 2).sum(0)).mean() / 0.275068,
        "ALL": y.mean(),
        "ASL": np.sqrt(ct**2 + cp**2).mean(),
        "SI": np.sqrt((columns[:, 2:] - columns[:, :-2]) ** 2 + (rows[2:] - rows[:-2]) ** 2).std(),
        "CF": np.sqrt(a.var() + b.var()) + 0.3 * np.hypot(a.mean(), b.mean()),
        "stdL": y.std(),
        "FOEP": (np.round(255 * sdr_top) == 255).mean(),
        "level": code.mean() / 255,
        "MaxCLL": brightest.max(),
        "MaxFALL": brightest.mean(),
    }
    return {name: float(value) for name, value in values.items()}
