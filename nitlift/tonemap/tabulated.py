"""A costly function of the pixel as a 3D LUT, but for the colours at which a LUT would be wrong."""

from collections.abc import Callable

import torch
from torch import Tensor

from nitlift.colour.lut import grid_codes
from nitlift.kernels.bands import in_bands
from nitlift.kernels.lut_kernels import interpolate, lut_struct

_SIZE = 129
WORTHWHILE_PIXELS = 8 * _SIZE**3
_MAX_SECOND_DIFFERENCE = 4.5 / 255  # interpolating across a kink is wrong by up to half of this
_PROBE_COLOURS = 1 << 14
_DIRECTIONS = ((1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 1))
_UNSURE = -1e30  # a node's value, which makes every pixel that draws on it negative


class Tabulated:
    """`exact` takes a signal, which it clips to 0..1, and gives codes that are not negative."""

    def __init__(self, exact: Callable[[Tensor], Tensor]) -> None:
        self._exact = exact
        table = in_bands(exact, grid_codes(_SIZE), overwrites=True).view(3, _SIZE, _SIZE, _SIZE)
        self._lut = lut_struct(table.permute(1, 2, 3, 0))
        probe = torch.rand(3, _PROBE_COLOURS, 1, generator=torch.Generator().manual_seed(0))
        if not torch.allclose(self(probe), exact(probe), atol=2e-4):  # a LUT of 17, 33 or 65 nodes is matched exactly
            self._lut = lut_struct(table.masked_fill_(_is_bent(table), _UNSURE).permute(1, 2, 3, 0))

    def __call__(self, signal: Tensor) -> Tensor:
        codes = interpolate(self._lut, signal)
        if len(unsure := torch.from_numpy((codes[0].numpy() < 0).ravel().nonzero()[0])):
            exact = in_bands(self._exact, signal.flatten(1).index_select(1, unsure)[..., None], overwrites=True)
            codes.flatten(1).index_copy_(1, unsure, exact[..., 0])
        return codes


def _is_bent(table: Tensor) -> Tensor:
    """The nodes beside a clip, or on a curve too tight for the table: near black, and at the edge of a gamut."""
    is_bent = torch.zeros(table.shape[1:], dtype=torch.bool)
    for direction in _DIRECTIONS:
        before, at, after = (
            tuple(slice(start, _SIZE - 2 + start) if moves else slice(None) for moves in direction)
            for start in range(3)
        )
        for plane in table:
            is_bent[at] |= (plane[before] + plane[after]).sub_(plane[at], alpha=2).abs_() > _MAX_SECOND_DIFFERENCE
    return is_bent
