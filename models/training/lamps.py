"""Lights to add to a patch. The footage has few, and without them a model takes each for a full stop or a letter."""

import math
from random import Random

import torch
from torch import Tensor
from torch.nn import functional

_BLOWN_OUT_SHARE = 0.45
_PANES_SHARE = 0.2


def lit(nits: Tensor, scale: float, random: Random) -> Tensor:
    """A square patch with lights that clip. Their sizes are in units of `scale` pixels."""
    if random.random() < _BLOWN_OUT_SHARE:
        return _blown_out(nits, random)
    y, x = torch.meshgrid(*[torch.arange(nits.shape[-1]) / scale] * 2, indexing="ij")
    lamps = (_panes if random.random() < _PANES_SHARE else _spots)(x, y, random)
    # At times on a plain wall, so that a bare picture alone does not make a graphic.
    ground = nits.mean((1, 2), keepdim=True) if random.random() < 0.25 else nits
    return ground * 10 ** -random.random() + lamps


def drawn_light(side: int, random: Random) -> Tensor:
    """One square plane of nits, with lamps, tubes or flames on black."""
    scale = random.uniform(0.8, 1.4)
    y, x = torch.meshgrid(*[torch.arange(side) / scale] * 2, indexing="ij")
    (draw,) = random.choices((_spots, _panes, _flames), (6, 1.5, 2.5))
    nits: Tensor = draw(x, y, random).amax(0, keepdim=True) * 0.3 ** random.random()
    return nits


def _flames(x: Tensor, y: Tensor, random: Random) -> Tensor:
    """Spots that are drawn upwards and torn by turbulence."""
    generator = torch.Generator().manual_seed(random.getrandbits(32))
    noises = (torch.randn(1, 3, cells // 2, cells, generator=generator) / cells**0.7 for cells in (12, 24, 48, 96))
    across, down, density = torch.cat([functional.interpolate(n, x.shape, mode="bicubic") for n in noises]).sum(0)
    reach, middle = random.uniform(10, 50), float(y.amax()) / 2
    risen = middle + (y - middle) / random.uniform(1, 2.5) + 2 * reach * down
    return _spots((x + reach * across).clamp_max(x.amax()), risen, random) * torch.exp(3 * density)


def _blown_out(nits: Tensor, random: Random) -> Tensor:
    """A patch exposed until its brightest parts clip, which gives lights of every shape that the footage has."""
    bright_nits = nits.amax(0).flatten().quantile(random.uniform(0.7, 0.98))
    level: float = 150 * 6 ** random.random()
    return nits * (level / (bright_nits + 1)).clamp(1, 64)


def _spots(x: Tensor, y: Tensor, random: Random) -> Tensor:
    """Round sources, each with the glare that a lens or the air gives it."""
    side, count = float(x.amax()), random.choice((1, 1, 1, 2, 4, 7))
    nits = torch.zeros(3, *x.shape)
    for _ in range(count):
        radius, stretch = 1.2 * (36 / count) ** random.random() ** 0.7, 2.5 ** random.triangular(-1, 1)
        across, down = x - side * random.uniform(0.1, 0.9), y - side * random.uniform(0.1, 0.9)
        distance = torch.hypot(across / stretch**0.5, down * stretch**0.5) / radius
        level, falloff = 1500 * 5 ** random.random(), random.uniform(1, 3)
        glare = 0.02 * 30 ** random.random() / (1 + distance**2) ** falloff
        warmth = random.choice((0, random.uniform(-0.15, 0.45), random.uniform(-0.3, 1.2)))
        colour = torch.tensor([2**warmth, 1, 4**-warmth]).view(3, 1, 1) / 2 ** abs(warmth)
        core = (-((distance * random.uniform(1, 2.5)) ** random.uniform(2, 5))).exp()
        nits += level * colour * (core + glare)
    return nits


def _panes(x: Tensor, y: Tensor, random: Random) -> Tensor:
    """A tube, or a row of tubes or window panes. Unlike a letter's strokes they are soft, and seldom upright."""
    angle = random.choice((0, math.pi / 2)) + random.triangular(-0.3, 0.3)
    x, y = (along - float(x.amax()) * random.uniform(0.3, 0.7) for along in (x, y))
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
