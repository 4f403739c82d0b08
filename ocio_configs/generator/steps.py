"""The pieces that our OCIO transforms are made of. All of them exist in OCIO 2.0."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import PyOpenColorIO as ocio
import torch
from torch import Tensor

from nitlift.colour.primaries import Matrix
from nitlift.colour.transfer import BT1886_GAMMA

SampledCurve = Callable[[Tensor], Tensor]

_CURVE_ENTRIES = 1024
_DIGITS = 10  # past these, a matrix depends on the CPU that inverted it


@dataclass(frozen=True)
class CurveTable:
    """A 1D LUT, as (entries, 3). A config can hold one only as a file."""

    name: str
    values: Tensor
    domain: tuple[float, float] = (0, 1)
    is_inverted: bool = False

    @property
    def file_name(self) -> str:
        return f"nitlift_{self.name}.spi1d"

    def text(self) -> str:
        low, high = self.domain
        rows = "".join(f"{red:.7f} {green:.7f} {blue:.7f}\n" for red, green, blue in self.values.tolist())
        return f"Version 1\nFrom {low:g} {high:g}\nLength {len(self.values)}\nComponents 3\n{{\n{rows}}}\n"

    def transform(self) -> ocio.FileTransform:
        lut = ocio.FileTransform(self.file_name, interpolation=ocio.INTERP_LINEAR)
        return inverse(lut) if self.is_inverted else lut


Steps = list[Any]
"""OCIO transforms and tables, in the order they run."""


def group(steps: Steps) -> ocio.GroupTransform:
    return ocio.GroupTransform([step.transform() if isinstance(step, CurveTable) else step for step in steps])


def inverse(transform: ocio.Transform) -> ocio.Transform:
    inverted = deepcopy(transform)
    inverted.setDirection(ocio.CombineTransformDirections(transform.getDirection(), ocio.TRANSFORM_DIR_INVERSE))
    return inverted


def builtin(style: str, *, inverted: bool = False) -> ocio.BuiltinTransform:
    return ocio.BuiltinTransform(style, ocio.TRANSFORM_DIR_INVERSE if inverted else ocio.TRANSFORM_DIR_FORWARD)


def matrix(rgb: Matrix) -> ocio.MatrixTransform:
    rgba = np.eye(4)
    rgba[:3, :3] = rgb
    return ocio.MatrixTransform((rgba.round(_DIGITS) + 0).flatten().tolist())


def scale(factor: float | Sequence[float]) -> ocio.MatrixTransform:
    return matrix(np.eye(3) * factor)


def clamp(high: float | None = None) -> ocio.RangeTransform:
    """To 0..high."""
    return ocio.RangeTransform(minInValue=0, minOutValue=0) if high is None else ocio.RangeTransform(0, high, 0, high)


def gamma(*, encode: bool, channels: Sequence[int] = (0, 1, 2)) -> ocio.ExponentTransform:
    """BT.1886's power law, mirrored about zero."""
    exponents = [BT1886_GAMMA if channel in channels else 1 for channel in range(4)]
    direction = ocio.TRANSFORM_DIR_INVERSE if encode else ocio.TRANSFORM_DIR_FORWARD
    return ocio.ExponentTransform(exponents, ocio.NEGATIVE_MIRROR, direction)


def ramp() -> Tensor:
    return torch.linspace(0, 1, _CURVE_ENTRIES, dtype=torch.float64)


def last_channel_curve(name: str, curve: SampledCurve, top: float = 1) -> Steps:
    """A curve over 0..top of the third channel. The others must be within 0..1, and pass."""
    values = top * ramp()
    return [CurveTable(name, torch.stack([values, values, curve(values)], dim=1), domain=(0, top))]


def last_channel_light_curve(name: str, curve: SampledCurve, top: float) -> Steps:
    """Likewise for light: the table is between two power laws, which give the shadows their entries."""
    power = BT1886_GAMMA
    table = last_channel_curve(name, lambda shaped: curve(top * shaped**power) ** (1 / power))
    return [scale((1, 1, 1 / top)), gamma(encode=True, channels=[2]), *table, gamma(encode=False, channels=[2])]


def on_luminance(weights: tuple[float, float, float], curve: Steps) -> Steps:
    """Scale each pixel, so that its weighted sum follows a last-channel curve. xyY divides and multiplies for us."""
    to_sum = np.array([[1, 0, 0], weights, [0, 0, 1]])
    to_xyy = ocio.FixedFunctionTransform(ocio.FIXED_FUNCTION_XYZ_TO_xyY)
    return [matrix(to_sum), to_xyy, *curve, inverse(to_xyy), matrix(np.linalg.inv(to_sum))]


def on_largest_channel(curve: Steps) -> Steps:
    """Scale each pixel, so that its largest channel, the V of HSV, follows a last-channel curve."""
    to_hsv = ocio.FixedFunctionTransform(ocio.FIXED_FUNCTION_RGB_TO_HSV)
    return [to_hsv, *curve, inverse(to_hsv)]
