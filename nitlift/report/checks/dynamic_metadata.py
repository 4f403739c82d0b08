"""The check of HDR10+ metadata against the picture.

Writers differ in how they sum up a scene's frames, so a statistic need only lie within the range of the frames' own.
"""

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from nitlift.media.hdr10plus import PERCENTILES, UNITS_A_NIT, Statistics
from nitlift.report.checks.verdict import Positions, Verdict
from nitlift.report.inspection import Findings

_TOLERANCE, _TOLERANCE_NITS = 1.1, 0.2
_SMOOTHING_GAIN = 4  # how much of its peak a scene may lose to a codec for distribution


def hdr10plus(findings: Findings) -> Verdict:
    footage, stated = findings.footage, findings.stated.hdr10plus
    if not stated:
        return Verdict("skipped", "none is stated")
    source = footage.runs[0][0]
    if len(stated) != len(source.numbers):
        return Verdict("fail", f"its JSON is for {len(stated)} frames, and the picture has {len(source.numbers)}")
    # The index of each frame that was inspected. Of separate stills, only the first was asked what it states.
    indices = np.concatenate([run for each, run in footage.runs if each is source]) - source.numbers.start
    if len(missing := np.flatnonzero([stated[index] is None for index in indices])):
        return Verdict("fail", f"{len(missing)} of {len(indices)} frames have none", missing, int(missing[0]))
    faults: list[tuple[str, Positions]] = []
    start = scene_count = 0
    for statistics, frames in groupby(stated):
        length = len(list(frames))
        scene = np.arange(*np.searchsorted(indices, [start, start + length]))
        if statistics and len(scene):
            faults += [(fault, scene) for fault in _faults(statistics, findings, scene, is_whole=len(scene) == length)]
            scene_count += 1
        start += length
    if faults:
        failed = np.unique(np.concatenate([scene for _, scene in faults]))
        return Verdict("fail", faults[0][0], failed, int(failed[0]))
    return Verdict("pass", f"on every frame, and true to the picture in {scene_count} scene{'s' * (scene_count != 1)}")


def _faults(stated: Statistics, findings: Findings, scene: Positions, *, is_whole: bool) -> Iterator[str]:
    """Part of a scene can only show that its peak is understated."""
    columns, smoothing = findings.columns, _SMOOTHING_GAIN if findings.stated.rings else 1
    ranges = {}
    if peak := max(stated.max_scl):  # zero means that it is not given
        most_nits = smoothing * columns["MaxCLL"][scene].max() if is_whole else np.inf
        ranges["MaxSCL"] = peak, findings.encoded_nits("MaxCLL")[scene].max(), most_nits
    if is_whole:
        ranges["average"] = stated.average, columns["mean with bars"][scene].min(), columns["MaxFALL"][scene].max()
        for rank in (rank for rank in PERCENTILES if rank in stated.distribution):
            under, over = (columns[f"{side} {rank}"][scene] for side in ("under", "over"))
            ranges[f"percentile {rank}"] = stated.distribution[rank], under.min(), over.max()
    for name, (value, least_nits, most_nits) in ranges.items():
        nits = value / UNITS_A_NIT
        if least_nits > nits * _TOLERANCE + _TOLERANCE_NITS:
            yield f"a scene states {nits:g} nits as its {name}, but it measures at least {least_nits:.1f}"
        if most_nits < nits / _TOLERANCE - _TOLERANCE_NITS:
            yield f"a scene states {nits:g} nits as its {name}, but it can be at most {most_nits:.1f}"
