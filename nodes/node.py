"""What a node declares, and what it is given to render."""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torch import Tensor

from nitlift.errors import Error, InputError
from nitlift.nodes.cache import Cache
from nitlift.nodes.parameters import Parameter, Values


@dataclass(frozen=True)
class Input:
    """An optional input, beside the `Source` that every node has."""

    name: str
    hint: str
    sampled_frames: int = 0
    """How many of its frames a node with neighbours may read: the source's first and last, and evenly between."""


@dataclass(frozen=True)
class Neighbours:
    """The other frames of its source that a node reads."""

    reach_frames: int
    """On each side, at most."""
    switch: str = ""
    """A toggle that must be on for it to do so."""
    unless: str = ""
    """A text or file that must be empty."""
    choice: str = ""
    """If given, this choice must be a word of `chosen`, or else the text or file `or_file` must be set."""
    chosen: str = ""
    or_file: str = ""
    nearer: Callable[[], Iterable[tuple[int, Values]]] = tuple
    """Gives each shorter reach, with the values that it holds for. It is called when the nodes are installed."""


@dataclass(frozen=True)
class Picture:
    """An optional input as it came, laid over the source's pixels."""

    colour: Tensor
    alpha: Tensor | None = None
    clip: "InputClip | None" = None
    """None unless the host supplies other frames. Only the input's `sampled_frames` may be read."""


@dataclass(frozen=True)
class InputClip:
    """An optional input's other frames."""

    key: tuple[Hashable, ...]
    """Start cache keys with this."""
    read: Callable[[int], Picture | None]
    """Valid until the next frame of any clip is read. None where the host has no picture."""


class MissingFrame(Error):
    """The host has no picture for a frame of the range it gave."""

    def __init__(self, number: int) -> None:
        super().__init__(f"the host has no frame {number}")
        self.number = number


@dataclass(frozen=True)
class Clip:
    """The source's other frames."""

    key: tuple[Hashable, ...]
    """Start cache keys with this. It changes with the proxy size, and when the host says the clip has."""
    read: Callable[[int], Tensor]
    """A frame like `Request.source`, valid until the next is read. Raises `MissingFrame`."""
    shared_key: tuple[Hashable, ...] | None = None
    """In place of `key`, for entries that outlive the instance. Other clips have it too, so compare the pictures."""
    sampler: Callable[[Sequence[int], int], Iterator[Tensor | None]] | None = None
    """The host's quicker way to `samples`."""

    def samples(self, numbers: Sequence[int], step: int) -> Iterator[Tensor | None]:
        """Each frame as `[:, ::step, ::step]`, or else whole, as when its size is another. None if it is missing.

        Take them all, and read no other frame meanwhile. Each is valid until the next is taken.
        """
        if self.sampler:
            return self.sampler(numbers, step)
        return map(self._whole, numbers)

    def _whole(self, number: int) -> Tensor | None:
        try:
            return self.read(number)
        except MissingFrame:
            return None


@dataclass(frozen=True)
class Request:
    """One frame to render. Its tensors are lent: copy what is to be kept, and change none of them."""

    values: Values
    source: Tensor
    """Float32 (3, height, width), top row first, finite, and not premultiplied."""
    alpha: Tensor | None = None
    inputs: Mapping[str, Picture] = field(default_factory=dict)
    """Those that are connected."""
    frame: int = 0
    frames: range | None = None
    """The source's own, if the host knows them. `frame` is among them."""
    clip: Clip | None = None
    """None unless the node declares neighbours and the host supplies them."""
    draft: bool = False
    """The host asks for speed over quality."""
    scale: tuple[float, float] = (1.0, 1.0)
    """Across and down, of a proxy to the full picture."""
    holds_floats: bool = True
    """False where the host's output clips to 0..1."""
    output: Tensor | None = None
    """Where the result is wanted. To fill and return it spares a copy. It may be the source, so write it last."""
    cache: Cache = field(default_factory=Cache)
    resources: Path | None = None
    """The folder of data that was installed with the plug-in."""


@dataclass(frozen=True, kw_only=True)
class Node:
    id: str
    """A reversed domain name in lower case. Saved projects hold it."""
    label: str
    description: str
    render: Callable[[Request], Tensor]
    """Returns colour of the source's shape. One render runs at a time, apart from waits in `Clip`."""
    parameters: tuple[Parameter, ...] = ()
    inputs: tuple[Input, ...] = ()
    neighbours: Neighbours | None = None
    opaque: bool = False
    """Whether the result is a new picture, such as a scope. If not, the source's alpha passes through."""
    collapses_groups: bool = False
    """Whether its groups of controls start closed, under the controls that are in no group."""
    menu: str = "Nitlift"
    version: int = 1
    """Hosts take another version for another node."""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z0-9_]+(\.[a-z0-9_]+)+", self.id):
            raise InputError(f"the node id {self.id!r} must be lower-case words joined by dots")
        if len({parameter.name for parameter in self.parameters}) < len(self.parameters):
            raise InputError(f"{self.id} has two parameters of one name")

    def values(self, **given: Any) -> Values:
        """Every parameter's value: those given, checked, and defaults for the rest."""
        values = {parameter.name: given.pop(parameter.name, parameter.default) for parameter in self.parameters}
        if given:
            raise InputError(f"{self.label} has no parameter {next(iter(given))!r}")
        for parameter in self.parameters:
            parameter.check(values[parameter.name])
        return values

    def __call__(self, source: Tensor, **given: Any) -> Tensor:
        """Render one picture, with no host."""
        return self.render(Request(self.values(**given), source))
