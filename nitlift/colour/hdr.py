"""The spaces that HDR is written in."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from torch import Tensor

from nitlift.colour.primaries import ACES_AP0, ACES_AP1, BT2020, P3_D65, Primaries, between, transform
from nitlift.colour.transfer import hlg_encode, pq_encode

LINEAR_UNIT_NITS = 100.0  # what 1.0 means in a linear file, as in OpenColorIO


@dataclass(frozen=True)
class HdrSpace:
    """An encoding of BT.2020 nits. `transfer` and `primaries` are what a file's tags should say.

    Both are None for a space of an OCIO config, which only its name describes.
    """

    name: str
    transfer: Literal["pq", "hlg", "linear"] | None
    primaries: Primaries | None
    encode: Callable[[Tensor], Tensor]


def _linear(name: str, primaries: Primaries) -> HdrSpace:
    matrix = between(BT2020, primaries) / LINEAR_UNIT_NITS
    return HdrSpace(name, "linear", primaries, lambda nits: transform(matrix, nits))


HDR_SPACES = {
    space.name: space
    for space in (
        HdrSpace("pq", "pq", BT2020, pq_encode),
        HdrSpace("hlg", "hlg", BT2020, hlg_encode),
        HdrSpace("p3-pq", "pq", P3_D65, lambda nits: pq_encode(transform(between(BT2020, P3_D65), nits))),
        _linear("linear", BT2020),
        _linear("acescg", ACES_AP1),
        _linear("aces2065-1", ACES_AP0),
    )
}
