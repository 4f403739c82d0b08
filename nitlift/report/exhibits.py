"""The worst frames, read again and drawn small enough for the page."""

import base64
import io
import math
from dataclasses import dataclass

import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from nitlift.colour.primaries import luminance
from nitlift.colour.sdr import sdr_to_light
from nitlift.quality.scopes import overlays, screens
from nitlift.report import evidence
from nitlift.report.checks import Check
from nitlift.report.inspection import Findings
from nitlift.steps.finish import GAMUTS
from nitlift.tonemap.degrade import DEGRADATIONS

_MAX_FRAMES = 6
_MAX_SIZE = (400, 720)
_WAVEFORM_SIZE = (270, 480)
_JPEG_QUALITIES = (80, 50, 25, 10)
_MAX_JPEG_BYTES = 140_000  # seven for each frame, in base 64, come to 8 MB
_ALWAYS_SHOWN = ("peak", "flicker", "round trip")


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
    for check in sorted(checks, key=lambda check: check.verdict.status != "fail"):
        if check.verdict.worst is not None and (check.verdict.status == "fail" or check.name in _ALWAYS_SHOWN):
            reasons.setdefault(check.verdict.worst, []).append(check)
    return [_exhibit(findings, position, reasons[position]) for position in list(reasons)[:_MAX_FRAMES]]


def _exhibit(findings: Findings, position: int, checks: list[Check]) -> Exhibit:
    picture, profile = findings.footage.at(position), findings.profile
    _, height, width = picture.nits.shape
    aspect = float(picture.frame.pixel_aspect)
    scale = min(_MAX_SIZE[0] / height, _MAX_SIZE[1] / (width * aspect))
    size = max(1, round(height * scale)), max(1, round(width * aspect * scale))
    small = _resized(picture.nits, size)
    if findings.source:
        light = sdr_to_light(_resized(findings.source.at(position).codes, size))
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
    first = {"peak": "heat map", "real HDR": "heat map", "gamut": "outside the gamut limit"}.get(checks[0].name, "HDR")
    row, column = divmod(int(picture.brightest_nits(picture.nits.amax(0)).argmax()), width)
    fault_percent = 100 * (int(distance.amax(0).argmax()) * block if checks[0].name == "gamut" else column) / width
    return Exhibit(
        findings.footage.label(position),
        picture.frame.timecode,
        checks,
        float(findings.columns["MaxCLL"][position]),
        (column, row),
        (100 * (column + 0.5) / width, 100 * (row + 0.5) / height),
        50 if first == "HDR" else round(min(50, max(3, fault_percent - 10))),
        (before[0], _data_uri(before[1])),
        {name: _data_uri(views[name]) for name in dict.fromkeys([first, *views])},
        _data_uri(screens.waveform(picture.nits, profile.white, _WAVEFORM_SIZE)),
    )


def _resized(planes: Tensor, size: tuple[int, int]) -> Tensor:
    mode = "area" if math.prod(size) < planes[0].numel() else "nearest-exact"
    return functional.interpolate(planes[None], size, mode=mode)[0]


def _data_uri(codes: Tensor) -> str:
    pixels = (255 * codes.clamp(0, 1)).round().byte().permute(1, 2, 0).contiguous().numpy()
    for quality in _JPEG_QUALITIES:
        Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=quality)
        if file.tell() <= _MAX_JPEG_BYTES:
            break
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
