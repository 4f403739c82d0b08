"""The bright branch on a GPU, as a CUDA graph for each size of picture."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from nitlift.kernels.cuda import graphs
from nitlift.kernels.cuda.derived import derived
from nitlift.models.cues import CUES, cues_of, resampling, working_size
from nitlift.models.model import Model
from nitlift.models.operations import Operations

_BANDS = 5  # of the reduction, which is nearly all zeros


class _KeptConstants(Operations):
    def __init__(self) -> None:
        self._constants: dict[tuple[float, ...], Tensor] = {}
        self._kernels: dict[tuple[tuple[int, ...], int], Tensor] = {}

    def constant(self, values: tuple[float, ...], like: Tensor) -> Tensor:
        if values not in self._constants:
            self._constants[values] = super().constant(values, like)
        return self._constants[values]

    def filter_kernel(self, taps: tuple[int, ...], channels: int, like: Tensor) -> Tensor:
        if (taps, channels) not in self._kernels:
            self._kernels[taps, channels] = super().filter_kernel(taps, channels, like)
        return self._kernels[taps, channels]

    def laid_out(self, maps: Tensor) -> Tensor:
        return maps.contiguous()


def stops_at_size(model: Model, height: int, width: int) -> Callable[[Tensor], Tensor]:
    """`Backend.stops`, for codes of that size."""
    size = torch.tensor([height, width])
    rows, columns = map(resampling, size, working_size(size))
    bands, columns = [_band(part) for part in rows.chunk(_BANDS)], columns.to("cuda")
    example = columns.new_zeros(CUES, len(rows), len(columns))
    branch = graphs.captured(partial(model.stops, operations=_KeptConstants()), example)

    def stops(codes: Tensor) -> Tensor:
        cues = derived(cues_of)(codes)
        return branch(torch.cat([weights @ cues[:, read] for weights, read in bands], 1) @ columns.T)

    return stops


def _band(rows: Tensor) -> tuple[Tensor, slice]:
    """Some rows of a resampling matrix without their columns of zeros, and the picture's rows that they read."""
    used = rows.any(0).nonzero()
    read = slice(int(used[0]), int(used[-1]) + 1)
    return rows[:, read].contiguous().to("cuda"), read
