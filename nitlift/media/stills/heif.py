"""Reads a HEIF photo (ISO/IEC 23008-12), which phones store as a grid of tiles. The library joins and turns them."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import OpenImageIO as oiio

from nitlift.colour.sdr import REC709
from nitlift.errors import InputError
from nitlift.limits import check_picture_size
from nitlift.media.clips.container import blaming, open_clip
from nitlift.media.clips.decoding.integrity import is_whole
from nitlift.media.file_rules import choose_readings
from nitlift.media.frame import Frame, InputSpace, Metadata, Note, Readings
from nitlift.media.stills.alpha import unpremultiply
from nitlift.media.stills.credits import is_geotagged, read_credits
from nitlift.media.stills.faults import Unreadable
from nitlift.media.stills.flat import exif_space, normalise
from nitlift.media.stills.icc import icc_space
from nitlift.media.stills.library import damaged, open_bytes
from nitlift.media.stills.tags import cicp_space

_MAX_JPEG_SEGMENT_BYTES = 65533


def read_heif(path: Path, number: int, note: Note, space: InputSpace | None) -> Frame:
    try:
        import pillow_heif
    except ImportError as error:
        raise Unreadable("reading HEIC needs pillow-heif: in nitlift's clone, pip install '.[heic]'") from error
    try:
        photos = pillow_heif.open_heif(path, convert_hdr_to_8bit=False)
        check_picture_size(path, *photos.size)
        pixels = np.atleast_3d(np.asarray(photos))
    except InputError:
        raise
    except (ValueError, EOFError, SyntaxError, RuntimeError) as error:
        raise damaged(str(error)) from error
    if "tiling" in photos.info:
        _check_tiles(path)
    info, spec, colours = photos.info, _exif_spec(photos.info), 3 if pixels.shape[2] >= 3 else 1
    readings = choose_readings(path, space, lambda _: Readings.of(_tagged_space(info, spec)), note)
    signal, alpha = normalise(pixels[..., :colours], 3, info["bit_depth"], is_narrow=False), None
    if pixels.shape[2] > colours:
        alpha = normalise(pixels[..., colours:], 1, info["bit_depth"], is_narrow=False)[0]
    if len(photos) > 1:
        note("dropped all but the primary picture in a HEIF file")
    if any("gainmap" in kind for kind in info.get("aux", ())):
        note("ignored a HEIF's gain map, and converted its SDR picture")
    signal = unpremultiply(signal, alpha) if photos.premultiplied_alpha else signal
    metadata = Metadata(credits=read_credits(spec, is_ours=False), is_geotagged=is_geotagged(spec))
    return Frame(number, signal, readings, alpha, metadata=metadata)


def _check_tiles(path: Path) -> None:
    """The library leaves a missing or damaged tile blank, and says nothing. To FFmpeg, each tile is a track."""
    with path.open("rb") as file:
        if not is_whole(file, "mov"):
            raise damaged("it ends inside a box")
    with open_clip(path) as photo, blaming(path):
        for packet in photo.demux([track for track in photo.streams.video if track.codec_context]):
            packet.decode()


def _tagged_space(info: dict[str, Any], spec: oiio.ImageSpec) -> InputSpace | None:
    if profile := info.get("icc_profile"):
        return icc_space(profile)
    if codes := info.get("nclx_profile"):
        return cicp_space(codes["color_primaries"], codes["transfer_characteristics"], "nclx colour box")
    return exif_space(spec) or REC709


def _exif_spec(info: dict[str, Any]) -> oiio.ImageSpec:
    """OpenImageIO reads EXIF only from a picture, so the photo's is put in a JPEG of one pixel."""
    from PIL import Image

    carrier = io.BytesIO()
    exif = info["exif"] or b""
    Image.new("L", (1, 1)).save(carrier, "JPEG", exif=exif[:_MAX_JPEG_SEGMENT_BYTES])
    with open_bytes(carrier.getvalue(), "jpeg") as picture:
        return picture.spec().copy()
