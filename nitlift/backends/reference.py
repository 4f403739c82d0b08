"""One frame's way from SDR codes to nits, by the torch definitions. The other back ends replace steps with kernels."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from torch import Tensor

from nitlift.colour import lut
from nitlift.models.lights import Sight, pooled, rim_chroma, stops_in
from nitlift.models.lut_models import LutModel
from nitlift.models.model import Context, Model
from nitlift.models.overview import overview_of
from nitlift.steps.fine_detail import block_evidence, detail_share, evidence, with_detail
from nitlift.steps.finish import Terms, finish
from nitlift.steps.highlights import enlarged, gain_codes, relit
from nitlift.steps.smoothing import DEBANDING, DEGRAINING, Smoothing, smoothed
from nitlift.steps.trims import Trims

StepResult = TypeVar("StepResult")


class Treatment(NamedTuple):
    """All that is done to one frame, besides the model."""

    context: Context
    debands: bool
    terms: Terms | None
    """The finish stage's terms, or None to skip that stage."""
    matte: Tensor | None = None
    lights: Tensor | None = None
    """The record of the frame's lights, pooled over its neighbours. Without one, the frame is a still."""
    sight: Sight | None = None
    """The frame's own, if it is known already."""
    stops: Tensor | None = None
    """The frame's `frame_stops`, if they are known already."""


class Backend:
    device = "cpu"

    def __init__(self, model: Model) -> None:
        self.model = model

    def run(self, step: Callable[["Backend"], StepResult]) -> StepResult:
        """`step` is given this back end; and then the CPU's, if this one runs out of memory."""
        return step(self)

    def placed(self, context: Context) -> Context:
        """The context, on the device of this back end's model."""
        return context

    def analyse(self, codes: Tensor, *, debands: bool) -> Context:
        return self.model.analyse(self._model_input(codes, debands))

    def render(self, codes: Tensor, treatment: Treatment) -> Tensor:
        seen, tint = self._model_input(codes, treatment.debands), None
        if self.model.has_highlights:
            read_at = self.each_pixel(gain_codes)(seen, self.smoothed(codes, DEGRAINING))
            maps = [enlarged(each, codes) for each in self.light_maps(codes, treatment)]
            nits, tint = self.lit(seen, read_at, maps, treatment)
        else:
            nits = self.applied(seen, treatment.context)
        return self.finished(codes, nits, tint, treatment)

    def applied_alone(self, codes: Tensor, *, debands: bool) -> tuple[Context, Tensor]:
        """`analyse`, and the model's nits with that context."""
        return self.model.apply_alone(self._model_input(codes, debands))

    def finished(self, codes: Tensor, nits: Tensor, tint: Tensor | None, treatment: Treatment) -> Tensor:
        terms = treatment.terms
        return nits.nan_to_num(0) if terms is None else self.finish(codes, nits, treatment.matte, tint, terms)

    def lit(self, seen: Tensor, read_at: Tensor, maps: list[Tensor], treatment: Treatment) -> tuple[Tensor, Tensor]:
        """The curve's nits with the added light, and the tint. `maps` have the picture's size."""
        trims = treatment.terms or Trims()
        added = self.each_pixel(self.model.added_light)(read_at, *maps, 1.0 * trims.lights, 1.0 * trims.peak)
        return self.each_pixel(relit)(seen, read_at, self.applied(read_at, treatment.context), added[:1]), added[1:]

    def light_maps(self, codes: Tensor, treatment: Treatment) -> list[Tensor]:
        """The coarse maps that the model's `added_light` takes."""
        if not self.model.finds_lights:
            return [self.model.frame_stops(codes) if treatment.stops is None else treatment.stops.to(codes.device)]
        sight = treatment.sight or self.sight(self.overview(codes))
        record = pooled([sight.votes]) if treatment.lights is None else treatment.lights
        stops = (stops_in(record) * self.model.headroom).to(sight.rim.device)
        return [stops, self.each_pixel(rim_chroma)(sight.rim), sight.graphics]

    def overview(self, codes: Tensor) -> Tensor:
        return overview_of(codes)

    def sight(self, overview: Tensor) -> Sight:
        return self.model.sight(overview)

    def applied(self, codes: Tensor, context: Context) -> Tensor:
        if isinstance(self.model, LutModel):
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

    def finish(
        self, codes: Tensor, model_nits: Tensor, matte: Tensor | None, tint: Tensor | None, terms: Terms
    ) -> Tensor:
        return finish(codes, model_nits, matte, tint, terms)

    def _model_input(self, codes: Tensor, debands: bool) -> Tensor:
        return self.debanded(codes) if debands else codes.clamp(0, 1)
