"""Reads the formats that hold one picture: all but EXR and HEIF."""

from functools import partial
from pathlib import Path

import numpy as np
import OpenImageIO as oiio
from torch import Tensor

from nitlift.colour.hdr import HDR_SPACES
from nitlift.colour.sdr import REC709, SDR_SPACES
from nitlift.kernels import native
from nitlift.limits import check_picture_size
from nitlift.media.file_rules import choose_readings
from nitlift.media.frame import Frame, InputSpace, Metadata, Note, Readings
from nitlift.media.frame_source import SamplingStep
from nitlift.media.stills import dpx, png
from nitlift.media.stills.alpha import unpremultiply
from nitlift.media.stills.credits import is_geotagged, read_credits
from nitlift.media.stills.faults import Unreadable
from nitlift.media.stills.fields import pixel_aspect
from nitlift.media.stills.icc import icc_space
from nitlift.media.stills.jpeg import JpegExtras
from nitlift.media.stills.library import Samples, read_channels, read_sampled
from nitlift.media.stills.tags import OWN_MARK, OWN_SDR_MARK, marked_space
from nitlift.media.stills.tiff_colour import tiff_readings

_EXIF_SPACES = {1: SDR_SPACES["srgb"], 2: SDR_SPACES["adobe-rgb"]}
_TIFF_GREY_PHOTOMETRICS = (0, 1)
# For each EXIF orientation, the stored axes to reverse. In some, rows and columns then change places.
_REVERSED_AXES = {2: (1,), 3: (0, 1), 4: (0,), 5: (), 6: (0,), 7: (0, 1), 8: (1,)}
_TRANSPOSED = range(5, 9)


def read_flat(
    path: Path,
    picture: oiio.ImageInput,
    number: int,
    note: Note,
    space: InputSpace | None,
    sampling_step: SamplingStep | None,
) -> Frame:
    spec, format_name = picture.spec().copy(), picture.format_name()
    check_picture_size(path, spec.width, spec.height)
    _check_layout(spec, format_name)
    chunks = png.header_chunks(path) if format_name == "png" else {}
    is_ours = spec.get_bytes_attribute("ImageDescription").startswith((OWN_MARK, OWN_SDR_MARK))
    readings = choose_readings(
        path, space, partial(_tagged_readings, path, spec, format_name, chunks), note, is_ours=is_ours
    )

    aspect = pixel_aspect(spec.get_float_attribute("PixelAspectRatio"))
    is_dpx = format_name == "dpx"
    orientation = dpx.exif_orientation(path) if is_dpx else spec.get_int_attribute("Orientation")
    has_plain_rows = is_dpx or (format_name == "tiff" and spec.get_string_attribute("compression") == "none")
    can_sample = has_plain_rows and not spec.tile_width and orientation not in _REVERSED_AXES
    if sampling_step and can_sample and spec.format.basetype in (oiio.UINT8, oiio.UINT16):  # a NaN needs its neighbours
        pixels = read_sampled(picture, sampling_step(spec.width * spec.height))
    else:
        pixels = read_channels(picture, 0, range(spec.nchannels), spec.format)
    pixels, aspect = upright(pixels, orientation), 1 / aspect if orientation in _TRANSPOSED else aspect

    is_grey = spec.get_int_attribute("tiff:PhotometricInterpretation", -1) in _TIFF_GREY_PHOTOMETRICS
    colours = 1 if is_grey or spec.nchannels < 3 else 3
    bits = spec.get_int_attribute("oiio:BitsPerSample") if is_dpx else 8 * pixels.itemsize
    is_narrow = dpx.is_narrow_range(spec) if is_dpx else png.is_narrow_range(chunks)
    signal = normalise(pixels[..., :colours], 3, bits, is_narrow)
    alpha = None
    if spec.alpha_channel >= colours:
        channel = min(spec.alpha_channel, spec.nchannels - 1)  # for a GIF, the library names one past the last
        alpha = normalise(pixels[..., channel, None], 1, bits, is_narrow=False)[0]
    if format_name == "tiff" and not spec.get_int_attribute("tiff:UnassociatedAlpha"):
        signal = unpremultiply(signal, alpha)

    if spec.nchannels > colours + (alpha is not None):
        note("dropped the channels of a TIFF that are neither colour nor alpha")
    if b"acTL" in chunks or picture.seek_subimage(1, 0):
        note(f"dropped all but the first picture in a {format_name.upper()} file")
    of_dpx = dpx.DpxExtras.read(path, spec) if is_dpx else None
    of_jpeg = JpegExtras(path, icc_of(spec), orientation) if format_name == "jpeg" else None
    metadata = Metadata(
        aspect,
        timecode=of_dpx.timecode if of_dpx else None,
        credits=None if is_dpx else read_credits(spec, is_ours=is_ours),
        is_geotagged=is_geotagged(spec),
        extras=of_dpx or of_jpeg,
    )
    return Frame(number, signal, readings, alpha, metadata=metadata)


def upright(stored: Samples, orientation: int) -> Samples:
    pixels = np.flip(stored, _REVERSED_AXES.get(orientation, ()))
    return pixels.swapaxes(0, 1) if orientation in _TRANSPOSED else pixels


def as_stored(pixels: Samples, orientation: int) -> Samples:
    """The inverse of `upright`."""
    return np.flip(pixels.swapaxes(0, 1) if orientation in _TRANSPOSED else pixels, _REVERSED_AXES.get(orientation, ()))


def icc_of(spec: oiio.ImageSpec) -> bytes | None:
    profile = spec.getattribute("ICCProfile")
    return profile.tobytes() if isinstance(profile, np.ndarray) else None


def _check_layout(spec: oiio.ImageSpec, format_name: str) -> None:
    if format_name == "dpx":
        dpx.check_layout(spec)
    if spec.depth > 1:
        raise Unreadable("it is a volume, not a picture")
    # The library would turn inks into RGB by subtraction, which is far from how they print.
    model = spec.get_string_attribute(f"{format_name}:ColorSpace")
    if model not in ("", "palette", "YCbCr"):
        raise Unreadable(f"{model.replace('YCbCrK', 'CMYK')} colour is not supported; export it as RGB")


def _tagged_readings(path: Path, spec: oiio.ImageSpec, format_name: str, chunks: png.Chunks, note: Note) -> Readings:
    if (description := spec.get_bytes_attribute("ImageDescription")).startswith(OWN_MARK):
        return Readings.of(marked_space(description))
    # TIFF and DPX have no common tag for PQ, so their depth is all that tells.
    untagged = Readings(REC709, HDR_SPACES["pq"] if spec.format.basetype == oiio.UINT16 else None)
    if format_name == "dpx":
        return dpx.header_readings(spec, untagged, note)
    in_exif = exif_space(spec)
    by_exif = Readings.of(in_exif) if in_exif else untagged
    if format_name == "png":
        return png.chunk_readings(chunks, untagged=by_exif)
    if profile := icc_of(spec):
        return Readings.of(icc_space(profile))
    return tiff_readings(path, untagged) if format_name == "tiff" and not in_exif else by_exif


def exif_space(spec: oiio.ImageSpec) -> InputSpace | None:
    return _EXIF_SPACES.get(spec.get_int_attribute("Exif:ColorSpace"))


def normalise(pixels: Samples, count: int, bits: int, is_narrow: bool) -> Tensor:
    """(height, width, channels) samples, with `bits` at the top of each, to `count` planes with white at 1."""
    planes = native.empty(count, *pixels.shape[:2])
    spare_bits = 0 if pixels.dtype.kind == "f" else 8 * pixels.itemsize - bits
    planes.numpy()[:] = (pixels >> spare_bits if spare_bits else pixels).transpose(2, 0, 1)
    if pixels.dtype.kind == "f":
        return planes
    if is_narrow:
        return planes.sub_(16 << (bits - 8)).div_(219 << (bits - 8))
    return planes.div_(np.iinfo(pixels.dtype).max >> spare_bits)
