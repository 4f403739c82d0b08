"""The weights of `lsn-origin`. Its three parts train apart, and `model.py` puts them to work."""

import torch
from torch import Tensor

from nitlift.models.architectures.lsn_origin.bright import BrightBranch
from nitlift.models.architectures.lsn_origin.classifier import Classifier
from nitlift.models.architectures.lsn_origin.curve import Curve
from nitlift.models.draft import BAKED_SIZE
from nitlift.models.network import Network

ORIGIN_LSN, MATCHED_LSN = "lsn-origin", "lsn-matched"


class OriginLsn(Network):
    overview_size = None

    def __init__(self, architecture: str = ORIGIN_LSN) -> None:
        super().__init__(architecture)
        self.curve, self.highlights, self.origins = Curve(), BrightBranch(), Classifier()

    def initialise(self) -> None:
        self.highlights.unet.initialise()


class MatchedLsn(OriginLsn):
    """A look from `nitlift match`: the weights that it started from, and the table that stands in for their curve."""

    def __init__(self, architecture: str = MATCHED_LSN) -> None:
        super().__init__(architecture)
        self.table: Tensor
        self.headroom: Tensor
        self.register_buffer("table", torch.zeros(BAKED_SIZE, BAKED_SIZE, BAKED_SIZE, 3))
        self.register_buffer("headroom", torch.ones(()))

    @classmethod
    def of(cls, network: OriginLsn, table: Tensor, headroom: float) -> "MatchedLsn":
        matched = cls()
        matched.load_state_dict(network.state_dict() | {"table": table, "headroom": torch.tensor(headroom)})
        return matched.requires_grad_(False).eval()
