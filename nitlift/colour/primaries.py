"""RGB primaries, and the matrices between them."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Matrix = NDArray[np.floating[Any]]
Chromaticity = tuple[float, float]

D65: Chromaticity = (0.3127, 0.3290)
_ACES_WHITE: Chromaticity = (0.32168, 0.33767)
_BRADFORD = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])


class Primaries(NamedTuple):
    """CIE 1931 xy of the three primaries and of white."""

    red: Chromaticity
    green: Chromaticity
    blue: Chromaticity
    white: Chromaticity = D65


BT709 = Primaries((0.64, 0.33), (0.30, 0.60), (0.15, 0.06))
BT601_525 = Primaries((0.630, 0.340), (0.310, 0.595), (0.155, 0.070))
BT601_625 = Primaries((0.64, 0.33), (0.29, 0.60), (0.15, 0.06))
BT2020 = Primaries((0.708, 0.292), (0.170, 0.797), (0.131, 0.046))
P3_D65 = Primaries((0.680, 0.320), (0.265, 0.690), (0.150, 0.060))
ADOBE_RGB = Primaries((0.64, 0.33), (0.21, 0.71), (0.15, 0.06))
ACES_AP0 = Primaries((0.7347, 0.2653), (0.0, 1.0), (0.0001, -0.0770), _ACES_WHITE)
ACES_AP1 = Primaries((0.713, 0.293), (0.165, 0.830), (0.128, 0.044), _ACES_WHITE)

BT2020_LUMA = (0.2627, 0.6780, 0.0593)
BT709_LUMA = (0.2126, 0.7152, 0.0722)


@cache
def to_xyz(primaries: Primaries) -> Matrix:
    """Linear RGB to CIE XYZ (SMPTE RP 177), with white adapted to D65 by Bradford's method."""
    red, green, blue, white, d65 = (np.array([x, y, 1 - x - y]) for x, y in (*primaries, D65))
    white, d65 = white / white[1], d65 / d65[1]
    columns = np.stack([red, green, blue], axis=1)
    return np.asarray(adaptation(white, d65) @ (columns * np.linalg.solve(columns, white)))


def adaptation(white_xyz: Matrix, target_xyz: Matrix) -> Matrix:
    """Bradford's, from one white to another."""
    gains = (_BRADFORD @ target_xyz) / (_BRADFORD @ white_xyz)
    return np.asarray(np.linalg.inv(_BRADFORD) @ np.diag(gains) @ _BRADFORD)


@cache
def between(source: Primaries, target: Primaries) -> Matrix:
    """The matrix from linear RGB in one set of primaries to another.

    >>> between(BT709, BT2020)[:, 0].round(6).tolist()
    [0.627404, 0.069097, 0.016391]
    """
    if source == target:
        return np.eye(3)
    return np.asarray(np.linalg.inv(to_xyz(target)) @ to_xyz(source))


def transform(matrix: Matrix, picture: Tensor) -> Tensor:
    """Multiply every pixel of a (..., 3, height, width) picture by a matrix."""
    is_traced = not isinstance(matrix, np.ndarray)  # a kernel's argument
    weights: Any = matrix if is_traced else torch.tensor(matrix, dtype=picture.dtype, device=picture.device)
    return torch.unflatten(weights @ picture.flatten(-2), -1, picture.shape[-2:])


def luminance(picture: Tensor, weights: tuple[float, float, float] = BT2020_LUMA) -> Tensor:
    """The weighted sum of the channels, as (..., 1, height, width)."""
    return transform(np.array([weights]), picture)
