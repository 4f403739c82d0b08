"""What every model, learned or closed-form, offers the pipeline."""

from typing import Protocol

import torch
from torch import Tensor

Context = dict[str, Tensor]
"""All that a model needs to know of the whole picture. A weighted mean of contexts is a context."""


def same_context(first: Context, second: Context) -> bool:
    """Of two from one model."""
    return first is second or all(torch.equal(first[key], value) for key, value in second.items())


class Model(Protocol):
    """Both steps take SDR codes in 0..1, as float32 (3, height, width) of any size."""

    @property
    def has_context(self) -> bool:
        """Whether `analyse` finds anything, so that it is worth reading other frames for."""

    def analyse(self, codes: Tensor) -> Context: ...

    def apply(self, codes: Tensor, context: Context) -> Tensor:
        """BT.2020 nits. Each depends only on the context and on the pixels near it."""

    def draft(self) -> "Model":
        """The same look as a 3D LUT."""
