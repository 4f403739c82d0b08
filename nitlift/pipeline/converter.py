"""One frame's way from SDR codes to nits."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from typing import TypeVar

from torch import Tensor

from nitlift.kernels.cuda.checks import probe
from nitlift.kernels.cuda.device import kernel_device, or_on_cpu
from nitlift.kernels.cuda.transfers import download, moved
from nitlift.models.catalogue import load_model
from nitlift.models.draft import Draft
from nitlift.models.model import Context, Model, same_context
from nitlift.pipeline.deband import check_gpu_kernel, deband
from nitlift.pipeline.draft_pass import DraftPass
from nitlift.pipeline.finish import finish
from nitlift.pipeline.gpu_model import on_gpu
from nitlift.pipeline.lift import eased_lift, excess_by_grey
from nitlift.pipeline.settings import Settings
from nitlift.pipeline.survey import survey
from nitlift.quality.bars import without_bars

Result = TypeVar("Result")


@dataclass(frozen=True)
class Look:
    """All that a frame's pixels depend on besides the settings and the pixels near them."""

    context: Context
    lift: float


class Converter:
    """Pictures are (3, height, width) finite SDR codes, on the CPU or on `device`. Looks are on the CPU."""

    def __init__(self, settings: Settings, model: Model | None = None) -> None:
        """`model` stands in for the one that the settings name."""
        self.settings = settings
        full = model or load_model(settings.model, raw=settings.raw, fast=settings.precision == "fast")
        self.model = full.draft() if settings.quality == "draft" else full
        self._latest_excess: tuple[Context, Tensor] | None = None
        self.device = kernel_device(settings.device, lambda: self._start_gpu(full))

    def _start_gpu(self, full: Model) -> None:
        """Checks the kernels that were written by hand. Derived ones check themselves, as this frame meets them."""
        check_gpu_kernel()
        self._gpu_model = on_gpu(full, draft=self.settings.quality == "draft")
        codes = probe(3, 8, 8)
        self._render(self._gpu_model, codes, Look(self._gpu_model.analyse(codes), 1.0), None).cpu()

    def with_settings(self, settings: Settings) -> "Converter":
        """The same model at the same quality, with other trims. It loads nothing."""
        trimmed = copy(self)
        trimmed.settings = settings
        return trimmed

    def analyse(self, codes: Tensor) -> Context:
        if not self.model.has_context:
            return {}
        return self._on_device(lambda model, to: model.analyse(self._model_input(moved(without_bars(codes), to))))

    def look(self, context: Context, histograms: Tensor, index: int) -> Look:
        """The look of frame `index` among the surveyed frames of its shot."""
        if self.settings.raw:
            return Look(context, 1.0)
        latest = self._latest_excess  # most frames have the context of the one before
        if latest is None or not same_context(context, latest[0]):
            excess = self._on_device(lambda model, device: excess_by_grey(model, context, device))
            latest = self._latest_excess = context, excess
        return Look(context, eased_lift(histograms, index, latest[1]))

    def look_of_still(self, codes: Tensor) -> Look:
        return self.look(self.analyse(codes), survey(codes).histogram[None], 0)

    def render(self, codes: Tensor, look: Look, matte: Tensor | None = None) -> Tensor:
        """BT.2020 nits. They stay on the GPU if the codes were there, and it has not run out of memory."""
        if one_pass := self.draft_pass(look, matte):
            return one_pass.nits(codes)
        nits = self._on_device(lambda model, device: self._render(model, moved(codes, device), look, matte))
        return download(nits) if codes.is_cpu else nits

    @property
    def has_draft_pass(self) -> bool:
        return self.device == "cpu" and isinstance(self.model, Draft) and not self.settings.raw

    def draft_pass(self, look: Look, matte: Tensor | None = None) -> DraftPass | None:
        if not (self.has_draft_pass and isinstance(self.model, Draft)):
            return None
        return DraftPass(self.model.table(look.context), self.settings, look.lift, matte)

    def _render(self, model: Model, codes: Tensor, look: Look, matte: Tensor | None) -> Tensor:
        nits = model.apply(self._model_input(codes), look.context)
        if self.settings.raw:
            return nits.nan_to_num_(0)
        return finish(codes, nits, self.settings, look.lift, None if matte is None else moved(matte, codes.device.type))

    def _on_device(self, step: Callable[[Model, str], Result]) -> Result:
        return or_on_cpu(self.device, lambda device: step(self.model if device == "cpu" else self._gpu_model, device))

    def _model_input(self, codes: Tensor) -> Tensor:
        return deband(codes) if self.settings.deband and not self.settings.raw else codes.clamp(0, 1)
