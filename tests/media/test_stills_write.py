import resource
import struct
import zlib
from contextlib import contextmanager
from dataclasses import replace
from datetime import date
from fractions import Fraction

import numpy as np
import OpenImageIO as oiio
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from nitlift.colour.hdr import HDR_SPACES, HdrSpace
from nitlift.colour.primaries import BT2020
from nitlift.errors import Error, InputError
from nitlift.media.frame import Frame, Mastering, Window
from nitlift.media.stills.write import check_space, default_space, write_still
from tests.media.test_stills_support import (
    chromaticities,
    exr_attribute,
    exr_file,
    ffmpeg,
    no_note,
    noise,
    noise_frame,
    oiio_file,
    patch,
    planes,
    png_file,
    read,
    write,
)
from tests.support import needs_ffmpeg

INTEGER_SUFFIXES = [".png", ".tif", ".dpx"]
SUFFIXES = [*INTEGER_SUFFIXES, ".exr"]


def decoded(path, pixel_format, dtype):
    return np.frombuffer(ffmpeg("-i", path, "-f", "rawvideo", "-pix_fmt", pixel_format, "-"), dtype)


@contextmanager
def file_size_limit(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@needs_ffmpeg
@pytest.mark.parametrize("has_alpha", [False, True])
@pytest.mark.parametrize("suffix", INTEGER_SUFFIXES)
def test_ffmpeg_reads_the_nearest_codes(tmp_path, suffix, has_alpha):
    top = 1023 if suffix == ".dpx" else 65535
    codes = noise(3 + has_alpha, 5, 7, dtype="uint16") & top
    values = torch.tensor((codes + np.linspace(-0.45, 0.45, 7)) / top, dtype=torch.float32)
    values[0, 0, :3], codes[0, 0, :3] = torch.tensor([-0.5, 1.5, torch.nan]), [0, top, 0]
    path = write(tmp_path / f"a{suffix}", Frame(0, values[:3], alpha=values[3] if has_alpha else None))
    if suffix == ".dpx":
        pixel_format, expected = "gbrap10le" if has_alpha else "gbrp10le", codes[[1, 2, 0, 3][: len(codes)]]
    else:
        pixel_format, expected = "rgba64le" if has_alpha else "rgb48le", codes.transpose(1, 2, 0)
    np.testing.assert_array_equal(decoded(path, pixel_format, "<u2"), expected.ravel())


@needs_ffmpeg
@pytest.mark.parametrize(("space", "dtype"), [("linear", "f2"), ("pq", "f4")])
def test_ffmpeg_reads_exr_without_loss(tmp_path, space, dtype):
    frame = noise_frame(20, 9)
    expected = frame.signal.numpy()[[1, 2, 0]].astype(dtype).ravel()
    np.testing.assert_array_equal(decoded(write(tmp_path / "a.exr", frame, space), "gbrpf32le", "<f4"), expected)


@pytest.mark.parametrize(("space", "code_points"), [("pq", [9, 16]), ("hlg", [9, 18]), ("p3-pq", [12, 16])])
def test_png_tags(tmp_path, space, code_points):
    source = read(png_file(tmp_path / "a.png", noise(2, 2, 3), sRGB=b"\0", gAMA=struct.pack(">I", 45455)))
    header = write(tmp_path / "b.png", source, space).read_bytes().partition(b"IDAT")[0]
    cicp = b"cICP" + bytes([*code_points, 0, 1])
    assert cicp + struct.pack(">I", zlib.crc32(cicp)) in header
    p3_d65 = (34000, 16000, 13250, 34500, 7500, 3000, 15635, 16450)
    assert b"mDCV" + struct.pack(">8H2I", *p3_d65, 10_000_000, 1) in header
    assert not any(kind in header for kind in (b"sRGB", b"gAMA", b"cHRM", b"iCCP", b"eXIf"))


def test_tiff_has_no_sdr_tags(tmp_path):
    spec = oiio.ImageInput.open(str(write(tmp_path / "a.tif", noise_frame()))).spec()
    assert "ICCProfile" not in spec and "Exif:ColorSpace" not in spec


@pytest.mark.parametrize(("space", "name"), [("linear", "ITU-R BT.2020"), ("acescg", "ACEScg"), ("p3-pq", "P3-D65")])
def test_exr_chromaticities(tmp_path, space, name):
    assert exr_attribute(*chromaticities(name)) in write(tmp_path / "a.exr", noise_frame(), space).read_bytes()


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".TIFF"])
def test_our_output_reads_as_hdr_in_every_space(tmp_path, suffix):
    pq = HDR_SPACES["pq"]
    log = HdrSpace("ACEScct, é and a name too long for a DPX header", None, None, pq.encode, pq.decode)
    for space in (*HDR_SPACES.values(), log):
        if suffix == ".exr" or space.transfer != "linear":
            write_still(tmp_path / f"a{suffix}", noise_frame(), space, Mastering(BT2020, 1000), no_note)
            assert read(tmp_path / f"a{suffix}").readings.sdr is None


def test_spaces_and_suffixes_are_checked_up_front():
    assert [default_space(suffix) for suffix in (".EXR", ".png", ".tiff", ".dpx")] == [
        "linear",
        "pq",
        "pq",
        "pq",
    ]
    for space in (HDR_SPACES["acescg"], HdrSpace("scene light", None, None, lambda nits: nits / 100, abs)):
        with pytest.raises(InputError, match=f"{space.name}.*exr"):
            check_space(".tif", space)
    with pytest.raises(InputError, match="webp"):
        default_space(".webp")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_the_same_pixels_give_the_same_bytes(tmp_path, suffix):
    first, second = (write(tmp_path / f"{name}{suffix}", noise_frame()) for name in ("a", "caf\udce9/%d #?<UDIM>"))
    assert first.read_bytes() == second.read_bytes()
    assert date.today().strftime("%Y:%m").encode() not in first.read_bytes()


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_pixel_aspect_and_alpha_pass(tmp_path, suffix):
    frame = noise_frame(pixel_aspect=Fraction(40, 33), alpha=torch.linspace(0, 1, 42).view(6, 7))
    again = read(write(tmp_path / f"a{suffix}", frame))
    assert again.metadata.pixel_aspect == Fraction(40, 33)
    torch.testing.assert_close((again.signal, again.alpha), (frame.signal, frame.alpha), atol=1e-3, rtol=0)


@given(st.times(), st.integers(0, 39), st.booleans())
def test_timecode_is_binary_coded_decimal(tmp_path, time, frames, drops):
    frame = noise_frame(timecode=f"{time:%H:%M:%S}{';' if drops else ':'}{frames:02}")
    word = int(f"{time:%H%M%S}{frames:02}", 16) + 64 * drops
    dpx, exr = (write(tmp_path / name, frame) for name in ("a.dpx", "a.exr"))
    assert struct.unpack_from(">I", dpx.read_bytes(), 1920) == (word,)
    assert exr_attribute("timeCode", "timecode", struct.pack("<II", word, 0)) in exr.read_bytes()
    assert read(dpx).metadata.timecode == read(exr).metadata.timecode == frame.metadata.timecode


def test_dpx_keeps_its_source_fields_and_loses_its_levels(tmp_path):
    source = oiio_file(tmp_path / "a.dpx", noise(4, 4, 3, dtype="uint16"), {"oiio:Endian": "big"})
    fields = [
        (1556, "5s", b"A001\0"),
        (1712, ">I", 86400),
        (1724, ">f", 25),
        (1920, ">II", 0x01000000, 2**31 + 7),
    ]
    fields.append((1664, "16s", b"0212031234567890"))  # the key code
    for field in (*fields, (784, ">IfI", 4096, 0, 60160)):
        patch(source, *field)
    data = write(tmp_path / "b.dpx", read(source)).read_bytes()
    for offset, layout, *values in (*fields, (784, ">I", 0), (792, ">I", 1023), (803, "B", 10)):
        assert list(struct.unpack_from(layout, data, offset)) == values


@given(st.integers(-9, 9), st.integers(-9, 9))
def test_a_data_window_is_placed_in_its_display_window(tmp_path, left, top):
    frame = Frame(0, torch.arange(1, 37).view(3, 3, 4) / 255, alpha=torch.ones(3, 4), window=Window(left, top, 6, 5))
    world = torch.zeros(4, 30, 30)
    world[:, 10 + top : 13 + top, 10 + left : 14 + left] = torch.cat([frame.signal, frame.alpha[None]])
    notes = []
    again = read(write(tmp_path / "a.tif", frame, note=notes.append))
    torch.testing.assert_close(torch.cat([again.signal, again.alpha[None]]), world[:, 10:15, 10:16])
    assert bool(notes) == (again.alpha.sum() < 12)


def test_what_is_dropped_is_named(tmp_path):
    frame = read(exr_file(tmp_path / "a.exr", planes("RGBZ"), [("lensModel", "string", b"50mm")]))
    notes = []
    write(
        tmp_path / "a.png",
        replace(frame, other_views=(frame.signal,)).with_metadata(timecode="01:00:00:00"),
        note=notes.append,
    )
    assert all(word in notes[0] for word in ("PNG", "timecode", "views", "channels Z", "lensModel"))
    write(tmp_path / "a.dpx", noise_frame(timecode="01:00:00:59"), note=notes.append)
    assert "timecode" in notes[1] and read(tmp_path / "a.dpx").metadata.timecode is None


@pytest.mark.parametrize("side", [4, 60])
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_full_disk_leaves_nothing(tmp_path, suffix, side, capfd):
    path, frame = tmp_path / f"a{suffix}", noise_frame(side, side)
    size = write(path, frame).stat().st_size
    path.unlink()
    for limit in {*range(0, size, size // 25), *range(size - 1, max(size - 300, 0), -13)}:
        with file_size_limit(limit), pytest.raises(Error, match="cannot write") as caught:
            write(path, frame)
        assert caught.value.exit_code == 1 and not list(tmp_path.iterdir())
    assert capfd.readouterr() == ("", "")


@needs_ffmpeg
def test_a_png_that_is_deflated_in_pieces_reads_whole(tmp_path):
    codes = noise(3, 300, 1201, dtype="uint16")
    path = write(tmp_path / "a.png", Frame(0, torch.tensor(codes / 65535, dtype=torch.float32)))
    np.testing.assert_array_equal(decoded(path, "rgb48le", "<u2"), codes.transpose(1, 2, 0).ravel())
    np.testing.assert_array_equal((read(path).signal * 65535).round(), codes)  # libpng checks the stream's sum
