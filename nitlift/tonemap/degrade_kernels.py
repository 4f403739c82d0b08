"""The closed-form degradations as kernels."""

from torch import Tensor

from nitlift.kernels.per_pixel import PixelFunction, Pixels, per_pixel
from nitlift.tonemap.bt2446 import MASTER_PEAK_NITS
from nitlift.tonemap.degrade import DEGRADATIONS, Degradation


def _kernel(method: Degradation) -> PixelFunction:
    def to_sdr(nits: Tensor) -> Tensor:
        return method.to_sdr(nits)

    to_sdr.__name__ = f"degrade_{method.curve.__name__}"
    return per_pixel(Pixels((3,), MASTER_PEAK_NITS))(to_sdr)


KERNELS = {method: _kernel(method) for method in DEGRADATIONS.values() if not method.needs_ocio}
