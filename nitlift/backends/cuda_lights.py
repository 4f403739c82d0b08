"""The overview and the sight of a frame on a GPU."""

from collections.abc import Callable

import torch
from torch import Tensor

from nitlift.kernels.cuda import graphs
from nitlift.models.lights import Sight
from nitlift.models.model import Model
from nitlift.models.overview import overview_size, resampling

_BANDS = 4  # of the reduction, which is nearly all zeros


def overview_at_size(height: int, width: int) -> Callable[[Tensor], Tensor]:
    size = torch.tensor([height, width])
    rows, columns = map(resampling, size, overview_size(size))
    bands, columns = [_band(part) for part in rows.chunk(_BANDS)], columns.to("cuda")
    return lambda codes: torch.cat([weights @ codes[:, read].clamp(0, 1) for weights, read in bands], 1) @ columns.T


def sight_at_size(model: Model, height: int, width: int) -> Callable[[Tensor], Sight]:
    """`model.sight` as one CUDA graph, for overviews of that size."""
    with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):  # TF32 is off by 1e-3
        replay = graphs.captured(model.sight, torch.zeros(3, height, width, device="cuda"))
    return lambda overview: Sight(*replay(overview))


def _band(rows: Tensor) -> tuple[Tensor, slice]:
    """Some rows of a resampling matrix without their columns of zeros, and the picture's rows that they read."""
    used = rows.any(0).nonzero()
    read = slice(int(used[0]), int(used[-1]) + 1)
    return rows[:, read].contiguous().to("cuda"), read
