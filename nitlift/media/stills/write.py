"""Writes one still, in the format that its suffix names."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import OpenImageIO as oiio
import torch
from torch import Tensor

from nitlift.colour.hdr import HDR_SPACES, HdrSpace
from nitlift.colour.sdr import SDR_CODES, SDR_LIGHT, SdrEncoding
from nitlift.errors import InputError
from nitlift.files import CheckExisting, atomic_write
from nitlift.kernels import native
from nitlift.media.clips.encoding.clip_writer import placed
from nitlift.media.clips.encoding.hdr_metadata import StaticMetadata
from nitlift.media.frame import Frame, Mastering, Note, OutputSpace
from nitlift.media.light_levels import measure_light_levels
from nitlift.media.stamp import FileStamp, seal
from nitlift.media.stills import dpx, png
from nitlift.media.stills.avif_jxl import write_avif, write_jxl
from nitlift.media.stills.credits import add_credits, has_exif
from nitlift.media.stills.exr_read import ExrExtras
from nitlift.media.stills.exr_write import custom_attribute_names, write_exr
from nitlift.media.stills.faults import Unreadable
from nitlift.media.stills.gain_map import GAIN_MAPPED
from nitlift.media.stills.gain_map_write import write_gain_mapped
from nitlift.media.stills.jpeg_write import jpeg_bytes
from nitlift.media.stills.library import Samples, cut_short, write_parts
from nitlift.media.stills.read import JPEG_SUFFIXES
from nitlift.media.stills.tags import CICP_HDR_TRANSFERS, own_mark
from nitlift.media.stills.tiff import open_tiff

_MASTER_FORMATS = {".png": "PNG", ".tif": "TIFF", ".tiff": "TIFF", ".dpx": "DPX", ".exr": "EXR"}
_SDR_FORMATS = _MASTER_FORMATS | dict.fromkeys(JPEG_SUFFIXES, "JPEG")
_FORMATS = _SDR_FORMATS | {".avif": "AVIF", ".jxl": "JPEG XL"}
MASTER_SUFFIXES = tuple(_MASTER_FORMATS)
"""The lossless formats. HDR is written in any other only when it is asked for."""

_PROBE_NITS = 400.0  # four times a linear space's unit, and within any HDR curve
_DEPTHS: dict[str, tuple[int, ...]] = {"DPX": (10, 16), "JPEG": (8,), "AVIF": (10,), "EXR": ()}


def write_suffixes(*, is_hdr: bool) -> tuple[str, ...]:
    """In lower case. Files may spell them in any."""
    return tuple(_FORMATS if is_hdr else _SDR_FORMATS)


def default_space(suffix: str) -> str:
    """A key of `HDR_SPACES`."""
    return "linear" if _format(suffix, is_hdr=True) == "EXR" else "pq"


def screen_space(suffix: str) -> HdrSpace | None:
    """The HDR space of a format for screens. Those go by a file's tags, and never by the file rules of a config."""
    if suffix.lower() in MASTER_SUFFIXES:
        return None
    return GAIN_MAPPED if _format(suffix, is_hdr=True) == "JPEG" else HDR_SPACES["pq"]


def sdr_encoding(suffix: str) -> SdrEncoding:
    return SDR_LIGHT if _format(suffix, is_hdr=False) == "EXR" else SDR_CODES


def check_space(suffix: str, space: OutputSpace) -> None:
    """Refuse a space whose values do not fit the format."""
    format_name = _format(suffix, is_hdr=isinstance(space, HdrSpace))
    if format_name == "EXR" or space is GAIN_MAPPED:
        return
    if format_name == "JPEG" and isinstance(space, HdrSpace):
        raise InputError(f"{suffix} holds HDR as a gain map, so it takes no --output-space")
    if format_name in ("AVIF", "JPEG XL") and space.transfer not in CICP_HDR_TRANSFERS:
        raise InputError(f"{suffix} cannot be tagged as {space.name}; choose pq, p3-pq or hlg")
    if space.transfer == "linear" or (isinstance(space, HdrSpace) and _grey(space, _PROBE_NITS).max() > 1.001):
        raise InputError(f"{suffix} holds values from 0 to 1, and {space.name} goes past that; write .exr")


def check_depth(suffix: str, space: OutputSpace, depth: int | None) -> int:
    """The bits of an integer format: those asked for, or its usual ones."""
    is_hdr = isinstance(space, HdrSpace)
    depths = _DEPTHS.get(_format(suffix, is_hdr=is_hdr), (16,) if is_hdr else (8, 16))
    if depth not in (None, *depths):
        choices = f"has {' or '.join(map(str, depths))} bits" if depths else "takes no --depth"
        raise InputError(f"{'HDR' if is_hdr else 'SDR'} in {suffix} {choices}, so it cannot have {depth}")
    return depth or next(iter(depths), 0)


def write_still(
    path: Path,
    frame: Frame,
    space: OutputSpace,
    mastering: Mastering | None,
    note: Note,
    stamp: FileStamp | None = None,
    check_existing: CheckExisting | None = None,
    depth: int | None = None,
) -> None:
    """`frame.signal` and `frame.other_views` are already encoded in `space`. SDR has no `mastering`."""
    check_space(path.suffix, space)
    bits = check_depth(path.suffix, space, depth)
    format_name = _FORMATS[path.suffix.lower()]
    if dropped := _dropped(frame, format_name, space):
        note(f"dropped from {format_name} output: {'; '.join(dropped)}")
    if format_name != "EXR":
        frame = _fill_display_window(frame, space, note)
    states_levels = format_name in ("PNG", "AVIF") and space.transfer == "pq"
    levels = measure_light_levels([_largest_code(frame)]) if states_levels else None
    text = f"{stamp.text if stamp else ''} {frame.rendering.header_text}"
    with atomic_write(path, check_existing) as scratch:
        scratch.touch()  # unlike the library, this says why a folder cannot be written to
        if format_name == "EXR":
            write_exr(scratch, frame, space, note, stamp)
        elif format_name == "DPX":
            _write_dpx(scratch, frame, space, bits, note, stamp)
        elif format_name == "TIFF":
            _write_tiff(scratch, frame, space, bits, stamp)
        elif format_name == "AVIF":
            write_avif(scratch, frame, space, StaticMetadata(mastering, levels) if mastering and levels else None, text)
        elif format_name == "JPEG XL":
            pixels = _quantised(frame, bits)
            write_jxl(scratch, pixels, _spec(pixels, frame, None), frame, space, text)
        elif space is GAIN_MAPPED:
            write_gain_mapped(scratch, frame, text)
        elif format_name == "JPEG":
            scratch.write_bytes(jpeg_bytes(frame.signal, frame.metadata.pixel_aspect))
        else:
            png.write_png(scratch, _quantised(frame, bits), space, mastering, levels, frame, stamp)
        if stamp:
            seal(scratch)


def _format(suffix: str, *, is_hdr: bool) -> str:
    if suffix.lower() not in (known := write_suffixes(is_hdr=is_hdr)):
        raise InputError(
            f"cannot write {'HDR' if is_hdr else 'SDR'} stills as {suffix!r}; use one of {', '.join(known)}"
        )
    return _FORMATS[suffix.lower()]


def _dropped(frame: Frame, format_name: str, space: OutputSpace) -> list[str]:
    dropped = ["alpha"] if frame.alpha is not None and format_name in ("JPEG", "AVIF") else []
    if frame.metadata.credits and format_name in ("DPX", "JPEG", "AVIF") and space is not GAIN_MAPPED:
        dropped.append("EXIF and IPTC tags")
    if frame.metadata.pixel_aspect != 1 and format_name in ("AVIF", "JPEG XL"):
        dropped.append("the pixel aspect")
    if frame.metadata.is_geotagged:
        dropped.append("the GPS position")
    if frame.metadata.captions:
        dropped.append("closed captions")
    if frame.metadata.timecode and format_name not in ("DPX", "EXR"):
        dropped.append("timecode")
    if isinstance(frame.metadata.extras, dpx.DpxExtras) and frame.metadata.extras.fields and format_name != "DPX":
        dropped.append("DPX film and source fields")
    if format_name != "EXR":
        if frame.other_views:
            dropped.append("all views but the first")
        if frame.metadata.extra_names:
            dropped.append(f"channels {', '.join(frame.metadata.extra_names)}")
        if isinstance(frame.metadata.extras, ExrExtras) and (names := custom_attribute_names(frame.metadata.extras)):
            dropped.append(f"EXR attributes {', '.join(names)}")
    return dropped


def _write_tiff(path: Path, frame: Frame, space: OutputSpace, bits: int, stamp: FileStamp | None) -> None:
    pixels = _quantised(frame, bits)
    spec = _spec(pixels, frame, stamp)
    spec.attribute("compression", "none")
    add_credits(spec, frame.metadata.credits)
    spec.attribute("tiff:write_exif", int(has_exif(frame.metadata.credits)))  # an empty EXIF directory fails
    spec.attribute("tiff:write_iptc", int(bool(frame.metadata.credits)))
    spec.attribute("ImageDescription", own_mark(space).decode())
    if frame.rendering.header_text:
        spec.attribute(
            "HostComputer", frame.rendering.header_text
        )  # of the text tags that the library writes, the least seen
    spec.attribute("DateTime", "    :  :     :  :  ")  # how EXIF says "unknown"; left out, it becomes now
    write_parts(path, "tiff", [spec], iter([pixels]))
    try:  # the table of strips is written on closing
        with open_tiff(path) as picture:
            last_row = picture.read_scanline(spec.height - 1, 0, spec.format)
    except Unreadable as error:
        raise cut_short() from error
    if last_row is None or not np.array_equal(last_row, pixels[-1]):
        raise cut_short()


def _write_dpx(path: Path, frame: Frame, space: OutputSpace, bits: int, note: Note, stamp: FileStamp | None) -> None:
    """The library would hold the GIL while it packs 10-bit RGB, so it writes only the header and one row of that."""
    is_packed_here = bits == 10 and frame.alpha is None
    pixels = np.zeros((1, frame.shape[1], 3), np.uint16) if is_packed_here else _quantised(frame, bits)
    pixels <<= 16 - bits  # the library keeps the top bits
    spec = _spec(pixels, frame, stamp)
    dpx.describe(spec, frame, space, bits, note)
    write_parts(path, "dpx", [spec], iter([pixels]))
    dpx.finish(path, spec)
    if is_packed_here:
        dpx.replace_rows(path, _code_planes(frame, bits))


def _largest_code(frame: Frame) -> Tensor:
    return frame.signal.amax(0).nan_to_num_().clamp_(0, 1)


def _quantised(frame: Frame, bits: int) -> Samples:
    """Full-range codes, with straight alpha, as (height, width, channels)."""
    pixels = np.empty((*frame.shape, 3 + (frame.alpha is not None)), np.uint8 if bits == 8 else np.uint16)
    for channel, codes in enumerate(_code_planes(frame, bits)):
        pixels[..., channel] = codes
    return pixels


def _code_planes(frame: Frame, bits: int) -> Iterator[Samples]:
    """Whole numbers as floats. Each plane takes the place of the one before."""
    scaled = native.empty(*frame.shape)
    for plane in [*frame.signal, *([] if frame.alpha is None else [frame.alpha])]:
        yield torch.clamp(plane, 0, 1, out=scaled).nan_to_num_().mul_(2**bits - 1).round_().numpy()


def _spec(pixels: Samples, frame: Frame, stamp: FileStamp | None) -> oiio.ImageSpec:
    height, width, channels = pixels.shape
    spec = oiio.ImageSpec(width, height, channels, oiio.UINT8 if pixels.itemsize == 1 else oiio.UINT16)
    spec.attribute("oiio:UnassociatedAlpha", 1)
    spec.attribute("PixelAspectRatio", float(frame.metadata.pixel_aspect))
    spec.attribute("Software", stamp.text if stamp else "nitlift")
    return spec


def _fill_display_window(frame: Frame, space: OutputSpace, note: Note) -> Frame:
    if frame.window is None:
        return frame
    covered = placed(torch.ones(frame.shape, dtype=torch.bool), frame.window)
    if covered.sum() < math.prod(frame.shape):
        note("dropped the pixels outside the display window, which only EXR holds")
    signal = torch.where(covered, placed(frame.signal, frame.window), _grey(space, 0.0))
    alpha, sdr = (None if x is None else placed(x, frame.window) for x in (frame.alpha, frame.rendering.sdr_signal))
    return replace(frame, pixels=signal, alpha=alpha, window=None, rendering=frame.rendering._replace(sdr_signal=sdr))


def _grey(space: OutputSpace, nits: float) -> Tensor:
    return space.encode(torch.full((3, 1, 1), nits))
