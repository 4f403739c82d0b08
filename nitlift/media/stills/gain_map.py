"""Reads the HDR of a gain-map JPEG: ISO 21496-1, Ultra HDR and Adobe's, or Apple's.

The map is a further JPEG in the file. It is found by its own header, since editors leave the offsets to it stale.
"""

import io
import math
import struct
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from nitlift.colour.hdr import HDR_SPACES, LINEAR_UNIT_NITS
from nitlift.colour.primaries import BT2020, between, transform
from nitlift.colour.sdr import SDR_SPACES, SdrSpace
from nitlift.colour.transfer import REFERENCE_WHITE_NITS
from nitlift.media.frame import Frame, Readings
from nitlift.media.stills import jpeg
from nitlift.media.stills.faults import Unreadable
from nitlift.media.stills.flat import icc_of, read_flat, upright
from nitlift.media.stills.icc import icc_space, shown_space
from nitlift.media.stills.library import read_channels

GAIN_MAPPED = replace(HDR_SPACES["linear"], name="a gain-map JPEG")
"""The space of the HDR that is read from such a file, or written to one."""
USES_BASE_PRIMARIES = 0x40
XMP_DEFAULTS = {"GainMapMin": 0.0, "GainMapMax": math.nan, "Gamma": 1.0, "OffsetSDR": 1 / 64, "OffsetHDR": 1 / 64}
"""The fields of a channel, in the order of `GainMapRecipe.channels`."""

_HAS_THREE_CHANNELS, _IS_BACKWARD, _SHARES_DENOMINATOR = 0x80, 0x04, 0x08  # the last two are from drafts of 21496-1
_APPLE = "http://ns.apple.com/HDRGainMap/1.0/"
_APPLE_GAMMA = 1.961  # what Apple means by the curve of BT.709
_EXIF_DIRECTORY, _MAKER_NOTE, _APPLE_NOTE_ENTRIES = 0x8769, 0x927C, 16
_MAX_STOPS = 32


@dataclass(frozen=True)
class GainMapRecipe:
    """How a map's codes become gains. Raises ValueError if they cannot."""

    channels: tuple[tuple[float, ...], ...]
    """For one channel or three: the least and most stops, the gamma, and the offsets of the SDR and the HDR."""
    uses_base_primaries: bool = True
    is_apple: bool = False
    """Apple's codes are a share of the gain, and not of its stops."""

    def __post_init__(self) -> None:
        for least, most, gamma, *offsets in self.channels:
            if not (-_MAX_STOPS <= least <= most <= _MAX_STOPS and gamma > 1e-3 and all(abs(o) <= 1 for o in offsets)):
                raise ValueError("its numbers are out of range")

    def apply(self, sdr_light: Tensor, codes: Tensor) -> Tensor:
        """All of the gain, as for a display with headroom to spare. White is 1, and the codes are from 0 to 1."""
        least, most, gamma, sdr_offset, hdr_offset = torch.tensor(self.channels).T[..., None, None]
        if self.is_apple:
            return torch.lerp(sdr_light, sdr_light * most.exp2(), codes**_APPLE_GAMMA)
        return torch.lerp(least, most, codes ** (1 / gamma)).exp2_().mul(sdr_light + sdr_offset).sub_(hdr_offset)


def read_gain_map_base(path: Path, number: int) -> Frame:
    """The picture that the map applies to, in the space in which it does."""
    with jpeg.open_jpeg(path, lambda line: None) as picture:
        base = read_flat(path, picture, number, lambda line: None, SDR_SPACES["srgb"], None)
        profile = icc_of(picture.spec())
    if profile and not isinstance(tagged := icc_space(profile), SdrSpace):
        return replace(base, readings=Readings(None, tagged))
    return replace(base, readings=base.readings._replace(sdr=shown_space(profile)))


def read_gain_mapped(path: Path, number: int) -> Frame:
    """The picture in `GAIN_MAPPED`, with SDR white at 203 nits. One whose base is HDR is that base."""
    base = read_gain_map_base(path, number)
    shown, extras = base.readings.sdr, base.metadata.extras
    assert isinstance(extras, jpeg.JpegExtras)
    if not shown:
        return base
    try:
        recipe, image = find_map(path.read_bytes())
        with jpeg.open_jpeg(path, lambda line: None, image) as picture:
            spec = picture.spec().copy()
            pixels = read_channels(picture, 0, range(3 if spec.nchannels >= 3 else 1), spec.format)
    except (Unreadable, ValueError) as error:
        raise Unreadable(f"cannot use its gain map: {error}") from error
    codes = torch.from_numpy(upright(pixels, extras.orientation).transpose(2, 0, 1).astype(np.float32) / 255)
    codes = functional.interpolate(codes[None], base.signal.shape[1:], mode="bilinear", antialias=True)[0]
    own_profile = None if recipe.uses_base_primaries else icc_of(spec)
    own_space = icc_space(own_profile) if own_profile else None
    primaries = (own_space and own_space.primaries) or shown.primaries
    light = recipe.apply(transform(between(shown.primaries, primaries), shown.to_linear(base.signal)), codes)
    signal = transform(between(primaries, BT2020) * REFERENCE_WHITE_NITS / LINEAR_UNIT_NITS, light)
    return replace(base, pixels=signal.clamp_min_(0), readings=Readings.of(GAIN_MAPPED))


def find_map(data: bytes) -> tuple[GainMapRecipe, bytes]:
    """Raises ValueError or `Unreadable`. Depth maps, previews and a motion photo's video are passed over."""
    start = jpeg.end_of_image(data)
    while (start := data.find(jpeg.START_OF_IMAGE + b"\xff", start)) >= 0:
        bodies = list(_leading_bodies(data, start))
        if recipe := _iso_recipe(bodies) or _xmp_recipe(bodies, data):
            return recipe, data[start : jpeg.end_of_image(data, start)]
        start += 1
    raise ValueError("it is missing, or its header is damaged")


def _leading_bodies(data: bytes, start: int) -> Iterator[bytes]:
    """Of the segments that follow each other from there. Bytes that only look like an image's start have none."""
    end = start + len(jpeg.START_OF_IMAGE)
    with suppress(Unreadable):
        for segment in jpeg.header(data, start):
            if segment.start != end:
                return
            end = segment.end
            yield segment.body


def _iso_recipe(bodies: list[bytes]) -> GainMapRecipe | None:
    """A segment of only its two versions, or of a later version, leaves the map to be described by XMP."""
    first_version = jpeg.ISO_GAIN_MAP + bytes(2)
    if not (body := next((each[len(first_version) + 2 :] for each in bodies if each.startswith(first_version)), b"")):
        return None
    flags, words = body[0], np.frombuffer(body, ">i4", (len(body) - 1) // 4, 1)
    count = 2 + 5 * (3 if flags & _HAS_THREE_CHANNELS else 1)
    numerators, denominators = (words[1:], words[:1]) if flags & _SHARES_DENOMINATOR else (words[::2], words[1::2])
    denominators = denominators[:count].astype(np.uint32)
    if len(words) < (count + 1 if flags & _SHARES_DENOMINATOR else 2 * count) or not denominators.all():
        raise ValueError("its ISO 21496-1 metadata is damaged")
    is_signed = [index >= 2 and index % 5 != 4 for index in range(count)]  # all but the headrooms and the gammas
    values = np.where(is_signed, numerators[:count], numerators[:count].astype(np.uint32)) / denominators
    _check_base(is_hdr=bool(flags & _IS_BACKWARD or values[0] > values[1]))
    return GainMapRecipe(tuple(map(tuple, values[2:].reshape(-1, 5).tolist())), bool(flags & USES_BASE_PRIMARIES))


def _xmp_recipe(bodies: list[bytes], photo: bytes) -> GainMapRecipe | None:
    for packet in (body[len(jpeg.XMP) :] for body in bodies if body.startswith(jpeg.XMP)):
        if jpeg.ADOBE_GAIN_MAP.encode() in packet and b"GainMapMax" in packet:
            fields = _properties(packet, jpeg.ADOBE_GAIN_MAP)
            _check_base(is_hdr=fields.get("BaseRenditionIsHDR") == ["True"])
            columns = [list(map(float, fields.get(name, [default]))) for name, default in XMP_DEFAULTS.items()]
            if any(len(column) not in (1, 3) for column in columns):
                raise ValueError("its XMP is damaged")
            return GainMapRecipe(tuple(zip(*(column * (3 // len(column)) for column in columns), strict=True)))
        if jpeg.APPLE_GAIN_MAP in packet:
            headroom = _properties(packet, _APPLE).get("HDRGainMapHeadroom")
            stops = math.log2(float(headroom[0])) if headroom else _apple_stops(photo)
            return GainMapRecipe(((0, max(stops, 0), 1, 0, 0),), is_apple=True)
    return None


def _properties(packet: bytes, namespace: str) -> dict[str, list[str]]:
    """XMP holds a value as an attribute, as an element's text, or as a list within the element."""
    try:
        root = ElementTree.fromstring(packet[: packet.rfind(b">") + 1].lstrip())
    except (ElementTree.ParseError, LookupError) as error:
        raise ValueError("its XMP is damaged") from error
    found = {name: [text] for element in root.iter() for name, text in element.attrib.items()}
    found |= {element.tag: " ".join(element.itertext()).split() for element in root.iterfind(f".//{{{namespace}}}*")}
    return {name.partition("}")[2]: texts for name, texts in found.items() if name.startswith(f"{{{namespace}}}")}


def _apple_stops(photo: bytes) -> float:
    """An older iPhone's headroom, from two numbers in its maker note, by Apple's formula."""
    from PIL.JpegImagePlugin import JpegImageFile

    try:
        with warnings.catch_warnings(action="ignore"):  # of other tags that are damaged
            note = JpegImageFile(io.BytesIO(photo)).getexif().get_ifd(_EXIF_DIRECTORY)[_MAKER_NOTE]
        count = int.from_bytes(note[_APPLE_NOTE_ENTRIES - 2 : _APPLE_NOTE_ENTRIES])
        places = dict(struct.iter_unpack(">H6xI", note[_APPLE_NOTE_ENTRIES:][: 12 * count]))
        ratios = {tag: struct.unpack_from(">2i", note, places[tag]) for tag in places.keys() & {33, 48}}
        headroom, gain = (above / below for above, below in (ratios[33], ratios.get(48, (0, 1))))
    except (KeyError, TypeError, SyntaxError, OSError, struct.error, ZeroDivisionError) as error:
        raise ValueError("its headroom is not stated") from error
    if headroom < 1:
        return float(1.8 - 20 * gain if gain <= 0.01 else 1.601 - 0.101 * gain)
    return float(3 - 70 * gain if gain <= 0.01 else 2.303 - 0.303 * gain)


def _check_base(*, is_hdr: bool) -> None:
    if is_hdr:
        raise ValueError("it is for an HDR picture, and this one is not tagged as HDR")
