"""Check set-up: which set-up reads the chart rightly. It is said in the picture, which every host shows."""

from typing import NamedTuple

import torch
from torch import Tensor

from nitlift.colour.sdr import bt1886, sdr_to_light
from nitlift.colour.transfer import REFERENCE_WHITE_NITS
from nitlift.nodes.node import Request
from nitlift.nodes.parameters import Toggle, Values
from nitlift.nodes.setup_chart import PATCH_CODES, fitted, read_patches
from nitlift.nodes.spaces import HDR, SDR, SETUPS, Space, hdr_of, sdr_of
from nitlift.quality.scopes.lettering import burn_in, lettered

CHECK_SETUP = Toggle(
    "check_setup",
    "Check set-up",
    "With the chart from nitlift demo as the source, the picture says which set-up reads it rightly.",
    group="Colour",
)
_TOLERANCE_CODES = 3 / 255  # the chart is 8-bit Y'CbCr; gamma 2.2 for 2.4 is off by 8
_WIDTH_IN_TEXT_SIZES = 44  # room for 70 characters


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
    return hdr.encode(REFERENCE_WHITE_NITS * sdr_to_light(codes))


def _verdict(values: Values, readings: list[Tensor]) -> _Verdict:
    def reads_rightly(space: Space) -> bool:
        return any(torch.allclose(space.decode(each), PATCH_CODES, rtol=0, atol=_TOLERANCE_CODES) for each in readings)

    sdr, hdr = sdr_of(values, "input"), hdr_of(values, "output")
    is_overridden = values["input_space"] != "setup" or bool(values["input_ocio"].strip())
    if reads_rightly(sdr):
        name = sdr.label if is_overridden else SETUPS[values["setup"]].label
        levels = " ".join(f"{nits:.3g}" for nits in REFERENCE_WHITE_NITS * bt1886(PATCH_CODES[0, 0]))
        lines = ["RIGHT. The chart is read rightly by:", _ascii(name), "The host's scopes should show the greys at"]
        return _Verdict([*lines, f"{levels} nits"], sdr, hdr)
    for setup in SETUPS.values():
        if reads_rightly(SDR[setup.sdr]):
            lines = ["WRONG. Choose the Set-up:", setup.label, *["and undo the input's overrides"] * is_overridden]
            return _Verdict(lines, SDR[setup.sdr], HDR[setup.hdr])
    for space in SDR.values():
        if reads_rightly(space):
            return _Verdict(["WRONG. Choose the Input space:", space.label], space, hdr)
    advice = [
        "Use the chart from nitlift demo, with no grade or reframing.",
        "Check its levels, and turn off tone mapping.",
    ]
    return _Verdict(["WRONG. No set-up reads this as the chart.", *advice], sdr, hdr)


def _ascii(text: str) -> str:
    return text.encode("ascii", "replace").decode()
