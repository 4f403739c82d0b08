"""Recognising where a clip was shot, so that its position is not published unawares. A place's name is no position."""

import io
import re
from collections.abc import Sequence
from contextlib import suppress

_KEY = re.compile(r"gps|latitude|longitude|altitude|coordinates|iso.?6709|(?<![a-z])(xyz|geo|lat|lon|lng)(?![a-z])")
_DEGREES = r"\d{1,3}\.\d{3,}"
_POSITION = re.compile(
    r"(?<![\w.:])[+-]\d{1,6}(\.\d+)?[+-]\d{1,7}(\.\d+|/)"  # ISO 6709: +48.8584+002.2945/
    rf"|(?<![\w.:]){_DEGREES}°?(\s?[NS],?|,)\s?[+-]?{_DEGREES}"  # 48.8584, 2.2945
    r"""|\d\s?(°|deg)[\d\s.'"′″]*[NS]\b"""  # 48°51'30"N
    r"|(?i:\b(gps|lat|latitude))\s?[:=(]\s?[+-]?\d"  # as drones write it in subtitles
)
_EXIF_GPS = 0x8825


def is_geotag(key: str, value: str) -> bool:
    """
    >>> is_geotag("location", "Paris"), is_geotag("comment", "At 48.8584, 2.2945")
    (False, True)
    """
    is_numeric_place = "location" in key.lower() and not re.search(r"[^\W\d_]{2}", value)
    return bool(_KEY.search(key.lower()) or is_numeric_place or _POSITION.search(value))


def is_flight_log(cues: Sequence[bytes]) -> bool:
    """Drones and dashboard cameras log their position as subtitles. A film's may quote one now and then."""
    return 2 * sum(bool(_POSITION.search(cue.decode(errors="replace"))) for cue in cues) > len(cues)


def is_geotagged_photo(picture: bytes) -> bool:
    from PIL import Image  # only here: most conversions start without it

    with suppress(OSError, ValueError, SyntaxError), Image.open(io.BytesIO(picture)) as photo:
        return bool(photo.getexif().get_ifd(_EXIF_GPS))
    return False
