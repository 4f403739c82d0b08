"""The registry of networks: the names of `--arch`, of recipes and of checkpoints."""

from collections.abc import Callable
from typing import NamedTuple

from nitlift.models.architectures.agcm import Agcm
from nitlift.models.architectures.csrnet import CsrNet
from nitlift.models.architectures.jsinet import JsiNet
from nitlift.models.architectures.learned_sdr import ABLATIONS, SYNTHESIS, SynthesisNetwork
from nitlift.models.architectures.lsn.published_network import PUBLISHED_LSN, Lsn
from nitlift.models.architectures.lsn_lights.lights_network import LIGHTS_LSN, LOOK_LSN, LightsLsn
from nitlift.models.architectures.retired.origin import MATCHED_LSN, ORIGIN_LSN, OriginLsn
from nitlift.models.architectures.retired.tonal import TONAL, TonalLsn
from nitlift.models.architectures.spatial_lut import SpatialLut
from nitlift.models.network import Network

__all__ = ["ARCHITECTURES", "LIGHTS_LSN", "PHOTO_PARTS", "PUBLISHED_LSN", "Architecture", "stored_name"]

_OBJECTIVES = "nitlift.models.training.objectives"
PHOTO_PARTS = ("teacher", "lights")
"""The parts that learn from labelled photographs. All others learn from HDR."""


class Architecture(NamedTuple):
    label: str
    build: Callable[[str], Network]
    """Given the architecture's name."""
    objective: str = f"{_OBJECTIVES}.base:Objective"
    """The class that trains it. It is named and not imported, so that converting loads no trainer."""
    recipe: str = "whole"
    """The bundled one that trains it, unless another is named."""
    parts: tuple[str, ...] = ("whole",)
    """What a stage may train. Empty if it is retired: training then starts `lsn-lights` from its curve."""
    makes_sdr: bool = False


_LIGHTS = Architecture(
    "LSN with lights",
    LightsLsn,
    f"{_OBJECTIVES}.lsn_lights:LightsLsnObjective",
    "default",
    ("curve", "origins", *PHOTO_PARTS),
)
ARCHITECTURES = {
    LIGHTS_LSN: _LIGHTS,
    LOOK_LSN: _LIGHTS._replace(label="A matched look"),
    PUBLISHED_LSN: Architecture("LSN", Lsn, f"{_OBJECTIVES}.lsn_objective:LsnObjective"),
    ORIGIN_LSN: Architecture("LSN by origin", OriginLsn, parts=()),
    MATCHED_LSN: Architecture("A matched look", OriginLsn, parts=()),
    TONAL: Architecture("LSN", TonalLsn, parts=()),
    "agcm": Architecture("AGCM", Agcm),
    "csrnet": Architecture("CSRNet", CsrNet),
    "spatial-lut": Architecture("Spatial-aware 3D LUT", SpatialLut),
    "jsinet": Architecture("JSI-Net", JsiNet),
    **dict.fromkeys(
        (SYNTHESIS, *ABLATIONS),
        Architecture(
            "SDR synthesis network",
            SynthesisNetwork,
            f"{_OBJECTIVES}.learned_sdr:SynthesisObjective",
            SYNTHESIS,
            makes_sdr=True,
        ),
    ),
}


def stored_name(architecture: str) -> str:
    """Users call the published network `lsn-published`, as `--model lsn` is another network. Files call it `lsn`."""
    return PUBLISHED_LSN if architecture == "lsn-published" else architecture
