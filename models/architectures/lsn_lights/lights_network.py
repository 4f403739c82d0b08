"""The weights of `lsn-lights`. Its three parts train apart, and `LightsModel` puts them to work."""

from typing import Any

import torch
from torch import Tensor

from nitlift.colour import lut
from nitlift.models.architectures.lsn_lights.classifier import Classifier
from nitlift.models.architectures.lsn_lights.curve import GainCurve
from nitlift.models.architectures.lsn_lights.finder import Finder
from nitlift.models.architectures.lsn_lights.lights_model import GENERIC_LIMITS, GRADED_LIMITS, LightsModel
from nitlift.models.lut_models import BAKED_SIZE, LutModel, colour_probe
from nitlift.models.network import Network

LIGHTS_LSN, LOOK_LSN = "lsn-lights", "lsn-look"


class LightsLsn(Network):
    """A look from `nitlift match` also has `gains`, a LUT that multiplies the curve's."""

    overview_size = None

    def __init__(self, architecture: str = LIGHTS_LSN) -> None:
        super().__init__(architecture)
        self.curve, self.origins, self.lights = GainCurve(), Classifier(), Finder()
        self.gains: Tensor
        self.headroom: Tensor
        if architecture == LOOK_LSN:
            self.register_buffer("gains", torch.ones(BAKED_SIZE, BAKED_SIZE, BAKED_SIZE, 3))
            self.register_buffer("headroom", torch.ones(()))

    def model(self, **usage: Any) -> LightsModel:
        if self.architecture == LOOK_LSN:
            table = self.curve.table() * self.gains
            return LightsModel(table, self.origins, GRADED_LIMITS, float(self.headroom), finder=self.lights)
        return LightsModel(self.curve.table(), self.origins, GENERIC_LIMITS, finder=self.lights)

    def curve_nits(self, codes: Tensor) -> Tensor:
        """What training sees of the curve, for a batch."""
        nits: Tensor = self.curve(codes)
        if self.architecture != LOOK_LSN:
            return nits
        return nits * lut.apply_lut(self.gains, codes.transpose(0, 1)).transpose(0, 1)

    def with_look(self, table: Tensor, headroom: float) -> "LightsLsn":
        look, own = LightsLsn(LOOK_LSN), self.curve.table()
        gains = torch.where(own > 0, table / own, 1)
        look.load_state_dict(self.state_dict() | {"gains": gains, "headroom": torch.tensor(headroom)})
        return look.requires_grad_(False).eval()

    def take_curve(self, other: Network, **usage: Any) -> "LightsLsn":
        """These lights with the curve of a retired network. One that is not of today's form becomes a look."""
        own = self.state_dict()
        self.load_state_dict(own | {name: value for name, value in other.state_dict().items() if name in own})
        draft = other.model(**usage).draft()
        assert isinstance(draft, LutModel)
        if draft.takes_origins:
            return self
        table = lut.table_of(draft.apply(lut.grid_codes(BAKED_SIZE), draft.analyse(colour_probe())))
        return self.with_look(table, self.model().with_table(table).headroom)
