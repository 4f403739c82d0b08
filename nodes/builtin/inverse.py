"""The method `inverse` of Nitlift HDR to SDR: it has the controls of SDR to HDR, and undoes that node."""

from dataclasses import replace

from torch import Tensor

from nitlift.nodes import Request
from nitlift.nodes.builtin import sdr_to_hdr
from nitlift.nodes.spaces import Space
from nitlift.pipeline.inverter import inverse_settings, inverted, rough_sample
from nitlift.pipeline.looks import Looks

_NAMES = (*sdr_to_hdr.LOOK, "matte_channel", "model", "origin", "origin_lut", "quality", "shots")
PARAMETERS = tuple(
    replace(parameter, group="Inverse")
    for parameter in sdr_to_hdr.SDR_TO_HDR.parameters
    if parameter.name in _NAMES and parameter.name != "deband"
)


def inverse_codes(request: Request, nits: Tensor, hdr: Space) -> Tensor:
    shots = sdr_to_hdr.shot_file(request)
    # The HDR was made at the quality that is set, whatever the host asks for now.
    as_converted = replace(request, draft=False, values={**request.values, "deband": False, "precision": "exact"})
    settings = inverse_settings(sdr_to_hdr.settings_of(as_converted, shots).within_reach(hdr.transfer))
    converter, look = sdr_to_hdr.loaded_converter(request, settings).with_settings(settings), None
    if shots:
        looks = Looks(converter, None, shots)
        number = sdr_to_hdr.number_in(shots, request, lambda number: rough_sample(looks.trimmed(number), nits))
        converter, look = looks.trimmed(number), looks.look(number)
    elif request.clip and request.frames:
        # What the neighbours seem to be depends on the trims, so they are part of the timeline's key.
        rough = replace(hdr, label=f"{hdr.label} {settings}", decode=lambda x: rough_sample(converter, hdr.decode(x)))
        look = sdr_to_hdr.found_look(request, converter, rough.decode(request.source), rough)
    return inverted(converter, nits, look, sdr_to_hdr.matte_of(request))
