"""Nitlift Colour Transform: between the spaces of any OCIO config, or to one of its views."""

import os
from pathlib import Path

import PyOpenColorIO as ocio
from torch import Tensor

from nitlift.backends.devices import computed_on, download, kernel_device
from nitlift.colour.ocio import Operation, on_tensors
from nitlift.errors import InputError
from nitlift.nodes import File, Node, Request, Text, Toggle
from nitlift.nodes.cache import file_key
from nitlift.nodes.device_parameter import DEVICE
from nitlift.nodes.spaces import ACES_1_3_CONFIG

_PROCESSOR_BYTES = 8 << 20  # a 65³ LUT, and its optimised copy
_TYPICAL_TOP = 4.0  # so that the GPU's kernel is checked on codes and on light above white


def _render(request: Request) -> Tensor:
    values = request.values
    config = values["config"] or os.environ.get("OCIO") or ACES_1_3_CONFIG
    names = [values[name].strip() for name in ("from_space", "to_space", "view", "looks")]
    key = ("ocio", file_key(config) if Path(config).is_file() else config, *names, values["inverse"])
    operation = request.cache.get(key, lambda: _operation(config, *names, inverse=values["inverse"]), _PROCESSOR_BYTES)
    return download(computed_on(kernel_device(values["device"]), operation, request.source, _TYPICAL_TOP))


def _operation(source: str, *names: str, inverse: bool) -> Operation:
    from_space, to_space, view, looks = names
    if not (from_space and to_space):
        raise InputError(f"name the spaces From and To, as {source} has them")
    steps = [ocio.LookTransform(from_space, from_space, looks)] if looks else []
    steps.append(
        ocio.DisplayViewTransform(from_space, to_space, view)
        if view
        else ocio.ColorSpaceTransform(from_space, to_space)
    )
    direction = ocio.TRANSFORM_DIR_INVERSE if inverse else ocio.TRANSFORM_DIR_FORWARD
    ocio.ClearAllCaches()  # or LUTs that were edited are not read again
    try:
        return on_tensors(ocio.Config.CreateFromFile(source).getProcessor(ocio.GroupTransform(steps), direction))
    except (ocio.Exception, ocio.ExceptionMissingFile) as error:
        raise InputError(f"the OCIO config {source}: {error}") from error


COLOUR_TRANSFORM = Node(
    id="org.nitlift.colourtransform",
    label="Nitlift Colour Transform",
    description="Converts between the spaces of an OpenColorIO config, or applies one of its views.",
    render=_render,
    parameters=(
        File("config", "OCIO config", "If empty, the one that OCIO points to, or else the ACES 1.3 studio config."),
        Text("from_space", "From", "A colour space or role.", default="scene_linear"),
        Text("to_space", "To", "A colour space or role or, with a view, a display.", default="scene_linear"),
        Text("view", "View", "A view of the display named in To. If empty, To is a colour space."),
        Text("looks", "Looks", "Looks of the config to apply first, separated by commas."),
        Toggle("inverse", "Inverse", "Go from To back to From."),
        DEVICE,
    ),
)
