"""What every model, learned or closed-form, offers the pipeline."""

from typing import NamedTuple, Protocol

import torch
from torch import Tensor

Context = dict[str, Tensor]
"""All that a model needs to know of the whole picture. A weighted mean of contexts is a context."""


def same_context(first: Context, second: Context) -> bool:
    """Of two from one model."""
    return first is second or all(torch.equal(first[key], value) for key, value in second.items())


class Latitude(NamedTuple):
    """How far the pipeline lets a model depart from direct mapping."""

    chroma_ratios: tuple[float, float] = (0.6, 1.6)
    """The least and the most, to the source's."""
    hue_degrees: tuple[float, float] = (1.4, 12.0)
    """Where no channel clipped, and where one did."""
    area_power: float = 1.0
    """The higher it is, the more of a frame must be bright before the lift holds it down."""
    is_graded: bool = False
    """The model follows a colourist's reference, so neither the colour guard nor the lift acts on it."""


class Model(Protocol):
    """Both steps take SDR codes in 0..1, as float32 (3, height, width) of any size."""

    @property
    def has_context(self) -> bool:
        """Whether `analyse` finds anything, so that it is worth reading other frames for."""

    @property
    def latitude(self) -> Latitude: ...

    def analyse(self, codes: Tensor) -> Context: ...

    def apply(self, codes: Tensor, context: Context) -> Tensor:
        """BT.2020 nits. Each depends only on the context and on the pixels near it."""

    def draft(self) -> "Model":
        """The same look as a 3D LUT."""
