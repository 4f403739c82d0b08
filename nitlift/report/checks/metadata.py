"""Checks of what a file states against what it holds."""

from collections.abc import Iterator

import numpy as np

from nitlift.colour.hdr import HdrSpace
from nitlift.media.clips.colour_tags import BT2020_MATRIX, UNSPECIFIED
from nitlift.report.checks.verdict import Verdict
from nitlift.report.inspection import Findings

_MIN_BITS = 10
_LEVEL_TOLERANCE = 0.02  # two 10-bit PQ codes: decoders interpolate chroma differently
_SMOOTHING_GAIN = 2  # how much of its level a highlight may lose to a codec for distribution, without remark


def tags(findings: Findings) -> Verdict:
    space, stated = _space(findings), findings.stated
    if faults := [*_colour_faults(findings), *_clip_faults(findings)]:
        return Verdict("fail", "; ".join(dict.fromkeys(faults)), np.arange(len(findings.footage)))
    if len(changed := np.flatnonzero(findings.columns["other_space"])):
        return Verdict("fail", f"the first frame is tagged {space.name}, and others are not", changed, int(changed[0]))
    if stated.readings.hdr is None or stated.readings.sdr:
        return Verdict("warning", f"no tag says that it is {space.name}")
    if any(each.tags and each.tags.transfer == UNSPECIFIED for each in stated.statements):
        return Verdict("warning", f"the stream says {space.name}, but the container does not")
    return Verdict("pass", f"tagged {space.name}" + (f", {stated.bits} bits" if stated.bits else ""))


def _colour_faults(findings: Findings) -> Iterator[str]:
    space, (sdr, hdr), wanted = _space(findings), findings.stated.readings, findings.profile.transfer
    if wanted not in ("any", space.transfer):
        yield f"it is {space.name}, and the profile asks for {wanted}"
    if sdr and not hdr:
        yield f"it is read as {space.name}, but tagged as SDR or not at all"
    if hdr and not sdr and space.transfer and hdr.name != space.name:
        yield f"it is read as {space.name}, but tagged {hdr.name}"
    for each in findings.stated.statements:
        peak_nits, max_cll = each.mastering_peak_nits, findings.encoded_nits("MaxCLL").max()
        # Passing the profile's peak as well is the peak check's to report.
        if peak_nits and peak_nits * (1 + _LEVEL_TOLERANCE) < min(max_cll, findings.profile.peak):
            yield f"its mastering display ends at {peak_nits:g} nits, but the picture reaches {max_cll:.0f}"


def _clip_faults(findings: Findings) -> Iterator[str]:
    stated = findings.stated
    if not stated.is_clip:
        return
    stream, container = (each.tags for each in stated.statements)
    assert stream and container and stated.bits
    if stated.bits < _MIN_BITS:
        yield f"it has {stated.bits} bits, and HDR needs {_MIN_BITS}"
    if stream.primaries == UNSPECIFIED:
        yield "its primaries are not tagged"
    if stated.is_ycbcr and stream.matrix != BT2020_MATRIX:
        yield f"its matrix is {stream.matrix} in ITU-T H.273, not BT.2020's {BT2020_MATRIX}"
    for name, ours, theirs in zip(("primaries", "transfer", "matrix"), stream, container, strict=False):
        if theirs not in (ours, UNSPECIFIED):
            yield f"the stream's {name} tag is {ours}, but the container's is {theirs}"
    if _space(findings).transfer == "pq" and not any(each.mastering_peak_nits for each in stated.statements):
        yield "it has no valid mastering display (SMPTE ST 2086)"


def light_levels(findings: Findings) -> Verdict:
    footage, measured = findings.footage, findings.light_levels
    found = f"measured {measured.max_cll} and {measured.max_fall} nits"
    claims = [each for each in findings.stated.statements if each.light_levels and any(each.light_levels)]
    if not claims:
        is_needed = findings.stated.is_clip and _space(findings).transfer == "pq"
        return Verdict("warning" if is_needed else "skipped", f"none are stated; {found}")
    # A still's header may speak for a sequence or for itself, so only the first frame can contradict it.
    reach = len(footage) if findings.stated.is_clip else 1
    is_whole = reach == len(footage) == len(footage.runs[0][0].numbers)
    verdict = Verdict("pass", "stated {} and {}; ".format(*claims[0].light_levels or ()) + found)
    for each in claims:
        for name, claimed, actual in zip(("MaxCLL", "MaxFALL"), each.light_levels or (), measured, strict=True):
            by_frame, slack = findings.columns[name][:reach], 1 + _LEVEL_TOLERANCE * claimed
            highest, worst = actual if reach == len(footage) else by_frame.max(), int(by_frame.argmax())
            detail = f"the {each.place} states {name} {claimed}, but it measures {highest:.0f}"
            if claimed and len(over := np.flatnonzero(findings.encoded_nits(name)[:reach] > claimed + slack)):
                return Verdict("fail", detail, over, int(over[by_frame[over].argmax()]))
            if is_whole and highest * (_SMOOTHING_GAIN if findings.stated.rings else 1) < claimed - slack:
                if not findings.stated.rings or claimed > findings.profile.peak + slack:
                    return Verdict("fail", detail, np.array([worst]), worst)
                verdict = Verdict("warning", f"{detail}; too low a bit rate can do that", np.array([worst]), worst)
    return verdict


def _space(findings: Findings) -> HdrSpace:
    assert isinstance(findings.footage.space, HdrSpace)
    return findings.footage.space
