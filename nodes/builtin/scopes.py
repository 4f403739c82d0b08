"""Overlays, scopes and a readout: instruments for judging HDR, on an SDR monitor too."""

from collections.abc import Callable
from functools import partial
from typing import cast

from torch import Tensor

from nitlift.backends.devices import computed_on, download, kernel_device, run_on
from nitlift.kernels import native
from nitlift.nodes import Choice, Node, Number, Parameter, Request, Toggle, Values
from nitlift.nodes.device_parameter import DEVICE
from nitlift.nodes.spaces import hdr_of, sdr_of, space_parameters
from nitlift.pipeline.settings import OPTIONS, Settings
from nitlift.quality.scopes import overlays, screens
from nitlift.quality.scopes.kinds import KINDS
from nitlift.tonemap.upconvert import direct_mapping

_GROUP = "Scope"
_OVERLAYS = {
    "heatmap": overlays.heat_map,
    "zebra": overlays.highlight_zebra,
    "zebra-gamut": overlays.wide_gamut_zebra,
    "gamut": overlays.gamut_map,
}
_KEYS: dict[str, Callable[[Tensor, float], Tensor]] = {
    "heatmap": screens.with_heat_key,
    "gamut": lambda codes, _: screens.with_gamut_key(codes),
}
_CORNERS = {"top-left": (0, 0), "top-right": (0, 1), "bottom-left": (1, 0), "bottom-right": (1, 1)}

_MONITOR = Choice(
    "monitor",
    "Monitor",
    "SDR writes the output space. HDR stays in the input's space, with white at 203 nits.",
    default="sdr",
    choices={"sdr": "SDR", "hdr": "HDR"},
    group=_GROUP,
)
_WHITE = Number(
    "white",
    "White",
    "The reference white that is marked.",
    default=Settings.white,
    limits=cast(tuple[float, float], OPTIONS["white"].limits),
    unit="nits",
    group=_GROUP,
)

Draw = Callable[[Tensor, Values], Tensor]


def _of_nits(draw: Callable[[Tensor], Tensor], request: Request) -> Tensor:
    """The waveforms and the vectorscope have no device: they count pixels on the CPU."""
    decode, device = hdr_of(request.values, "input").decode, kernel_device(request.values.get("device", "cpu"))
    return run_on(device, lambda signal: draw(computed_on(signal.device.type, decode, signal)), request.source)


def _render(draw: Draw, request: Request) -> Tensor:
    values, hdr = request.values, hdr_of(request.values, "input")
    codes = _of_nits(lambda nits: draw(nits, values), request)
    if values["monitor"] == "hdr":
        return hdr.encode(direct_mapping(codes))
    return sdr_of(values, "output").encode(codes)


def _instrument(name: str, description: str, draw: Draw, *parameters: Parameter, opaque: bool = False) -> Node:
    return Node(
        id=f"org.nitlift.{name.lower()}",
        label=f"Nitlift {name}",
        description=description,
        render=partial(_render, draw),
        parameters=(*space_parameters("hdr", "sdr"), *parameters, _MONITOR),
        opaque=opaque,
    )


def _overlay(nits: Tensor, values: Values) -> Tensor:
    codes, with_key = download(_OVERLAYS[values["kind"]](nits, values["white"])), _KEYS.get(values["kind"])
    return with_key(codes, values["white"]) if with_key and values["legend"] else codes


def _readout(request: Request) -> Tensor:
    hdr = hdr_of(request.values, "input")
    text, picture = _of_nits(screens.readout, request), native.empty(*request.source.shape).copy_(request.source)
    text = text[: picture.shape[1], : picture.shape[2]]
    sides = zip(_CORNERS[request.values["corner"]], picture.shape[1:], text.shape, strict=True)
    top, left = (far * (side - length) for far, side, length in sides)
    block = hdr.encode(direct_mapping(text.expand(3, -1, -1)))
    picture[:, top : top + len(text), left : left + text.shape[1]] = block
    return picture


OVERLAY = _instrument(
    "Overlay",
    "Shows where the picture passes reference white or BT.709, and by how much.",
    _overlay,
    Choice(
        "kind",
        "Overlay",
        "The heat map is grey up to White, and the highlight zebra marks what is over it. The others mark wide gamut.",
        default="heatmap",
        choices={name: KINDS[name] for name in _OVERLAYS},
        group=_GROUP,
    ),
    _WHITE,
    Toggle("legend", "Legend", "Draw the colour scale of a heat map.", default=True, group=_GROUP),
    DEVICE,
)
WAVEFORM = _instrument(
    "Waveform",
    "Luminance in nits, for each column of the picture.",
    lambda nits, values: screens.waveform(nits, values["white"]),
    _WHITE,
    opaque=True,
)
PARADE = _instrument(
    "Parade",
    "BT.2020 red, green and blue in nits, side by side.",
    lambda nits, values: screens.parade(nits, values["white"]),
    _WHITE,
    opaque=True,
)
VECTORSCOPE = _instrument(
    "Vectorscope",
    "Ct and Cp: the angle is hue, and the radius is saturation.",
    lambda nits, values: screens.vectorscope(nits, values["zoom"]),
    Number("zoom", "Zoom", "At 1, the axes span ±0.5.", default=1.0, limits=(1, 10), group=_GROUP),
    opaque=True,
)
READOUT = Node(
    id="org.nitlift.readout",
    label="Nitlift Readout",
    description="Burns the frame's metrics into a corner, and leaves the rest of the picture as it is.",
    render=_readout,
    parameters=(
        *space_parameters("hdr"),
        Choice(
            "corner",
            "Corner",
            "Where the figures go.",
            default="top-left",
            choices={name: name.replace("-", " ").capitalize() for name in _CORNERS},
            group=_GROUP,
        ),
        DEVICE,
    ),
)
