"""The no-reference metrics of every frame, with those that need the frames around it."""

from collections.abc import Mapping

import numpy as np

from nitlift.backends.devices import run_on
from nitlift.media.light_levels import LightMeter
from nitlift.quality.flicker import Series, flicker
from nitlift.quality.metrics import hdr_statistics
from nitlift.report.footage import InspectedFrame
from nitlift.report.frame_log import FrameLog


class Programme:
    """Takes pictures in order. A run is frames that follow each other in time, and share their bars."""

    def __init__(self, device: str = "cpu") -> None:
        self._device, self._log = device, FrameLog()
        self._count = 0
        self._runs: list[tuple[int, LightMeter]] = []

    def start_run(self) -> None:
        self._runs.append((self._count, LightMeter()))

    def measure_hdr(self, picture: InspectedFrame) -> dict[str, float]:
        statistics, brightest_nits = run_on(self._device, hdr_statistics, picture.nits)
        peak_nits, mean_nits = self._runs[-1][1].add(picture.brightest_nits(brightest_nits))
        return statistics | {"MaxCLL": peak_nits, "MaxFALL": mean_nits}

    def record(self, values: Mapping[str, float | None]) -> None:
        self._log.append({**values, "flicker": 0.0})
        self._count += 1

    def spans(self) -> list[slice]:
        starts = [start for start, _ in self._runs]
        return list(map(slice, starts, [*starts[1:], self._count]))

    def finish(self) -> dict[str, Series]:
        columns = self._log.finish()
        for span, (_, meter) in zip(self.spans(), self._runs, strict=True):
            columns["flicker"][span] = flicker(columns["level"][span])
            if "MaxFALL" in columns:
                columns["MaxFALL"][span] = np.minimum(
                    columns["MaxFALL"][span] / meter.active_share, columns["MaxCLL"][span]
                )
        return columns
