"""`lsn-origin` and `lsn-matched`, of release 0.2.0: today's curve, with light added to whatever clipped."""

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn import functional

from nitlift.colour.primaries import BT709_LUMA, luminance
from nitlift.colour.ramps import smoothstep
from nitlift.models.architectures.lsn_lights.classifier import Classifier
from nitlift.models.architectures.lsn_lights.curve import GainCurve
from nitlift.models.architectures.lsn_lights.lights_model import CurveModel
from nitlift.models.architectures.retired.origin_branch import MOST_STOPS, BrightBranch, cues_of
from nitlift.models.architectures.retired.origin_pooling import NEARNESS
from nitlift.models.lut_models import BAKED_SIZE
from nitlift.models.model import FinishLimits, Model
from nitlift.models.network import Network

ORIGIN_LSN, MATCHED_LSN = "lsn-origin", "lsn-matched"
_CELLS = (9, 16)
_STEPS_A_STOP = 100
_LEAST_LIT_SHARE = 1e-4
_MARGIN_STOPS = 0.008  # half a code at white: to err on this side keeps clipped pixels clipped


class OriginLsn(Network):
    overview_size = None

    def __init__(self, architecture: str = ORIGIN_LSN) -> None:
        super().__init__(architecture)
        self.curve, self.highlights, self.origins = GainCurve(), BrightBranch(), Classifier()
        self.table: Tensor
        self.headroom: Tensor
        if architecture == MATCHED_LSN:
            self.register_buffer("table", torch.zeros(BAKED_SIZE, BAKED_SIZE, BAKED_SIZE, 3))
            self.register_buffer("headroom", torch.ones(()))

    def model(self, **usage: Any) -> "OriginModel":
        if self.architecture == MATCHED_LSN:
            finish_limits = FinishLimits(is_graded=True)
            return OriginModel(self.table, self.origins, finish_limits, float(self.headroom), branch=self.highlights)
        return OriginModel(self.curve.table(), self.origins, FinishLimits(area_power=4), branch=self.highlights)


@dataclass(frozen=True, kw_only=True)
class OriginModel(CurveModel):
    branch: BrightBranch
    room_stops: ClassVar[float] = MOST_STOPS

    def frame_stops(self, codes: Tensor, record: Tensor | None = None) -> Tensor:
        cues = cues_of(codes)
        stops = self.branch.forward(cues[None])[0] * self.headroom
        if record is None:
            return stops
        means, lit = _cells(cues, stops)
        weights = (lit + _LEAST_LIT_SHARE) * (record > 0)
        missing = ((record.float() - 1) / _STEPS_A_STOP - _MARGIN_STOPS - means) * weights
        missing, weights = functional.interpolate(
            torch.stack([missing, weights])[None], stops.shape[1:], mode="bilinear"
        )[0]
        return torch.clamp_min(stops + missing / (weights + 1e-9), 0) * record.any()

    def frame_record(self, codes: Tensor, stops: Tensor) -> Tensor:
        """For each cell, one more than the mean stops of its near-clipped pixels, in steps; or 0 if it has none."""
        stops, lit = _cells(cues_of(codes), stops)
        return ((1 + (stops * _STEPS_A_STOP).round()).clamp(1, 255) * (lit > _LEAST_LIT_SHARE)).byte()

    @staticmethod
    def added_light(codes: Tensor, stops: Tensor, lights: float, peak_nits: float) -> Tensor:
        whiteness = smoothstep(luminance(codes, BT709_LUMA), 0.84, 1.0)
        added = stops * smoothstep(codes.amax(-3, keepdim=True), 0.9, 0.99) * (0.4 + 0.6 * whiteness) * lights
        return torch.cat([added, torch.zeros_like(added), torch.zeros_like(added)], dim=-3)

    def on_gpu(self, *, for_draft: bool) -> Model:
        return replace(self, branch=deepcopy(self.branch).to("cuda"), curve_table=self.curve_table.to("cuda"))


def _cells(cues: Tensor, stops: Tensor) -> tuple[Tensor, Tensor]:
    """The mean stops of each cell's near-clipped pixels, and their share of it."""
    lit = cues[NEARNESS].square()
    stops = functional.interpolate(stops[None], lit.shape, mode="bilinear")[0, 0]
    total, share = functional.adaptive_avg_pool2d(torch.stack([stops * lit, lit]), _CELLS)
    return total / (share + 1e-9), share
