"""Cutting a picture into overlapping tiles, which bounds the memory a network needs."""

import math
from itertools import pairwise, product
from typing import NamedTuple

import torch
from torch import Tensor


class TileSpan(NamedTuple):
    """A tile along one axis: the pixels it gives, and the wider run it reads."""

    gives: slice
    reads: slice

    def within(self) -> slice:
        """Where `gives` lies in `reads`."""
        return slice(self.gives.start - self.reads.start, self.gives.stop - self.reads.start)


Tile = tuple[TileSpan, TileSpan]


def tiles_of(height: int, width: int, *, align: int, halo: int, halo_outside: bool, max_pixels: int) -> list[Tile]:
    """Tiles that cover the picture, with its sides rounded up to `align`.

    With `halo_outside`, those at the edges read past them, which keeps the network's zero padding away.
    """
    down = across = 1
    while math.ceil(height / down) * math.ceil(width / across) > max_pixels:
        down, across = (down + 1, across) if height / down > width / across else (down, across + 1)

    def spans(size: int, count: int) -> list[TileSpan]:
        cells = math.ceil(size / align)
        low, high = (-halo, cells * align + halo) if halo_outside else (0, cells * align)
        edges = sorted({cells * i // count * align for i in range(count + 1)})
        return [TileSpan(slice(a, b), slice(max(a - halo, low), min(b + halo, high))) for a, b in pairwise(edges)]

    return list(product(spans(height, down), spans(width, across)))


def edge_tiles(whole: Tile, halo: int) -> list[Tile]:
    """Tiles that give all within the halo of a tile's edges, and read past them."""

    def spans(*edges: int) -> list[TileSpan]:
        return [TileSpan(slice(a, b), slice(a - halo, b + halo)) for a, b in pairwise(edges)]

    height, width = (side.gives.stop for side in whole)
    if min(height, width) <= 4 * halo:
        return list(product(spans(0, height), spans(0, width)))
    (top, middle, bottom), (left, _, right) = (spans(0, halo, side - halo, side) for side in (height, width))
    return [*product([top, bottom], spans(0, width)), (middle, left), (middle, right)]


def read_tile(picture: Tensor, tile: Tile) -> Tensor:
    """The pixels a tile reads, with the picture mirrored past its edges."""

    def mirrored(span: TileSpan, size: int) -> Tensor:
        index = torch.arange(span.reads.start, span.reads.stop, device=picture.device) % (2 * size)
        return torch.minimum(index, 2 * size - 1 - index)

    rows, columns = (mirrored(span, size) for span, size in zip(tile, picture.shape[-2:], strict=True))
    return picture[..., rows[:, None], columns]


def as_one_tile(picture: Tensor, align: int, halo: int = 0) -> Tensor:
    """Mirrored out to sides that are multiples of `align`, and by the halo around those."""
    aligned = ((size + align - 1) // align * align for size in picture.shape[-2:])
    rows, columns = (TileSpan(slice(0, size), slice(-halo, size + halo)) for size in aligned)
    return read_tile(picture, (rows, columns))


def write_tile(picture: Tensor, tile: Tile, given: Tensor) -> None:
    """Put in the pixels that a tile gives, less those that alignment added past the picture's edges."""
    place = picture[:, tile[0].gives, tile[1].gives]
    place.copy_(given[:, : place.shape[1], : place.shape[2]])
