"""Levels over time, as SVG. However long the programme, it has at most so many points, and each keeps its extreme."""

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from nitlift.colour.transfer import pq_encode
from nitlift.quality.flicker import Series
from nitlift.quality.scopes.canvas import canvas, label_in_nits, saved
from nitlift.report.checks import Check
from nitlift.report.inspection import Findings
from nitlift.report.tables import printable

_MAX_POINTS = 1000
_LEVELS = {
    "MaxCLL": ("brightest pixel", "#ffb74d"),
    "MaxFALL": ("frame average", "#81c784"),
    "black": ("black", "#4fc3f7"),
}
_ERRORS = {"flicker": ("flicker", "#ce93d8"), "round_trip": ("round trip", "#4db6ac")}
_MARKS = {"warning": ("warned", "#ffd54f"), "fail": ("failed", "#ff5252")}


def levels_chart(findings: Findings, checks: list[Check]) -> str:
    count = len(findings.footage)
    edges = np.linspace(0, count, min(count, _MAX_POINTS) + 1).astype(int)

    def plot(axes: Axes, values: Series, name: str, colour: str) -> None:
        axes.stairs(np.maximum.reduceat(values, edges[:-1]), edges - 0.5, baseline=None, color=colour, label=name)

    def buckets(positions: object) -> Series:
        return np.histogram(np.asarray(positions), edges)[0].astype(float)

    with canvas(11, 5) as figure:
        levels, errors = figure.subplots(2, sharex=True, height_ratios=(3, 1))
        for column, (name, colour) in _LEVELS.items():
            plot(levels, _pq(findings.columns[column]), name, colour)
        for column, (name, colour) in _ERRORS.items():
            if column in findings.columns:
                plot(errors, findings.columns[column], name, colour)
        levels.axhline(_pq(np.array([findings.profile.peak]))[0], c="#ffb74d", ls="--", lw=0.7, label="peak limit")
        if findings.cuts:
            # A feature has more cuts than the chart has columns, so they become ticks.
            height = 1 if len(findings.cuts) < _MAX_POINTS // 10 else 0.03
            at = edges[:-1][buckets(findings.cuts) > 0] - 0.5
            levels.vlines(at, 0, height, "#aaaaaa", lw=0.6, label="cut", gid="cuts")
        for status, (name, colour) in _MARKS.items():
            named = [check.verdict.failed for check in checks if check.verdict.status == status]
            if len(positions := np.concatenate([[], *named])):
                marks = 0.04 * (buckets(positions) > 0)
                levels.stairs(1 + marks, edges - 0.5, baseline=1, fill=True, color=colour, label=name, gid=name)
        levels.set(ylim=(0, 1.04), xlim=(-0.5, count - 0.5), ylabel="nits (PQ scale)")
        label_in_nits(levels.yaxis)
        errors.set(
            ylim=(0, None), ylabel="ΔE ITP", xlabel="still" if findings.footage.is_of_separate_stills else "frame"
        )
        errors.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
        errors.xaxis.set_major_formatter(
            FuncFormatter(lambda x, _: printable(findings.footage.label(int(x)))[:18] if 0 <= x < count else "")
        )
        figure.legend(loc="outside upper center", ncols=9, frameon=False)
        svg = saved(figure, "svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))).decode()
    return svg[svg.index("<svg") :]


def _pq(nits: Series) -> Series:
    return pq_encode(torch.tensor(nits)).numpy()
