"""Test charts. No footage looks like them, and a model must still behave on them."""

from random import Random

import torch
from torch import Tensor

from nitlift.tonemap.jpeg import to_8_bits


def grey_ramp(side: int, random: Random) -> tuple[Tensor, Tensor]:
    """Part of a ramp along the rows, from steep to flat, and the columns in which it is still on its way up.

    It often runs into black or white, and then stays there or turns back, as at a picture's mirrored edge.
    """
    span = side / (32 * 200 ** random.random())
    near_end = span * random.uniform(-0.3, 0.7)
    middle = random.choice((random.random(), near_end, 1 - near_end, 1 - near_end, random.uniform(0.88, 1)))
    line = middle + span * torch.linspace(-0.5, 0.5, side)
    turns_back = random.random() < 0.7
    ramp = (1 - (1 - line.abs()).abs() if turns_back else line).clamp(0, 1)
    rising = (line == line.clamp(0, 1)) | (not turns_back)
    return (to_8_bits(ramp) if random.random() < 0.3 else ramp).expand(3, side, side), rising


def chart(side: int, random: Random) -> Tensor:
    """A flat field, blocks or a gradient, grey or coloured."""
    cells = random.choice((1, 1, 2, 3, 8, side))
    channels = random.choice((1, 3))
    values = torch.rand(1, channels, cells, cells, generator=torch.Generator().manual_seed(random.getrandbits(32)))
    values = (values * 1.4 - 0.2).clamp(0, 1).expand(1, 3, -1, -1)
    return torch.nn.functional.interpolate(values, side, mode=random.choice(("nearest", "bilinear")))[0]
