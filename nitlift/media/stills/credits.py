"""What a photo says of its making, in EXIF and IPTC: who, when, and with which camera."""

import re
from html import escape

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

_XMP_NAMESPACES = {
    "dc": "http://purl.org/dc/elements/1.1/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "Iptc4xmpCore": "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/",
    "xmpRights": "http://ns.adobe.com/xap/1.0/rights/",
}
# The properties of IPTC Core: the kind of list that each is, if any, and the credits that may fill it.
_XMP_PROPERTIES = {
    "dc:creator": ("Seq", "IPTC:Creator", "Artist"),
    "dc:rights": ("Alt", "IPTC:CopyrightNotice", "Copyright"),
    "dc:description": ("Alt", _CAPTION),
    "dc:title": ("Alt", "IPTC:ObjectName", "IPTC:Title"),
    "dc:subject": ("Bag", "Keywords"),
    "xmpRights:UsageTerms": ("Alt", "IPTC:RightsUsageTerms"),
    "photoshop:Credit": ("", "IPTC:Credit", "IPTC:Provider"),
    "Iptc4xmpCore:Location": ("", "IPTC:Sublocation", "IPTC:Location"),
    "Iptc4xmpCore:CountryCode": ("", "IPTC:CountryCode"),
    **{
        f"photoshop:{name}": ("", f"IPTC:{name}")
        for name in ("Headline", "Source", "Instructions", "City", "State", "Country", "AuthorsPosition")
    },
}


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


def xmp_packet(credits: Credits | None, descriptions: str = "") -> bytes:
    """The credits that are text, after any other `descriptions`. OpenImageIO's own leaves out the most used."""
    credits, properties = credits or {}, ""
    for name, (kind, *sources) in _XMP_PROPERTIES.items():
        if value := next(filter(None, map(credits.get, sources)), None):
            text = re.sub("[\0-\x08\x0b-\x1f\ufffe\uffff]", " ", str(value))  # XML cannot hold these
            words = [escape(word.strip(), quote=False) for word in (text.split(";") if kind == "Bag" else [text])]
            language = ' xml:lang="x-default"' * (kind == "Alt")
            items = "".join(f"<rdf:li{language}>{word}</rdf:li>" for word in words)
            properties += f"<{name}>{f'<rdf:{kind}>{items}</rdf:{kind}>' if kind else words[0]}</{name}>"
    if properties:
        namespaces = "".join(f' xmlns:{prefix}="{address}"' for prefix, address in _XMP_NAMESPACES.items())
        descriptions += f'<rdf:Description rdf:about=""{namespaces}>{properties}</rdf:Description>'
    rdf = f'<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">{descriptions}</rdf:RDF>'
    return f'<x:xmpmeta xmlns:x="adobe:ns:meta/">{rdf}</x:xmpmeta>'.encode()


def has_exif(credits: Credits | None) -> bool:
    """Whether any belongs in a TIFF's EXIF directory, and not among its own tags or in IPTC."""
    return any(name.startswith(("Exif:", "ExposureTime", "FNumber")) for name in credits or {})
