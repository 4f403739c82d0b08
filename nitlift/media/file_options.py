"""How a job's files are encoded. The library's keywords and the flags of every command derive from here."""

import re
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, NamedTuple

from nitlift.errors import InputError
from nitlift.spreadsheets import truth

STANDARD_OUTPUT = "-"

_BITRATE = re.compile(r"(\d+\.?\d*|\.\d+) ?([kmg]?)(?:b|bps|b/s|bit/s)?", re.IGNORECASE | re.ASCII)
_BITRATES = range(10_000, 1_000_000_001)


def parse_bitrate(text: str) -> int:
    """Bits a second.

    >>> parse_bitrate("2.5M"), parse_bitrate("800 kb/s")
    (2500000, 800000)
    """
    match = _BITRATE.fullmatch(text.strip())
    bits = float(match[1]) * 1000 ** " kmg".index(match[2].lower() or " ") if match else 0
    if not _BITRATES[0] <= bits <= _BITRATES[-1]:
        raise InputError(f"--bitrate must be like 800k or 20M, from 10k to 1000M, not {text!r}")
    return round(bits)


class FileOption(NamedTuple):
    help: str
    metavar: str | None = None
    parse: Callable[[str], Any] = str.lower
    choices: tuple[object, ...] | None = None
    is_hdr_flag: bool = False
    """Set if it takes no value on the command line, and is only for HDR output."""


FILE_OPTIONS = {
    "crf": FileOption("encode HEVC, H.264 or AV1 at this constant quality; lower is better", "N", float),
    "bitrate": FileOption(
        "encode at this bit rate, such as 20M, in place of --crf; a buffer of up to two seconds limits its peaks",
        "RATE",
        str,
    ),
    "audio": FileOption(
        "what to do with the sound. The default, copy, converts only sound that OUT cannot hold, which in MP4 becomes "
        "AAC; with lossless it becomes ALAC or FLAC",
        choices=("copy", "lossless", "aac", "eac3", "pcm", "none"),
    ),
    "fields": FileOption(
        "what to do with an interlaced clip: keep its fields, double its rate, undo a film's 3:2 pulldown, or make it "
        "progressive at its own rate. The default, auto, keeps the fields if OUT can hold them, and else doubles",
        choices=("auto", "keep", "double", "film", "progressive"),
    ),
    "depth": FileOption("give 16 to write DPX, or SDR in PNG or TIFF, with 16 bits", "BITS", int),
    "hdr10plus": FileOption(
        "add HDR10+ metadata to HEVC or AV1; beside any other PQ output, write it as JSON",
        parse=partial(truth, "hdr10plus"),
        is_hdr_flag=True,
    ),
}


@dataclass(frozen=True)
class FileOptions:
    crf: float | None = None
    bitrate: int | None = None
    """Bits a second."""
    audio: str = "copy"
    fields: str = "auto"
    depth: int | None = None
    hdr10plus: bool = False

    @classmethod
    def take(cls, keywords: dict[str, Any]) -> "FileOptions":
        """Removes its own from a job's keywords. Each may be a value or its text, and None is the default."""
        given = {name: _read(name, keywords.pop(name)) for name in FILE_OPTIONS if name in keywords}
        options = cls(**{name: value for name, value in given.items() if value is not None})
        if options.crf is not None and options.bitrate:
            raise InputError("give --crf or --bitrate, not both")
        return options

    @property
    def changed(self) -> dict[str, Any]:
        """Those that are not the default, but for `fields`, which counts by what it comes to."""
        return {
            name: value
            for name, value in asdict(self).items()
            if name != "fields" and value != getattr(FileOptions, name)
        }


def _read(name: str, given: object) -> Any:
    if given is None:
        return None
    if name == "bitrate":
        return parse_bitrate(str(given))
    option = FILE_OPTIONS[name]
    try:
        value = option.parse(str(given))
    except InputError:
        raise
    except ValueError:
        raise InputError(f"--{name} must be a number, not {given!r}") from None
    if option.choices and value not in option.choices:
        raise InputError(f"--{name} must be one of {', '.join(map(str, option.choices))}, not {given!r}")
    return value
