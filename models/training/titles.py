"""Burning titles into a patch. They are graphics, so they stay at direct mapping however white they are."""

from random import Random

import torch
from torch import Tensor
from torch.nn import functional

from nitlift.tonemap.upconvert import direct_mapping

_INVISIBLE_ON_CODE = 0.95
_COLOURS = 7 * [(1.0, 1.0, 1.0)] + [(0.92, 0.92, 0.92), (0.97, 0.97, 0.97), (1.0, 1.0, 0.0)]


def add_title(codes: Tensor, nits: Tensor, lines: tuple[Tensor, ...], random: Random) -> tuple[Tensor, Tensor, Tensor]:
    """The patch's SDR and HDR with a title, and the coverage of the title's visible part."""
    side = codes.shape[-1]
    text = _blocks(side, random) if random.random() < 0.06 else _text(lines, side, random)
    coverage = (text.round() if random.random() < 0.15 else text).to(codes.device)[None]

    style, reach = random.random(), random.randint(1, 3)
    if style < 0.25:  # an outline
        behind = functional.max_pool2d(coverage, 2 * reach + 1, stride=1, padding=reach)
    elif style < 0.35:  # a drop shadow
        behind = coverage.roll((reach, reach), (1, 2)) * random.uniform(0.5, 1)
    else:  # a box, or nothing
        behind = torch.full_like(coverage, random.uniform(0.4, 1) if style < 0.42 else 0)
    colour = torch.tensor(random.choice(_COLOURS), device=codes.device).view(3, 1, 1)
    ground = codes * (1 - behind)
    titled = torch.lerp(ground, colour, coverage)
    # White on white cannot be seen. Calling it a title would teach a model to dim every clipped highlight.
    visible = coverage * ((_INVISIBLE_ON_CODE - ground.mean(0, keepdim=True)) / 0.1).clamp(0, 1)
    return titled, torch.lerp(nits * (1 - behind) ** 2.4, direct_mapping(titled), (2 * visible).clamp_max(1)), visible


def isolation(coverage: Tensor, window: int = 15) -> Tensor:
    """From 1 in a filled area to 10 for a small mark on its own."""
    for shape in ((window, 1), (1, window)):
        padding = shape[0] // 2, shape[1] // 2
        coverage = functional.avg_pool2d(coverage, shape, 1, padding, count_include_pad=False)
    return 1.1 / (coverage + 0.1)


def _text(lines: tuple[Tensor, ...], side: int, random: Random) -> Tensor:
    """Text around a random place, which is often a full stop or the dot of an i."""
    line = random.choice(lines).float() / 255
    if random.random() < 0.5:
        line = torch.cat([line, line.roll(line.shape[1] // 3, 1)])
    sparse = line[None, ::2, ::2]
    totals = (sparse * isolation(sparse, max(3, len(line) // 8 | 1)) ** 4 + 1e-3).flatten().double().cumsum(0)
    place = divmod(int(torch.searchsorted(totals, random.random() * totals[-1])), sparse.shape[-1])
    top, left = (2 * along + round(side * random.uniform(0.3, 0.7)) for along in place)
    return functional.pad(line, (side,) * 4)[top : top + side, left : left + side]


def _blocks(side: int, random: Random) -> Tensor:
    """The strokes of a logo or of block capitals."""
    strokes, thickness = torch.zeros(side, side), random.randint(2, 10)
    top, height = random.randrange(side // 2), random.randint(2, 6) * thickness
    for left in range(random.randrange(side // 4), side, random.randint(2, 4) * thickness):
        strokes[top : top + height, left : left + thickness] = 1
        if random.random() < 0.4:
            row = top + random.choice((0, height // 2, height - thickness))
            strokes[row : row + thickness, left : left + 2 * thickness] = 1
    return strokes
