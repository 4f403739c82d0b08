"""The conversion of a still, from the library's torch definitions, in a form that can be traced at any size."""

from typing import Any, cast

import torch
from torch import Tensor

from nitlift.backends.reference import Backend, Treatment
from nitlift.colour.sdr import REC709
from nitlift.colour.transfer import pq_encode
from nitlift.errors import InputError
from nitlift.export.portable import Portable
from nitlift.export.whole_picture import lift_of_still, without_bars
from nitlift.models.catalogue import load_model
from nitlift.models.origins import for_origin
from nitlift.pipeline.lift import excess_by_grey
from nitlift.pipeline.settings import Settings
from nitlift.steps.finish import terms_of
from nitlift.steps.trims import TRIMS, UNDER_THE_PEAK, Trims


class Graph(torch.nn.Module):
    """SDR codes (1, 3, height, width) and the TRIMS, each of shape (1,), to BT.2020 PQ codes.

    A fourth channel is a matte.

    It owns no parameters, so the weights are constants of the trace, and stay float32 if a host casts the module.
    """

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        model = for_origin(load_model(settings.model, raw=settings.raw), settings.origin, settings.model)
        self._settings, self._model = settings, model.draft() if settings.quality == "draft" else model
        try:
            backend = Backend(self._model.traceable())
        except InputError as error:
            raise InputError(f"cannot export {settings.model}: {error}") from error
        self._constant_excess = None if model.has_context else excess_by_grey(backend, {})

    def example(self) -> tuple[Tensor, ...]:
        picture = torch.rand(1, 4, 19, 22, generator=torch.Generator().manual_seed(0))
        return picture, *(torch.tensor([float(getattr(self._settings, name))]) for name in TRIMS)

    def forward(self, sdr: Tensor, *trims: Tensor) -> Tensor:
        with Portable():
            codes = REC709.to_codes(sdr[0, :3].nan_to_num(0))
            matte = torch.cat([torch.zeros_like(codes[:1]), sdr[0, 3:].nan_to_num(0)]).sum(0).clamp(0, 1)
            # A new model for each trace, or one would keep as a constant the table that another had baked.
            backend, settings, terms = Backend(self._model.traceable()), self._settings, None
            debands, finish_limits = settings.deband and not settings.raw, backend.model.finish_limits
            context = backend.analyse(without_bars(codes), debands=debands)
            if not settings.raw:
                excess = excess_by_grey(backend, context) if self._constant_excess is None else self._constant_excess
                lift = cast(float, lift_of_still(codes, excess, finish_limits.area_power))
                terms = terms_of(self._trimmed(trims), settings.gamut, lift, finish_limits)
            return pq_encode(backend.render(codes, Treatment(context, debands, terms, matte)))[None]

    def _trimmed(self, values: tuple[Tensor, ...]) -> Trims:
        """A graph cannot refuse a value, so each is held within its limits."""
        given = zip(TRIMS.items(), values, strict=True)
        held: dict[str, Any] = {name: value[0].clamp(*option.limits or ()) for (name, option), value in given}
        held.update({name: torch.minimum(held[name], held["peak"]) for name in UNDER_THE_PEAK})
        return Trims(**held)
