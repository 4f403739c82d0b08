"""The draft on the CPU, as one pass: debanding, the LUT and the finish stage, a few hundred pixels at a time."""

from torch import Tensor

from nitlift.colour.sdr import MAX_CODE
from nitlift.colour.ycbcr import YCbCrFormat, YCbCrPicture
from nitlift.kernels import native
from nitlift.kernels.lut import Lut
from nitlift.kernels.ycbcr import Planes, empty_picture
from nitlift.pipeline.deband import DEBAND_CONSTANTS
from nitlift.pipeline.finish import finish_constants
from nitlift.pipeline.settings import Settings


class DraftPass:
    """It gives the same bits as the kernels of those steps, run one after the other on whole pictures."""

    def __init__(self, table: Tensor, settings: Settings, lift: float, matte: Tensor | None = None) -> None:
        self._steps = (
            DEBAND_CONSTANTS if settings.deband else None,
            Lut(table),
            finish_constants(settings, lift),
            None if matte is None else native.dense(matte),
        )

    def nits(self, codes: Tensor) -> Tensor:
        nits = native.empty(*codes.shape)
        native.call("draft_nits", native.dense(codes), nits, *codes.shape[1:], *self._steps)
        return nits

    def pq_planes(self, rec709: YCbCrPicture, layout: YCbCrFormat) -> YCbCrPicture:
        """From planes to planes: the pass also does both ranges and matrices, chroma, PQ and the dither."""
        pq = empty_picture(rec709.planes[0].shape, layout)
        native.call("draft_planes", Planes(*rec709), native.constants(MAX_CODE), Planes(*pq), *self._steps)
        return pq
