"""The trims: numbers that may change with each shot or frame, and need no new analysis or kernel.

A field here is a flag, a keyword, a node's slider, a key of shot files, a column of farm lists, an argument of the
kernels and an input of the export. Its formula, in the finish stage, reads it from `terms`.
"""

from dataclasses import dataclass
from typing import Annotated

from nitlift.steps.option import Option, options_of


@dataclass(frozen=True)
class Trims:
    white: Annotated[
        float,
        Option("the level that SDR white is mapped to, before light is added", "NITS", (48, 1000), slider=(100, 400)),
    ] = 203.0
    peak: Annotated[
        float,
        Option(
            "the brightest level, which highlights approach and never pass", "NITS", (100, 10000), slider=(400, 4000)
        ),
    ] = 1000.0
    strength: Annotated[float, Option("mixes direct mapping, at 0, with the full conversion, at 1", "0..1", (0, 1))] = (
        1.0
    )
    saturation: Annotated[float, Option("scales the strength of colours, and keeps their hue", "0..2", (0, 2))] = 1.0
    # Within these limits no mix of the three reverses the order of tones.
    highlights: Annotated[float, Option("raises or lowers white and all above it", "STOPS", (-1, 1))] = 0.0
    midtones: Annotated[float, Option("raises or lowers mid-tones and skin", "STOPS", (-1, 1))] = 0.0
    shadows: Annotated[float, Option("raises or lowers shadows, and leaves black", "STOPS", (-2, 2))] = 0.0
    graphics: Annotated[
        float,
        Option(
            "the level of white inside the matte; 0 makes it follow the white setting",
            "NITS",
            (0, 1000),
            slider=(0, 400),
        ),
    ] = 0.0
    lights: Annotated[
        float, Option("scales the light added to lamps, fire, sky and glints; 0 adds none", "0..2", (0, 2))
    ] = 1.0
    wide_colour: Annotated[float, Option("moves saturated colours towards the gamut's edge", "0..1", (0, 1))] = 0.0


TRIMS = options_of(Trims)
UNDER_THE_PEAK = ("white", "graphics")
