"""Scratch memory that is used again, since fresh pages cost a tenth of LSN's time."""

import math
import weakref

import torch
from torch import Tensor

from nitlift.kernels import native

_ALIGNMENT_FLOATS = 16


class Arena:
    """Gives each tensor the first gap that it fits. Pages that are never reached take no memory."""

    def __init__(self, floats: int) -> None:
        self._memory = native.empty(floats).numpy()
        self._taken: list[tuple[int, int, weakref.ref[object]]] = []

    def empty(self, *shape: int) -> Tensor:
        """Float32. Its place is free again once it and all views of it are gone."""
        size, start = math.prod(shape), 0
        self._taken = [place for place in self._taken if place[2]() is not None]
        for begin, end, _ in sorted(self._taken, key=lambda place: place[0]):
            if start + size <= begin:
                break
            start = end + -end % _ALIGNMENT_FLOATS
        if start + size > len(self._memory):
            return native.empty(*shape)
        part = self._memory[start : start + size]
        self._taken.append((start, start + size, weakref.ref(part)))
        return torch.from_numpy(part).view(shape)
