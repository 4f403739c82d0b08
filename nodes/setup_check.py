"""Check set-up: which set-up reads the chart rightly. It is said in the picture, which every host shows."""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor

from nitlift.colour.ocio import Operation
from nitlift.colour.sdr import bt1886
from nitlift.colour.transfer import REFERENCE_WHITE_NITS, bt709_encode, srgb_encode
from nitlift.nodes.node import Request
from nitlift.nodes.parameters import Toggle, Values
from nitlift.nodes.setup_chart import PATCH_CODES, fitted, read_patches
from nitlift.nodes.spaces import HDR, SDR, SETUPS, Space, hdr_of, sdr_of
from nitlift.quality.scopes.lettering import burn_in, lettered
from nitlift.tonemap.upconvert import direct_mapping

CHECK_SETUP = Toggle(
    "check_setup",
    "Check set-up",
    "With the chart from nitlift demo as the source, the picture says which set-up reads it rightly.",
)
_TOLERANCE_CODES = 3 / 255  # the chart is 8-bit Y'CbCr; gamma 2.2 for 2.4 is off by 8
_WIDTH_IN_TEXT_SIZES = 44  # room for 70 characters
# A Read in Nuke or Natron makes linear light by one of these curves, unless it is told otherwise.
_READ_CURVES = {"sRGB": srgb_encode, "the Rec.709 camera curve": bt709_encode}
_READ_FIX = [
    "Set the Read to raw data (in Natron, File Colorspace Linear).",
    f"Then, under Colour, choose the Input space {SDR['rec709'].label}.",
]


class _Verdict(NamedTuple):
    lines: list[str]
    sdr: Space
    hdr: Space
    """The picture is read and written as it should be, so that it is legible whatever was chosen."""


def checked_chart(request: Request) -> Tensor:
    charts = request.source, fitted(request.source, request.scale[1] / request.scale[0])
    lines, sdr, hdr = _verdict(request.values, [read_patches(chart) for chart in charts])
    codes = sdr.decode(request.source).clamp(0, 1)
    height, width = codes.shape[1:]
    text = lettered(lines, max(1, min(width // _WIDTH_IN_TEXT_SIZES, height // 22)))
    burn_in(codes, text, height * 2 // 3, (width - text.shape[1]) // 2, backing=0)
    return hdr.encode(direct_mapping(codes))


def _verdict(values: Values, readings: list[Tensor]) -> _Verdict:
    def reads_rightly(space: Space) -> bool:
        return any(torch.allclose(space.decode(each), PATCH_CODES, rtol=0, atol=_TOLERANCE_CODES) for each in readings)

    sdr, hdr = sdr_of(values, "input"), hdr_of(values, "output")
    is_overridden = values["input_space"] != "setup" or bool(values["input_ocio"].strip())
    if reads_rightly(sdr):
        name = sdr.label if is_overridden else SETUPS[values["setup"]].label
        levels = " ".join(f"{nits:.3g}" for nits in REFERENCE_WHITE_NITS * bt1886(PATCH_CODES[0, 0]))
        lines = ["RIGHT. The chart is read rightly by:", _ascii(name), "The host's scopes should show the greys at"]
        return _Verdict([*lines, f"{levels} nits", *_ootf_advice(hdr)], sdr, hdr)
    for setup in SETUPS.values():
        if reads_rightly(SDR[setup.sdr]):
            lines = ["WRONG. Choose the Set-up:", setup.label, *["and undo the input's overrides"] * is_overridden]
            if setup.sdr == "rec709" and not is_overridden:  # a viewer that expects linear light would show PQ wrongly
                lines.append(f"or, in Natron, the Input space {SDR['rec709'].label}")
            return _Verdict(lines, SDR[setup.sdr], HDR[setup.hdr])
    for space in SDR.values():
        if reads_rightly(space):
            return _Verdict(["WRONG. Choose the Input space:", space.label], space, hdr)
    for curve, setup in product(_READ_CURVES, (SETUPS["nuke-linear"], SETUPS["acescg"])):
        if reads_rightly(space := _before_read(SDR[setup.sdr], _READ_CURVES[curve])):
            return _Verdict([f"WRONG. The Read decodes the chart by {curve}.", *_READ_FIX], space, hdr)
    advice = [
        "Use the chart from nitlift demo, with no grade or reframing.",
        "Check its levels, and turn off tone mapping.",
    ]
    return _Verdict(["WRONG. No set-up reads this as the chart.", *advice], sdr, hdr)


def _before_read(working: Space, encode: Operation) -> Space:
    """Gives the file's own codes, from the light in `working` that a Read made by the inverse of `encode`."""
    return replace(working, decode=lambda signal: encode(bt1886(working.decode(signal))))


def _ootf_advice(hdr: Space) -> list[str]:
    """Only the host's scopes can tell whether Resolve applies its forward OOTF after the node."""
    plain, with_ootf = HDR["davinci"], HDR["davinci-ootf"]
    if hdr not in (plain, with_ootf):
        return []
    other = with_ootf if hdr is plain else plain
    white_nits = float(other.decode(hdr.encode(torch.full((3, 1, 1), float(REFERENCE_WHITE_NITS)))).mean())
    return [f"If white is at {white_nits:.0f} nits, choose the Output space:", other.label]


def _ascii(text: str) -> str:
    return text.encode("ascii", "replace").decode()
