"""The checks of the report, each a function from the findings to a verdict."""

from nitlift.report.checks import black, dynamic_metadata, metadata, picture, signal
from nitlift.report.checks.verdict import Check, Verdict, describe_frames
from nitlift.report.inspection import Findings

__all__ = ["Check", "Verdict", "describe_frames", "run_checks"]

_CHECKS = {
    "peak": signal.peak,
    "gamut": signal.gamut,
    "legal range": signal.legal_range,
    "black level": black.black_level,
    "tags": metadata.tags,
    "MaxCLL and MaxFALL": metadata.light_levels,
    "HDR10+": dynamic_metadata.hdr10plus,
    "real HDR": signal.real_hdr,
    "flicker": signal.flicker,
    "round trip": signal.round_trip,
    "blotches": picture.blotches,
    "highlight flicker": picture.highlight_flicker,
    "blinking": picture.blinking,
    "fades": picture.fades,
    "graphics": picture.graphics,
    "grain": picture.grain,
    "shadows": picture.shadows,
    "skin": picture.skin,
    "continuity": picture.continuity,
}


def run_checks(findings: Findings) -> list[Check]:
    return [Check(name, check(findings)) for name, check in _CHECKS.items()]
