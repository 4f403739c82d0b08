"""What a check returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nitlift.quality.flicker import Series

Mask = NDArray[np.bool_]
Positions = NDArray[np.intp]
Status = Literal["pass", "fail", "warning", "skipped"]


@dataclass(frozen=True)
class Verdict:
    status: Status
    detail: str
    failed: Positions = field(default_factory=lambda: np.empty(0, np.intp))
    """The frames that fail or are warned of, as positions in the footage."""
    worst: int | None = None
    """The frame that most deserves a look, whatever the status."""


class Check(NamedTuple):
    name: str
    verdict: Verdict


def judged(fails: Mask, badness: Series, detail: Callable[[int], str], status: Status = "fail") -> Verdict:
    """`detail` describes the worst frame: the worst of those that fail, if any do."""
    failed = np.flatnonzero(fails)
    worst = int(failed[badness[failed].argmax()] if len(failed) else badness.argmax())
    return Verdict(status if len(failed) else "pass", detail(worst), failed, worst if badness[worst] > 0 else None)


def describe_frames(positions: Positions, label: Callable[[int], str], most_runs: int) -> str:
    """
    >>> describe_frames(np.array([3, 4, 5, 9, 20, 21]), str, 2)
    '3-5, 9 and 2 more'
    """
    breaks = np.flatnonzero(np.diff(positions) > 1)[:most_runs].tolist()
    runs = list(zip([0, *(last + 1 for last in breaks)], [*breaks, len(positions) - 1], strict=True))[:most_runs]
    names = ["-".join(label(int(positions[end])) for end in dict.fromkeys(run)) for run in runs]
    more = len(positions) - 1 - runs[-1][1]
    return ", ".join(names) + (f" and {more} more" if more else "")
