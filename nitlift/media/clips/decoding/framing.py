"""What a container says of how the picture is shown: its crop, its pixel aspect and its stereo layout."""

import re
import struct
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

from av.sidedata.sidedata import Type
from av.video.codeccontext import VideoCodecContext
from av.video.frame import VideoFrame
from av.video.stream import VideoStream

from nitlift.media.clips.container import fraction_of
from nitlift.media.clips.decoding.orientation import Orientation
from nitlift.media.clips.patches.boxes import declared_height, read_box
from nitlift.media.clips.patches.mxf_descriptor import display_rectangle

_IMX_BLANKING_ROWS = {(720, 608): 32, (720, 512): 26}
_SCREEN_ASPECTS = Fraction(4, 3), Fraction(16, 9)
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


def blanking_rows(codec: str, picture: VideoFrame | VideoCodecContext) -> int:
    """IMX (SMPTE ST 356) codes lines of the vertical blanking above its picture, whatever the container says."""
    is_imx = codec == "mpeg2video" and picture.format is not None and picture.format.name == "yuv422p"
    return _IMX_BLANKING_ROWS.get((picture.width, picture.height), 0) if is_imx else 0


def read_framing(path: Path, kind: str, video: VideoStream, matroska_header: bytes) -> tuple[Crop | None, Fraction]:
    """The crop and the pixel aspect of the stored picture, once any blanking rows are taken off."""
    header, aspect = video.codec_context, fraction_of(video.sample_aspect_ratio)
    width, height, blanking = header.width, header.height, blanking_rows(header.name, header)
    if kind == "mov":
        crop = _movie_crop(path, video.index, width, height, has_blanking=bool(blanking))
    elif kind == "mxf":
        crop = Crop(*rectangle) if (rectangle := display_rectangle(path, width, height)) else None
    else:
        crop = _matroska_crop(matroska_header, width, height)
    whole, display_aspect = Crop(0, 0, width, height - blanking), aspect * width / height
    if crop and blanking:  # writers disagree on the offset, but none means to show the blanking
        rows = min(crop.height, whole.height)
        crop = crop._replace(top=min(max(crop.top - blanking, 0), whole.height - rows), height=rows)
    shown = crop if crop and _fits(crop, whole) else whole
    # These state the shape of what is shown, and FFmpeg takes it for that of all that is coded.
    if (kind == "mxf" and video.sample_aspect_ratio) or (blanking and display_aspect in _SCREEN_ASPECTS):
        aspect = display_aspect * shown.height / shown.width
    return (None if shown == whole else shown), aspect


def _movie_crop(path: Path, track: int, width: int, height: int, *, has_blanking: bool) -> Crop | None:
    """The clean aperture of IMX is centred on the rows that the track declares, which are the last that are coded."""
    with path.open("rb") as movie:
        payload = read_box(movie, track, b"clap", _CLEAN_APERTURE.size)
        declared = (has_blanking and declared_height(movie, track)) or height
    terms = _CLEAN_APERTURE.unpack(payload) if payload else (0, 0)
    if not all(terms[1::2]):
        return None
    shown_width, shown_height, across, down = map(Fraction, terms[::2], terms[1::2])
    left, top = (width - shown_width) / 2 + across, height - (declared + shown_height) / 2 + down
    return Crop(*map(round, (left, top, shown_width, shown_height)))


def _matroska_crop(header: bytes, width: int, height: int) -> Crop:
    margins = {side[0]: int.from_bytes(short or long) for side, short, long in _MATROSKA_CROP.findall(header)}
    bottom, top, left, right = (margins.get(side, 0) for side in (0xAA, 0xBB, 0xCC, 0xDD))
    return Crop(left, top, width - left - right, height - top - bottom)


def _fits(crop: Crop, whole: Crop) -> bool:
    across, down = crop.left + crop.width, crop.top + crop.height
    return 0 <= crop.left < across <= whole.width and 0 <= crop.top < down <= whole.height


def stereo_mode(picture: VideoFrame) -> str | None:
    """Decoders pass on what the container says, too."""
    if (stereo := picture.side_data.get(Type.STEREO3D)) is None:
        return None
    kind, flags = struct.unpack_from("=2i", bytes(stereo))
    return _STEREO_MODES[kind][flags & 1] if kind in _STEREO_MODES else None
