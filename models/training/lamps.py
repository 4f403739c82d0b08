"""Lamps and glints to add to a patch. The footage has few, and without them a model takes each for a full stop."""

from random import Random

import torch
from torch import Tensor


def lamps(side: int, random: Random) -> Tensor:
    """Nits, (3, side, side): round or drawn-out sources, each with the glare that a lens gives it."""
    y, x = torch.meshgrid(*[torch.arange(side, dtype=torch.float32)] * 2, indexing="ij")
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
