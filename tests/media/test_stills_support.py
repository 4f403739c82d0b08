"""Files built byte by byte from their specifications, and other tools' views of ours."""

import struct
import subprocess
import zlib

import colour
import numpy as np
import OpenImageIO as oiio
import torch

from nitlift.colour.hdr import HDR_SPACES
from nitlift.colour.primaries import P3_D65
from nitlift.media.frame import Frame, Mastering, Metadata
from nitlift.media.stills import read_still, write_still
from nitlift.media.stills.write import default_space

EXR_TYPES = {np.dtype("uint32"): 0, np.dtype("float16"): 1, np.dtype("float32"): 2}
ICC_D50_XY = colour.XYZ_to_xy([0.9642, 1, 0.8249])


def no_note(text):
    raise AssertionError(f"unexpected note: {text}")


def read(path, note=no_note, **options):
    return read_still(path, 0, note, **options)


def write(path, frame, space=None, note=no_note):
    write_still(path, frame, HDR_SPACES[space or default_space(path.suffix)], Mastering(P3_D65, 1000), note)
    return path


def noise(*shape, dtype="uint8"):
    return np.random.default_rng(1).integers(0, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def frame_of(number, signal, **fields):
    """The keywords are fields of the frame, or of its metadata."""
    metadata = {name: fields.pop(name) for name in Metadata._fields if name in fields}
    return Frame(number, signal, **fields).with_metadata(**metadata)


def noise_frame(height=6, width=7, **fields):
    return frame_of(0, torch.rand(3, height, width, generator=torch.manual_seed(1)), **fields)


def interleaved(frame):
    return frame.signal.permute(1, 2, 0).numpy()


def ffmpeg(*arguments, stdin=b""):
    command = ["ffmpeg", "-v", "error", "-y", *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, check=True).stdout


def oiio_file(path, pixels, attributes=(), names=None):
    height, width, channels = pixels.shape
    spec = oiio.ImageSpec(width, height, channels, "float" if pixels.dtype == "f4" else str(pixels.dtype))
    if names:
        spec.channelnames, spec.alpha_channel = tuple(names), names.find("A")
    for name, value in {"tiff:write_exif": 0, **dict(attributes)}.items():
        spec.attribute(name, *(value if isinstance(value, tuple) else [value]))
    output = oiio.ImageOutput.create(str(path))
    assert output.open(str(path), spec) and output.write_image(pixels) and output.close()
    return path


def patch(path, offset, layout, *values):
    data = bytearray(path.read_bytes())
    struct.pack_into(layout, data, offset, *values)
    path.write_bytes(data)
    return path


def png_file(path, pixels, colour_type=2, bits=None, size=None, **chunks):
    height, width = size or pixels.shape[:2]
    rows = b"".join(b"\0" + row.astype(pixels.dtype.newbyteorder(">")).tobytes() for row in pixels)
    header = struct.pack(">IIBB3x", width, height, bits or 8 * pixels.itemsize, colour_type)
    data = b"\x89PNG\r\n\x1a\n"
    for name, body in {"IHDR": header, **chunks, "IDAT": zlib.compress(rows), "IEND": b""}.items():
        typed = name.encode() + body
        data += struct.pack(">I", len(body)) + typed + struct.pack(">I", zlib.crc32(typed))
    path.write_bytes(data)
    return path


def exr_attribute(name, kind, value):
    return f"{name}\0{kind}\0".encode() + struct.pack("<i", len(value)) + value


def exr_file(path, channels, attributes=(), origin=(0, 0), display=None):
    """An uncompressed scanline file."""
    names = sorted(channels)
    height, width = channels[names[0]].shape
    window = (*origin, origin[0] + width - 1, origin[1] + height - 1)
    listed = (f"{name}\0".encode() + struct.pack("<i4xii", EXR_TYPES[channels[name].dtype], 1, 1) for name in names)
    required = [
        ("channels", "chlist", b"".join(listed) + b"\0"),
        ("compression", "compression", b"\0"),
        ("dataWindow", "box2i", struct.pack("<4i", *window)),
        ("displayWindow", "box2i", struct.pack("<4i", *(display or window))),
        ("lineOrder", "lineOrder", b"\0"),
        ("pixelAspectRatio", "float", struct.pack("<f", 1)),
        ("screenWindowCenter", "v2f", bytes(8)),
        ("screenWindowWidth", "float", struct.pack("<f", 1)),
    ]
    header = b"v/1\x01\x02\x04\0\0" + b"".join(exr_attribute(*each) for each in (*required, *attributes)) + b"\0"
    rows = [b"".join(channels[name][y].tobytes() for name in names) for y in range(height)]
    offsets = len(header) + 8 * height + (8 + len(rows[0])) * np.arange(height, dtype="<i8")
    chunks = (struct.pack("<ii", origin[1] + y, len(row)) + row for y, row in enumerate(rows))
    path.write_bytes(header + offsets.tobytes() + b"".join(chunks))
    return path


def planes(names, value=0.5, dtype="float16"):
    return {name: np.full((3, 4), value, dtype) for name in names}


def chromaticities(name):
    space = colour.RGB_COLOURSPACES[name]
    return "chromaticities", "chromaticities", struct.pack("<8f", *space.primaries.flat, *space.whitepoint)


def fixed_point(values):
    return np.round(np.asarray(values) * 65536).astype(">i4").tobytes()


def parametric_curve(kind, *parameters):
    return struct.pack(">4s4xH2x", b"para", kind) + fixed_point(parameters)


def sampled_curve(light):
    return struct.pack(">4s4xI", b"curv", len(light)) + np.round(light * 65535).astype(">u2").tobytes()


SRGB_CURVE = parametric_curve(3, 2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045)


def icc_profile(model=b"RGB ", **tags):
    table, body = struct.pack(">I", len(tags)), b""
    for name, data in tags.items():
        table += struct.pack(">4sII", name.encode(), 132 + 12 * len(tags) + len(body), len(data))
        body += data + bytes(-len(data) % 4)
    size = 128 + len(table) + len(body)
    header = struct.pack(">I4xI4s4s4s12x4s28x", size, 0x04400000, b"mntr", model, b"XYZ ", b"acsp")
    return (header + fixed_point([0.9642, 1, 0.8249])).ljust(128, b"\0") + table + body


def rgb_profile(space_name="sRGB", curves=(SRGB_CURVE,) * 3, **tags):
    space = colour.RGB_COLOURSPACES[space_name]
    whites = (colour.xy_to_XYZ(xy) for xy in (space.whitepoint, ICC_D50_XY))
    adapt = colour.adaptation.matrix_chromatic_adaptation_VonKries(*whites, transform="Bradford")
    colorants = (adapt @ colour.normalised_primary_matrix(space.primaries, space.whitepoint)).T
    for letter, xyz, curve in zip("rgb", colorants, curves, strict=True):
        tags |= {f"{letter}XYZ": b"XYZ \0\0\0\0" + fixed_point(xyz), f"{letter}TRC": curve}
    return icc_profile(**tags)
