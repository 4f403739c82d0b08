"""The steerable pyramid with one orientation (Simoncelli and Freeman, 1995)."""

import math

import torch
from torch import Tensor
from torch.nn import functional

_Taps = tuple[tuple[float, ...], ...]

# The filters `sp0Filters` of Simoncelli's matlabPyrTools (MIT). Each has the symmetries of a square, so one eighth
# is given: row n has the taps that are n rows from the centre, and 0 to n columns.
_HIGH_PASS = (
    (0.8554893,),
    (-0.09623594, -0.06300923),
    (-0.02420138, -0.01437358, -0.00161665),
    (-0.00037321, 0.00014597, 0.00049271, 0.00012631),
    (-0.00024066, -0.00033256, -0.00033249, -0.00006068, 0.00059972),
)
_FIRST_LOW_PASS = (
    (0.3153017,),
    (0.1524935, 0.06441488),
    (-0.0075632, -0.0134416, -0.00611952),
    (-0.00374386, -0.00037258, -0.00011371, -0.0004514),
)
_BAND_PASS = (
    (0.9464195,),
    (-0.03158605, -0.01730466),
    (-0.03487008, -0.02435662, -0.0212954),
    (-0.00909195, -0.00762341, -0.00727254, -0.00462515),
    (-0.01009473, -0.00788939, -0.0049425, -0.00173864, -0.00009066),
)
_LOW_PASS = (
    (0.1576508,),
    (0.1348999, 0.1116388),
    (0.07624674, 0.06306262, 0.03220744),
    (0.024496, 0.01722078, 0.00393862, -0.00526002),
    (-0.0037816, -0.00523618, -0.0067208, -0.006401, -0.00305976),
    (-0.0069489, -0.00700674, -0.00459642, -0.00244906, -0.00019038, 0.00141762),
    (-0.00187192, -0.00103164, -0.00018628, 0.00087414, -0.00005686, -0.00080644, -0.0002257),
)
_REACH_PIXELS = len(_LOW_PASS) - 1
MIN_SIDE_PIXELS = 2 * _REACH_PIXELS + 1
_FFT_MULTIPLE = 32  # sizes with large prime factors are slow


def bands_of(plane: Tensor, most_levels: int) -> list[Tensor]:
    """The high-pass band, a band for each level that fits, and the base band less its mean.

    Band n is centred on 1 / 2ⁿ⁺¹ cycles a pixel. It is divided by 2ⁿ, because each level doubles amplitudes.
    """
    levels = min(most_levels, (min(plane.shape) // MIN_SIDE_PIXELS).bit_length())
    high, low = _filtered(plane - plane.mean(), _HIGH_PASS, _FIRST_LOW_PASS)
    bands = [high]
    for _ in range(levels):
        band, low = _filtered(low / 2, _BAND_PASS, _LOW_PASS)
        bands.append(band)
        low = low[::2, ::2]
    return [*bands, (low - low.mean()) / 2]


def _filtered(plane: Tensor, *filters: _Taps) -> list[Tensor]:
    """The plane through each filter, mirrored at its edges. One FFT serves all, and is quicker than convolutions."""
    mirrored = functional.pad(plane[None], [_REACH_PIXELS] * 4, mode="reflect")[0]
    size = [side + -side % _FFT_MULTIPLE for side in mirrored.shape]
    spectrum = torch.fft.rfft2(mirrored, size)
    rows, columns = (slice(_REACH_PIXELS, _REACH_PIXELS + side) for side in plane.shape)
    return [torch.fft.irfft2(spectrum * _response(taps, size, plane), size)[rows, columns] for taps in filters]


def _response(taps: _Taps, size: list[int], like: Tensor) -> Tensor:
    """A filter's `rfft2`, which is real."""
    offsets = range(1 - len(taps), len(taps))
    kernel = [[taps[max(abs(y), abs(x))][min(abs(y), abs(x))] for x in offsets] for y in offsets]
    down, across = (
        (2 * math.pi * cycles[:, None] * torch.tensor(offsets)).cos().to(like)
        for cycles in (torch.fft.fftfreq(size[0]), torch.fft.rfftfreq(size[1]))
    )
    response: Tensor = down @ like.new_tensor(kernel) @ across.T
    return response
