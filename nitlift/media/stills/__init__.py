"""Still pictures, alone or as sequences."""

from nitlift.media.stills.gain_map import GAIN_MAPPED, read_gain_map_base
from nitlift.media.stills.read import READ_SUFFIXES, read_still
from nitlift.media.stills.sequence import StillSource, folder_stills, pattern_of
from nitlift.media.stills.write import (
    MASTER_SUFFIXES,
    check_depth,
    check_space,
    default_space,
    screen_space,
    sdr_encoding,
    write_still,
    write_suffixes,
)

__all__ = [
    "GAIN_MAPPED",
    "MASTER_SUFFIXES",
    "READ_SUFFIXES",
    "StillSource",
    "check_depth",
    "check_space",
    "default_space",
    "folder_stills",
    "pattern_of",
    "read_gain_map_base",
    "read_still",
    "screen_space",
    "sdr_encoding",
    "write_still",
    "write_suffixes",
]
