"""A formula as a model."""

from dataclasses import dataclass

import torch
from torch import Tensor

from nitlift.models.draft import BakedDraft
from nitlift.models.model import Context, Latitude, Model
from nitlift.tonemap.upconvert import UpConverter

_BAND_PIXELS = 1 << 18  # keeps a formula's temporaries in the cache
_LUT_SIZE = 65


@dataclass(frozen=True)
class ClosedForm:
    curve: UpConverter
    has_context = False
    latitude = Latitude()

    def analyse(self, codes: Tensor) -> Context:
        return {}

    def apply(self, codes: Tensor, context: Context) -> Tensor:
        bands = torch.split(codes, max(1, _BAND_PIXELS // codes.shape[-1]), dim=-2)
        return torch.cat([self.curve.to_nits(band) for band in bands], dim=-2)

    def draft(self) -> Model:
        return BakedDraft(self, _LUT_SIZE)
