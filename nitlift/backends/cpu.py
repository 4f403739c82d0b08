"""The CPU's kernels. A model that is a LUT, as the default is, runs as one pass, a few hundred pixels at a time."""

import ctypes
from functools import lru_cache

import torch
from torch import Tensor

from nitlift.backends.reference import Backend, Treatment
from nitlift.colour.sdr import MAX_CODE
from nitlift.colour.ycbcr import YCbCrFormat, YCbCrPicture
from nitlift.kernels import native
from nitlift.kernels.cuda.transfers import download
from nitlift.kernels.lut import Lut
from nitlift.kernels.ycbcr import Planes, empty_picture
from nitlift.models.draft import Draft
from nitlift.models.lsn_origin.cues import CUES, NEARNESS, resampling, working_size
from nitlift.models.lsn_origin.model import OriginModel
from nitlift.models.model import Context
from nitlift.steps.finish import Terms
from nitlift.steps.smoothing import DEBANDING, DEGRAINING, Smoothing

_MAX_CODE = native.constants(MAX_CODE)


class CpuBackend(Backend):
    @property
    def has_one_pass(self) -> bool:
        return isinstance(self.model, Draft)

    def analyse(self, codes: Tensor, *, debands: bool) -> Context:
        return super().analyse(download(codes), debands=debands)

    def render(self, codes: Tensor, treatment: Treatment) -> Tensor:
        codes = download(codes)  # from a GPU that has run out of memory
        if treatment.matte is not None:
            treatment = treatment._replace(matte=download(treatment.matte))
        if not self.has_one_pass or treatment.terms is None:
            return super().render(codes, treatment)
        codes, nits = native.dense(codes), native.empty(*codes.shape)
        native.call("one_pass_nits", codes, nits, *codes.shape[1:], *self._one_pass(codes, treatment))
        return nits

    def pq_planes(self, rec709: YCbCrPicture, layout: YCbCrFormat, treatment: Treatment) -> YCbCrPicture:
        """From planes to planes: the pass also does both ranges and matrices, chroma, PQ and the dither."""
        pq = empty_picture(rec709.planes[0].shape, layout)
        native.call("one_pass_planes", Planes(*rec709), _MAX_CODE, Planes(*pq), *self._one_pass(rec709, treatment))
        return pq

    def applied(self, codes: Tensor, context: Context) -> Tensor:
        return self.model.apply(codes, context)

    def smoothed(self, codes: Tensor, smoothing: Smoothing) -> Tensor:
        out = native.empty(*codes.shape)
        native.call("smooth", native.dense(codes), out, *codes.shape[1:], _constants(smoothing))
        return out

    def cues(self, codes: Tensor | YCbCrPicture) -> Tensor:
        height, width = (codes if isinstance(codes, Tensor) else codes.planes[0]).shape[-2:]
        rows, columns = _resampling(height, width)
        cues = torch.empty(rows.count, columns.count, CUES)
        if isinstance(codes, Tensor):
            native.call("cues_of_codes", native.dense(codes), height, width, rows, columns, cues)
        else:
            native.call("cues_of_planes", Planes(*codes), rows, columns, cues)
        return cues.permute(2, 0, 1)

    def finish(self, codes: Tensor, model_nits: Tensor, matte: Tensor | None, terms: Terms) -> Tensor:
        out, held = native.empty(*codes.shape), None if matte is None else native.dense(matte)
        pictures = native.dense(codes), native.dense(model_nits), held, out
        native.call("finish", *pictures, out.numel() // 3, native.constants(*terms))
        return out

    def _one_pass(self, picture: Tensor | YCbCrPicture, treatment: Treatment) -> tuple[native.Argument, ...]:
        model, (context, debands, terms, matte) = self.model, treatment
        assert isinstance(model, Draft) and terms
        stops = None
        if isinstance(model, OriginModel) and model.has_highlights:
            cues = self.cues(picture)
            stops = model.stops(cues) if cues.sum(1)[NEARNESS].sum() > 0 and model.headroom else torch.zeros(1, 1)
        return (
            _constants(DEBANDING) if debands else None,
            Lut(model.table(context)),
            *((None, None, 0, 0) if stops is None else (_constants(DEGRAINING), native.dense(stops), *stops.shape)),
            native.constants(*terms),
            None if matte is None else native.dense(matte),
        )


@lru_cache
def _constants(smoothing: Smoothing) -> Tensor:
    return native.constants(*smoothing)


class _Band(ctypes.Structure):
    """A resampling matrix without its zeros: each row's first column, and the weights from there on."""

    _fields_ = (
        ("firsts", ctypes.c_void_p),
        ("weights", ctypes.c_void_p),
        ("count", ctypes.c_int64),
        ("taps", ctypes.c_int64),
    )

    def __init__(self, matrix: Tensor) -> None:
        used = matrix > 0
        taps = int(used.sum(1).amax())
        self._firsts = used.byte().argmax(1).clamp_max(matrix.shape[1] - taps)
        self._weights = matrix.gather(1, self._firsts[:, None] + torch.arange(taps))
        super().__init__(self._firsts.data_ptr(), self._weights.data_ptr(), len(matrix), taps)


@lru_cache(maxsize=8)
def _resampling(height: int, width: int) -> tuple[_Band, _Band]:
    size = torch.tensor([height, width])
    rows, columns = map(resampling, size, working_size(size))
    return _Band(rows), _Band(columns)
