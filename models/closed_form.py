"""A formula as a model."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from nitlift.kernels.per_pixel import derived
from nitlift.models.lut_models import BakedDraft
from nitlift.models.model import Context, Model
from nitlift.tonemap.upconvert import UpConverter

_BAND_PIXELS = 1 << 18  # keeps a formula's temporaries in the cache
_LUT_SIZE = 65


@dataclass(frozen=True)
class ClosedForm(Model):
    curve: UpConverter

    def apply(self, codes: Tensor, context: Context) -> Tensor:
        bands = torch.split(codes, max(1, _BAND_PIXELS // codes.shape[-1]), dim=-2)
        return torch.cat([self.curve.to_nits(band) for band in bands], dim=-2)

    def draft(self) -> Model:
        return BakedDraft(self, _LUT_SIZE)

    def on_gpu(self, *, for_draft: bool) -> Model:
        return ClosedForm(replace(self.curve, to_nits=derived(self.curve.to_nits)))
