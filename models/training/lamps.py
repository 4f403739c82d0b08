"""Lights to add to a patch. The footage has few, and without them a model takes each for a full stop or a letter."""

import math
from random import Random

import torch
from torch import Tensor

_PANES_SHARE = 0.4


def lamps(side: int, random: Random) -> Tensor:
    """Nits, (3, side, side): sources, each with the glare that a lens gives it."""
    y, x = torch.meshgrid(*[torch.arange(side, dtype=torch.float32)] * 2, indexing="ij")
    return (_panes if random.random() < _PANES_SHARE else _spots)(x, y, random)


def blown_out(nits: Tensor, random: Random) -> Tensor:
    """A patch exposed until its brightest parts clip, which gives lights of every shape that the footage has."""
    bright_nits = nits.amax(0).flatten().quantile(random.uniform(0.7, 0.98))
    level: float = 200 * 10 ** random.random()
    return nits * (level / (bright_nits + 1)).clamp(1, 64)


def _spots(x: Tensor, y: Tensor, random: Random) -> Tensor:
    side = len(x)
    nits = torch.zeros(3, side, side)
    for _ in range(random.choice((1, 1, 2, 4, 7))):
        radius, stretch = 1.2 * 8 ** random.random() ** 2, 3 ** random.triangular(-1, 1)
        across, down = x - random.uniform(4, side - 4), y - random.uniform(4, side - 4)
        distance = torch.hypot(across / stretch**0.5, down * stretch**0.5) / radius
        glare = 0.004 * 12 ** random.random() / (1 + distance**2) ** random.uniform(0.9, 1.6)
        warmth = random.uniform(-0.15, 0.45)
        colour = torch.tensor([2**warmth, 1, 4**-warmth]).view(3, 1, 1)
        nits += 1500 * 6 ** random.random() * colour * ((-(distance ** random.uniform(2, 5))).exp() + glare)
    return nits


def _panes(x: Tensor, y: Tensor, random: Random) -> Tensor:
    """A tube, or a row of tubes or window panes. Unlike a letter's strokes they are soft, and seldom upright."""
    angle = random.choice((0, math.pi / 2)) + random.triangular(-0.3, 0.3)
    x, y = (along - len(x) * random.uniform(0.3, 0.7) for along in (x, y))
    across, along = x * math.cos(angle) + y * math.sin(angle), y * math.cos(angle) - x * math.sin(angle)
    half_width, half_length, count = 8 ** random.random(), random.uniform(8, 40), random.choice((0, 0, 1, 2))
    pitch = 2 * half_width + 1.5 * 8 ** random.random()
    across = across - pitch * (across / pitch).round().clamp(-count, count)
    outside = torch.maximum(across.abs() - half_width, along.abs() - half_length)
    glare = 0.005 * 12 ** random.random() / (1 + outside.relu() / random.uniform(2, 8)) ** 2
    warmth = random.uniform(-0.15, 0.2)
    colour = torch.tensor([2**warmth, 1, 4**-warmth]).view(3, 1, 1)
    nits: Tensor = 400 * 8 ** random.random() * colour * ((-outside / random.uniform(0.3, 0.8)).sigmoid() + glare)
    return nits
