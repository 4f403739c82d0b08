"""Models that are a 3D LUT: the curve of the default, and the draft of any model."""

from abc import abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor

from nitlift.colour import lut
from nitlift.errors import InputError
from nitlift.kernels.lut_kernels import apply_lut
from nitlift.models.lut_fit import fit_table
from nitlift.models.model import Context, Model, same_context

BAKED_SIZE = 33
_TABLE = "table"
_FITTED_SIZE = 17
_PICTURE_SAMPLES = 1 << 16
_PROBE_SIDE = 256
_PROBE_WEIGHT = 0.02  # of a picture sample: the probe only decides colours that the picture lacks


class LutModel(Model):
    """`apply` is a 3D LUT. A back end may still add light to that, as it does for the default."""

    @abstractmethod
    def table(self, context: Context, device: torch.device | str = "cpu") -> Tensor:
        """The LUT, in the layout of `nitlift.colour.lut`."""

    def apply(self, codes: Tensor, context: Context) -> Tensor:
        return apply_lut(self.table(context, codes.device), codes)

    def draft(self) -> Model:
        return self


class BakedDraft(LutModel):
    """The draft of a model that, given its context, is a function of the pixel."""

    def __init__(self, model: Model, size: int = BAKED_SIZE) -> None:
        self._model, self._size = model, size
        self._latest: tuple[Context, Tensor] | None = None
        self.has_context = model.has_context

    def analyse(self, codes: Tensor) -> Context:
        return self._model.analyse(codes)

    def table(self, context: Context, device: torch.device | str = "cpu") -> Tensor:
        latest = self._latest
        if latest is None or not same_context(context, latest[0]):
            grid_nits = self._model.apply(lut.grid_codes(self._size).to(device), context)
            latest = self._latest = context, lut.table_of(grid_nits)
        return latest[1]

    def traceable(self) -> Model:
        return BakedDraft(self._model.traceable(), self._size)


@dataclass(frozen=True)
class FittedDraft(LutModel):
    """The draft of any other model. The context is a LUT, fitted to the model's output on the analysed picture."""

    model: Model
    has_context = True

    def analyse(self, codes: Tensor) -> Context:
        context = self.model.analyse(codes)
        step = max(1, codes[0].numel() // _PICTURE_SAMPLES) | 1  # odd, so as not to beat with a ripple
        probe = colour_probe().to(codes.device)
        sampled_codes, sampled_nits = (
            torch.cat([picture.flatten(1)[:, ::step], probed.flatten(1)], dim=1).cpu()
            for picture, probed in (
                (codes, probe),
                (self.model.apply(codes, context), self.model.apply(probe, context)),
            )
        )
        weights = torch.full((sampled_codes.shape[1],), _PROBE_WEIGHT)
        from_picture = len(weights) - _PROBE_SIDE**2
        weights[:from_picture] = _PICTURE_SAMPLES / from_picture
        return {_TABLE: fit_table(sampled_codes, sampled_nits, weights, _FITTED_SIZE).to(codes.device)}

    def table(self, context: Context, device: torch.device | str = "cpu") -> Tensor:
        return context[_TABLE]

    def traceable(self) -> Model:
        raise InputError("its draft is fitted to each shot, so only full quality exports")


def colour_probe() -> Tensor:
    """A picture that sweeps the colour cube without an edge for a network to react to."""
    y, x = torch.meshgrid(*[torch.linspace(0, 1, _PROBE_SIDE)] * 2, indexing="ij")
    red, green = ((4 * along % 2 - 1).abs() for along in (x, y))
    return torch.stack([red, green, (4 * y + x) / 5])
