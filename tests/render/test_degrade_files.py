"""Whole HDR to SDR jobs, checked with OpenImageIO and FFmpeg."""

from fractions import Fraction

import colour
import numpy as np
import OpenImageIO as oiio
import pytest
import torch

import nitlift
from nitlift.colour.sdr import REC709, SDR_SPACES
from nitlift.media.clips import ClipSource
from nitlift.media.stills import read_still
from tests.media.test_clips_tools import decode_raw, ffmpeg, frame_seconds, make_clip, probe, probe_video
from tests.support import FOOTAGE, needs_ffmpeg, needs_shared, read_pixels, scenery, write_pixels

CODES = 0.1 + 0.8 * scenery(128, 256)
HDR_CLIP = "-c:v libx265 -pix_fmt yuv420p10le -color_trc smpte2084 -color_primaries bt2020 -colorspace bt2020nc"


def write_hdr(path, codes=CODES, **attributes):
    """An EXR that `clip` takes back to these codes."""
    light = colour.RGB_to_RGB(codes.permute(1, 2, 0).numpy() ** 2.4, "ITU-R BT.709", "ITU-R BT.2020")
    return write_pixels(path, torch.from_numpy(light).permute(2, 0, 1).float(), "float", **attributes)


def degrade(source, out, **options):
    return nitlift.degrade_files(source, out, method="clip", **options)


@pytest.mark.parametrize(
    ("suffix", "bits", "tolerance"),
    [
        (".png", 8, 0.51 / 255),
        (".TIF", 8, 0.51 / 255),
        (".jpg", 8, 0.05),
        (".dpx", 10, 0.51 / 1023),
        (".exr", 16, 3e-4),
    ],
)
def test_each_still_format_holds_sdr_and_says_so(suffix, bits, tolerance, tmp_path):
    out = tmp_path / f"sdr{suffix}"
    degrade(write_hdr(tmp_path / "hdr.exr", PixelAspectRatio=2.0), out)
    spec = oiio.ImageBuf(str(out)).nativespec()
    assert spec.get_int_attribute("oiio:BitsPerSample", 8 * spec.format.size()) == bits
    np.testing.assert_allclose(read_pixels(out) ** (1 / 2.4 if suffix == ".exr" else 1), CODES, atol=tolerance)
    frame = read_still(out, 0, pytest.fail)
    assert frame.readings.sdr is (SDR_SPACES["linear"] if suffix == ".exr" else REC709)
    assert frame.metadata.pixel_aspect == 2
    with pytest.raises(nitlift.InputError, match="is SDR"):
        degrade(out, tmp_path / "twice.png")


@pytest.mark.parametrize("suffix", [".png", ".tif", ".dpx", ".exr"])
def test_there_and_back_in_one_format(suffix, tmp_path):
    source, hdr, sdr = write_pixels(tmp_path / "a.tif", CODES, "uint16"), *(tmp_path / f"{n}{suffix}" for n in "bc")
    nitlift.convert_files(source, hdr, strength=0, white=100, deband=False)
    assert degrade(hdr, sdr).notes == []
    frame = read_still(sdr, 0, pytest.fail)
    assert (frame.readings.sdr.to_codes(frame.signal) - CODES).abs().mean() < 0.003


@pytest.mark.parametrize("size", [(1, 1), (3, 17)])
@pytest.mark.parametrize("suffix", [".jpg", ".mp4"])
def test_tiny_and_odd_sizes(suffix, size, tmp_path):
    degrade(write_hdr(tmp_path / "hdr.exr", torch.full((3, *size), 0.6)), tmp_path / f"a{suffix}")
    nitlift.convert_files(tmp_path / f"a{suffix}", tmp_path / "back.exr", strength=0, white=100)
    assert read_pixels(tmp_path / "back.exr").numpy() == pytest.approx(0.6**2.4, rel=0.02)


def test_png_and_dpx_are_tagged_bt709(tmp_path):
    for name in ("a.png", "a.dpx"):
        degrade(write_hdr(tmp_path / "hdr.exr"), tmp_path / name)
    png = (tmp_path / "a.png").read_bytes()
    assert b"cICP\x01\x01\x00\x01" in png and b"mDCV" not in png
    assert list((tmp_path / "a.dpx").read_bytes()[801:803]) == [6, 6]  # SMPTE ST 268, tables 5A and 5B


def test_alpha_is_kept_or_named(tmp_path):
    source = write_pixels(tmp_path / "hdr.exr", torch.full((4, 8, 8), 0.2), "float")
    assert "dropped from JPEG output: alpha" in degrade(source, tmp_path / "a.jpg").notes[0]
    degrade(source, tmp_path / "a.png")
    assert oiio.ImageBuf(str(tmp_path / "a.png")).get_pixels()[..., 3] == pytest.approx(0.2)
    assert read_pixels(tmp_path / "a.png").min() == read_pixels(tmp_path / "a.jpg").min() == 1


@needs_ffmpeg
@pytest.mark.parametrize(
    ("name", "codec", "expected"),
    [
        ("a.mp4", None, ("h264", "High", "yuv420p")),
        ("a.mkv", None, ("h264", "High", "yuv420p")),
        ("a.mov", None, ("prores", "HQ", "yuv422p10le")),
        ("a.mp4", "hevc", ("hevc", "Main 10", "yuv420p10le")),
        ("a.mov", "dnxhr-hqx", ("dnxhd", "DNXHR HQX", "yuv422p10le")),
    ],
)
def test_clips_are_bt709_without_hdr_metadata(name, codec, expected, tmp_path, monkeypatch):
    monkeypatch.setattr("nitlift.media.stills.write.measure_light_levels", pytest.fail)
    out = tmp_path / name
    assert degrade(write_hdr(tmp_path / "hdr.exr"), out, codec=codec, rate=Fraction(25)).light_levels is None
    video = probe_video(out)
    assert tuple(video[key] for key in ("codec_name", "profile", "pix_fmt")) == expected
    tags = [video[key] for key in ("color_primaries", "color_transfer", "color_space", "color_range")]
    assert tags == ["bt709", "bt709", "bt709", "tv"] and "side_data_list" not in video
    planes = decode_raw(out, "-vf zscale=filter=bilinear,format=gbrpf32le -f rawvideo", np.float32)
    assert np.abs(planes.reshape(CODES.shape)[[2, 0, 1]] - CODES.numpy()).mean() < 0.012
    assert next(ClipSource(out, pytest.fail).read(range(1))).readings.sdr is REC709


@needs_ffmpeg
@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".mov"])
def test_frames_sound_and_timecode_carry_over(suffix, tmp_path):
    options = f"{HDR_CLIP} -c:a ac3 -timecode 10:00:00:00"
    source = make_clip(tmp_path / "hdr.mov", options, frames=14, inputs="-f lavfi -i sine=duration=0.56")
    out = tmp_path / f"sdr{suffix}"
    assert degrade(source, out).frames == 14
    assert np.diff(frame_seconds(out)) == pytest.approx([0.04] * 13, abs=1e-3)
    assert "10:00:00:00" in str(probe(out, "-show_streams -show_format"))
    before, after = (ffmpeg("-i", path, "-vn", "-c:a", "copy", "-f", "ac3", "-") for path in (source, out))
    assert before == after


@needs_shared
@needs_ffmpeg
def test_a_real_clip_loses_its_hdr_metadata(tmp_path):
    degrade(FOOTAGE / "hdr-video" / "av1_hdr10_audio.mp4", tmp_path / "sdr.mp4", frames="0-1")
    shown = probe(tmp_path / "sdr.mp4", "-show_streams -show_frames")
    assert [stream["codec_name"] for stream in shown["streams"]] == ["h264", "aac"]
    assert "Mastering" not in str(shown) and "light level" not in str(shown)
