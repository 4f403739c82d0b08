"""What every model, learned or closed-form, offers the pipeline."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from nitlift.errors import Error, InputError
from nitlift.models.lights import Sight, added_light

GENERIC = "generic"
FINDABLE = (GENERIC, "ocio2", "bt2446c", "clip", "bt2446a", "reinhard", "hable", "aces2")
"""The origins that a model tells apart. `generic` stands for cameras, and for any grade that is none of the rest."""

Context = dict[str, Tensor]
"""All that a model needs to know of the whole picture. A weighted mean of contexts is a context."""


def same_context(first: Context, second: Context) -> bool:
    """Both must come from the same model."""
    return first is second or all(torch.equal(first[key], value) for key, value in second.items())


class FinishLimits(NamedTuple):
    """How far the pipeline lets a model depart from direct mapping."""

    chroma_ratios: tuple[float, float] = (0.6, 1.6)
    """The least and the most chroma, as multiples of the source's."""
    hue_degrees: tuple[float, float] = (1.4, 12.0)
    """The largest change of hue where no channel clipped, and where a channel did."""
    area_power: float = 1.0
    """The higher this power, the more of a frame must be bright before the lift holds it down."""
    is_graded: bool = False
    """The model follows a colourist's reference, so neither the colour guard nor the lift acts on it."""
    looks_ahead: bool = True
    """Whether the lift starts to ease before a bright area comes. If not, only earlier frames bear on it."""


class Model(ABC):
    """Pictures are SDR codes in 0..1, as float32 (3, height, width) of any size."""

    finish_limits = FinishLimits()
    has_context = False
    """Whether `analyse` finds anything, so that other frames are worth reading."""
    has_highlights = False
    """Whether a back end adds light to what `apply` gives. The model then has `sight`, or else `frame_stops`."""
    finds_lights = False
    """Whether it has `sight`, whose votes are pooled over frames."""
    headroom = 1.0
    """The share of the added light that the curve leaves room for."""
    added_light: Callable[..., Tensor] = staticmethod(added_light)
    """From codes, each enlarged map, and the trims `lights` and `peak`: every pixel's added stops, Ct and Cp."""
    takes_origins = False
    """Whether it has `with_table` and `origin_log_chances`."""

    def analyse(self, codes: Tensor) -> Context:
        return {}

    @abstractmethod
    def apply(self, codes: Tensor, context: Context) -> Tensor:
        """BT.2020 nits. Each pixel depends only on the context and on the pixels near it."""

    def apply_alone(self, codes: Tensor) -> tuple[Context, Tensor]:
        """`analyse` and then `apply`. A model that analyses by running need not run twice."""
        return (context := self.analyse(codes)), self.apply(codes, context)

    @abstractmethod
    def draft(self) -> "Model":
        """The same look as a 3D LUT."""

    def on_gpu(self, *, for_draft: bool) -> "Model":
        """A copy there. Raises if a kernel of its own disagrees with its definition."""
        raise Error(f"{type(self).__name__} runs only on the CPU")

    def traceable(self) -> "Model":
        """The same model in torch operations alone, so that a trace of it holds at any size of picture."""
        raise InputError("it is a formula, not a network: use `nitlift bake` or the OCIO config")

    def sight(self, overview: Tensor) -> Sight:
        raise NotImplementedError

    def frame_stops(self, codes: Tensor, record: Tensor | None = None) -> Tensor:
        """A coarse map of the stops to add, from one frame alone. For a guess at a frame, they follow `record`."""
        raise NotImplementedError

    def frame_record(self, codes: Tensor, stops: Tensor) -> Tensor:
        """A few bytes that describe the `frame_stops` of these codes, for the way back to SDR."""
        raise NotImplementedError

    def with_table(self, table: Tensor) -> "Model":
        """With the inverse of a named origin in place of the generic curve."""
        raise NotImplementedError

    def origin_log_chances(self, statistics: Tensor) -> Tensor:
        """For each picture's tone statistics, the log of the chance of each of FINDABLE."""
        raise NotImplementedError
