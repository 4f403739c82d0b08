"""PNG, JPEG, TIFF, DPX and OpenEXR pictures, alone or as sequences."""

from nitlift.media.stills.read import READ_SUFFIXES, read_still
from nitlift.media.stills.sequence import Pattern, StillSource, folder_stills, pattern_of
from nitlift.media.stills.write import (
    check_depth,
    check_space,
    default_space,
    sdr_encoding,
    write_still,
    write_suffixes,
)

__all__ = [
    "READ_SUFFIXES",
    "Pattern",
    "StillSource",
    "check_depth",
    "check_space",
    "default_space",
    "folder_stills",
    "pattern_of",
    "read_still",
    "sdr_encoding",
    "write_still",
    "write_suffixes",
]
