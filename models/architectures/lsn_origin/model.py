"""`lsn-origin` in use: a LUT for the origin, and at full quality the bright branch."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from nitlift.colour import lut
from nitlift.colour.transfer import BT1886_GAMMA
from nitlift.models.architectures.lsn_origin.bright import MOST_STOPS
from nitlift.models.architectures.lsn_origin.network import MatchedLsn, OriginLsn
from nitlift.models.architectures.lsn_origin.operations import DEFINED, Operations
from nitlift.models.draft import BAKED_SIZE, Draft
from nitlift.models.model import Context, Latitude, Model

# Its whites are true levels, so only a frame that is nearly all bright is held down.
_GENERIC_LATITUDE = Latitude(area_power=4)
_NAMED_LATITUDE = _GENERIC_LATITUDE._replace(chroma_ratios=(0.3, 8.0), hue_degrees=(45.0, 45.0))


@dataclass(frozen=True)
class OriginModel(Draft):
    """`apply` is the curve alone. A back end adds the `stops`, which depend on the whole frame."""

    network: OriginLsn
    curve_table: Tensor
    latitude: Latitude = _GENERIC_LATITUDE
    headroom: float = 1.0
    """The share of the bright branch's stops that the curve leaves room for."""
    has_highlights: bool = True
    has_context = False

    @classmethod
    def generic(cls, network: OriginLsn) -> "OriginModel":
        """With the network's own curve: the generic one, or a matched look."""
        if isinstance(network, MatchedLsn):
            return cls(network, network.table, Latitude(is_graded=True), float(network.headroom))
        grid = lut.grid_codes(BAKED_SIZE).to(network.curve.shares.device)
        return cls(network, lut.table_of(network.curve(grid)))

    def with_table(self, table: Tensor) -> "OriginModel":
        """With the inverse of a named origin in place of the generic curve."""
        stops_above = BT1886_GAMMA * math.log2(table[-1, -1, -1].mean() / self.curve_table[-1, -1, -1].mean())
        headroom = min(1, max(0, 1 - stops_above / MOST_STOPS))
        return replace(self, curve_table=table, latitude=_NAMED_LATITUDE, headroom=headroom)

    def analyse(self, codes: Tensor) -> Context:
        return {}

    def table(self, context: Context, device: torch.device | str = "cpu") -> Tensor:
        return self.curve_table

    def stops(self, cues: Tensor, operations: Operations = DEFINED) -> Tensor:
        """A coarse (height, width) map of the light to add, from a frame's cues at the working size."""
        stops: Tensor = self.network.highlights(cues[None], operations)[0, 0] * self.headroom
        return stops

    def draft(self) -> Model:
        return replace(self, has_highlights=False)
