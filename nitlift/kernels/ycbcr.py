"""Y'CbCr planes to and from R'G'B'."""

from nitlift.colour.ycbcr import planes_to_rgb, rgb_to_planes

__all__ = ["planes_to_rgb", "rgb_to_planes"]
