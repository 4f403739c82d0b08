"""What a container says of how the picture is shown: its crop, and its stereo layout."""

import re
import struct
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

from av.sidedata.sidedata import Type
from av.video.frame import VideoFrame

from nitlift.media.clips.boxes import read_box
from nitlift.media.clips.orientation import Orientation

_CLEAN_APERTURE = struct.Struct(">4IiIiI")
_MATROSKA_CROP = re.compile(rb"\x54([\xaa\xbb\xcc\xdd])(?:\x81(.)|\x82(..))", re.DOTALL)
# Matroska's names for each AVStereo3DType, with the left eye first and with the right.
_STEREO_MODES = {
    1: ("left_right", "right_left"),
    2: ("top_bottom", "bottom_top"),
    3: ("block_lr", "block_rl"),
    4: ("checkerboard_lr", "checkerboard_rl"),
    6: ("row_interleaved_lr", "row_interleaved_rl"),
    7: ("col_interleaved_lr", "col_interleaved_rl"),
}
ST3D_MODES = {"top_bottom": 1, "left_right": 2}
"""The layouts that MP4's st3d box holds."""


class Crop(NamedTuple):
    """The pixels that are shown."""

    left: int
    top: int
    width: int
    height: int

    def upright(self, orientation: Orientation, width: int, height: int) -> "Crop":
        """Given the stored picture's size."""
        crop = self
        if orientation.transposed:
            crop, width, height = Crop(self.top, self.left, self.height, self.width), height, width
        left = width - crop.left - crop.width if -1 in orientation.flipped_axes else crop.left
        top = height - crop.top - crop.height if -2 in orientation.flipped_axes else crop.top
        return crop._replace(left=left, top=top)

    def clean_aperture(self, width: int, height: int) -> bytes:
        """A clap box's payload, in which offsets are between centres."""
        across, down = 2 * self.left + self.width - width, 2 * self.top + self.height - height
        return _CLEAN_APERTURE.pack(self.width, 1, self.height, 1, across, 2, down, 2)


def movie_crop(path: Path, track: int, width: int, height: int) -> Crop | None:
    with path.open("rb") as movie:
        payload = read_box(movie, track, b"clap", _CLEAN_APERTURE.size)
    terms = _CLEAN_APERTURE.unpack(payload) if payload else (0, 0)
    if not all(terms[1::2]):
        return None
    shown_width, shown_height, across, down = map(Fraction, terms[::2], terms[1::2])
    left, top = (width - shown_width) / 2 + across, (height - shown_height) / 2 + down
    return _within(Crop(*map(round, (left, top, shown_width, shown_height))), width, height)


def matroska_crop(header: bytes, width: int, height: int) -> Crop | None:
    margins = {side[0]: int.from_bytes(short or long) for side, short, long in _MATROSKA_CROP.findall(header)}
    bottom, top, left, right = (margins.get(side, 0) for side in (0xAA, 0xBB, 0xCC, 0xDD))
    return _within(Crop(left, top, width - left - right, height - top - bottom), width, height)


def _within(crop: Crop, width: int, height: int) -> Crop | None:
    fits = 0 <= crop.left < crop.left + crop.width <= width and 0 <= crop.top < crop.top + crop.height <= height
    return crop if fits and crop[2:] != (width, height) else None


def stereo_mode(picture: VideoFrame) -> str | None:
    """Decoders pass on what the container says, too."""
    if (stereo := picture.side_data.get(Type.STEREO3D)) is None:
        return None
    kind, flags = struct.unpack_from("=2i", bytes(stereo))
    return _STEREO_MODES[kind][flags & 1] if kind in _STEREO_MODES else None
