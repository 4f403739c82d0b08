"""`lsn-lights` in use: a LUT for the origin, and at full quality the lights."""

import math
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import torch
from torch import Tensor

from nitlift.colour.transfer import BT1886_GAMMA
from nitlift.models.architectures.lsn_lights.classifier import Classifier
from nitlift.models.architectures.lsn_lights.finder import Finder
from nitlift.models.architectures.lsn_lights.folding import folded
from nitlift.models.lights import LAMP_STOPS, Sight, sight_from
from nitlift.models.lut_models import LutModel
from nitlift.models.model import Context, FinishLimits, Model

# The curve's whites are true levels, so only a frame that is nearly all bright is held down.
GENERIC_LIMITS = FinishLimits(area_power=4, looks_ahead=False)
GRADED_LIMITS = FinishLimits(is_graded=True, looks_ahead=False)


@dataclass(frozen=True)
class CurveModel(LutModel):
    """`apply` is the curve alone. A back end adds the light, which depends on the whole frame."""

    curve_table: Tensor
    classifier: Classifier
    finish_limits: FinishLimits = GENERIC_LIMITS
    headroom: float = 1.0
    has_highlights: bool = True
    room_stops: ClassVar[float]
    """No light is added to a curve whose white is this far above that of the model's own."""

    @property
    def takes_origins(self) -> bool:  # type: ignore[override]
        return not self.finish_limits.is_graded

    def with_table(self, table: Tensor) -> Self:
        stops_above = BT1886_GAMMA * math.log2(table[-1, -1, -1].mean() / self.curve_table[-1, -1, -1].mean())
        finish_limits = self.finish_limits._replace(chroma_ratios=(0.3, 8.0), hue_degrees=(45.0, 45.0))
        headroom = min(1, max(0, 1 - stops_above / self.room_stops))
        return replace(self, curve_table=table, finish_limits=finish_limits, headroom=headroom)

    def origin_log_chances(self, statistics: Tensor) -> Tensor:
        return self.classifier.forward(statistics)

    def table(self, context: Context, device: torch.device | str = "cpu") -> Tensor:
        return self.curve_table

    def draft(self) -> Model:
        return replace(self, has_highlights=False)

    def traceable(self) -> Model:
        return self


@dataclass(frozen=True, kw_only=True)
class LightsModel(CurveModel):
    finder: Finder
    room_stops: ClassVar[float] = 0.8 * LAMP_STOPS  # such a curve is steep already, and has restored most of the light

    @property
    def finds_lights(self) -> bool:  # type: ignore[override]
        return self.has_highlights

    @cached_property
    def _folded(self) -> Finder:
        return folded(self.finder)

    def sight(self, overview: Tensor) -> Sight:
        logits = self._folded.forward(overview[None])
        return sight_from(overview[None], logits.kinds, logits.graphics)

    def traceable(self) -> Model:
        _ = self._folded  # now, as a trace cannot follow the folding
        return self

    def on_gpu(self, *, for_draft: bool) -> Model:
        finder = self.finder if for_draft else deepcopy(self.finder).to("cuda")
        return replace(self, finder=finder, curve_table=self.curve_table.to("cuda"))
