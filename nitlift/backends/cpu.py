"""The CPU's kernels. A model that is a LUT, as the default is, runs as one pass, a few hundred pixels at a time."""

import ctypes
from functools import lru_cache

import torch
from torch import Tensor

from nitlift.backends.cpu_bright import CpuOperations
from nitlift.backends.reference import Backend, Treatment
from nitlift.colour.primaries import BT709_LUMA
from nitlift.colour.sdr import MAX_CODE
from nitlift.colour.ycbcr import YCbCrFormat, YCbCrPicture
from nitlift.kernels import native
from nitlift.kernels.cuda.transfers import download
from nitlift.kernels.lut import Lut
from nitlift.kernels.per_pixel import run_on_pixels
from nitlift.kernels.ycbcr import Planes, empty_picture
from nitlift.models.cues import CUES, NEARNESS, resampling, working_size
from nitlift.models.draft import Draft
from nitlift.models.model import Context
from nitlift.steps.fine_detail import BLOCK_PIXELS, detail_share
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

    def detail(self, codes: Tensor | YCbCrPicture) -> Tensor | None:
        if isinstance(codes, YCbCrPicture) and (codes.layout.bits, codes.layout.luma_weights) == (8, BT709_LUMA):
            return None  # its luma moves by whole codes
        blocks = torch.empty(2, *(-(-side // BLOCK_PIXELS) for side in _size(codes)))
        if isinstance(codes, Tensor):
            native.call("evidence_of_codes", native.dense(codes), *_size(codes), blocks)
        else:
            native.call("evidence_of_planes", Planes(*codes), _MAX_CODE, blocks)
        shares = detail_share(blocks)
        return shares if shares.any() else None

    def stops(self, codes: Tensor | YCbCrPicture) -> Tensor:
        return self.stops_of(self.cues(codes))

    def stops_of(self, cues: Tensor) -> Tensor:
        return self.model.stops(cues, CpuOperations()) if cues[NEARNESS].amax() > 0 else torch.zeros(1, 1)

    def cues(self, codes: Tensor | YCbCrPicture) -> Tensor:
        height, width = _size(codes)
        rows, columns = _resampling(height, width)
        cues = torch.empty(CUES, rows.count, columns.count)
        if isinstance(codes, Tensor):
            native.call("cues_of_codes", native.dense(codes), height, width, rows, columns, cues)
        else:
            native.call("cues_of_planes", Planes(*codes), rows, columns, cues)
        return cues

    def finish(self, codes: Tensor, model_nits: Tensor, matte: Tensor | None, terms: Terms) -> Tensor:
        held = codes.new_zeros(codes.shape[2]).expand(codes.shape[1:]) if matte is None else matte
        pictures, out = [codes, model_nits, held], native.empty(*codes.shape)
        return run_on_pixels("finish", pictures, codes.shape[1:], native.constants(*terms), out)

    def _one_pass(self, picture: Tensor | YCbCrPicture, treatment: Treatment) -> tuple[native.Argument, ...]:
        model, (context, debands, terms, matte) = self.model, treatment
        assert isinstance(model, Draft) and terms
        stops = self.stops(picture) if model.has_highlights else None
        detail = self.detail(picture) if debands else None
        return (
            _constants(DEBANDING) if debands else None,
            None if detail is None else _Map(detail),
            _lut(model.table(context)),
            _constants(DEGRAINING),
            None if stops is None else _Map(stops),
            native.constants(*terms),
            None if matte is None else native.dense(matte),
        )


_lut = lru_cache(maxsize=2)(Lut)  # most frames have the table of the one before


@lru_cache
def _constants(smoothing: Smoothing) -> Tensor:
    return native.constants(*smoothing)


def _size(codes: Tensor | YCbCrPicture) -> torch.Size:
    return (codes if isinstance(codes, Tensor) else codes.planes[0]).shape[-2:]


class _Map(ctypes.Structure):
    _fields_ = (("values", ctypes.c_void_p), ("height", ctypes.c_int64), ("width", ctypes.c_int64))

    def __init__(self, values: Tensor) -> None:
        self._values = native.dense(values)
        super().__init__(self._values.data_ptr(), *values.shape)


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
