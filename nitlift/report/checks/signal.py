"""Checks of the pictures: peak, gamut, range, flicker, and that they are HDR made from their source."""

import numpy as np

from nitlift.colour.transfer import REFERENCE_WHITE_NITS
from nitlift.media.hdr_light import MAX_ABSURD_SHARE
from nitlift.report import evidence
from nitlift.report.checks.verdict import Verdict, judged
from nitlift.report.inspection import Findings

NEEDS_SOURCE = Verdict("skipped", "it needs --source")

_PEAK_TOLERANCE = 1.0055  # half a 10-bit PQ code
# BT.709's blue is on P3's boundary, so any coding error takes a few blocks past it
_CODING_ERROR_SHARE, _CODING_ERROR_BLOCKS, _CODING_ERROR_ITP = 0.001, 32, 10.0
_SOURCE_FLICKER_GAIN = 2.0  # expanding highlights also expands the source's own flashes
_SDR_TOLERANCE = 1.05
_GAMUT_NAMES = {"p3": "P3-D65", "bt2020": "BT.2020"}


def peak(findings: Findings) -> Verdict:
    """Averaging hides a small highlight along with the ringing, so the clip's own MaxCLL is heard too."""
    peaks, limit, stated_nits = findings.columns["MaxCLL"], findings.profile.peak, findings.stated.max_cll
    is_over = peaks > limit * _PEAK_TOLERANCE
    is_admitted = stated_nits > limit * _PEAK_TOLERANCE
    fails = is_over & (is_admitted | (findings.encoded_nits("MaxCLL") > limit * _PEAK_TOLERANCE))

    def detail(at: int) -> str:
        return f"the brightest pixel is {peaks[at]:.0f} nits; the limit is {limit:g}"

    if fails.any() or not is_over.any():
        return judged(fails, peaks, detail)
    if stated_nits:
        return judged(fails, peaks, lambda at: f"{detail(at)}, and the excess is the codec's ringing")
    return judged(is_over, peaks, lambda at: f"{detail(at)}; with no MaxCLL stated, that may be ringing", "warning")


def gamut(findings: Findings) -> Verdict:
    distance, share = findings.columns["beyond_gamut"], findings.columns["beyond_gamut_share"]
    name, limit = _GAMUT_NAMES[findings.profile.gamut], evidence.GAMUT_TOLERANCE_ITP

    def detail(at: int) -> str:
        where = f", on {100 * share[at]:.2g}% of the picture" if share[at] else ""
        verdict = f"the limit is {limit:g}" if fails[at] or not share[at] else "that is within coding error"
        return f"colour is up to {distance[at]:.1f} ΔE outside {name}{where}; {verdict}"

    fails = distance > limit
    if findings.stated.is_lossy:
        allowed = np.maximum(_CODING_ERROR_SHARE, _CODING_ERROR_BLOCKS / findings.columns["gamut_blocks"])
        fails &= (share > allowed) | (distance > _CODING_ERROR_ITP)
    return judged(fails, distance, detail)


def legal_range(findings: Findings) -> Verdict:
    illegal, bad_pixels = findings.columns["illegal"], findings.columns["bad_pixels"]
    if bad_pixels.any():
        fails = (bad_pixels > 0) | (illegal > evidence.MAX_ILLEGAL_SHARE)
        return judged(fails, bad_pixels, lambda at: f"NaN or infinity, in up to {bad_pixels[at]:.0f} pixels of a frame")
    low, high = evidence.LEGAL_SIGNAL
    outside = f"of the picture is outside {low:.0%} to {high:.0%}; the limit is {evidence.MAX_ILLEGAL_SHARE:.0%}"
    return judged(illegal > evidence.MAX_ILLEGAL_SHARE, illegal, lambda at: f"up to {illegal[at]:.2%} {outside}")


def real_hdr(findings: Findings) -> Verdict:
    columns = findings.columns
    absurd, white = columns["absurd"], columns["sdr_white"]
    retagged = (absurd > MAX_ABSURD_SHARE) | (columns.get("retagged", 0) > 0)
    if not findings.source and columns["top"].max() < evidence.SUPER_WHITE * columns["sdr_stop"].max():
        white = columns["sdr_stop"]  # the weaker sign will do where the whole programme stays under it
    mapped = white > 0

    def detail(at: int) -> str:
        if retagged[at]:
            return f"SDR codes under an HDR tag: the frame averages {columns['MaxFALL'][at]:.0f} nits"
        return f"SDR inside an HDR tag: white ends at {white[at]:.0f} nits"

    fails = retagged | (mapped & (findings.source is not None and not findings.profile.allow_sdr))
    if fails.any():
        return judged(fails, columns["MaxCLL"], detail)
    if mapped.any() and findings.profile.allow_sdr:
        return Verdict("warning", f"{detail(int(mapped.argmax()))}, which the profile allows")
    if mapped.any():
        return judged(mapped, columns["MaxCLL"], lambda at: f"perhaps {detail(at)}; --source would tell", "warning")
    if columns["top"].max() <= _SDR_TOLERANCE * REFERENCE_WHITE_NITS:
        return Verdict("warning", "next to nothing is brighter than reference white: a dim scene, or SDR")
    return Verdict("pass", f"highlights reach {findings.light_levels.max_cll} nits, with no sign of SDR's ceiling")


def flicker(findings: Findings) -> Verdict:
    columns, limit = findings.columns, findings.profile.flicker
    if max(len(numbers) for _, numbers in findings.footage.runs) < 3:
        return Verdict("skipped", "it needs three frames in a row")
    added = np.maximum(0, columns["flicker"] - _SOURCE_FLICKER_GAIN * columns.get("source_flicker", 0))
    beyond = " more than the source explains" if findings.source else ""
    return judged(
        added > limit,
        added,
        lambda at: f"the level jumps by up to {added[at]:.1f} ΔE{beyond}; the limit is {limit:g}",
        findings.status_of_a_guess,
    )


def round_trip(findings: Findings) -> Verdict:
    if not findings.source:
        return NEEDS_SOURCE
    error, limit = findings.columns["round_trip"], findings.profile.round_trip
    return judged(
        error > limit,
        error,
        lambda at: f"mapped back, it is up to {error[at]:.1f} ΔE from the source; the limit is {limit:g}",
    )
