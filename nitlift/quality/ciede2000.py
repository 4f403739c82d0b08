"""CIELAB and CIEDE2000 (CIE 142-2001), for SDR."""

import torch
from torch import Tensor

from nitlift.colour.primaries import BT709, to_xyz, transform
from nitlift.colour.sdr import bt1886

_LAB_KNEE = 6 / 29


def sdr_to_lab(codes: Tensor) -> Tensor:
    """SDR codes to CIELAB, with the display's D65 white at L* = 100."""
    matrix = to_xyz(BT709)
    xyz = transform(matrix / matrix.sum(1, keepdims=True), bt1886(codes))
    x, y, z = torch.where(xyz > _LAB_KNEE**3, xyz ** (1 / 3), xyz / (3 * _LAB_KNEE**2) + 4 / 29)
    return torch.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)])


def ciede2000(lab: Tensor, other_lab: Tensor) -> Tensor:
    """The difference at each pixel of two (3, ...) CIELAB pictures."""
    lightness, a, b = torch.stack([lab, other_lab], dim=1)
    a = a * (1.5 - 0.5 * _vividness(torch.hypot(a, b).mean(0)))
    chroma, hue = torch.hypot(a, b), torch.atan2(b, a).rad2deg() % 360

    # Where either colour is grey, the hue difference is zero whatever the angles.
    turn = hue[1] - hue[0]
    turn = turn - 360 * turn.sign() * (turn.abs() > 180)
    mean_hue, mean_chroma = (hue[0] + turn / 2) % 360, chroma.mean(0)
    from_mid_grey = (lightness.mean(0) - 50).square()
    hue_weight = 1 + sum(
        weight * (multiple * mean_hue + phase).deg2rad().cos()
        for weight, multiple, phase in ((-0.17, 1, -30), (0.24, 2, 0), (0.32, 3, 6), (-0.20, 4, -63))
    )
    by_lightness = (lightness[1] - lightness[0]) / (1 + 0.015 * from_mid_grey / (20 + from_mid_grey).sqrt())
    by_chroma = (chroma[1] - chroma[0]) / (1 + 0.045 * mean_chroma)
    by_hue = 2 * chroma.prod(0).sqrt() * (turn / 2).deg2rad().sin() / (1 + 0.015 * mean_chroma * hue_weight)
    blueness = (-((mean_hue - 275) / 25).square()).exp()
    rotation = -2 * _vividness(mean_chroma) * (60 * blueness).deg2rad().sin()
    return torch.sqrt(by_lightness.square() + by_chroma.square() + by_hue.square() + rotation * by_chroma * by_hue)


def _vividness(chroma: Tensor) -> Tensor:
    power = (chroma / 25) ** 7
    return (power / (power + 1)).sqrt()
