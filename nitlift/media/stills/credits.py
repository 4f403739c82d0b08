"""What a photo says of its making, in EXIF and IPTC: who, when, and with which camera."""

import re

import OpenImageIO as oiio

from nitlift.media.frame import Credits
from nitlift.media.stamp import without_stamps

# The rest describe the old file, or are the camera's finer settings, some of which the library writes wrongly.
_CARRIED = re.compile(
    r"Artist|Copyright|Keywords|Make|Model|ExposureTime|FNumber"
    r"|Exif:(DateTime\w+|OffsetTime\w*|Subsec\w+|LensMake|LensModel|FocalLength|PhotographicSensitivity)"
    r"|IPTC:(ObjectName|Title|Headline|Caption\w*|Creator\w*|Credit|Provider|Source|Rights\w*|Copyright\w*|Instructions"
    r"|Contact\w*|City|State|Country\w*|Sublocation|Location|DateCreated|AuthorsPosition)"
)
_CAPTION = "IPTC:Caption"


def read_credits(spec: oiio.ImageSpec, *, is_ours: bool) -> Credits:
    """A caption is filed under IPTC, since nitlift's own files use the description to name their space."""
    found = {each.name: each.value for each in spec.extra_attribs if _CARRIED.fullmatch(each.name)}
    if not is_ours and (description := spec.get_bytes_attribute("ImageDescription").strip()):
        found.setdefault(_CAPTION, description.decode(errors="replace"))
    # The library cannot write back text that is not UTF-8.
    return {
        name: without_stamps(value).encode(errors="replace").decode() if isinstance(value, str) else value
        for name, value in found.items()
        if isinstance(value, str) or (isinstance(value, int | float) and 0 < value < 2**31)
    }


def is_geotagged(spec: oiio.ImageSpec) -> bool:
    return "GPS:Latitude" in spec


def add_credits(spec: oiio.ImageSpec, credits: Credits | None) -> None:
    for name, value in (credits or {}).items():
        spec.attribute(name, value)


def has_exif(credits: Credits | None) -> bool:
    """Whether any belongs in a TIFF's EXIF directory, and not among its own tags or in IPTC."""
    return any(name.startswith(("Exif:", "ExposureTime", "FNumber")) for name in credits or {})
