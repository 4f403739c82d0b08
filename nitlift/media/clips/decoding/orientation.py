"""Turning pictures upright, as a clip's display matrix asks."""

import math
import struct
from typing import NamedTuple

from av.sidedata.sidedata import Type
from av.video.frame import VideoFrame
from torch import Tensor


class Orientation(NamedTuple):
    transposed: bool = False
    flipped_axes: tuple[int, ...] = ()
    is_exact: bool = True
    """False if the matrix turns by other than right angles, and this is only the nearest."""

    @classmethod
    def of(cls, picture: VideoFrame) -> "Orientation":
        """ISO/IEC 14496-12 shows the pixel (x, y) at (a x + c y, b x + d y)."""
        matrix = picture.side_data.get(Type.DISPLAYMATRIX)
        if matrix is None:
            return cls()
        a, b, _, c, d = struct.unpack_from("=5i", bytes(matrix))
        transposed = abs(b) > abs(a)
        down, across = (b, c) if transposed else (d, a)
        flipped_axes = tuple(axis for axis, scale in ((-2, down), (-1, across)) if scale < 0)
        return cls(transposed, flipped_axes, round(math.degrees(math.atan2(b, a))) % 90 == 0)

    @property
    def moves_pixels(self) -> bool:
        return self.transposed or bool(self.flipped_axes)

    def upright(self, picture: Tensor) -> Tensor:
        if self.transposed:
            picture = picture.transpose(-1, -2)
        return (picture.flip(self.flipped_axes) if self.flipped_axes else picture).contiguous()
