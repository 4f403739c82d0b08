"""Any model, on the GPU."""

from copy import deepcopy
from dataclasses import fields, is_dataclass, replace

from torch import Tensor

from nitlift.errors import Error
from nitlift.kernels.cuda.derived import derived
from nitlift.kernels.cuda.lut import check_lut_kernel
from nitlift.models.closed_form import ClosedForm
from nitlift.models.lsn.gpu import GpuLsnModel
from nitlift.models.lsn.model import LsnModel
from nitlift.models.model import Context, Model, same_context


class GpuModel:
    """Its pictures are on the GPU. Contexts stay on the CPU, where mixing and comparing them waits for no kernel."""

    def __init__(self, model: Model) -> None:
        self._model, self.has_context = model, model.has_context
        self._latest: tuple[Context, Context] | None = None

    def analyse(self, codes: Tensor) -> Context:
        return {key: value.cpu() for key, value in self._model.analyse(codes).items()}

    def apply(self, codes: Tensor, context: Context) -> Tensor:
        latest = self._latest
        if latest is None or not same_context(context, latest[0]):
            latest = self._latest = context, {key: value.to("cuda") for key, value in context.items()}
        return self._model.apply(codes, latest[1])

    def draft(self) -> Model:
        check_lut_kernel()
        return GpuModel(self._model.draft())


def on_gpu(model: Model, *, draft: bool) -> Model:
    """A copy at that quality. Raises if one of its kernels disagrees with the definition."""
    if isinstance(model, ClosedForm):
        model = ClosedForm(replace(model.curve, to_nits=derived(model.curve.to_nits)))
    elif is_dataclass(model) and hasattr(model, "network"):
        parts = {field.name: getattr(model, field.name) for field in fields(model) if field.init}
        parts["network"] = deepcopy(model.network).to("cuda")
        model = (GpuLsnModel if isinstance(model, LsnModel) else type(model))(**parts)
    else:
        raise Error(f"{type(model).__name__} runs only on the CPU")
    if isinstance(model, GpuLsnModel):
        model.check(mid_only=draft and model.mid_is_draft)
    return GpuModel(model).draft() if draft else GpuModel(model)
