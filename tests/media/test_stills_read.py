import struct
import zlib
from fractions import Fraction

import colour
import numpy as np
import OpenImageIO as oiio
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from nitlift.colour.primaries import BT709, P3_D65
from nitlift.colour.sdr import REC709, SDR_SPACES
from nitlift.errors import InputError
from nitlift.media.stills import StillSource, folder_stills
from tests.media.test_stills_support import (
    exr_file,
    ffmpeg,
    interleaved,
    no_note,
    noise,
    oiio_file,
    parametric_curve,
    patch,
    planes,
    png_file,
    read,
    rgb_profile,
)
from tests.support import FOOTAGE, needs_ffmpeg, needs_shared

SUFFIXES = [".png", ".jpg", ".tif", ".dpx", ".exr"]
FOOTAGE_SPACES = {
    "rec709": "dpx_10bit photo_flowers photo_fox photo_pigeons tiff_16bit",
    "linear": "exr_",
    "adobe-rgb": "jpeg_icc_adobe",
    "display-p3": "jpeg_icc_display",
    "srgb": "photo_astronaut photo_aurora photo_london photo_tahoe photo_tokyo png_alpha",
}
P3_ICCP = b"sRGB\0\0" + zlib.compress(rgb_profile("Display P3", desc=noise(200).tobytes()))
P3_CHRM = struct.pack(">8I", 31270, 32900, 68000, 32000, 26500, 69000, 15000, 6000)


def exif(tag, value):
    return b"MM\0*" + struct.pack(">IHHHIHxxI", 8, 1, tag, 3, 1, value, 0)


def ffmpeg_file(path, codes, *options):
    height, width, _ = codes.shape
    source = ["-f", "rawvideo", "-pix_fmt", "rgb24", "-s", f"{width}x{height}", "-i", "-"]
    ffmpeg(*source, *options, path, stdin=codes.tobytes())
    return path


def dpx_file(path, codes=(64, 502, 940), bits=10):
    pixels = np.array(codes, np.uint16)[None, :, None].repeat(3, axis=2) << (16 - bits)
    return oiio_file(path, pixels, {"oiio:BitsPerSample": bits, "oiio:Endian": "big"})


@needs_shared
def test_all_real_stills_read_in_their_own_space():
    paths = folder_stills(FOOTAGE / "sdr")
    assert len(paths) == len(list((FOOTAGE / "sdr").iterdir()))
    for path in paths:
        frame = read(path)
        (name,) = (name for name, starts in FOOTAGE_SPACES.items() if path.name.startswith(tuple(starts.split())))
        assert frame.readings.sdr is SDR_SPACES[name], path
        assert frame.signal.dtype == torch.float32 and frame.signal.is_contiguous() and len(frame.signal) == 3
        assert frame.signal.std() > 0.05, path


@needs_ffmpeg
@pytest.mark.parametrize(
    ("name", "options", "tolerance"),
    [
        ("a.png", ["-color_trc", "bt709", "-color_primaries", "bt709"], 1e-7),
        ("a.tif", ["-pix_fmt", "rgb48le"], 5e-3),
        ("a.dpx", [], 1e-7),
        ("a.dpx", ["-pix_fmt", "gbrp10le"], 5e-3),
        ("a.dpx", ["-pix_fmt", "gbrp12le"], 5e-3),
    ],
)
def test_what_ffmpeg_writes_is_plain_rec709(tmp_path, name, options, tolerance):
    codes = noise(8, 12, 3)  # small enough for some DPX files to end within a full header
    frame = read(ffmpeg_file(tmp_path / name, codes, *options))
    assert frame.readings.sdr is REC709 and frame.metadata.timecode is None and frame.metadata.pixel_aspect == 1
    np.testing.assert_allclose(interleaved(frame), codes / 255, atol=tolerance)


@needs_ffmpeg
def test_pixels_of_a_short_dpx_header_are_not_a_timecode_or_rate(tmp_path):
    path = ffmpeg_file(tmp_path / "a.dpx", np.full((16, 24, 3), 0x11, np.uint8))
    patch(path, 1724, "<f", 25)
    assert read(path).metadata.timecode is None and StillSource.single(path, no_note).rate is None


@needs_ffmpeg
@pytest.mark.parametrize("pixel_format", ["monow", "monob", "gray16le", "ya8", "pal8"])
def test_tiff_layouts_match_ffmpeg(tmp_path, pixel_format):
    path = ffmpeg_file(tmp_path / "a.tif", noise(8, 16, 3), "-pix_fmt", pixel_format)
    expected = np.frombuffer(ffmpeg("-i", path, "-f", "rawvideo", "-pix_fmt", "rgb24", "-"), np.uint8)
    np.testing.assert_allclose(interleaved(read(path)).ravel(), expected / 255, atol=2 / 255)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".dpx"])
@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_codes_are_exact(tmp_path, suffix, dtype):
    codes = noise(4, 8, 3, dtype=dtype)
    frame = read(oiio_file(tmp_path / f"a{suffix}", codes))
    np.testing.assert_array_equal(interleaved(frame), (codes / np.iinfo(dtype).max).astype("f4"))
    assert suffix == ".png" or frame.readings.sdr is REC709  # this writer tags its PNGs as sRGB


def test_grey_palette_and_low_depth_png(tmp_path):
    grey = read(png_file(tmp_path / "a.png", np.uint8([[[255, 51], [102, 0]]]), colour_type=4))
    np.testing.assert_allclose(grey.signal, [[[1, 0.4]]] * 3)
    np.testing.assert_allclose(grey.alpha, [[0.2, 0]])
    two_bit = read(png_file(tmp_path / "a.png", np.uint8([[0b00011011]]), 0, bits=2, size=(1, 4)))
    np.testing.assert_allclose(two_bit.signal[2], [[0, 1 / 3, 2 / 3, 1]])
    palette = read(png_file(tmp_path / "a.png", np.uint8([[1, 0]]), 3, PLTE=b"\xff\0\0\0\x33\0", tRNS=b"\x33"))
    np.testing.assert_allclose(interleaved(palette), [[[0, 0.2, 0], [1, 0, 0]]])
    np.testing.assert_allclose(palette.alpha, [[1, 0.2]])


@pytest.mark.parametrize(("is_straight", "expected"), [(1, 0.2), (0, 0.5)])
def test_tiff_colour_is_straight(tmp_path, is_straight, expected):
    pixels = np.uint8([[[51, 51, 51, 102], [51, 51, 51, 0]]])
    frame = read(oiio_file(tmp_path / "a.tif", pixels, {"oiio:UnassociatedAlpha": is_straight}))
    np.testing.assert_allclose(frame.signal[0], [[expected, 0.2]])


def test_bigtiff_reads(tmp_path):
    path = oiio_file(tmp_path / "a.tif", noise(2, 2, 3), {"tiff:bigtiff": 1})
    assert b"+" in path.read_bytes()[:4]
    np.testing.assert_allclose(interleaved(read(path)), noise(2, 2, 3) / 255, atol=1e-7)


def test_further_tiff_channels_are_named_as_dropped(tmp_path):
    notes = []
    read(oiio_file(tmp_path / "a.tif", noise(2, 2, 5)), notes.append)
    assert len(notes) == 1 and "channels" in notes[0]


@pytest.mark.parametrize(
    ("orientation", "store"),
    [  # TIFF 6.0: the sides of the picture that the first stored row and column are
        (1, lambda picture: picture),
        (2, np.fliplr),
        (3, lambda picture: np.rot90(picture, 2)),
        (4, np.flipud),
        (5, lambda picture: picture.swapaxes(0, 1)),
        (6, np.rot90),
        (7, lambda picture: np.rot90(picture, 2).swapaxes(0, 1)),
        (8, lambda picture: np.rot90(picture, -1)),
    ],
)
def test_pictures_come_upright(tmp_path, orientation, store):
    upright = noise(4, 8, 3)
    stored = np.ascontiguousarray(store(upright))
    dpx_code = {1: 0, 2: 1, 4: 2, 3: 3, 5: 4, 6: 5, 8: 6, 7: 7}[orientation]
    dpx = oiio_file(tmp_path / "a.dpx", stored, {"oiio:Endian": "big", "PixelAspectRatio": 2.0})
    for path in (
        png_file(tmp_path / "a.png", stored, eXIf=exif(0x112, orientation), pHYs=struct.pack(">IIx", 1, 2)),
        oiio_file(tmp_path / "a.tif", stored, {"Orientation": orientation, "PixelAspectRatio": 2.0}),
        patch(dpx, 768, ">H", dpx_code),
    ):
        frame = read(path)
        np.testing.assert_allclose(interleaved(frame), upright / 255, atol=1e-7)
        assert frame.metadata.pixel_aspect == (2 if orientation < 5 else Fraction(1, 2))


def test_png_chunks_rank_as_the_specification_says(tmp_path):
    chunks = {
        "cICP": bytes([9, 1, 0, 1]),
        "iCCP": P3_ICCP,
        "sRGB": b"\0",
        "gAMA": struct.pack(">I", 45455),
        "eXIf": exif(0xA001, 1),
    }
    for name in ("rec2020", "display-p3", "srgb", "gamma22", "srgb", "rec709"):
        assert read(png_file(tmp_path / "a.png", noise(2, 2, 3), **chunks)).readings.sdr is SDR_SPACES[name]
        chunks = dict(list(chunks.items())[1:])


def test_png_gamma_and_chromaticities(tmp_path):
    space = read(png_file(tmp_path / "a.png", noise(2, 2, 3), gAMA=struct.pack(">I", 62500), cHRM=P3_CHRM)).readings.sdr
    assert space.primaries == P3_D65 and space.to_linear(torch.tensor(0.5)) == pytest.approx(0.5**1.6)


def test_png_narrow_range_keeps_super_whites(tmp_path):
    codes = np.uint16([[[16 << 8, 235 << 8, 254 << 8]]])
    path = png_file(tmp_path / "a.png", codes, cICP=bytes([1, 1, 0, 0]))
    for frame in (read(path), read(path, space=REC709)):
        np.testing.assert_allclose(frame.signal.ravel(), [0, 1, 238 / 219])


@pytest.mark.parametrize(
    "chunks",
    [
        {"cICP": bytes([9, 16, 0, 1])},
        {"cICP": bytes([9, 18, 0, 1])},
        {"iCCP": b"ITUR_2100_PQ_FULL" + P3_ICCP[4:]},
    ],
)
def test_hdr_png_says_so(tmp_path, chunks):
    assert read(png_file(tmp_path / "a.png", noise(2, 2, 3), **chunks)).readings.sdr is None


@pytest.mark.parametrize(
    "chunk", [("cICP", bytes([1, 9, 0, 1])), ("gAMA", bytes(4)), ("cHRM", bytes(32)), ("iCCP", b"a\0\0junk")]
)
def test_an_unusable_tag_is_named_and_can_be_overridden(tmp_path, chunk):
    path = png_file(tmp_path / "a.png", noise(2, 2, 3), **dict([chunk]))
    with pytest.raises(InputError, match=f"a.png.*{chunk[0]}.*--input-space"):
        read(path)
    assert read(path, space=SDR_SPACES["srgb"]).readings.sdr is SDR_SPACES["srgb"]


@settings(max_examples=100)
@given(st.sampled_from([("cICP", 4), ("gAMA", 4), ("cHRM", 32), ("iCCP", 20)]), st.data())
def test_any_colour_chunk_is_refused_or_gives_finite_codes(tmp_path, kind, data):
    body = data.draw(st.binary(min_size=kind[1] - 1, max_size=kind[1]))
    try:
        frame = read(png_file(tmp_path / "a.png", noise(2, 2, 3), **{kind[0]: body}))
    except InputError as error:
        assert "--input-space" in str(error)
    else:
        assert frame.readings.sdr is None or frame.readings.sdr.to_codes(frame.signal).isfinite().all()


@pytest.mark.parametrize("suffix", [".jpg", ".tif"])
def test_a_profile_outranks_exif(tmp_path, suffix):
    profile = np.frombuffer(rgb_profile(curves=[parametric_curve(0, 2.2)] * 3), np.uint8)
    attributes = {"ICCProfile": (f"uint8[{len(profile)}]", profile), "Exif:ColorSpace": 1}
    assert read(oiio_file(tmp_path / f"a{suffix}", noise(8, 8, 3), attributes)).readings.sdr is SDR_SPACES["gamma22"]


def test_a_gain_map_jpeg_gives_its_sdr_picture(tmp_path):
    attributes = {"jpeg:ultrahdr": 1, "oiio:ColorSpace": "lin_rec709_scene"}
    path = oiio_file(tmp_path / "a.jpg", np.full((32, 32, 3), 0.2, "f4"), attributes)
    notes = []
    frame = read(path, notes.append)
    assert frame.alpha is None and "gain map" in notes[0]
    assert frame.signal.mean() == pytest.approx(colour.models.eotf_inverse_sRGB(0.2), abs=0.06)


@pytest.mark.parametrize("bits", [10, 12])
def test_dpx_reference_codes_say_narrow_range(tmp_path, bits):
    black, grey, white = np.array([64, 502, 940]) << (bits - 10)
    path = dpx_file(tmp_path / "a.dpx", (black, grey, white), bits)
    np.testing.assert_allclose(read(path).signal[1, 0], np.array([black, grey, white]) / (2**bits - 1))
    patch(path, 784, ">IfI", black, 0, white)
    np.testing.assert_array_equal(read(path).signal[1, 0], [0, 0.5, 1])


@pytest.mark.parametrize(
    ("transfer", "references"),
    [(3, (0, 0, 0, 0)), (13, (0, 0, 0, 0)), (1, (95, 0, 685, 0)), (1, (0, 0, 1023, 2.047))],
)
def test_log_dpx_is_refused(tmp_path, transfer, references):
    path = patch(dpx_file(tmp_path / "a.dpx"), 784, ">IfIfBB", *references, 50, transfer)
    with pytest.raises(InputError, match=r"DPX transfer.*--input-space"):
        read(path)
    assert read(path, space=REC709).readings.sdr is REC709


def test_a_bare_printing_density_field_is_only_noted(tmp_path):
    notes = []
    assert read(patch(dpx_file(tmp_path / "a.dpx"), 801, "B", 1), notes.append).readings.sdr is REC709
    assert "Printing density" in notes[0]


def test_dpx_television_fields(tmp_path):
    path = dpx_file(tmp_path / "a.dpx")
    for field in [(801, "BB", 7, 7), (1628, ">II", 16, 11), (1920, ">I", 0x10595963), (1940, ">f", 29.97)]:
        patch(path, *field)
    frame = read(path)
    assert (frame.metadata.timecode, frame.metadata.pixel_aspect) == ("10:59:59;23", Fraction(16, 11))
    assert frame.readings.sdr is SDR_SPACES["rec601-625"] and frame.readings.sdr.primaries != BT709
    assert StillSource.single(path, no_note).rate == Fraction(30000, 1001)


def test_cmyk_and_ycbcr_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"CMYK.*RGB"):
        read(oiio_file(tmp_path / "a.tif", noise(2, 2, 3), {"tiff:ColorSpace": "CMYK"}))
    with pytest.raises(InputError, match=r"CbYCr.*RGB"):
        read(patch(dpx_file(tmp_path / "a.dpx"), 800, "B", 102))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_names_are_just_names(tmp_path, suffix, capfd):
    path = oiio_file(tmp_path / f"a{suffix}", noise(8, 8, 3))
    expected = read(path).signal
    for name in ["100% #1 %04d ####", "what?a=b&c", "<UDIM>", "żółć 東京", "caf\udce9"]:
        for other_suffix in (*SUFFIXES, ""):
            path = path.rename(tmp_path / f"{name}{other_suffix.upper()}")
            assert torch.equal(read(path).signal, expected)
    assert capfd.readouterr() == ("", "")


def test_size_limits_are_checked_from_the_header(tmp_path):
    jpeg = oiio_file(tmp_path / "a.jpg", noise(8, 8, 3), {"jpeg:progressive": 1})
    for path in (
        png_file(tmp_path / "a.png", noise(1, 1, 3), size=(12000, 12000)),
        patch(jpeg, jpeg.read_bytes().index(b"\xff\xc2") + 5, ">HH", 12000, 12000),
        patch(dpx_file(tmp_path / "a.dpx"), 772, ">II", 16385, 1),
        exr_file(tmp_path / "a.exr", planes("RGB"), display=(0, 0, 20000, 10)),
    ):
        with pytest.raises(InputError, match="past the limit"):
            read(path)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_truncated_file_is_one_line(tmp_path, suffix, capfd):
    path = oiio_file(tmp_path / f"a{suffix}", noise(24, 24, 3))
    data = path.read_bytes()
    for size in {0, 3, 9, *range(40, len(data) - 16, len(data) // 30), len(data) - 16}:
        path.write_bytes(data[:size])
        with pytest.raises(InputError) as caught:
            read(path)
        assert str(caught.value).startswith(str(path)) and str(caught.value).isprintable()
    assert capfd.readouterr() == ("", "") and not oiio.geterror()


def test_stray_jpeg_bytes_are_forgiven_but_hide_no_truncation(tmp_path):
    path = oiio_file(tmp_path / "a.jpg", noise(32, 32, 3))
    expected = read(path).signal
    data = path.read_bytes().replace(b"\xff\xdb", b"\0\0\xff\xdb", 1)
    path.write_bytes(data)
    assert torch.equal(read(path).signal, expected)
    path.write_bytes(data[:-200])
    with pytest.raises(InputError, match="truncated"):
        read(path)


def test_what_is_no_picture_is_one_line(tmp_path):
    (tmp_path / "text.png").write_text("hello")
    (tmp_path / "folder.png").mkdir()
    for name, reason in [("text", "not a PNG"), ("folder", "Is a directory"), ("absent", "No such file")]:
        with pytest.raises(InputError, match=reason):
            read(tmp_path / f"{name}.png")


@pytest.mark.parametrize("suffix", SUFFIXES)
@settings(max_examples=60)
@given(changes=st.dictionaries(st.integers(0, 2047), st.integers(0, 255), min_size=1, max_size=4))
def test_a_damaged_file_reads_or_is_one_line(tmp_path, suffix, capfd, changes):
    path = oiio_file(tmp_path / f"a{suffix}", noise(4, 4, 3), {"DateTime": "2000:01:01 00:00:00"})
    for offset, value in changes.items():
        patch(path, offset % path.stat().st_size, "B", value)
    try:
        assert len(read(path, note=len).signal) == 3
    except InputError as error:
        assert str(error).isprintable()
    assert capfd.readouterr() == ("", "")
