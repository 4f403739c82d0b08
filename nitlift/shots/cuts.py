"""Cut detection, from the thumbnails on either side of a frame boundary."""

from itertools import pairwise
from statistics import median

from torch import Tensor

CUT_REACH_FRAMES = 5  # past a picture that is held for four
_LASTING_FRAMES = 3
_REPEAT_CHANGE = 0.02
_BLACK_CODE = 0.02
_MIN_CONTRAST = 0.04  # so that noise and fades on a flat picture are not taken for change
_MIN_CHANGE = 0.25
_MIN_RATIO_TO_MOTION = 2.5
_UNRELATED_CHANGE = 0.9
_HELD_RATIO = 0.03
_FADE_COSINE = 0.8
_FADE_RATIO = 0.2  # a fade in linear light ends on a step three times the one before


def is_cut(before: list[Tensor], after: list[Tensor]) -> bool:
    """Whether a shot ends between two runs of up to CUT_REACH_FRAMES thumbnails.

    A cut is a change that stands out from the motion around it, and that lasts: after a flash of one or two
    frames the picture comes back, and the shot goes on.
    """
    change = _change(before[-1], after[0])
    if change < _MIN_CHANGE or _is_gradual(before, after):
        return False
    steps = [[_change(a, b) for a, b in pairwise(run)] for run in (before[::-1], after)]
    motion = median([step for side in steps for step in side[: _LASTING_FRAMES - 1]] or [0.0])
    if all(side[0] < _REPEAT_CHANGE for side in steps if side):
        # Animation on threes, or a repeated frame: the motion is in the step to the next new picture.
        motion = max(motion, *(next((step for step in side if step >= _REPEAT_CHANGE), 0.0) for side in steps))
    lasting = min(_change(a, b) for a in before[-_LASTING_FRAMES:] for b in after[:_LASTING_FRAMES])
    return lasting >= _MIN_CHANGE and change >= min(_MIN_RATIO_TO_MOTION * motion, _UNRELATED_CHANGE)


def _is_gradual(before: list[Tensor], after: list[Tensor]) -> bool:
    """Whether the step on either side goes the same way, as in a fade or a dissolve. Held pictures are passed over."""
    step = (after[0] - before[-1]).flatten()
    size = float(step.norm())
    for run, sign in ((before[::-1], -1), (after, 1)):
        steps = (sign * (b - a).flatten() for a, b in pairwise(run))
        beside = next((other for other in steps if other.norm() >= _HELD_RATIO * size), 0 * step)
        along = float(beside @ step) / size
        if _FADE_RATIO * size <= along <= size / _FADE_RATIO and along >= _FADE_COSINE * beside.norm():
            return True
    return False


def _change(first: Tensor, second: Tensor) -> float:
    """How much most of the picture changes, against its contrast. A median, so one moving object is not enough."""
    lit = first.maximum(second).amax(0) > _BLACK_CODE  # leaves out bars
    if lit.float().mean() < 0.1:
        return 0.0
    a, b = first[:, lit], second[:, lit]
    contrast = sum(float((x - x.mean(1, keepdim=True)).abs().mean()) for x in (a, b)) / 2
    return float((a - b).abs().mean(0).median()) / max(contrast, _MIN_CONTRAST)
