"""The colour spaces, displays and views that nitlift adds to a config."""

from dataclasses import dataclass

import numpy as np
import PyOpenColorIO as ocio

from nitlift.colour.ocio import INTERCHANGE_MATRICES
from nitlift.colour.primaries import BT709, BT2020, between, to_xyz
from nitlift.errors import InputError
from nitlift.ocio_configs.generator import curves
from nitlift.ocio_configs.generator.steps import CurveTable, Steps, builtin, gamma, group, inverse, matrix
from nitlift.tonemap.degrade import DEGRADATIONS
from nitlift.tonemap.upconvert import UP_CONVERTERS

SDR, PQ, LINEAR = "nitlift-rec709", "nitlift-pq", "nitlift-linear"
SDR_DISPLAY, HDR_DISPLAY = "nitlift SDR", "nitlift HDR"
NEEDS_NEWER_OCIO = ("aces2",)
"""Degradations that the configs leave out, since a host with OCIO under 2.5 would refuse the whole file."""


@dataclass(frozen=True)
class AddedSpace:
    name: str
    family: str
    encoding: str
    description: str
    steps: Steps
    """From linear BT.2020 with 1 at 100 nits or, if `decodes`, to it."""
    decodes: bool = False
    display: str | None = None
    """The display on which it is also a view."""


def our_spaces() -> list[AddedSpace]:
    def display(name: str, encoding: str, description: str, style: str, shown_on: str | None = None) -> AddedSpace:
        steps = [matrix(to_xyz(BT2020)), builtin(f"DISPLAY - CIE-XYZ-D65_to_{style}")]
        return AddedSpace(name, "Display", encoding, description, steps, display=shown_on)

    # Unlike the built-in one, ours clips nothing, so that a look can pass through it.
    to_sdr = [matrix(between(BT2020, BT709)), gamma(encode=True)]
    return [
        AddedSpace(SDR, "Display", "sdr-video", "BT.709 on a 100-nit BT.1886 display", to_sdr, display=SDR_DISPLAY),
        display("nitlift-srgb", "sdr-video", "sRGB, with white at 100 nits", "sRGB"),
        display(PQ, "hdr-video", "BT.2020 PQ", "REC.2100-PQ", HDR_DISPLAY),
        display("nitlift-hlg", "hdr-video", "BT.2020 HLG, for a 1000-nit display", "REC.2100-HLG-1000nit"),
        display("nitlift-p3-pq", "hdr-video", "P3-D65 PQ", "ST2084-P3-D65"),
        AddedSpace(LINEAR, "Display", "display-linear", "Linear BT.2020, with 1.0 at 100 nits", []),
        *(
            AddedSpace(
                f"nitlift-convert-{name}",
                "SDR to HDR",
                "sdr-video",
                f"Read BT.709 codes as this to up-convert them. {curve.description}",
                curves.up_converter(name),
                decodes=True,
            )
            for name, curve in UP_CONVERTERS.items()
        ),
        *(
            AddedSpace(
                f"nitlift-degrade-{name}",
                "HDR to SDR",
                "sdr-video",
                f"Write HDR as this for BT.709 codes. {method.description.replace('μ', 'mu')}",
                curves.degradation(name),
                display=SDR_DISPLAY,
            )
            for name, method in DEGRADATIONS.items()
            if name not in NEEDS_NEWER_OCIO
        ),
        AddedSpace(
            "nitlift-false-colour",
            "HDR to SDR",
            "sdr-video",
            "Luminance: grey up to 100 nits, then from blue to red at 1000",
            curves.false_colour(),
            display=SDR_DISPLAY,
        ),
    ]


def add_spaces(config: ocio.Config) -> dict[str, str]:
    """Add our spaces and two displays. Returns the text of the LUTs that they read, by file name."""
    spaces, displays = our_spaces(), (SDR_DISPLAY, HDR_DISPLAY)
    taken = [space.name for space in spaces if config.getCanonicalName(space.name)]
    if taken := taken + [display for display in displays if display in config.getDisplaysAll()]:
        raise InputError(f"it already holds {taken[0]}; start from the config as it was before the merge")
    reference_type, to_light = _from_reference(config)
    for space in spaces:
        added = ocio.ColorSpace(
            reference_type,
            name=space.name,
            family=f"nitlift/{space.family}",
            encoding=space.encoding,
            description=space.description,
            bitDepth=ocio.BIT_DEPTH_F32,
            categories=["file-io"],
        )
        if space.decodes:
            added.setTransform(group([*space.steps, *map(inverse, to_light[::-1])]), ocio.COLORSPACE_DIR_TO_REFERENCE)
        else:
            added.setTransform(group([*to_light, *space.steps]), ocio.COLORSPACE_DIR_FROM_REFERENCE)
        config.addColorSpace(added)
        if space.display:
            config.addDisplayView(space.display, space.name, space.name)
    active = config.getActiveDisplays()
    names = active if isinstance(active, str) else ", ".join(f'"{n}"' if "," in n else n for n in active)  # OCIO 2.5
    if names:
        config.setActiveDisplays(", ".join([names, *displays]))
    return {step.file_name: step.text() for space in spaces for step in space.steps if isinstance(step, CurveTable)}


def _from_reference(config: ocio.Config) -> tuple[ocio.ReferenceSpaceType, Steps]:
    """Which of the config's two references our spaces hang from, and the way from it to linear BT.2020."""
    role = next(filter(config.hasRole, INTERCHANGE_MATRICES), None)
    known = config.getColorSpace(role) if role else None
    if role is None or known is None:
        raise InputError(f"it needs the role {' or '.join(INTERCHANGE_MATRICES)}, to say what its colours are")
    steps = [matrix(np.linalg.inv(INTERCHANGE_MATRICES[role]))]
    if outward := known.getTransform(ocio.COLORSPACE_DIR_FROM_REFERENCE):
        steps.insert(0, outward)
    elif inward := known.getTransform(ocio.COLORSPACE_DIR_TO_REFERENCE):
        steps.insert(0, inverse(inward))
    return known.getReferenceSpaceType(), steps
