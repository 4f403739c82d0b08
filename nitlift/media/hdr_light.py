"""A frame as HDR light."""

from torch import Tensor

from nitlift.colour.hdr import HdrSpace
from nitlift.errors import InputError
from nitlift.media.frame import Frame

ABSURD_NITS = 4200.0
"""Past any mastering display: where SDR's top tenth lands when it is read as PQ."""
MAX_ABSURD_SHARE = 0.001


def hdr_nits(frame: Frame, name: object) -> Tensor:
    """The frame in BT.2020 nits. `name` is what an error calls it.

    Nothing is clamped or repaired: a float file may give values that are negative, or not finite.
    """
    return hdr_space_of(frame, name).decode(frame.signal)


def hdr_space_of(frame: Frame, name: object) -> HdrSpace:
    if frame.readings.hdr:
        return frame.readings.hdr
    if frame.readings.sdr is None:
        raise InputError(f"{name} is HDR in a space that its tags do not describe; name it with --input-space")
    raise InputError(f"{name} is SDR, by its tags or its format; if it is HDR, name its space with --input-space")
