"""Clips in and out, through PyAV. docs/reference/clips.md says what is read and written."""

from nitlift.media.clips.decoding.clip_source import ClipSource
from nitlift.media.clips.encoding.codecs import CODECS, check_output
from nitlift.media.clips.encoding.wrappers import WRITE_SUFFIXES

__all__ = ["CODECS", "WRITE_SUFFIXES", "ClipSource", "check_output"]
