"""A frame as HDR light."""

from torch import Tensor

from nitlift.colour.hdr import HdrSpace
from nitlift.errors import InputError
from nitlift.media.frame import Frame


def hdr_nits(frame: Frame, name: object, space: HdrSpace | None = None) -> Tensor:
    """The frame in BT.2020 nits. `space` overrides its tags, and `name` is what an error calls it.

    Nothing is clamped or repaired: a float file may give values that are negative, or not finite.
    """
    if space := space or frame.hdr_space:
        return space.decode(frame.signal)
    if frame.space is None:
        raise InputError(f"{name} is HDR in a space that its tags do not describe; name it with --input-space")
    raise InputError(f"{name} is SDR, by its tags or its format; if it is HDR, name its space with --input-space")
