"""HDR10 static metadata, as messages (ITU-T H.265 D.2.28, D.2.35; AV1 5.8.3, 5.8.4) and as QuickTime boxes."""

import struct
from typing import NamedTuple

from nitlift.media.clips.encoding.codecs import Bitstream
from nitlift.media.clips.patches.messages import Message
from nitlift.media.frame import LightLevels, Mastering

_MASTERING_BLACK_NITS = 0.0001
_CHROMATICITY_UNITS = 50000
_LUMINANCE_UNITS = 10000
_SEI_MASTERING_DISPLAY, _SEI_LIGHT_LEVELS = 137, 144
_AV1_MASTERING_DISPLAY, _AV1_LIGHT_LEVELS = 2, 1


class StaticMetadata(NamedTuple):
    mastering: Mastering
    levels: LightLevels | None
    """None in a stream, whose header goes out before its frames are made."""

    def boxes(self) -> dict[bytes, bytes]:
        """Their payloads are those of the SEI messages."""
        red, green, blue, white = self.mastering.primaries
        xy = (round(value * _CHROMATICITY_UNITS) for value in (*green, *blue, *red, *white))
        luminances = (round(nits * _LUMINANCE_UNITS) for nits in (self.mastering.peak_nits, _MASTERING_BLACK_NITS))
        levels = {b"clli": struct.pack(">2H", *self.levels)} if self.levels else {}
        return {b"mdcv": struct.pack(">8H2I", *xy, *luminances)} | levels

    def messages(self, bitstream: Bitstream) -> list[Message]:
        boxes = self.boxes()
        if bitstream != "av1":
            return [Message(_SEI_MASTERING_DISPLAY, boxes[b"mdcv"]), Message(_SEI_LIGHT_LEVELS, boxes[b"clli"])]
        xy = (round(value * 2**16) for point in self.mastering.primaries for value in point)
        luminances = round(self.mastering.peak_nits * 2**8), round(_MASTERING_BLACK_NITS * 2**14)
        display = struct.pack(">8H2I", *xy, *luminances)
        return [Message(_AV1_MASTERING_DISPLAY, display), Message(_AV1_LIGHT_LEVELS, boxes[b"clli"])]
