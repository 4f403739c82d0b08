"""The worst frames, read again and drawn small enough for the page."""

from dataclasses import dataclass
from itertools import zip_longest

import torch
from torch.nn import functional

from nitlift.colour.primaries import luminance
from nitlift.colour.sdr import sdr_to_light
from nitlift.quality.scopes import overlays, screens
from nitlift.render.overlap import read_ahead
from nitlift.report import evidence
from nitlift.report.checks import Check
from nitlift.report.embedding import data_uri, fitted_size, resized
from nitlift.report.footage import InspectedFrame
from nitlift.report.inspection import Findings
from nitlift.steps.finish import GAMUTS
from nitlift.tonemap.degrade import DEGRADATIONS

_MAX_FRAMES = 6
_MAX_SIZE = (400, 720)
_WAVEFORM_SIZE = (270, 480)
_MAX_JPEG_BYTES = 80_000  # seven for each frame, in base 64, come to 4.5 MB
_ALWAYS_SHOWN = ("peak", "flicker", "round trip")
_BEST_VIEWS = {
    "gamut": "outside the gamut limit",
    **dict.fromkeys(("peak", "real HDR", "blotches", "highlight flicker", "graphics", "grain"), "heat map"),
}


@dataclass(frozen=True)
class Exhibit:
    label: str
    timecode: str | None
    checks: list[Check]
    peak_nits: float
    peak_pixel: tuple[int, int]
    peak_percent: tuple[float, float]
    """Across and down."""
    split_percent: int
    """Where the slider starts: left of the fault, so that it shows."""
    before: tuple[str, str]
    """A name, and a data URI."""
    views: dict[str, str]
    """The one that best shows the fault comes first."""
    waveform: str


def worst_frames(findings: Findings, checks: list[Check]) -> list[Exhibit]:
    reasons: dict[int, list[Check]] = {}
    for check in sorted(checks, key=lambda check: (check.verdict.status != "fail", check.verdict.status != "warning")):
        if check.verdict.worst is not None and (len(check.verdict.failed) or check.name in _ALWAYS_SHOWN):
            reasons.setdefault(check.verdict.worst, []).append(check)
    shown = list(reasons)[:_MAX_FRAMES]
    rising = sorted(shown)
    with (
        read_ahead(findings.footage.at_each(rising)) as pictures,
        read_ahead(findings.source.at_each(rising) if findings.source else iter(())) as sources,
    ):
        drawn = {at: _exhibit(findings, at, reasons[at], *pair) for at, *pair in zip_longest(rising, pictures, sources)}
    return [drawn[position] for position in shown]


def _exhibit(
    findings: Findings, position: int, checks: list[Check], picture: InspectedFrame, source: InspectedFrame | None
) -> Exhibit:
    profile = findings.profile
    _, height, width = picture.nits.shape
    size = fitted_size(picture.nits, float(picture.frame.metadata.pixel_aspect), _MAX_SIZE)
    small = resized(picture.nits, size)
    if source:
        light = sdr_to_light(resized(source.codes, size))
        before = f"source, white at {profile.white:g} nits", overlays.preview(profile.white * light)
    else:
        before = "clipped to SDR", DEGRADATIONS["clip"].to_sdr(small)

    # Each pixel of the heat map and of the gamut map shows the worst that it covers.
    hottest = functional.adaptive_max_pool2d(luminance(picture.nits), size).expand(3, -1, -1)
    block = evidence.CODEC_BLOCK_PIXELS if findings.stated.is_clip else 1
    distance = evidence.beyond_gamut(picture.nits, GAMUTS[profile.gamut], block)
    beyond = functional.adaptive_max_pool2d(distance[None], size) > evidence.GAMUT_TOLERANCE_ITP
    grey = overlays.preview(luminance(small).expand(3, -1, -1))
    views = {
        "HDR": overlays.preview(small),
        "heat map": screens.with_heat_key(overlays.heat_map(hottest, profile.white), profile.white),
        "over white": overlays.highlight_zebra(small, profile.white),
        "outside BT.709": screens.with_gamut_key(overlays.gamut_map(small)),
        "outside the gamut limit": torch.where(beyond, torch.tensor(overlays.WIDE_GAMUT_STRIPE).view(3, 1, 1), grey),
    }
    first = _BEST_VIEWS.get(checks[0].name, "HDR")
    row, column = divmod(int(picture.brightest_nits(picture.nits.amax(0)).argmax()), width)
    fault_column = {"gamut": int(distance.amax(0).argmax()) * block, "peak": column}.get(checks[0].name, 0)
    return Exhibit(
        findings.footage.label(position),
        picture.frame.metadata.timecode,
        checks,
        float(findings.columns["MaxCLL"][position]),
        (column, row),
        (100 * (column + 0.5) / width, 100 * (row + 0.5) / height),
        50 if first == "HDR" else round(min(50, max(3, 100 * fault_column / width - 10))),
        (before[0], data_uri(before[1], _MAX_JPEG_BYTES)),
        {name: data_uri(views[name], _MAX_JPEG_BYTES) for name in dict.fromkeys([first, *views])},
        data_uri(screens.waveform(picture.nits, profile.white, _WAVEFORM_SIZE), _MAX_JPEG_BYTES),
    )
