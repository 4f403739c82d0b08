"""The CPU's kernels. A model that is a LUT, as the default is, runs as one pass, a few hundred pixels at a time."""

from collections.abc import Callable
from functools import lru_cache, partial

import torch
from torch import Tensor

from nitlift.backends.reference import Backend, Treatment
from nitlift.colour.primaries import BT709_LUMA
from nitlift.colour.ycbcr import YCbCrFormat, YCbCrPicture
from nitlift.heap import expect_temporaries
from nitlift.kernels import native
from nitlift.kernels.cuda.transfers import download
from nitlift.kernels.lut_kernels import lut_struct
from nitlift.kernels.per_pixel import run_on_pixels
from nitlift.kernels.ycbcr_kernels import Planes, empty_picture
from nitlift.models.lights import Sight, added_light, sight_of_dim
from nitlift.models.lut_models import LutModel
from nitlift.models.model import Context
from nitlift.models.overview import overview_size, resampling
from nitlift.steps.fine_detail import BLOCK_PIXELS, detail_share
from nitlift.steps.finish import Terms
from nitlift.steps.highlights import gain_codes, relit
from nitlift.steps.smoothing import DEBANDING, DEGRAINING, Smoothing

_SIGHT_BYTES = 16 << 20
LONE_STEPS = (added_light, gain_codes, relit)
"""The steps of the one pass that also run alone. Each gives three planes."""


class CpuBackend(Backend):
    @property
    def has_one_pass(self) -> bool:
        return isinstance(self.model, LutModel) and self.model.has_highlights == self.model.finds_lights

    def analyse(self, codes: Tensor, *, debands: bool) -> Context:
        return super().analyse(download(codes), debands=debands)

    def render(self, codes: Tensor, treatment: Treatment) -> Tensor:
        codes = download(codes)  # from a GPU that has run out of memory
        if treatment.matte is not None:
            treatment = treatment._replace(matte=download(treatment.matte))
        if treatment.sight:
            treatment = treatment._replace(sight=Sight(*map(download, treatment.sight)))
        if not self.has_one_pass or treatment.terms is None:
            return super().render(codes, treatment)
        codes, nits = native.dense(codes), native.empty(*codes.shape)
        native.call("one_pass_nits", Planes.of_codes(codes), nits, self._one_pass(codes, treatment))
        return nits

    def pq_planes(self, codes: Tensor | YCbCrPicture, layout: YCbCrFormat, treatment: Treatment) -> YCbCrPicture:
        """Where it `has_one_pass`: from Rec.709 to PQ planes, bit-identical to `render` and then the encoding."""
        pq = empty_picture(_size(codes), layout)
        native.call("one_pass_planes", Planes.of_codes(codes), Planes(*pq), self._one_pass(codes, treatment))
        return pq

    def applied(self, codes: Tensor, context: Context) -> Tensor:
        return self.model.apply(codes, context)

    def each_pixel(self, definition: Callable[..., Tensor]) -> Callable[..., Tensor]:
        return partial(_run_step, definition.__name__) if definition in LONE_STEPS else definition

    def smoothed(self, codes: Tensor, smoothing: Smoothing) -> Tensor:
        out = native.empty(*codes.shape)
        native.call("smooth", Planes.of_codes(codes), out, _constants(smoothing))
        return out

    def detail(self, codes: Tensor | YCbCrPicture) -> Tensor | None:
        if isinstance(codes, YCbCrPicture) and (codes.layout.bits, codes.layout.luma_weights) == (8, BT709_LUMA):
            return None  # its luma moves by whole codes
        blocks = torch.empty(2, *(-(-side // BLOCK_PIXELS) for side in _size(codes)))
        native.call("block_evidence", Planes.of_codes(codes), blocks)
        shares = detail_share(blocks)
        return shares if shares.any() else None

    def overview(self, codes: Tensor | YCbCrPicture) -> Tensor:
        size, bands = _resampling(*_size(codes))
        overview = torch.empty(3, *size)
        native.call(
            "overview", Planes.of_codes(download(codes) if isinstance(codes, Tensor) else codes), *bands, overview
        )
        return overview

    def sight(self, overview: Tensor) -> Sight:
        expect_temporaries(_SIGHT_BYTES)
        overview = download(overview)
        return sight_of_dim(overview) or super().sight(overview)

    def finish(
        self, codes: Tensor, model_nits: Tensor, matte: Tensor | None, tint: Tensor | None, terms: Terms
    ) -> Tensor:
        zeros = codes.new_zeros(codes.shape[2]).expand(codes.shape)
        pictures = [codes, model_nits, zeros[0] if matte is None else matte, zeros[:2] if tint is None else tint]
        return run_on_pixels("finish", pictures, codes.shape[1:], native.constants(*terms), native.empty(*codes.shape))

    def _one_pass(self, picture: Tensor | YCbCrPicture, treatment: Treatment) -> native.Argument:
        model, (context, debands, terms, matte, *_) = self.model, treatment
        assert isinstance(model, LutModel) and terms
        lights = self.light_maps(picture, treatment) if model.has_highlights else [None] * 3  # type: ignore[arg-type]
        detail = self.detail(picture) if debands else None
        return native.struct(
            _constants(DEBANDING) if debands else None,
            _map(detail),
            lut_struct(model.table(context)),
            _constants(DEGRAINING),
            *map(_map, lights),
            native.constants(terms.lights, terms.peak),
            native.constants(*terms),
            None if matte is None else native.dense(matte),
        )


def _run_step(name: str, first: Tensor, *others: Tensor | float) -> Tensor:
    pictures = [first, *(each for each in others if isinstance(each, Tensor))]
    numbers = native.constants((), *others[len(pictures) - 1 :])
    return run_on_pixels(name, pictures, first.shape[1:], numbers, native.empty(*first.shape))


@lru_cache
def _constants(smoothing: Smoothing) -> Tensor:
    return native.constants(*smoothing)


def _size(codes: Tensor | YCbCrPicture) -> torch.Size:
    return (codes if isinstance(codes, Tensor) else codes.planes[0]).shape[-2:]


def _map(values: Tensor | None) -> native.Argument:
    return None if values is None else native.struct(native.dense(values), *values.shape[1:])


def _band(matrix: Tensor) -> native.Argument:
    """A resampling matrix without its zeros: each row's first column, and the weights from there on."""
    taps = int((matrix > 0).sum(1).amax())
    firsts = (matrix > 0).byte().argmax(1).clamp_max(matrix.shape[1] - taps)
    return native.struct(firsts, matrix.gather(1, firsts[:, None] + torch.arange(taps)), len(matrix), taps)


@lru_cache(maxsize=8)
def _resampling(height: int, width: int) -> tuple[list[int], list[native.Argument]]:
    """The size of the overview, and the bands that give its rows and columns."""
    size = torch.tensor([height, width])
    return overview_size(size).tolist(), [*map(_band, map(resampling, size, overview_size(size)))]
