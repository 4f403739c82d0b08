"""Still pictures, alone or as sequences."""

from nitlift.media.stills.gain_map import GAIN_MAPPED, read_gain_map_base
from nitlift.media.stills.read import READ_SUFFIXES, read_still
from nitlift.media.stills.sequence import StillSource, folder_stills, pattern_of
from nitlift.media.stills.write import write_still

__all__ = [
    "GAIN_MAPPED",
    "READ_SUFFIXES",
    "StillSource",
    "folder_stills",
    "pattern_of",
    "read_gain_map_base",
    "read_still",
    "write_still",
]
