"""Flicker: a jump of a picture's mean level that goes back within three frames."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Series = NDArray[np.floating[Any]]

ITP_PER_PQ_CODE = 720  # ITU-R BT.2124
_LONGEST_FLASH_FRAMES = 3


def flicker(levels: Series) -> Series:
    """For each frame, the largest flash or dip of the mean PQ code that it is part of, in ΔE_ITP.

    Its size is the smaller of the step in and the step out, each less the trend beside it. So cuts and fades have none.

    >>> flicker(np.array([0.2, 0.3, 0.4, 0.4, 0.5, 0.4, 0.4, 0.4, 0.4, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4])).round().tolist()
    [0.0, 0.0, 0.0, 0.0, 72.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]
    """
    sizes = np.zeros(len(levels))
    for sign in (1, -1):
        steps = sign * np.diff(np.pad(levels, 2, "edge"))
        into = steps[1:-2] - np.maximum(steps[:-3], 0)
        out_of = -steps[2:-1] - np.maximum(-steps[3:], 0)
        for later in range(min(_LONGEST_FLASH_FRAMES, len(levels))):
            both = into[: len(levels) - later], out_of[later:]
            flashes = np.minimum(*both)
            if later:  # a step with a far larger one soon after is a change before a cut, and has not gone back
                flashes = np.minimum(flashes, 2 * flashes - np.maximum(*both) / 2)
            for offset in range(later + 1):
                during = sizes[offset : offset + len(flashes)]
                np.maximum(during, flashes, out=during)
    return ITP_PER_PQ_CODE * np.abs(sizes)  # a level that stays gives -0.0
