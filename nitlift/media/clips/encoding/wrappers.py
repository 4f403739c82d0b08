"""The containers that clips are written in, and what each holds beside the picture."""

from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path

from nitlift.media.file_options import STANDARD_OUTPUT

_BROADCAST_SOUND = frozenset({"aac", "ac3", "eac3", "mp2", "mp3", "dts"})
_PCM = {"pcm_u8", "pcm_f32le", "pcm_f64le", *(f"pcm_s{bits}{end}" for bits in (16, 24, 32) for end in ("le", "be"))}
_BOXED_TEXT = frozenset({"mov_text"})


@dataclass(frozen=True)
class Wrapper:
    muxer: str
    hdr_codec: str
    sdr_codec: str
    sound: frozenset[str]
    """The codecs that are copied into it."""
    subtitles: frozenset[str] = frozenset()
    """Likewise."""
    text_encoder: str | None = None
    """For other subtitles that are text."""
    holds: frozenset[str] = frozenset()
    rates: tuple[Fraction, ...] = ()
    """If it takes only some, and only constant ones."""
    alpha_codec: str | None = None
    """The default for a source with transparency."""


_MATROSKA = Wrapper(
    "matroska",
    "hevc",
    "h264",
    _BROADCAST_SOUND | _PCM | {"alac", "flac", "opus", "vorbis", "truehd", "tta", "wavpack"},
    frozenset({"subrip", "ass", "webvtt", "dvd_subtitle", "dvb_subtitle", "hdmv_pgs_subtitle"}),
    "subrip",
    frozenset({"timecode", "chapters", "crop", "attachments"}),
)
WRAPPERS = {
    # FFmpeg would also put PCM and Vorbis in MP4, but few programs could play them.
    ".mp4": Wrapper(
        "mp4",
        "hevc",
        "h264",
        _BROADCAST_SOUND | {"alac", "flac", "opus"},
        _BOXED_TEXT | {"dvd_subtitle"},
        "mov_text",
        frozenset({"timecode", "chapters", "crop", "cover"}),
    ),
    ".mkv": _MATROSKA,
    ".mov": Wrapper(
        "mov",
        "prores-422hq",
        "prores-422hq",
        _BROADCAST_SOUND | _PCM | {"alac", "pcm_f32be", "pcm_f64be", "pcm_alaw", "pcm_mulaw"},
        _BOXED_TEXT,
        "mov_text",
        frozenset({"timecode", "chapters", "crop", "captions"}),
        alpha_codec="prores-4444",
    ),
    ".mxf": Wrapper(
        "mxf",
        "prores-422hq",
        "prores-422hq",
        frozenset(),
        holds=frozenset({"timecode"}),
        rates=(*map(Fraction, (24, 25, 30, 48, 50, 60)), *(Fraction(1000 * rate, 1001) for rate in (24, 30, 48, 60))),
    ),
    ".ts": Wrapper("mpegts", "hevc", "h264", _BROADCAST_SOUND | {"opus"}, frozenset({"dvb_subtitle"})),
    STANDARD_OUTPUT: replace(_MATROSKA, hdr_codec="raw-422", sdr_codec="raw-422"),
}
WRITE_SUFFIXES = tuple(suffix for suffix in WRAPPERS if suffix != STANDARD_OUTPUT)


def suffix_of(path: Path) -> str:
    """A key of `WRAPPERS`, if the path names a clip."""
    return STANDARD_OUTPUT if str(path) == STANDARD_OUTPUT else path.suffix.lower()
