"""The registry of networks: the names of `--arch`, of recipes and of checkpoints."""

from collections.abc import Callable
from typing import NamedTuple

from nitlift.models.architectures.agcm import Agcm
from nitlift.models.architectures.csrnet import CsrNet
from nitlift.models.architectures.jsinet import JsiNet
from nitlift.models.architectures.learned_sdr import ABLATIONS, SYNTHESIS, SynthesisNetwork
from nitlift.models.architectures.lsn.network import TONAL, Lsn
from nitlift.models.architectures.lsn_origin.network import MATCHED_LSN, ORIGIN_LSN, MatchedLsn, OriginLsn
from nitlift.models.architectures.spatial_lut import SpatialLut
from nitlift.models.network import Network

_OBJECTIVES = "nitlift.models.training.objectives"


class Architecture(NamedTuple):
    label: str
    build: Callable[[str], Network]
    """Given the architecture's name."""
    objective: str = f"{_OBJECTIVES}.base:Objective"
    """The class that trains it. It is named and not imported, so that converting loads no trainer."""
    recipe: str = "whole"
    """The bundled one that trains it, unless another is named."""
    parts: tuple[str, ...] = ("whole",)
    """What a stage may train. Empty if its checkpoints still run but it is not trained."""
    makes_sdr: bool = False


ARCHITECTURES = {
    ORIGIN_LSN: Architecture(
        "LSN by origin",
        OriginLsn,
        f"{_OBJECTIVES}.lsn_origin:OriginLsnObjective",
        "default",
        ("curve", "highlights", "origins"),
    ),
    MATCHED_LSN: Architecture("A matched look", MatchedLsn, parts=()),
    "lsn": Architecture("LSN", Lsn, f"{_OBJECTIVES}.lsn:LsnObjective"),
    TONAL: Architecture("LSN", Lsn, parts=()),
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
