"""The DPX header (SMPTE ST 268), of which much is commonly unset or wrong."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import OpenImageIO as oiio

from nitlift.colour.sdr import REC709, SDR_CODES, SDR_SPACES
from nitlift.media.frame import Frame, Note, OutputSpace, Readings
from nitlift.media.stills.faults import Unreadable, UnusableTag
from nitlift.media.stills.fields import frame_rate, pack_timecode, unpack_timecode
from nitlift.media.stills.library import Samples, cut_short, open_bytes, open_picture
from nitlift.media.stills.tags import own_mark

_HEADER_BYTES = 2048  # with the film and television sections
_PIXELS_OFFSET, _FILE_SIZE, _ORIENTATION = slice(4, 8), slice(16, 20), slice(768, 770)
_ROW_COUNT = slice(776, 780)
_EXIF_ORIENTATIONS = dict(enumerate((1, 2, 4, 3, 5, 6, 8, 7)))
_NAME_AND_DATE = range(36, 160)
_DESCRIPTION_BYTES = 31
_CINEON_BLACK, _CINEON_WHITE, _CINEON_TOP_DENSITY = 95, 685, 2.047
_COLORIMETRIC_SPACES = {
    "ITU-R 601-5 system B or G": SDR_SPACES["rec601-625"],
    "ITU-R 601-5 system M": SDR_SPACES["rec601-525"],
}
_BT709 = "ITU-R 709-4"
_SDR_STANDARDS = {_BT709, "SMPTE 274M", "NTSC composite video", "PAL composite video", *_COLORIMETRIC_SPACES}
_GENERIC_FIELDS = {
    *("Copyright", "DocumentName"),
    *("dpx:InputDevice", "dpx:InputDeviceSerialNumber", "dpx:SourceImageFileName"),
}
_INDUSTRY_FIELDS = {
    *("smpte:KeyCode", "smpte:TimeCode", "dpx:Format", "dpx:FrameId", "dpx:SlateInfo", "dpx:ShutterAngle"),
    *("dpx:FramePosition", "dpx:SequenceLength", "dpx:HeldCount", "dpx:FrameRate", "dpx:TemporalFrameRate"),
}


class Field(NamedTuple):
    kind: str
    value: Any


@dataclass(frozen=True)
class DpxExtras:
    """The header fields that say where a frame came from, and so stay true of its conversion."""

    fields: dict[str, Field]

    @classmethod
    def read(cls, path: Path, spec: oiio.ImageSpec) -> "DpxExtras":
        # ffmpeg starts the pixels where the industry fields would be, and OpenImageIO reads them as fields.
        has_industry_fields = _header_number(path, _PIXELS_OFFSET) >= _HEADER_BYTES
        names = _GENERIC_FIELDS | _INDUSTRY_FIELDS if has_industry_fields else _GENERIC_FIELDS
        found = {each.name: Field(str(each.type), each.value) for each in spec.extra_attribs if each.name in names}
        # The library cannot write back text that is not UTF-8.
        return cls({name: field for name, field in found.items() if str(field.value).isprintable()})

    @property
    def timecode(self) -> str | None:
        field = self.fields.get("smpte:TimeCode")
        return unpack_timecode(field.value[0]) if field else None

    @property
    def rate(self) -> Fraction | None:
        given = filter(None, map(self.fields.get, ("dpx:TemporalFrameRate", "dpx:FrameRate")))
        return next(filter(None, (frame_rate(field.value) for field in given)), None)


def open_dpx(path: Path) -> AbstractContextManager[oiio.ImageInput]:
    """OpenImageIO garbles pictures stored in columns, and refuses files smaller than a full header."""
    is_tiny = path.stat().st_size == _header_number(path, _FILE_SIZE) < _HEADER_BYTES
    if exif_orientation(path) < 5 and not is_tiny:
        return open_picture(path, "dpx")
    data = bytearray(path.read_bytes().ljust(_HEADER_BYTES if is_tiny else 0, b"\0"))
    data[_ORIENTATION] = bytes(2)
    return open_bytes(bytes(data), "dpx")


def exif_orientation(path: Path) -> int:
    return _EXIF_ORIENTATIONS.get(_header_number(path, _ORIENTATION), 1)


def check_layout(spec: oiio.ImageSpec) -> None:
    layout = spec.get_string_attribute("dpx:ImageDescriptor")
    # OpenImageIO decodes Y'CbCr as if it were full range, whatever the header says.
    if layout not in ("RGB", "RGBA", "ABGR", "Luma"):
        raise Unreadable(f"{layout} DPX is not supported; export it as RGB")


def is_narrow_range(spec: oiio.ImageSpec) -> bool:
    step = 2 ** spec.get_int_attribute("oiio:BitsPerSample") / 256
    return _reference_codes(spec) == (16 * step, 235 * step)


def header_readings(spec: oiio.ImageSpec, untagged: Readings, note: Note) -> Readings:
    transfer, colorimetric = map(spec.get_string_attribute, ("dpx:Transfer", "dpx:Colorimetric"))
    if transfer in ("Logarithmic", "ADX") or (transfer == "Printing density" and _has_film_references(spec)):
        raise UnusableTag(f'DPX transfer "{transfer}" (log pictures need a grade first)')
    if transfer == "Printing density":  # the format's first purpose, and so a default whatever the picture
        note('read DPX marked "Printing density" as BT.709, as no reference level says that it is log')
    if transfer == "Linear" and spec.format.basetype in (oiio.FLOAT, oiio.DOUBLE):
        return Readings.of(SDR_SPACES["linear"])  # of integers, as ffmpeg writes them, it means only "not log"
    if transfer == "Printing density" or _SDR_STANDARDS & {transfer, colorimetric}:
        return Readings.of(_COLORIMETRIC_SPACES.get(colorimetric, REC709))
    return untagged


def describe(spec: oiio.ImageSpec, frame: Frame, space: OutputSpace, bits: int, note: Note) -> None:
    """Fill the header of a file to be written."""
    spec.full_height = frame.shape[0]  # for the original size, whatever rows the library is given
    if isinstance(frame.metadata.extras, DpxExtras):
        for name, field in frame.metadata.extras.fields.items():
            spec.attribute(name, field.kind, field.value)
    if "smpte:TimeCode" not in spec and (word := pack_timecode(frame.metadata.timecode, note)) is not None:
        spec.attribute("smpte:TimeCode", oiio.TypeTimeCode, (word, 0))  # on Windows it ignores an array of uint32
    spec.attribute("ImageDescription", own_mark(space)[:_DESCRIPTION_BYTES].decode())
    if frame.rendering.header_text:  # user data starts with 32 bytes that name it
        data = b"nitlift".ljust(32, b"\0") + frame.rendering.header_text.encode()
        spec.attribute("dpx:UserData", f"uint8[{len(data)}]", np.frombuffer(data, np.uint8))
    spec.attribute("oiio:BitsPerSample", bits)
    spec.attribute("oiio:Endian", "big")
    spec.attribute("dpx:Transfer", _BT709 if space is SDR_CODES else "User defined")
    if space is SDR_CODES:
        spec.attribute("dpx:Colorimetric", _BT709)
    spec.attribute("dpx:LowData", 0)
    spec.attribute("dpx:HighData", 2**bits - 1)


def finish(path: Path, spec: oiio.ImageSpec) -> None:
    """Check that all of a written file is there, and blank the scratch name and the date in it."""
    row_bytes = spec.width * spec.nchannels * 2
    if spec.get_int_attribute("oiio:BitsPerSample") == 10:  # three to a word
        row_bytes = 4 * -(-spec.width * spec.nchannels // 3)
    pixels_offset = max(_header_number(path, _PIXELS_OFFSET), _HEADER_BYTES)
    if path.stat().st_size < pixels_offset + row_bytes * spec.height:
        raise cut_short()
    with path.open("r+b") as file:
        file.seek(_NAME_AND_DATE.start)
        file.write(bytes(len(_NAME_AND_DATE)))


def replace_rows(path: Path, planes: Iterator[Samples]) -> None:
    """In a big-endian file of 10-bit RGB. Each pixel is one word, filled from the top (method A)."""
    words = next(planes).astype(np.uint32)
    for codes in planes:
        words <<= 10
        np.add(words, codes, out=words, dtype=np.uint32, casting="unsafe")
    words <<= 2
    with path.open("r+b") as file:
        start = file.seek(_header_number(path, _PIXELS_OFFSET))
        file.write(words.astype(">u4").data)
        for field, value in ((_FILE_SIZE, start + words.nbytes), (_ROW_COUNT, len(words))):
            file.seek(field.start)
            file.write(value.to_bytes(4))


def _header_number(path: Path, field: slice) -> int:
    with path.open("rb") as file:
        start = file.read(field.stop)
    order: Literal["big", "little"] = "big" if start.startswith(b"SDPX") else "little"
    return int.from_bytes(start[field], order)


def _reference_codes(spec: oiio.ImageSpec) -> tuple[int, int]:
    return spec.get_int_attribute("dpx:LowData"), spec.get_int_attribute("dpx:HighData")


def _has_film_references(spec: oiio.ImageSpec) -> bool:
    top_density = spec.get_float_attribute("dpx:HighQuantity")
    codes = _reference_codes(spec)
    return codes == (_CINEON_BLACK, _CINEON_WHITE) or abs(top_density - _CINEON_TOP_DENSITY) < 0.01
