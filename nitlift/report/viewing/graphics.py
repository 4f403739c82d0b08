"""Finding white lettering and caption boxes in the source, by their hard, upright edges."""

import numpy as np

from nitlift.report.viewing.pair import Plane, ViewedPair, running

_EDGE_PIXELS = 2
_MIN_EDGE_CODES = 0.12
_STEM_HEIGHT, _STEM_WIDTH = 0.018, 0.025  # of the picture's height, as are the sizes below
_LINE_HEIGHT, _PHRASE_WIDTH = 0.06, 0.5
_MIN_STEMS = 7
_BOX_WIDTH, _BOX_HEIGHTS = 0.3, (0.03, 0.3)
_BOX_EDGE_SHARE = 0.75
_PERCENTILE = 75


def graphics_nits(pair: ViewedPair) -> float:
    """The luminance of the brighter part of the graphics; 0 if none are found."""
    if min(pair.is_white.shape) <= 2 * _EDGE_PIXELS or not pair.is_white.any():
        return 0.0
    found = (pair.y_nits[where] for where in (_lettering(pair), _boxes(pair)))
    return max((float(np.percentile(nits, _PERCENTILE)) for nits in found if len(nits)), default=0.0)


def _lettering(pair: ViewedPair) -> Plane:
    """The stems of letters: short, thin and upright, and many in a row. Railings and branches go on above and below."""
    height = len(pair.is_white)
    stem_height, stem_width, line_height, phrase_width = (
        max(3, round(share * height)) for share in (_STEM_HEIGHT, _STEM_WIDTH, _LINE_HEIGHT, _PHRASE_WIDTH)
    )
    starts, ends = _edges(pair.is_white, pair.top_code)
    stems = running(np.minimum, starts & running(np.maximum, ends, stem_width, 1), stem_height, 0)
    nearby = _counts_along_rows(stems, phrase_width)
    padded = np.pad(nearby, ((line_height, line_height), (0, 0)))
    beyond = np.minimum(padded[:height], padded[-height:])
    return np.asarray(stems & (nearby >= _MIN_STEMS) & (3 * beyond < nearby))


def _boxes(pair: ViewedPair) -> Plane:
    """A line just inside each white area that has long, level and sharp edges above and below."""
    width, margin, tallest = (max(3, round(share * len(pair.is_white))) for share in (_BOX_WIDTH, *_BOX_HEIGHTS))
    tops, bottoms = (edges.T for edges in _edges(pair.is_white.T, pair.top_code.T))
    # What is behind a box may be nearly as bright, so only most of an edge need be sharp.
    tops, bottoms = (edges & (_counts_along_rows(edges, width) > _BOX_EDGE_SHARE * width) for edges in (tops, bottoms))
    framed = tops & np.roll(running(np.maximum, bottoms, tallest, 0), -margin, 0)
    return np.asarray(np.roll(framed, _EDGE_PIXELS, 0) & pair.is_white)


def _counts_along_rows(marked: Plane, width: int) -> Plane:
    """How many pixels are marked in the window about each."""
    counts, rows = np.zeros(marked.shape, np.int16), marked.any(1)
    totals = np.pad(marked[rows], ((0, 0), (width // 2 + 1, width // 2))).cumsum(1, np.int16)
    counts[rows] = totals[:, -marked.shape[1] :] - totals[:, : marked.shape[1]]
    return counts


def _edges(is_white: Plane, codes: Plane) -> tuple[Plane, Plane]:
    """Along each row, the first and the last pixels of white runs that end sharply."""
    n, starts, ends = _EDGE_PIXELS, np.zeros_like(is_white), np.zeros_like(is_white)
    rise = codes[:, n:] - codes[:, :-n]
    starts[:, n:] = is_white[:, n:] & ~is_white[:, n - 1 : -1] & (rise > _MIN_EDGE_CODES)
    ends[:, :-n] = is_white[:, :-n] & ~is_white[:, 1 : 1 - n] & (rise < -_MIN_EDGE_CODES)
    return starts, ends
