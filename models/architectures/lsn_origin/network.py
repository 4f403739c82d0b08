"""The weights of `lsn-origin`. Its three parts train apart, and `OriginModel` puts them to work."""

from typing import Any

import torch
from torch import Tensor

from nitlift.colour import lut
from nitlift.models.architectures.lsn_origin.bright import BrightBranch
from nitlift.models.architectures.lsn_origin.classifier import Classifier
from nitlift.models.architectures.lsn_origin.curve import Curve
from nitlift.models.architectures.lsn_origin.origin_model import OriginModel
from nitlift.models.draft import BAKED_SIZE
from nitlift.models.model import Latitude
from nitlift.models.network import Network

ORIGIN_LSN, MATCHED_LSN = "lsn-origin", "lsn-matched"


class OriginLsn(Network):
    overview_size = None

    def __init__(self, architecture: str = ORIGIN_LSN) -> None:
        super().__init__(architecture)
        self.curve, self.highlights, self.origins = Curve(), BrightBranch(), Classifier()

    def model(self, **usage: Any) -> OriginModel:
        return OriginModel(self, lut.table_of(self.curve(lut.grid_codes(BAKED_SIZE).to(self.curve.shares.device))))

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

    def model(self, **usage: Any) -> OriginModel:
        return OriginModel(self, self.table, Latitude(is_graded=True), float(self.headroom), takes_origins=False)

    @classmethod
    def of(cls, network: OriginLsn, table: Tensor, headroom: float) -> "MatchedLsn":
        matched = cls()
        matched.load_state_dict(network.state_dict() | {"table": table, "headroom": torch.tensor(headroom)})
        return matched.requires_grad_(False).eval()
