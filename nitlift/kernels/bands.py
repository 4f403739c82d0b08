"""Functions of the pixel on large pictures, without temporaries of the picture's size."""

from collections.abc import Callable

from torch import Tensor

from nitlift.kernels import native
from nitlift.kernels.per_pixel import PixelFunction

_BAND_PIXELS = 1 << 17


def in_bands(operation: Callable[[Tensor], Tensor], picture: Tensor, *, overwrites: bool = False) -> Tensor:
    """`operation(picture)`, in bands of rows that stay in the CPU's cache. If it `overwrites`, the picture is lost."""
    if not picture.is_cpu or picture[0].numel() <= _BAND_PIXELS:
        return operation(picture)
    if isinstance(operation, PixelFunction) and picture.is_contiguous():  # it has no temporaries
        return operation(picture, out=picture if overwrites else None)
    out, rows = picture if overwrites else native.empty(*picture.shape), max(1, _BAND_PIXELS // picture.shape[2])
    for top in range(0, picture.shape[1], rows):
        out[:, top : top + rows] = operation(picture[:, top : top + rows])
    return out
