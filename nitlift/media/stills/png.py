"""PNG's chunks (PNG third edition), read and written directly because OpenImageIO mixes colour tags with guesses."""

import struct
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from itertools import takewhile
from pathlib import Path

import numpy as np
import OpenImageIO as oiio
import torch

from nitlift.colour.hdr import HDR_SPACES
from nitlift.colour.primaries import BT709
from nitlift.colour.sdr import SDR_SPACES, bt1886
from nitlift.limits import check_picture_size
from nitlift.media.frame import Credits, Frame, LightLevels, Mastering, OutputSpace, Readings
from nitlift.media.stamp import FileStamp
from nitlift.media.stills import tags
from nitlift.media.stills.credits import add_credits
from nitlift.media.stills.faults import Unreadable, UnusableTag
from nitlift.media.stills.icc import icc_space
from nitlift.media.stills.library import Samples, cut_short, damaged, open_picture, write_parts

SIGNATURE = b"\x89PNG\r\n\x1a\n"

_MAX_PROFILE_BYTES = 16 * 1024**2
_PQ_PROFILE_NAME = b"ITUR_2100_PQ_FULL"  # before cICP, this name was the way to say PQ
_MASTERING_BLACK_NITS = 0.0001
_COLOUR_CHUNKS = (b"cICP", b"iCCP", b"sRGB", b"gAMA", b"cHRM")
_COLOUR_TYPES = {3: 2, 4: 6}  # by the count of channels
_FILTER_UP, _ZLIB_HEADER, _PIECE_BYTES = 2, b"\x78\x01", 1 << 20

Chunks = dict[bytes, bytes]


def open_png(path: Path) -> AbstractContextManager[oiio.ImageInput]:
    """libpng prints its errors, so the file is checked before it gets there."""
    data = path.read_bytes()
    for kind, whole in _walk(data):
        is_needed = kind[:1].isupper() or kind in _COLOUR_CHUNKS
        if not kind.isalpha() or (is_needed and zlib.crc32(whole[4:-4]) != int.from_bytes(whole[-4:])):
            raise damaged("a chunk fails its checksum")
    if data[8:16] != b"\0\0\0\x0dIHDR":
        raise damaged("no IHDR chunk")
    check_picture_size(path, *struct.unpack_from(">II", data, 16))
    return open_picture(path, "png")


def header_chunks(path: Path) -> Chunks:
    """The body of each chunk before the pixels, by its type."""
    before_pixels = takewhile(lambda chunk: chunk[0] != b"IDAT", _walk(path.read_bytes()))
    return {kind: bytes(whole[8:-4]) for kind, whole in before_pixels}


def is_narrow_range(chunks: Chunks) -> bool:
    return chunks.get(b"cICP", b"")[3:] == b"\0"


def chunk_readings(chunks: Chunks, untagged: Readings) -> Readings:
    """What the colour chunk of highest priority says."""
    if b"cICP" in chunks:
        primaries_code, transfer_code, matrix_code, _ = _unpack("4B", chunks, b"cICP")
        if matrix_code:
            raise UnusableTag(f"cICP chunk (matrix {matrix_code})")
        if not primaries_code == transfer_code == tags.CICP_UNSPECIFIED:
            return Readings.of(tags.cicp_space(primaries_code, transfer_code, "cICP chunk"))
    if b"iCCP" in chunks:
        name, _, rest = chunks[b"iCCP"].partition(b"\0")
        if name == _PQ_PROFILE_NAME:
            return Readings.of(HDR_SPACES["pq"])
        try:
            return Readings.of(icc_space(zlib.decompressobj().decompress(rest[1:], _MAX_PROFILE_BYTES)))
        except zlib.error as error:
            raise UnusableTag("iCCP chunk (it is damaged)") from error
    if b"sRGB" in chunks:
        return Readings.of(SDR_SPACES["srgb"])
    if b"gAMA" not in chunks and b"cHRM" not in chunks:
        return untagged
    curve, primaries = bt1886, BT709
    if b"gAMA" in chunks:
        curve = tags.power_curve(100_000 / max(*_unpack(">I", chunks, b"gAMA"), 1), "gAMA chunk")
    if b"cHRM" in chunks:
        white_first = [value / 100_000 for value in _unpack(">8I", chunks, b"cHRM")]
        primaries = tags.snap_primaries(white_first[2:] + white_first[:2], "cHRM chunk")
    return Readings.of(tags.sdr_space(curve, primaries))


def write_png(
    path: Path,
    pixels: Samples,
    space: OutputSpace,
    mastering: Mastering | None,
    levels: LightLevels | None,
    frame: Frame,
    stamp: FileStamp | None,
) -> None:
    """(height, width, channels) codes of 8 or 16 bits, with straight alpha."""
    height, width, channels = pixels.shape
    header = struct.pack(">IIBB3x", width, height, 8 * pixels.itemsize, _COLOUR_TYPES[channels])
    exif = exif_of(path, frame.metadata.credits) if frame.metadata.credits else b""
    with path.open("wb") as file:
        file.writelines([SIGNATURE, _chunk(b"IHDR", header), *_colour_chunks(space, mastering)])
        if levels:
            file.write(_chunk(b"cLLI", struct.pack(">2I", *(10_000 * nits for nits in levels))))
        if (aspect := frame.metadata.pixel_aspect.as_integer_ratio()) != (1, 1):
            file.write(_chunk(b"pHYs", struct.pack(">IIB", *aspect[::-1], 0)))
        file.write(_chunk(b"tEXt", b"Description\0" + tags.own_mark(space)))
        if stamp:
            file.write(_chunk(b"tEXt", b"Software\0" + stamp.text.encode()))
        if frame.rendering.header_text:
            file.write(_chunk(b"tEXt", b"nitlift\0" + frame.rendering.header_text.encode()))
        for name, text in (frame.metadata.credits or {}).items():
            if isinstance(text, str) and not name.startswith("Exif:"):
                keyword = "Author" if name == "Artist" else name
                file.write(_chunk(b"iTXt", keyword.encode() + bytes(5) + text.encode()))
        if exif:
            file.write(_chunk(b"eXIf", exif))
        for piece in _deflated(pixels):
            file.writelines(_chunk_parts(b"IDAT", piece))
        file.write(_chunk(b"IEND", b""))


def exif_of(scratch: Path, credits: Credits) -> bytes:
    """As OpenImageIO writes it, in a PNG of one pixel."""
    spec = oiio.ImageSpec(1, 1, 1, oiio.UINT8)
    add_credits(spec, credits)
    write_parts(scratch, "png", [spec], iter([np.zeros((1, 1, 1), np.uint8)]))
    try:
        return b"".join(whole[8:-4] for kind, whole in _walk(scratch.read_bytes()) if kind == b"eXIf")
    except Unreadable as error:
        raise cut_short() from error


def _deflated(pixels: Samples) -> Iterator[bytes]:
    """One zlib stream, in pieces that threads compress apart. Each row is stored as its change from the one above."""
    count, checksum = max(1, _PIECE_BYTES // pixels[0].nbytes), zlib.adler32(b"")

    def piece(top: int) -> tuple[memoryview, bytes]:
        stored = pixels[max(0, top - 1) : top + count].astype(pixels.dtype.newbyteorder(">"))
        rows, first = stored.reshape(len(stored), -1).view(np.uint8), int(top == 0)
        filtered = np.empty((len(rows) - 1 + first, 1 + rows.shape[1]), np.uint8)
        filtered[:, 0], filtered[:first, 1:] = _FILTER_UP, rows[:first]
        np.subtract(rows[1:], rows[:-1], out=filtered[first:, 1:])
        deflater = zlib.compressobj(wbits=-zlib.MAX_WBITS, memLevel=9, strategy=zlib.Z_RLE)
        ending = zlib.Z_SYNC_FLUSH if top + count < len(pixels) else zlib.Z_FINISH
        data = filtered.data
        return data, b"".join([_ZLIB_HEADER * first, deflater.compress(data), deflater.flush(ending)])

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        for data, deflated in pool.map(piece, range(0, len(pixels), count)):
            checksum = zlib.adler32(data, checksum)
            yield deflated
    yield checksum.to_bytes(4)


def _colour_chunks(space: OutputSpace, mastering: Mastering | None) -> Iterator[bytes]:
    if space.transfer is None:
        return
    yield _chunk(b"cICP", bytes([*tags.cicp_codes(space), 0, 1]))
    if mastering is None:
        return
    xy = [round(value * 50_000) for point in mastering.primaries for value in point]
    levels = [round(nits * 10_000) for nits in (mastering.peak_nits, _MASTERING_BLACK_NITS)]
    yield _chunk(b"mDCV", struct.pack(">8H2I", *xy, *levels))


def _walk(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    """Each chunk's type and all its bytes, up to and with IEND."""
    start, kind = len(SIGNATURE), b""
    while kind != b"IEND":
        end = start + 12 + int.from_bytes(data[start : start + 4])
        if end > len(data):
            raise damaged("no IEND chunk")
        kind = data[start + 4 : start + 8]
        yield kind, memoryview(data)[start:end]
        start = end


def _chunk(kind: bytes, body: bytes) -> bytes:
    return b"".join(_chunk_parts(kind, body))


def _chunk_parts(kind: bytes, body: bytes) -> list[bytes]:
    return [len(body).to_bytes(4), kind, body, zlib.crc32(body, zlib.crc32(kind)).to_bytes(4)]


def _unpack(layout: str, chunks: Chunks, kind: bytes) -> tuple[int, ...]:
    if len(chunks[kind]) != struct.calcsize(layout):
        raise UnusableTag(f"{kind.decode()} chunk (it is damaged)")
    return struct.unpack(layout, chunks[kind])
