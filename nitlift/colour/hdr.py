"""The spaces that HDR is read and written in."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

from torch import Tensor

from nitlift.colour.primaries import ACES_AP0, ACES_AP1, BT2020, P3_D65, Primaries, between, transform
from nitlift.colour.transfer import hlg_decode, hlg_encode, pq_decode, pq_encode

LINEAR_UNIT_NITS = 100.0  # what 1.0 means in a linear file, as in OpenColorIO

HdrTransfer = Literal["pq", "hlg", "linear"]


@dataclass(frozen=True)
class HdrSpace:
    """An encoding of BT.2020 nits. `transfer` and `primaries` are what a file's tags should say.

    Both are None for a space of an OCIO config, which only its name describes.
    """

    name: str
    transfer: HdrTransfer | None
    primaries: Primaries | None
    encode: Callable[[Tensor], Tensor]
    decode: Callable[[Tensor], Tensor]


def _space(name: str, transfer: HdrTransfer, primaries: Primaries) -> HdrSpace:
    unit_nits = LINEAR_UNIT_NITS if transfer == "linear" else 1.0
    outward, inward = between(BT2020, primaries) / unit_nits, between(primaries, BT2020) * unit_nits
    if transfer == "linear":
        return HdrSpace(name, transfer, primaries, partial(transform, outward), partial(transform, inward))
    encode, decode = (pq_encode, pq_decode) if transfer == "pq" else (hlg_encode, hlg_decode)
    if primaries == BT2020:
        return HdrSpace(name, transfer, primaries, encode, decode)
    return HdrSpace(
        name,
        transfer,
        primaries,
        lambda nits: encode(transform(outward, nits)),
        lambda signal: transform(inward, decode(signal)),
    )


HDR_SPACES = {
    space.name: space
    for space in (
        _space("pq", "pq", BT2020),
        _space("hlg", "hlg", BT2020),
        _space("p3-pq", "pq", P3_D65),
        _space("linear", "linear", BT2020),
        _space("acescg", "linear", ACES_AP1),
        _space("aces2065-1", "linear", ACES_AP0),
    )
}


def tagged_hdr_space(transfer: HdrTransfer, primaries: Primaries) -> HdrSpace:
    """The space that a file's tags describe: the named one, where there is one."""
    named = (space for space in HDR_SPACES.values() if (space.transfer, space.primaries) == (transfer, primaries))
    return next(named, None) or _space(f"{transfer} in tagged primaries", transfer, primaries)
