"""Flicker: changes of a picture's mean level that go back within two frames."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Series = NDArray[np.floating[Any]]

ITP_PER_PQ_CODE = 720  # ITU-R BT.2124


def flicker(levels: Series) -> Series:
    """For each frame, how far its mean PQ code is from the median of three and of five frames, in ΔE_ITP.

    A running median follows cuts and fades exactly. That of three sees alternate frames, and that of five sees a
    flash of two.

    >>> flicker(np.array([0.2, 0.3, 0.4, 0.4, 0.5, 0.4, 0.4, 0.1, 0.1, 0.1])).round().tolist()
    [0.0, 0.0, 0.0, 0.0, 72.0, 0.0, 0.0, 0.0, 0.0, 0.0]
    """
    three, five = (
        np.abs(levels - np.median(sliding_window_view(np.pad(levels, reach, "edge"), 2 * reach + 1), axis=1))
        for reach in (1, 2)
    )
    return np.asarray(ITP_PER_PQ_CODE * np.maximum(three, five))
