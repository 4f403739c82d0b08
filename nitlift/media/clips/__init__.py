"""Clips in and out, through PyAV. docs/reference/clips.md says what is read and written."""

from nitlift.media.clips.codecs import CODECS, check_output
from nitlift.media.clips.read import ClipSource
from nitlift.media.clips.wrappers import WRITE_SUFFIXES
from nitlift.media.clips.write import ClipWriter

__all__ = ["CODECS", "WRITE_SUFFIXES", "ClipSource", "ClipWriter", "check_output"]
