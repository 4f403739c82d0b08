"""Reads one still, of whichever format its content is."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import OpenImageIO as oiio

from nitlift.errors import InputError
from nitlift.media.clips import ClipSource
from nitlift.media.frame import Frame, InputSpace, Note
from nitlift.media.frame_source import SamplingStep
from nitlift.media.stills import exr_header, png
from nitlift.media.stills.dpx import DpxExtras, open_dpx
from nitlift.media.stills.exr_read import exr_rate, read_exr
from nitlift.media.stills.faults import Unreadable, UnusableTag
from nitlift.media.stills.flat import read_flat
from nitlift.media.stills.gain_map import GAIN_MAPPED, read_gain_mapped
from nitlift.media.stills.heif import read_heif
from nitlift.media.stills.jpeg import has_gain_map, open_jpeg
from nitlift.media.stills.library import open_picture
from nitlift.media.stills.tiff import open_tiff

JPEG_SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif")
PHOTO_SUFFIXES = (*JPEG_SUFFIXES, ".heic", ".heif", ".hif")
"""Numbered files of these formats are a camera's photos, and no sequence."""
_PLAIN_SUFFIXES = (".webp", ".bmp", ".tga", ".gif", ".jxl", ".jp2", ".j2k", ".j2c", ".ppm", ".pgm", ".pnm", ".sgi")
READ_SUFFIXES = (".png", *PHOTO_SUFFIXES, ".tif", ".tiff", ".dpx", ".exr", *_PLAIN_SUFFIXES)
"""In lower case. Files may spell them in any."""

_SIGNATURES = {
    "png": (png.SIGNATURE,),
    "jpeg": (b"\xff\xd8",),
    "tiff": (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    "dpx": (b"SDPX", b"XPDS"),
    "openexr": (exr_header.SIGNATURE,),
    "webp": (b"RIFF",),
    "bmp": (b"BM",),
    "gif": (b"GIF8",),
    "jpegxl": (b"\xff\x0a", b"\0\0\0\x0cJXL "),
    "jpeg2000": (b"\xff\x4f\xff\x51", b"\0\0\0\x0cjP  "),
    "pnm": (b"P2", b"P3", b"P5", b"P6"),
    "sgi": (b"\x01\xda",),
}
_HEIF_BRANDS = (b"ftyphei", b"ftyphev", b"ftypmif1", b"ftypmsf1")  # after the length of their box
_SIGNATURE_BYTES = 12


def read_still(
    path: Path,
    number: int,
    note: Note,
    *,
    space: InputSpace | None = None,
    sampling_step: SamplingStep | None = None,
    prefer_hdr: bool = False,
) -> Frame:
    """`space`, if given, stands in for the file's colour tags. A narrow code range is still expanded.

    With `sampling_step`, a format whose rows can be read apart gives only that sample of its pixels. With
    `prefer_hdr`, a gain-map JPEG gives its HDR.
    """
    with _reporting(path):
        if (format_name := _format_name(path)) == "heif":
            return read_heif(path, number, note, space)
        if format_name == "avif":
            frame = ClipSource(path, note, space).frame(0)
            return replace(frame, number=number, pixels=frame.signal)
        if space is GAIN_MAPPED or (
            prefer_hdr and not space and format_name == "jpeg" and has_gain_map(path.read_bytes())
        ):
            return read_gain_mapped(path, number)
        with _open(path, format_name, note) as picture:
            if format_name == "openexr":
                return read_exr(path, picture, number, note, space)
            return read_flat(path, picture, number, note, space, sampling_step)


def read_rate(path: Path, note: Note) -> Fraction | None:
    """The frames a second that a DPX or EXR header gives."""
    with _reporting(path):
        format_name = _format_name(path)
        if format_name not in ("dpx", "openexr"):
            return None
        with _open(path, format_name, note) as picture:
            spec = picture.spec()
            return DpxExtras.read(path, spec).rate if format_name == "dpx" else exr_rate(spec)


def _open(path: Path, format_name: str, note: Note) -> AbstractContextManager[oiio.ImageInput]:
    if format_name == "jpeg":
        return open_jpeg(path, note)
    if opener := {"png": png.open_png, "tiff": open_tiff, "dpx": open_dpx}.get(format_name):
        return opener(path)
    return open_picture(path, format_name)


def _format_name(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(_SIGNATURE_BYTES)
    for format_name, signatures in _SIGNATURES.items():
        if start.startswith(signatures):
            return format_name
    if start[4:].startswith(_HEIF_BRANDS):
        return "heif"
    if start[4:] == b"ftypavif":
        return "avif"
    if start and path.suffix.lower() == ".tga":  # it has no signature
        return "targa"
    raise Unreadable(
        "it is not a PNG, JPEG, TIFF, DPX or other picture that nitlift reads" if start else "the file is empty"
    )


@contextmanager
def _reporting(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except Unreadable as error:
        raise InputError(f"{path}: {error}") from error
    except UnusableTag as error:
        raise InputError(f"{path}: cannot use its {error}; name its space with --input-space") from error
