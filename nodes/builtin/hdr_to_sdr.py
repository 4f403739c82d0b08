"""Nitlift HDR to SDR: the degradation models, as a conversion or as a preview."""

from functools import partial
from pathlib import Path

from torch import Tensor

from nitlift.colour.sdr import sdr_to_light
from nitlift.nodes import Choice, File, Node, Number, Request, Toggle
from nitlift.nodes.cache import file_key
from nitlift.nodes.spaces import check_room, hdr_of, sdr_of, space_parameters
from nitlift.tonemap.bt2446 import SDR_WHITE_NITS
from nitlift.tonemap.degrade import DEGRADATIONS, find_degradation


def _render(request: Request) -> Tensor:
    values = request.values
    if lut := values["lut"]:
        key = file_key(lut)
        method = request.cache.get(("lut", *key), partial(find_degradation, Path(lut)), Path(lut).stat().st_size)
    else:
        method = DEGRADATIONS[values["method"]]
    hdr = hdr_of(values, "input")
    codes = method.to_sdr(hdr.decode(request.source))
    if not values["preview"]:
        return sdr_of(values, "output").encode(codes)
    check_room(hdr, values["preview_white"], holds_floats=request.holds_floats)
    return hdr.encode(values["preview_white"] * sdr_to_light(codes))


HDR_TO_SDR = Node(
    id="org.nitlift.hdrtosdr",
    label="Nitlift HDR to SDR",
    description="Makes BT.709 SDR from a 1000-nit master, or shows how it will look.",
    render=_render,
    parameters=(
        *space_parameters("hdr", "sdr"),
        Choice(
            "method",
            "Method",
            " ".join(f"{name}: {method.description}." for name, method in DEGRADATIONS.items()),
            default="bt2446c",
            choices={name: name for name in DEGRADATIONS},
            group="Tone mapping",
        ),
        File("lut", "LUT file", "From Rec.2100 PQ to Rec.709 codes. It overrides the method.", group="Tone mapping"),
        Toggle(
            "preview",
            "SDR preview",
            "Put the result back in the input's space, to see the SDR on the HDR monitor.",
            group="Preview",
        ),
        Number(
            "preview_white",
            "Preview white",
            "The level that SDR white is shown at.",
            default=float(SDR_WHITE_NITS),
            limits=(48, 1000),
            slider=(48, 300),
            unit="nits",
            group="Preview",
        ),
    ),
)
