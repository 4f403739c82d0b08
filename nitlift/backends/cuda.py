"""The GPU's kernels. Contexts stay on the CPU, where mixing and comparing them waits for no kernel."""

from collections.abc import Callable
from functools import lru_cache, partial

from torch import Tensor

from nitlift.backends.cuda_lights import overview_at_size, sight_at_size
from nitlift.backends.reference import Backend, StepResult, Treatment
from nitlift.kernels.cuda import deband as smoothing_kernel
from nitlift.kernels.cuda.checks import probe, require_agreement
from nitlift.kernels.cuda.cuda_lut import check_lut_kernel
from nitlift.kernels.cuda.derived import derived, device_function
from nitlift.kernels.cuda.device import or_on_cpu
from nitlift.kernels.cuda.transfers import download, moved
from nitlift.models.lights import Sight
from nitlift.models.lut_models import LutModel
from nitlift.models.model import Context, Model, same_context
from nitlift.steps import smoothing as steps
from nitlift.steps.finish import GAMUTS, Terms, finish, gamut_matrices, typical_terms
from nitlift.steps.smoothing import DEBANDING, DEGRAINING, TEXTURE_REACH, Smoothing

_SIZES_KEPT = 4  # a host asks for thumbnails and proxies too


class CudaBackend(Backend):
    """The constructor checks the hand-written kernels. Each derived kernel is checked at its first use."""

    device = "cuda"

    def __init__(self, full: Model, *, draft: bool, fallback: Backend) -> None:
        model = full.on_gpu(for_draft=draft)
        super().__init__(model.draft() if draft else model)
        self._fallback = fallback
        self._latest: tuple[Context, Context] | None = None
        if isinstance(self.model, LutModel):
            check_lut_kernel()
        check_smoothing_kernel()
        self._overview_at_size = lru_cache(_SIZES_KEPT)(overview_at_size)
        self._sight_at_size = lru_cache(_SIZES_KEPT)(partial(sight_at_size, self.model))

    def run(self, step: Callable[[Backend], StepResult]) -> StepResult:
        return or_on_cpu(self.device, lambda device: step(self if device == self.device else self._fallback))

    def analyse(self, codes: Tensor, *, debands: bool) -> Context:
        context = super().analyse(moved(codes, self.device), debands=debands)
        return {key: value.cpu() for key, value in context.items()}

    def render(self, codes: Tensor, treatment: Treatment) -> Tensor:
        """The nits stay on the GPU if the codes were there."""
        matte = None if treatment.matte is None else moved(treatment.matte, self.device)
        sight = treatment.sight and Sight(*(moved(part, self.device) for part in treatment.sight))
        here = treatment._replace(context=self.placed(treatment.context), matte=matte, sight=sight)
        nits = super().render(moved(codes, self.device), here)
        return download(nits) if codes.is_cpu else nits

    def placed(self, context: Context) -> Context:
        latest = self._latest
        if latest is None or not same_context(context, latest[0]):
            latest = self._latest = context, {key: value.to(self.device) for key, value in context.items()}
        return latest[1]

    def applied(self, codes: Tensor, context: Context) -> Tensor:
        return self.model.apply(codes, context)

    def each_pixel(self, definition: Callable[..., Tensor]) -> Callable[..., Tensor]:
        return derived(definition)

    def smoothed(self, codes: Tensor, smoothing: Smoothing) -> Tensor:
        return smoothed(codes, smoothing)

    def overview(self, codes: Tensor) -> Tensor:
        return self._overview_at_size(*codes.shape[1:])(codes)

    def sight(self, overview: Tensor) -> Sight:
        return self._sight_at_size(*overview.shape[1:])(moved(overview, self.device))

    def finish(
        self, codes: Tensor, model_nits: Tensor, matte: Tensor | None, tint: Tensor | None, terms: Terms
    ) -> Tensor:
        return finished(codes, model_nits, matte, tint, terms)


def smoothed(codes: Tensor, smoothing: Smoothing) -> Tensor:
    source = (
        device_function(steps.to_ycbcr, (3,))
        + device_function(steps.averaged, (3, 3, 3), smoothing)
        + device_function(steps.to_codes, (3,))
    )
    if smoothing.is_restrained:
        source += "#define RESTRAINS\n" + device_function(steps.restrained, (3, 3, 2 * TEXTURE_REACH + 1), smoothing)
    return smoothing_kernel.deband(codes, source, 2 ** (smoothing.passes - 1), TEXTURE_REACH)


def check_smoothing_kernel() -> None:
    """On faint grain with a few specks, over more than one block of threads each way."""
    for size, smoothing in (((11, 230), DEBANDING), ((230, 11), DEBANDING), ((11, 250), DEGRAINING)):
        codes = 0.5 + probe(3, *size) / 150 + (probe(*size, seed=1) > 0.99)
        require_agreement("debanding", smoothed(codes, smoothing), steps.smoothed(codes, smoothing), 1e-5)


def finished(codes: Tensor, model_nits: Tensor, matte: Tensor | None, tint: Tensor | None, terms: Terms) -> Tensor:
    gamut = next(name for name in GAMUTS if (gamut_matrices(name)[0] == terms.to_gamut).all())
    typical, numbers = (tuple(each)[2:] for each in (typical_terms(), terms))
    tops = {"codes": 1, "model_nits": 2000, "matte": 1, "tint": 0.05, "gamut": 0}  # for the kernel's check
    return derived(_finish, *tops.values(), *typical)(codes, model_nits, matte, tint, gamut, *map(float, numbers))


def _finish(
    codes: Tensor, model_nits: Tensor, matte: Tensor | None, tint: Tensor | None, gamut: str, *numbers: float
) -> Tensor:
    return finish(codes, model_nits, matte, tint, Terms(*gamut_matrices(gamut), *numbers))
