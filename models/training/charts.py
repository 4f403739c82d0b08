"""Test charts. No footage looks like them, and a model must still behave on them."""

from random import Random

import torch
from torch import Tensor

from nitlift.tonemap.jpeg import to_8_bits


def grey_ramp(side: int, random: Random) -> Tensor:
    """Part of a ramp that rises along its rows, from steep to flat, often running into black or white."""
    span = side / (32 * 200 ** random.random())
    middle = random.choice((random.random(), 1 - span * random.uniform(-0.3, 0.7), span * random.uniform(-0.3, 0.7)))
    ramp = (middle + span * torch.linspace(-0.5, 0.5, side)).clamp(0, 1)
    return (to_8_bits(ramp) if random.random() < 0.4 else ramp).expand(3, side, side)


def chart(side: int, random: Random) -> Tensor:
    """A flat field, blocks or a gradient, grey or coloured."""
    cells = random.choice((1, 1, 2, 3, 8, side))
    channels = random.choice((1, 3))
    values = torch.rand(1, channels, cells, cells, generator=torch.Generator().manual_seed(random.getrandbits(32)))
    values = (values * 1.4 - 0.2).clamp(0, 1).expand(1, 3, -1, -1)
    return torch.nn.functional.interpolate(values, side, mode=random.choice(("nearest", "bilinear")))[0]
