"""The registry of networks: the names of `--arch`, of recipes and of checkpoints."""

from collections.abc import Callable
from typing import NamedTuple

from nitlift.models.architectures.agcm import Agcm
from nitlift.models.architectures.csrnet import CsrNet
from nitlift.models.architectures.jsinet import JsiNet
from nitlift.models.architectures.learned_sdr.network import ABLATIONS, SYNTHESIS, SynthesisNetwork
from nitlift.models.architectures.lsn.network import TONAL, Lsn
from nitlift.models.architectures.lsn_origin.network import MATCHED_LSN, ORIGIN_LSN, MatchedLsn, OriginLsn
from nitlift.models.architectures.spatial_lut import SpatialLut
from nitlift.models.network import Network


class Architecture(NamedTuple):
    label: str
    build: Callable[[str], Lsn | Network]
    """Given the architecture's name."""
    recipe: str = "whole"
    """The bundled one that trains it, unless another is named."""
    parts: tuple[str, ...] = ("whole",)
    """What a stage may train. None, if its checkpoints still run but it is not trained."""
    makes_sdr: bool = False


ARCHITECTURES = {
    ORIGIN_LSN: Architecture("LSN by origin", OriginLsn, "default", ("curve", "highlights", "origins")),
    MATCHED_LSN: Architecture("A matched look", MatchedLsn, parts=()),
    "lsn": Architecture("LSN", Lsn),
    TONAL: Architecture("LSN", Lsn, parts=()),
    "agcm": Architecture("AGCM", Agcm),
    "csrnet": Architecture("CSRNet", CsrNet),
    "spatial-lut": Architecture("Spatial-aware 3D LUT", SpatialLut),
    "jsinet": Architecture("JSI-Net", JsiNet),
    **dict.fromkeys(
        (SYNTHESIS, *ABLATIONS), Architecture("SDR synthesis network", SynthesisNetwork, SYNTHESIS, makes_sdr=True)
    ),
}
