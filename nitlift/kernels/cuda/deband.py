"""Debanding, in one pass along the rows and one along the columns."""

from torch import Tensor

from nitlift.kernels.cuda.runtime import blocks_for, launch, source_of

_LINES, _LENGTH = 8, 256


def deband(codes: Tensor, steps: str, farthest: int, texture_reach: int) -> Tensor:
    """`steps` defines the functions that `deband.cu` calls. Distances double from 1 to `farthest`."""
    _, height, width = codes.shape
    halo = max(2 * farthest - 1, texture_reach)
    sizes = {"LINES": _LINES, "LENGTH": _LENGTH, "HALO": halo, "FARTHEST": farthest, "TEXTURE_REACH": texture_reach}
    for down in (False, True):
        across, along = (_LINES, _LENGTH - 2 * halo) if down else (_LENGTH - 2 * halo, _LINES)
        picture, codes = codes.contiguous(), codes.new_empty(codes.shape)
        source, blocks = (
            source_of("deband.cu", DOWN=down, **sizes),
            (blocks_for(width, across), blocks_for(height, along)),
        )
        launch(steps + source, "deband", blocks, _LENGTH, picture, codes, height, width)
    return codes
