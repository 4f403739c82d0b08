"""`lsn-origin` in use: a LUT for the origin, and at full quality the bright branch."""

import math
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from nitlift.colour.transfer import BT1886_GAMMA
from nitlift.models.architectures.lsn_origin.bright import MOST_STOPS
from nitlift.models.draft import Draft
from nitlift.models.model import Context, Latitude, Model
from nitlift.models.operations import DEFINED, Operations

if TYPE_CHECKING:
    from nitlift.models.architectures.lsn_origin.network import OriginLsn

# Its whites are true levels, so only a frame that is nearly all bright is held down.
_GENERIC_LATITUDE = Latitude(area_power=4)
_NAMED_LATITUDE = _GENERIC_LATITUDE._replace(chroma_ratios=(0.3, 8.0), hue_degrees=(45.0, 45.0))


@dataclass(frozen=True)
class OriginModel(Draft):
    """`apply` is the curve alone. A back end adds the `stops`, which depend on the whole frame."""

    network: "OriginLsn"
    curve_table: Tensor
    latitude: Latitude = _GENERIC_LATITUDE
    headroom: float = 1.0
    """The share of the bright branch's stops that the curve leaves room for."""
    has_highlights: bool = True
    takes_origins: bool = True

    def with_table(self, table: Tensor) -> "OriginModel":
        stops_above = BT1886_GAMMA * math.log2(table[-1, -1, -1].mean() / self.curve_table[-1, -1, -1].mean())
        headroom = min(1, max(0, 1 - stops_above / MOST_STOPS))
        return replace(self, curve_table=table, latitude=_NAMED_LATITUDE, headroom=headroom)

    def origin_log_chances(self, statistics: Tensor) -> Tensor:
        return self.network.origins.forward(statistics)

    def table(self, context: Context, device: torch.device | str = "cpu") -> Tensor:
        return self.curve_table

    def stops(self, cues: Tensor, operations: Operations = DEFINED) -> Tensor:
        if not self.headroom:
            return cues.new_zeros(1, 1)
        return self.network.highlights.forward(cues[None], operations)[0, 0] * self.headroom

    def draft(self) -> Model:
        return replace(self, has_highlights=False)

    def on_gpu(self, *, for_draft: bool) -> Model:
        return replace(self, network=deepcopy(self.network).to("cuda"), curve_table=self.curve_table.to("cuda"))

    def traceable(self) -> Model:
        return self
