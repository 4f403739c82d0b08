"""One frame's way from SDR codes to nits."""

from copy import copy
from dataclasses import dataclass

import torch
from torch import Tensor

from nitlift.errors import InputError
from nitlift.models.catalogue import load_model
from nitlift.models.model import Context, Model, same_context
from nitlift.pipeline.deband import deband
from nitlift.pipeline.finish import finish
from nitlift.pipeline.lift import eased_lift, excess_by_grey
from nitlift.pipeline.settings import Settings
from nitlift.pipeline.survey import survey
from nitlift.quality.bars import without_bars


@dataclass(frozen=True)
class Look:
    """All that a frame's pixels depend on besides the settings and the pixels near them."""

    context: Context
    lift: float


class Converter:
    """Pictures are (3, height, width) SDR codes, finite and on the CPU; so are the results."""

    def __init__(self, settings: Settings, model: Model | None = None) -> None:
        """`model` stands in for the one that the settings name."""
        self.settings = settings
        self.device = select_device(settings.device)
        fast = settings.precision == "fast"
        model = model or load_model(settings.model, raw=settings.raw, device=self.device, fast=fast)
        self.model = model.draft() if settings.quality == "draft" else model
        self._latest_excess: tuple[Context, Tensor] | None = None

    def with_settings(self, settings: Settings) -> "Converter":
        """The same model at the same quality, with other trims. It loads nothing."""
        trimmed = copy(self)
        trimmed.settings = settings
        return trimmed

    def analyse(self, codes: Tensor) -> Context:
        if not self.model.has_context:
            return {}
        return self.model.analyse(self._model_input(without_bars(codes).to(self.device)))

    def look(self, context: Context, histograms: Tensor, index: int) -> Look:
        """The look of frame `index` among the surveyed frames of its shot."""
        if self.settings.raw:
            return Look(context, 1.0)
        latest = self._latest_excess  # most frames have the context of the one before
        if latest is None or not same_context(context, latest[0]):
            latest = self._latest_excess = context, excess_by_grey(self.model, context, self.device)
        return Look(context, eased_lift(histograms, index, latest[1]))

    def look_of_still(self, codes: Tensor) -> Look:
        return self.look(self.analyse(codes), survey(codes).histogram[None], 0)

    def render(self, codes: Tensor, look: Look, matte: Tensor | None = None) -> Tensor:
        """BT.2020 nits."""
        codes = codes.to(self.device)
        nits = self.model.apply(self._model_input(codes), look.context)
        if self.settings.raw:
            return nits.nan_to_num_(0).cpu()
        return finish(codes, nits, self.settings, look.lift, None if matte is None else matte.to(self.device)).cpu()

    def _model_input(self, codes: Tensor) -> Tensor:
        return deband(codes) if self.settings.deband and not self.settings.raw else codes.clamp(0, 1)


def select_device(name: str) -> str:
    if name != "cuda":
        return "cpu"
    if not torch.cuda.is_available():
        cause = "finds no GPU" if torch.version.cuda else "was built without CUDA"
        raise InputError(f"cannot use the device cuda: PyTorch {torch.__version__} {cause}")
    torch.backends.cudnn.allow_tf32 = False  # its 10-bit mantissa would leave seams beside frames from a CPU
    return "cuda"
