"""Writes a gain-map JPEG, described both as Ultra HDR and as ISO 21496-1.

The SDR picture comes first, and the map follows as a second JPEG.
"""

import struct
from contextlib import suppress
from pathlib import Path

from torch import Tensor

from nitlift.colour.primaries import BT709, BT2020, P3_D65, between, transform
from nitlift.colour.sdr import SDR_SPACES, bt1886
from nitlift.colour.transfer import srgb_decode, srgb_encode
from nitlift.errors import InputError
from nitlift.kernels.bands import in_bands
from nitlift.media.frame import Frame
from nitlift.media.stills import jpeg
from nitlift.media.stills.credits import xmp_packet
from nitlift.media.stills.faults import UnusableTag
from nitlift.media.stills.flat import normalise
from nitlift.media.stills.gain_map import USES_BASE_PRIMARIES, XMP_DEFAULTS, GainMapRecipe
from nitlift.media.stills.gain_map_fit import DENOMINATOR, Renditions, decoded, fitted_map
from nitlift.media.stills.icc import shown_space
from nitlift.media.stills.icc_write import ADOBE_RGB_CURVE, SRGB_CURVE, icc_profile
from nitlift.media.stills.jpeg_write import jpeg_bytes
from nitlift.media.stills.png import exif_of

_MAX_GROWTH = 1.29
_APP0, _APP14, _APP15, _COMMENT = 0xE0, 0xEE, 0xEF, 0xFE
_MAX_BODY_BYTES, _PROFILE_PART_BYTES = 65533, 65000
_DIRECTORY = (
    '<rdf:Description rdf:about="" xmlns:hdrgm="{namespace}"'
    ' xmlns:Container="http://ns.google.com/photos/1.0/container/"'
    ' xmlns:Item="http://ns.google.com/photos/1.0/container/item/" hdrgm:Version="1.0"><Container:Directory><rdf:Seq>'
    '<rdf:li rdf:parseType="Resource"><Container:Item Item:Semantic="Primary" Item:Mime="image/jpeg"/></rdf:li>'
    '<rdf:li rdf:parseType="Resource"><Container:Item Item:Semantic="GainMap" Item:Mime="image/jpeg"'
    ' Item:Length="{map_bytes}"/></rdf:li></rdf:Seq></Container:Directory></rdf:Description>'
)


def write_gain_mapped(path: Path, frame: Frame, text: str) -> None:
    """`frame.signal` is in `GAIN_MAPPED`. Of a source's metadata only its profile, orientation and credits are kept."""
    image, codes, profile, orientation = _base(frame)
    jfif, coded = _without_metadata(image)
    exif = b"Exif\0\0" + exif_of(path, (frame.metadata.credits or {}) | {"Orientation": orientation})
    others = _profile_segments(profile) + _segment(jpeg.APP2, jpeg.ISO_GAIN_MAP + bytes(4))
    others += _segment(_APP15, b"nitlift\0" + text.encode())  # as a comment, it would be taken for the caption

    def head(map_bytes: int) -> bytes:
        xmp = xmp_packet(frame.metadata.credits, _DIRECTORY.format(namespace=jpeg.ADOBE_GAIN_MAP, map_bytes=map_bytes))
        described = _segment(jpeg.APP1, exif), _segment(jpeg.APP1, jpeg.XMP + xmp)
        start = b"".join([jpeg.START_OF_IMAGE, jfif, *described, others])
        return start + _index(len(start), len(coded), map_bytes)

    room_bytes = (_MAX_GROWTH - 1) * len(coded) - len(head(0))
    gain_map = fitted_map(Renditions(shown_space(profile), codes, frame.signal, orientation), room_bytes, _described)
    path.write_bytes(head(len(gain_map)) + coded + gain_map)


def _base(frame: Frame) -> tuple[bytes, Tensor, bytes, int]:
    """The SDR picture as a JPEG, and its upright codes as they decode, its ICC profile and its orientation."""
    space, signal = frame.readings.sdr, frame.rendering.sdr_signal
    assert space and signal is not None
    if isinstance(source := frame.metadata.extras, jpeg.JpegExtras):
        profile = icc_profile(space.primaries, ADOBE_RGB_CURVE if space == SDR_SPACES["adobe-rgb"] else SRGB_CURVE)
        with suppress(UnusableTag):  # then the space that was named for it stands
            shown_space(source.profile)
            profile = source.profile or profile
        return source.path.read_bytes(), signal, profile, source.orientation or 1
    # Video and untagged stills keep their codes, as they do in any viewer.
    to_linear = srgb_decode if space.to_linear is bt1886 else space.to_linear
    primaries = BT709 if space.primaries == BT709 else P3_D65
    matrix = between(space.primaries, primaries)
    codes = in_bands(lambda band: srgb_encode(transform(matrix, to_linear(band)).nan_to_num().clamp(0, 1)), signal)
    image = jpeg_bytes(codes, frame.metadata.pixel_aspect)
    return image, normalise(decoded(image), 3, 8, is_narrow=False), icc_profile(primaries, SRGB_CURVE), 1


def _without_metadata(image: bytes) -> tuple[bytes, bytes]:
    """Its JFIF segment, and all else that decoding needs. What follows its end, such as a video, is left too."""
    jfif, kept, at = b"", [], len(jpeg.START_OF_IMAGE)
    for marker, start, end, body in jpeg.segments(image):
        if marker == _APP0 and body.startswith(b"JFIF\0"):
            jfif = _segment(_APP0, body[:12] + bytes(2))  # without its thumbnail
        names_colour_transform = marker == _APP14 and body.startswith(b"Adobe")
        if (_APP0 <= marker <= _APP15 or marker == _COMMENT) and not names_colour_transform:
            kept.append(image[at:start])
            at = end
    return jfif, b"".join([*kept, image[at : jpeg.end_of_image(image)]])


def _described(recipe: GainMapRecipe, headroom_stops: float) -> bytes:
    """The map's own segments. XMP cannot say that gains are in other primaries than the picture's."""
    fields = dict(zip(XMP_DEFAULTS, recipe.channels[0], strict=True))
    fields = {"HDRCapacityMin": 0, "HDRCapacityMax": headroom_stops, **fields}
    attributes = "".join(f' hdrgm:{name}="{value:.6f}"' for name, value in fields.items())
    description = f'<rdf:Description rdf:about="" xmlns:hdrgm="{jpeg.ADOBE_GAIN_MAP}" hdrgm:Version="1.0"'
    xmp = xmp_packet(None, f'{description}{attributes} hdrgm:BaseRenditionIsHDR="False"/>')
    ratios = b"".join(struct.pack(">2i", round(value * DENOMINATOR), DENOMINATOR) for value in fields.values())
    iso = jpeg.ISO_GAIN_MAP + bytes([0, 0, 0, 0, USES_BASE_PRIMARIES * recipe.uses_base_primaries]) + ratios
    profile = b"" if recipe.uses_base_primaries else icc_profile(BT2020, SRGB_CURVE)
    return _segment(jpeg.APP1, jpeg.XMP + xmp) + _segment(jpeg.APP2, iso) + _profile_segments(profile)


def _profile_segments(profile: bytes) -> bytes:
    parts = [profile[at : at + _PROFILE_PART_BYTES] for at in range(0, len(profile), _PROFILE_PART_BYTES)]
    bodies = (b"ICC_PROFILE\0" + bytes([number, len(parts)]) + part for number, part in enumerate(parts, 1))
    return b"".join(_segment(jpeg.APP2, body) for body in bodies)


def _index(start: int, coded_bytes: int, map_bytes: int) -> bytes:
    """The Multi-Picture Format segment (CIPA DC-007), to lie at `start`, just before the picture's coded data."""
    version, count, entries = (0xB000, 7, 4, b"0100"), (0xB001, 4, 1, 2), (0xB002, 7, 32, 50)
    directory = b"MPF\0MM\0*" + struct.pack(">IHHHI4sHHIIHHIII", 8, 3, *version, *count, *entries, 0)
    picture_bytes = start + 4 + len(directory) + 32 + coded_bytes
    map_offset = picture_bytes - start - 8  # from the byte order mark
    return _segment(
        jpeg.APP2, directory + struct.pack(">8I", 0x030000, picture_bytes, 0, 0, 0, map_bytes, map_offset, 0)
    )


def _segment(marker: int, body: bytes) -> bytes:
    if len(body) > _MAX_BODY_BYTES:
        raise InputError("a photo's caption and other tags pass the 64 kB that a JPEG holds; write .jxl or .png")
    return bytes([0xFF, marker]) + (len(body) + 2).to_bytes(2) + body
