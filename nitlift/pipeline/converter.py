"""Settings and a model, ready to give frames their looks and render them."""

from copy import copy
from dataclasses import dataclass, replace

from torch import Tensor

from nitlift.backends.choice import backends_for
from nitlift.backends.reference import Treatment
from nitlift.colour.ycbcr import YCbCrPicture
from nitlift.media.bars import without_bars
from nitlift.models.catalogue import load_model
from nitlift.models.lights import Sight, pooled
from nitlift.models.model import Context, Model, same_context
from nitlift.models.origins import for_origin
from nitlift.pipeline.lift import eased_lift, excess_by_grey
from nitlift.pipeline.settings import Settings
from nitlift.pipeline.survey import survey
from nitlift.steps.finish import Terms, terms_of


@dataclass(frozen=True)
class Look:
    """All that a frame's pixels depend on besides the settings and the frame itself."""

    context: Context
    lift: float
    lights: Tensor | None = None
    """The record of the frame's added light. Without one, the frame's lights are judged alone."""
    sight: Sight | None = None
    """Spares the render from looking at the frame again. It must be dropped for any other picture."""
    stops: Tensor | None = None
    """The same, for a model that has `frame_stops` in place of a sight."""


class Converter:
    """Pictures are (3, height, width) finite SDR codes, on the CPU or on `device`. Looks are on the CPU."""

    def __init__(self, settings: Settings, model: Model | None = None) -> None:
        """`model` stands in for the one that the settings name."""
        self.settings = settings
        named = model or load_model(settings.model, raw=settings.raw, fast=settings.precision == "fast")
        full = for_origin(named, settings.origin, settings.model)
        self._finish_limits, is_draft = full.finish_limits, settings.quality == "draft"
        self.cpu, self._backend = backends_for(full, settings.device, self._terms(1.0), draft=is_draft)
        self.model, self.device = self.cpu.model, self._backend.device
        self._latest_excess: tuple[Context, Tensor] | None = None

    @property
    def has_one_pass(self) -> bool:
        """Whether a frame is rendered on the CPU with no picture between its steps."""
        return self.device == "cpu" and self.cpu.has_one_pass and not self.settings.raw

    def with_settings(self, settings: Settings) -> "Converter":
        """The same model at the same quality, with other trims. It loads nothing."""
        trimmed = copy(self)
        trimmed.settings = settings
        return trimmed

    def analyse(self, codes: Tensor) -> Context:
        if not self.model.has_context:
            return {}
        return self._backend.run(lambda backend: backend.analyse(without_bars(codes), debands=self._debands))

    def look(self, context: Context, histograms: Tensor, index: int) -> Look:
        """The look of frame `index` among the surveyed frames of its shot."""
        if self.settings.raw:
            return Look(context, 1.0)
        latest = self._latest_excess  # most frames have the context of the one before
        if latest is None or not same_context(context, latest[0]):
            excess = self._backend.run(lambda backend: excess_by_grey(backend, context))
            latest = self._latest_excess = context, excess
        return Look(context, eased_lift(histograms, index, latest[1], self._finish_limits))

    def look_of_still(self, codes: Tensor) -> Look:
        return self.look(self.analyse(codes), survey(codes).histogram[None], 0)

    def overview(self, picture: Tensor | YCbCrPicture) -> Tensor:
        """It is made where the picture is."""
        if isinstance(picture, Tensor) and not picture.is_cpu:
            return self._backend.run(lambda backend: backend.overview(picture))
        return self.cpu.overview(picture)

    def sight(self, overview: Tensor) -> Sight:
        """Its votes are on the CPU, to be pooled."""
        sight = self._backend.run(lambda backend: backend.sight(overview))
        return sight._replace(votes=sight.votes.cpu())

    def recorded(self, look: Look, codes: Tensor) -> Look:
        """The look of a still, with the record that the way back to SDR needs."""
        if not self.model.finds_lights:
            stops = self.model.frame_stops(codes := codes.cpu())
            return replace(look, lights=self.model.frame_record(codes, stops), stops=stops)
        sight = self.sight(self.overview(codes))
        return replace(look, lights=pooled([sight.votes]), sight=sight)

    def render(self, codes: Tensor, look: Look, matte: Tensor | None = None) -> Tensor:
        """BT.2020 nits. They stay on the GPU if the codes were there, and it has not run out of memory."""
        return self._backend.run(lambda backend: backend.render(codes, self.treatment(look, matte)))

    def render_still(self, codes: Tensor, matte: Tensor | None = None) -> Tensor:
        """`render`, with the picture's own look."""
        is_network = self.device == "cpu" and not (self.cpu.has_one_pass or self.model.has_highlights)
        if not (is_network and self.model.has_context and without_bars(codes).shape == codes.shape):
            return self.render(codes, self.look_of_still(codes), matte)
        context, nits = self.cpu.applied_alone(codes, debands=self._debands)
        look = self.look(context, survey(codes).histogram[None], 0)
        return self.cpu.finished(codes, nits, None, self.treatment(look, matte))

    @property
    def _debands(self) -> bool:
        return self.settings.deband and not self.settings.raw

    def _terms(self, lift: float) -> Terms | None:
        return None if self.settings.raw else terms_of(self.settings, self.settings.gamut, lift, self._finish_limits)

    def treatment(self, look: Look, matte: Tensor | None) -> Treatment:
        return Treatment(
            look.context, self._debands, self._terms(look.lift), matte, look.lights, look.sight, look.stops
        )
