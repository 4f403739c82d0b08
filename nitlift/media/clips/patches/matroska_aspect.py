"""A pixel aspect in Matroska's header, for codecs that state none themselves.

PyAV cannot set it, so FFmpeg writes "display unit: unknown". That element and one more make room for a DisplayWidth.
"""

import re
from typing import Any

from av.video.codeccontext import VideoCodecContext
from av.video.stream import VideoStream

from nitlift.media.clips.container import fraction_of
from nitlift.media.clips.encoding.target import Target

HEADER_BYTES = 4096

_ROOM = re.compile(rb"\x53\xb8\x81\x00(.{0,24}?)\x54\xb2\x81\x04", re.DOTALL)  # StereoMode, any crop, DisplayUnit
_DISPLAY_WIDTH = b"\x54\xb0\x85"


def display_width(target: Target, picture: VideoCodecContext, pixel_aspect: Any) -> int | None:
    """None if there is no need. With a stereo layout, FFmpeg writes a display size of its own."""
    original, aspect = target.original, fraction_of(pixel_aspect)
    is_stated = target.codec.bitstream in ("h264", "hevc") or target.wrapper.muxer != "matroska"
    if aspect == 1 or is_stated or (original and original.stereo_mode):
        return None
    return round(aspect * (original.crop.width if original and original.crop else picture.width))


def reserve_room(video: VideoStream) -> None:
    video.metadata["stereo_mode"] = "mono"


def with_display_width(header: bytes, width: int) -> bytes:
    """The header must have been written without checksums."""
    return _ROOM.sub(lambda room: room[1] + _DISPLAY_WIDTH + width.to_bytes(5), header, count=1)
