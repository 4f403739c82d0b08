"""Checks of what a viewer would see. What a colourist may have meant, and what is only recognised, is a warning."""

from collections.abc import Callable
from functools import wraps

import numpy as np

from nitlift.report.checks import signal
from nitlift.report.checks.verdict import Verdict, judged
from nitlift.report.inspection import Findings
from nitlift.report.viewing import watcher

_MAX_BLOTCH_SHARE = 0.0003
_MAX_FLICKER_SHARE, _FAILING_FLICKER_SHARE = 0.00015, 0.0005
_MAX_GRAIN_GAIN = 1.8
_MAX_SHADOW_STOPS = 0.3
_MAX_SKIN_LOSS = 0.15
_MAX_LOOK_STEP_ITP = 3.0

Judge = Callable[[Findings], Verdict]


def _beside_source(check: Judge) -> Judge:
    @wraps(check)
    def run(findings: Findings) -> Verdict:
        return check(findings) if findings.source else signal.NEEDS_SOURCE

    return run


@_beside_source
def blotches(findings: Findings) -> Verdict:
    share = findings.columns["blotches"]
    return judged(
        share > _MAX_BLOTCH_SHARE,
        share,
        lambda at: (
            f"dark patches in white cover up to {share[at]:.2%} of the picture; the limit is {_MAX_BLOTCH_SHARE:.2%}"
        ),
    )


@_beside_source
def highlight_flicker(findings: Findings) -> Verdict:
    if (whole := signal.flicker(findings)).status == "skipped":
        return whole
    share = watcher.highlight_flicker(findings.columns)
    share[whole.failed] = 0  # one fault, one check
    return judged(
        share > _MAX_FLICKER_SHARE,
        share,
        lambda at: f"highlights flash on up to {share[at]:.3%} of the picture; the limit is {_MAX_FLICKER_SHARE:.3%}",
        "fail" if share.max() > _FAILING_FLICKER_SHARE else "warning",
    )


@_beside_source
def graphics(findings: Findings) -> Verdict:
    nits, limit = findings.columns["graphics"], watcher.GRAPHICS_LIMIT * findings.profile.white
    if nits.max() <= limit:
        return Verdict("pass", f"no white lettering or box was found over {limit:.0f} nits")
    return judged(
        nits > limit,
        nits,
        lambda at: f"what looks like lettering or a caption box is at {nits[at]:.0f} nits; the limit is {limit:.0f}",
        "warning",
    )


@_beside_source
def grain(findings: Findings) -> Verdict:
    gain = findings.columns["grain"]
    return judged(
        gain > _MAX_GRAIN_GAIN,
        gain,
        lambda at: f"grain is up to {gain[at]:.1f} times the source's; the limit is {_MAX_GRAIN_GAIN:g}",
        "warning",
    )


@_beside_source
def shadows(findings: Findings) -> Verdict:
    stops, white = findings.columns["shadow_stops"], findings.profile.white
    beside = f"stops from the source with white at {white:g} nits; the limit is {_MAX_SHADOW_STOPS:+g}"
    return judged(
        stops > _MAX_SHADOW_STOPS, stops, lambda at: f"shadows are up to {stops[at]:+.2f} {beside}", "warning"
    )


@_beside_source
def skin(findings: Findings) -> Verdict:
    lost = findings.columns["skin_loss"]
    return judged(
        lost > _MAX_SKIN_LOSS,
        lost,
        lambda at: f"skin colours lose up to {lost[at]:.0%} of their saturation; the limit is {_MAX_SKIN_LOSS:.0%}",
        "warning",
    )


@_beside_source
def continuity(findings: Findings) -> Verdict:
    if max(len(numbers) for _, numbers in findings.footage.runs) < 2:
        return Verdict("skipped", "it needs two frames in a row")
    step, flashes = findings.columns["look_step"].copy(), signal.flicker(findings).failed
    step[np.concatenate([flashes, np.minimum(flashes + 1, len(step) - 1)])] = 0

    def detail(at: int) -> str:
        where = "across a cut" if at in findings.cuts else "between frames"
        return f"the same tones move by up to {step[at]:.1f} ΔE {where}; the limit is {_MAX_LOOK_STEP_ITP:g}"

    return judged(step > _MAX_LOOK_STEP_ITP, step, detail, "warning")
