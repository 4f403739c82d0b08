"""A measurement, and how to time one."""

from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter


@dataclass(frozen=True)
class Row:
    name: str
    value: float
    unit: str
    ratio: float
    """To a baseline that was measured in the same run."""
    ratio_of: str
    """What the ratio is, such as "the speed of eager"."""


def median_seconds(run: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = perf_counter()
        run()
        times.append(perf_counter() - start)
    return sorted(times)[repeats // 2]
