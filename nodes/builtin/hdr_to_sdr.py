"""Nitlift HDR to SDR: the degradation models, as a conversion or as a preview."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from torch import Tensor

from nitlift.backends.devices import computed_on, download
from nitlift.colour.sdr import sdr_to_light
from nitlift.models.catalogue import LEARNED, checkpoint_path
from nitlift.models.degradations import DESCRIPTIONS, master_pq
from nitlift.nodes import Choice, File, Neighbours, Node, Number, Request, Stamp, Toggle
from nitlift.nodes.builtin import inverse, sdr_to_hdr
from nitlift.nodes.cache import file_key
from nitlift.nodes.checkpoints import stamped_model, write_stamp
from nitlift.nodes.device_parameter import DEVICE
from nitlift.nodes.parameters import Values
from nitlift.nodes.spaces import Space, check_room, hdr_of, sdr_of, space_parameters
from nitlift.pipeline.degrader import Degrader
from nitlift.pipeline.inverter import INVERSE
from nitlift.pipeline.timeline import REACH_FRAMES
from nitlift.tonemap.bt2446 import SDR_WHITE_NITS

_METHODS = {**DESCRIPTIONS, INVERSE: "Undoes Nitlift SDR to HDR, given its settings or its shot file"}


def _render(request: Request) -> Tensor:
    values, hdr = request.values, hdr_of(request.values, "input")
    if values["method"] == INVERSE and not values["lut"]:
        codes, device = inverse.inverse_codes(request, hdr.decode(request.source), hdr), "cpu"
    else:
        degrader = _degrader(request)
        codes, device = _degraded(request, degrader, hdr), degrader.device
    if not values["preview"]:
        return download(computed_on(device, sdr_of(values, "output").encode, codes))
    check_room(hdr, values["preview_white"], holds_floats=request.holds_floats)
    return hdr.encode(values["preview_white"] * sdr_to_light(download(codes)))


def _degraded(request: Request, degrader: Degrader, hdr: Space) -> Tensor:
    decode, look = partial(computed_on, degrader.device, hdr.decode), None
    nits = decode(request.source)
    if degrader.converter:
        # The timeline knows a frame by its bits, so its neighbours are decoded as it was.
        as_master = replace(hdr, decode=lambda signal: master_pq(decode(signal)))
        look = sdr_to_hdr.found_look(request, degrader.converter, master_pq(nits), as_master)
    return degrader.to_sdr(nits, look)


def _with_model(values: Values) -> Values:
    """So that Made with is of the bundled synthesis network where that is the method."""
    return {**values, "model": LEARNED} if values["method"] == LEARNED else values


def _degrader(request: Request) -> Degrader:
    values = request.values
    method, device, file = values["method"], values["device"], values["lut"]
    if not file and (values["checkpoint"] or method == LEARNED):
        file = checkpoint_path(stamped_model(_with_model(values), request.resources))
    if not file:
        return Degrader(method, device=device)
    key = "degrader", device, *file_key(file)
    return request.cache.get(key, lambda: Degrader(Path(file), device=device), Path(file).stat().st_size)


HDR_TO_SDR = Node(
    id="org.nitlift.hdrtosdr",
    label="Nitlift HDR to SDR",
    description="Makes BT.709 SDR from a 1000-nit master, or shows how it will look.",
    render=_render,
    inputs=tuple(
        replace(each, hint="For inverse: the matte of the conversion.") for each in sdr_to_hdr.SDR_TO_HDR.inputs
    ),
    neighbours=Neighbours(
        REACH_FRAMES,
        switch="steady",
        unless="lut",
        choice="method",
        chosen=f"{LEARNED} {INVERSE}",
        or_file="checkpoint",
        nearer=lambda: (
            (reach, {**values, "method": INVERSE}) for reach, values in sdr_to_hdr.models_without_context()
        ),
    ),
    parameters=(
        *space_parameters("hdr", "sdr"),
        Choice(
            "method",
            "Method",
            " ".join(f"{name}: {description}." for name, description in _METHODS.items()),
            default="bt2446c",
            choices={name: name for name in _METHODS},
            group="Tone mapping",
        ),
        File(
            "checkpoint",
            "Checkpoint file",
            "A synthesis checkpoint, which overrides the method; or for inverse, the model.",
            group="Tone mapping",
        ),
        File("lut", "LUT file", "From Rec.2100 PQ to Rec.709 codes. It overrides both.", group="Tone mapping"),
        Stamp(
            "made_with",
            "Made with",
            "The checkpoint that these settings were made with. Clear it to accept one that has changed.",
            follows=("method", "model", "checkpoint"),
            write=lambda values: write_stamp(_with_model(values)),
            group="Tone mapping",
        ),
        *inverse.PARAMETERS,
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
        *(parameter for parameter in sdr_to_hdr.SDR_TO_HDR.parameters if parameter.name in ("steady", "frame_offset")),
        DEVICE,
    ),
)
