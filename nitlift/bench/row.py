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

    def __str__(self) -> str:
        return f"{self.name:48} {self.value:9.4g} {self.unit:12} {self.ratio:8.2f}x {self.ratio_of}"


@dataclass(frozen=True)
class Unmeasured:
    """Stands where a row would be."""

    name: str
    reason: str

    def __str__(self) -> str:
        return f"{self.name:48} not measured: {self.reason}"


def median_seconds(run: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = perf_counter()
        run()
        times.append(perf_counter() - start)
    return sorted(times)[repeats // 2]
