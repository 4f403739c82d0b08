"""One frame's way from SDR codes to nits, by the torch definitions. The other back ends replace steps with kernels."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor

from nitlift.colour import lut
from nitlift.models.cues import cues_of, reduced, working_size
from nitlift.models.draft import Draft
from nitlift.models.model import Context, Model
from nitlift.steps.fine_detail import block_evidence, detail_share, evidence, with_detail
from nitlift.steps.finish import Terms, finish
from nitlift.steps.highlights import enlarged, gain_codes, relit
from nitlift.steps.smoothing import DEBANDING, DEGRAINING, Smoothing, smoothed

Result = TypeVar("Result")


class Treatment(NamedTuple):
    """All that is done to one frame, besides the model."""

    context: Context
    debands: bool
    terms: Terms | None
    """The finish stage's terms, or None to skip that stage."""
    matte: Tensor | None = None


class Backend:
    device = "cpu"

    def __init__(self, model: Model) -> None:
        self.model = model

    def run(self, step: Callable[["Backend"], Result]) -> Result:
        """`step` is given this back end; and then the CPU's, if this one runs out of memory."""
        return step(self)

    def placed(self, context: Context) -> Context:
        """The context, on the device of this back end's model."""
        return context

    def analyse(self, codes: Tensor, *, debands: bool) -> Context:
        return self.model.analyse(self._model_input(codes, debands))

    def render(self, codes: Tensor, treatment: Treatment) -> Tensor:
        context, debands, terms, matte = treatment
        seen = self._model_input(codes, debands)
        if self.model.has_highlights:
            read_at = self.each_pixel(gain_codes)(seen, self.smoothed(codes, DEGRAINING))
            stops = enlarged(self.stops(codes), codes)
            nits = self.each_pixel(relit)(seen, read_at, self.applied(read_at, context), stops)
        else:
            nits = self.applied(seen, context)
        return nits.nan_to_num(0) if terms is None else self.finish(codes, nits, matte, terms)

    def applied(self, codes: Tensor, context: Context) -> Tensor:
        if isinstance(self.model, Draft):
            return lut.apply_lut(self.model.table(context, codes.device), codes)
        return self.model.apply(codes, context)

    def each_pixel(self, definition: Callable[..., Tensor]) -> Callable[..., Tensor]:
        return definition

    def smoothed(self, codes: Tensor, smoothing: Smoothing) -> Tensor:
        return smoothed(codes, smoothing)

    def debanded(self, codes: Tensor) -> Tensor:
        smooth, detail = self.smoothed(codes, DEBANDING), self.detail(codes)
        return smooth if detail is None else self.each_pixel(with_detail)(smooth, codes, enlarged(detail, codes))

    def detail(self, codes: Tensor) -> Tensor | None:
        """A coarse map of what debanding must leave. A back end that sees it to be all zero may give None."""
        return detail_share(block_evidence(codes, self.each_pixel(evidence)))

    def cues(self, codes: Tensor) -> Tensor:
        """The bright branch's cues, at its working size."""
        size = torch.stack([torch.as_tensor(side) for side in codes.shape[-2:]])
        return reduced(self.each_pixel(cues_of)(codes), size, working_size(size))

    def stops(self, codes: Tensor) -> Tensor:
        """The bright branch's coarse map of the light to add."""
        return self.model.stops(self.cues(codes))

    def finish(self, codes: Tensor, model_nits: Tensor, matte: Tensor | None, terms: Terms) -> Tensor:
        return finish(codes, model_nits, matte, terms)

    def _model_input(self, codes: Tensor, debands: bool) -> Tensor:
        return self.debanded(codes) if debands else codes.clamp(0, 1)
