"""Checks of what a viewer would see. What a colourist may have meant, and what is only recognised, is a warning."""

import math
from collections.abc import Callable
from functools import wraps

import numpy as np

from nitlift.quality.flicker import Series
from nitlift.report.checks import signal
from nitlift.report.checks.verdict import Verdict, judged
from nitlift.report.inspection import Findings
from nitlift.report.viewing import watcher

_MAX_BLOTCH_SHARE = 0.0003
_MAX_FLICKER_SHARE, _FAILING_FLICKER_SHARE = 0.00015, 0.0005
_MAX_BLINKING_SHARE = 0.001
_MAX_FADE_STEEPNESS, _USUAL_PEAK_OVER_WHITE = 4.0, 1000 / 203
_MAX_GRAIN_GAIN = 1.8
_MAX_SHADOW_STOPS = 0.3
_MAX_SKIN_LOSS = 0.15
_MAX_LOOK_STEP_ITP = 3.0

_NEEDS_TWO_FRAMES = Verdict("skipped", "it needs two frames in a row")

Judge = Callable[[Findings], Verdict]


def _beside_source(check: Judge) -> Judge:
    @wraps(check)
    def run(findings: Findings) -> Verdict:
        return check(findings) if findings.source else signal.NEEDS_SOURCE

    return run


def _between_frames(check: Judge) -> Judge:
    @wraps(check)
    def run(findings: Findings) -> Verdict:
        has_neighbours = max(len(numbers) for _, numbers in findings.footage.runs) > 1
        return check(findings) if has_neighbours else _NEEDS_TWO_FRAMES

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
@_between_frames
def blinking(findings: Findings) -> Verdict:
    share = _without(
        _without(_within_shots(findings, "blinking"), highlight_flicker(findings)), signal.flicker(findings)
    )
    limit = f"the limit is {_MAX_BLINKING_SHARE:.1%}"
    return judged(
        share > _MAX_BLINKING_SHARE,
        share,
        lambda at: f"highlights jump in level on up to {share[at]:.2%} of the picture while the source holds; {limit}",
    )


@_beside_source
@_between_frames
def fades(findings: Findings) -> Verdict:
    steepness, profile = _within_shots(findings, "fade_steepness"), findings.profile
    if not steepness.any():
        return Verdict("pass", "no fade was found")
    # A higher peak puts more stops into the same codes.
    limit = _MAX_FADE_STEEPNESS * max(1, math.log(profile.peak / profile.white, _USUAL_PEAK_OVER_WHITE))
    return judged(
        steepness > limit,
        steepness,
        lambda at: f"highlights fade up to {steepness[at]:.1f} times as fast as the source; the limit is {limit:.1f}",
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
@_between_frames
def continuity(findings: Findings) -> Verdict:
    step = _without(findings.columns["look_step"], signal.flicker(findings))

    def detail(at: int) -> str:
        where = "across a cut" if at in findings.cuts else "between frames"
        return f"the same tones move by up to {step[at]:.1f} ΔE {where}; the limit is {_MAX_LOOK_STEP_ITP:g}"

    return judged(step > _MAX_LOOK_STEP_ITP, step, detail, "warning")


def _within_shots(findings: Findings, column: str) -> Series:
    changes = findings.columns[column].copy()
    changes[findings.cuts] = 0
    return changes


def _without(changes: Series, other: Verdict) -> Series:
    """Changes between frames, less those into and out of the frames that another check has named."""
    changes = changes.copy()
    changes[np.concatenate([other.failed, np.minimum(other.failed + 1, len(changes) - 1)])] = 0
    return changes
