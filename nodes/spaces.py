"""What a host's pixels mean: the spaces that nodes read and write, and the set-ups that pair them.

A node lists `space_parameters(...)`, and calls `sdr_of` or `hdr_of` for the way to and from SDR codes or BT.2020 nits.
"""

from dataclasses import dataclass
from functools import cache, partial
from typing import Literal

import PyOpenColorIO
from torch import Tensor

from nitlift.backends.devices import computed_on, download
from nitlift.colour import log, ocio
from nitlift.colour.hdr import HDR_SPACES, LINEAR_UNIT_NITS, HdrTransfer, tagged_hdr_space
from nitlift.colour.ocio import Operation
from nitlift.colour.primaries import ACES_AP1, BT709, BT2020, Primaries, between, transform
from nitlift.colour.sdr import MAX_CODE, REC709, SDR_SPACES, SdrSpace, bt1886, sdr_to_light
from nitlift.colour.transfer import BT1886_GAMMA, bt709_decode, bt709_encode, signed_power, srgb_encode
from nitlift.errors import InputError
from nitlift.kernels.transfer_kernels import fastest, pq_decode, pq_encode
from nitlift.nodes.parameters import Choice, Parameter, Text, Values
from nitlift.tonemap.bt2446 import MASTER_PEAK_NITS

Side = Literal["input", "output"]
Range = Literal["sdr", "hdr"]

ACES_1_3_CONFIG = "ocio://studio-config-v2.2.0_aces-v1.3_ocio-v2.4"
_ACES_VIEW_PEAK_NITS = 1000.0
_GROUP = "Colour"


@dataclass(frozen=True)
class Space:
    """`decode` gives SDR codes or BT.2020 nits, and `encode` takes them."""

    label: str
    decode: Operation
    encode: Operation
    needs_floats: bool = False
    max_nits: float = float("inf")
    transfer: HdrTransfer | None = None

    def encode_into(self, nits: Tensor, output: Tensor | None) -> Tensor:
        """`encode`, to the CPU, and straight into a request's output if a kernel can do that."""
        if output is None or self.encode is not pq_encode or not nits.is_cpu:
            return download(computed_on(nits.device.type, self.encode, nits, MASTER_PEAK_NITS))
        return pq_encode(nits, out=output)


def _same(picture: Tensor) -> Tensor:
    return picture


def _named(label: str, name: str) -> Space:
    space = HDR_SPACES[name]
    decode = pq_decode if name == "pq" else space.decode
    return Space(label, decode, fastest(space.encode), space.transfer == "linear", transfer=space.transfer)


def _light(label: str, primaries: Primaries, decode: Operation = _same, encode: Operation = _same) -> Space:
    linear = tagged_hdr_space("linear", primaries)
    return Space(label, lambda x: linear.decode(decode(x)), lambda nits: encode(linear.encode(nits)), encode is _same)


def _as_sdr(hdr: Space) -> Space:
    """The same encoding with SDR white at linear 1."""
    return Space(
        hdr.label,
        SdrSpace(lambda signal: hdr.decode(signal) / LINEAR_UNIT_NITS, BT2020).to_codes,
        lambda codes: hdr.encode(LINEAR_UNIT_NITS * sdr_to_light(codes)),
    )


def _from_davinci_scene(signal: Tensor) -> Tensor:
    """Resolve's inverse OOTF takes SDR to scene light by the camera's curve, in place of the display's."""
    light = transform(between(log.DAVINCI_WIDE_GAMUT, BT709), log.davinci_intermediate_decode(signal))
    return bt709_encode(light).clamp(-MAX_CODE, MAX_CODE)


def _to_davinci_scene(codes: Tensor) -> Tensor:
    return log.davinci_intermediate_encode(transform(between(BT709, log.DAVINCI_WIDE_GAMUT), bt709_decode(codes)))


def _forward_ootf(light: Tensor) -> Tensor:
    """Scene light to display light, both with 100 nits at 1: BT.709's camera curve, then BT.1886, as in BT.2100."""
    return signed_power(bt709_encode(light), BT1886_GAMMA)


def _before_forward_ootf(space: Space) -> Space:
    """`space` for a host that applies the forward OOTF on the way out. As in BT.2100, that is in BT.2020."""
    return Space(
        f"{space.label}, with OOTF",
        lambda signal: LINEAR_UNIT_NITS * _forward_ootf(space.decode(signal) / LINEAR_UNIT_NITS),
        lambda nits: space.encode(
            LINEAR_UNIT_NITS * bt709_decode(signed_power(nits / LINEAR_UNIT_NITS, 1 / BT1886_GAMMA))
        ),
    )


@cache
def _aces_view(space: str, view: tuple[str, str], *, inverse: bool) -> Operation:
    transform = PyOpenColorIO.DisplayViewTransform(space, *view)
    direction = PyOpenColorIO.TRANSFORM_DIR_INVERSE if inverse else PyOpenColorIO.TRANSFORM_DIR_FORWARD
    config = PyOpenColorIO.Config.CreateFromFile(ACES_1_3_CONFIG)
    return ocio.on_tensors(config.getProcessor(transform, direction))


def _behind_sdr_view(space: str) -> Space:
    way = partial(_aces_view, space, ocio.ACES_SDR_VIEW)
    return Space(
        f"{space}, behind the ACES 1.3 Rec.709 view",
        lambda signal: REC709.to_codes(way(inverse=False)(signal)),
        lambda codes: way(inverse=True)(codes),
    )


def _behind_hdr_view(space: str) -> Space:
    way = partial(_aces_view, space, ocio.ACES_HDR_VIEW)
    return Space(
        f"{space}, behind the ACES 1.3 1000-nit view",
        lambda signal: pq_decode(way(inverse=False)(signal)),
        lambda nits: way(inverse=True)(pq_encode(nits)),
        needs_floats=space == "ACEScg",
        max_nits=_ACES_VIEW_PEAK_NITS,
    )


HDR = {
    "pq": _named("Rec.2100 PQ", "pq"),
    "hlg": _named("Rec.2100 HLG", "hlg"),
    "p3-pq": _named("P3-D65 PQ", "p3-pq"),
    "linear": _named("Linear Rec.2020", "linear"),
    "linear-rec709": _light("Linear Rec.709", BT709),
    "acescg": _named("ACEScg", "acescg"),
    "aces2065-1": _named("ACES2065-1", "aces2065-1"),
    "acescct": _light("ACEScct", ACES_AP1, log.acescct_decode, log.acescct_encode),
    "davinci": _light(
        "DaVinci Wide Gamut Intermediate",
        log.DAVINCI_WIDE_GAMUT,
        log.davinci_intermediate_decode,
        log.davinci_intermediate_encode,
    ),
    "acescct-view": _behind_hdr_view("ACEScct"),
    "acescg-view": _behind_hdr_view("ACEScg"),
}
HDR["davinci-ootf"] = _before_forward_ootf(HDR["davinci"])
SDR = {
    "rec709": Space("Rec.709 gamma 2.4", REC709.to_codes, _same),
    "srgb": Space("sRGB", SDR_SPACES["srgb"].to_codes, lambda codes: srgb_encode(bt1886(codes))),
    "gamma22": Space("Rec.709 gamma 2.2", SDR_SPACES["gamma22"].to_codes, lambda codes: bt1886(codes) ** (1 / 2.2)),
    "linear": Space("Linear Rec.709", SDR_SPACES["linear"].to_codes, bt1886),
    **{name: _as_sdr(HDR[name]) for name in ("acescg", "aces2065-1", "acescct", "davinci")},
    "acescct-view": _behind_sdr_view("ACEScct"),
    "acescg-view": _behind_sdr_view("ACEScg"),
    "davinci-ootf": Space("DaVinci Wide Gamut Intermediate, with OOTF", _from_davinci_scene, _to_davinci_scene),
}


@dataclass(frozen=True)
class Setup:
    label: str
    sdr: str
    hdr: str


SETUPS = {
    "unmanaged": Setup("Unmanaged (Rec.709 and PQ)", "rec709", "pq"),
    "resolve-dwg": Setup("Resolve Color Management (DaVinci Wide Gamut)", "davinci", "davinci"),
    "acescct": Setup("ACEScct (ACES 1.3 views)", "acescct-view", "acescct-view"),
    "nuke-linear": Setup("Nuke linear (Rec.709)", "linear", "linear-rec709"),
    "acescg": Setup("ACEScg (no view)", "acescg", "acescg"),
    "acescg-view": Setup("ACEScg (ACES 1.3 views)", "acescg-view", "acescg-view"),
    "resolve-ootf": Setup("Resolve Color Management (DaVinci Wide Gamut, OOTF)", "davinci-ootf", "davinci"),
}


def space_parameters(input: Range, output: Range | None = None) -> tuple[Parameter, ...]:
    """The set-up, and for each side a space and an OCIO name that override it."""
    hint = "How the project manages colour. It picks the input and output spaces."
    setups = {name: setup.label for name, setup in SETUPS.items()}
    parameters: list[Parameter] = [
        Choice("setup", "Set-up", hint, default="unmanaged", linear_default="nuke-linear", choices=setups, group=_GROUP)
    ]
    for side, kind in (("input", input), ("output", output)):
        if kind:
            spaces = {name: space.label for name, space in (SDR if kind == "sdr" else HDR).items()}
            hint = f"Overrides the set-up. Linear 1 is {'SDR white' if kind == 'sdr' else '100 nits'}."
            choices = {"setup": "As the set-up", **spaces}
            named = "The name of a space in the config that OCIO points to. It overrides the menus."
            parameters += [
                Choice(f"{side}_space", f"{side.title()} space", hint, default="setup", choices=choices, group=_GROUP),
                Text(f"{side}_ocio", f"{side.title()} OCIO space", named, group=_GROUP),
            ]
    return tuple(parameters)


def sdr_of(values: Values, side: Side) -> Space:
    """A side that has no parameters of its own follows the set-up."""
    if name := values.get(f"{side}_ocio", "").strip():
        space = ocio.sdr_space(name)
        return Space(name, space.to_codes, lambda codes: _as_sdr(_from_config(name, side)).encode(codes))
    return SDR.get(values.get(f"{side}_space", "")) or SDR[SETUPS[values["setup"]].sdr]


def hdr_of(values: Values, side: Side) -> Space:
    if name := values.get(f"{side}_ocio", "").strip():
        return _from_config(name, side)
    return HDR.get(values.get(f"{side}_space", "")) or HDR[SETUPS[values["setup"]].hdr]


def check_room(space: Space, peak_nits: float, *, holds_floats: bool) -> None:
    """Refuse an output that would clip."""
    if space.needs_floats and not holds_floats:
        raise InputError(f"{space.label} goes above 1, which this host's integer pixels cannot; choose PQ or HLG")
    if peak_nits > space.max_nits:
        raise InputError(f"{space.label} ends at {space.max_nits:g} nits; lower the peak from {peak_nits:g}")


def _from_config(name: str, side: Side) -> Space:
    space = ocio.hdr_space(name, reading=side == "input")
    return Space(name, space.decode, space.encode, space.transfer == "linear", transfer=space.transfer)
