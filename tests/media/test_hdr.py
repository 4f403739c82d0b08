"""Reading HDR as nits, against colour-science and FFmpeg."""

import colour
import numpy as np
import pytest
import torch

from nitlift.colour.hdr import HDR_SPACES
from nitlift.colour.ictcp import delta_e_itp
from nitlift.colour.ocio import hdr_space
from nitlift.colour.primaries import BT2020
from nitlift.errors import InputError
from nitlift.media.clips import ClipSource
from nitlift.media.frame import Frame, Mastering
from nitlift.media.hdr_light import hdr_nits
from nitlift.media.stills import write_still
from tests.media.test_clips_tools import decode_raw, ignore, make_clip
from tests.media.test_stills_support import (
    chromaticities,
    exr_file,
    no_note,
    noise,
    oiio_file,
    patch,
    png_file,
    read,
    rgb_profile,
    write,
)
from tests.support import FOOTAGE, needs_ffmpeg, needs_shared, picture

CODES = noise(4, 5, 3, dtype="uint16")
DPX_TRANSFER = 801
PQ = colour.models.eotf_ST2084
HLG = colour.models.eotf_BT2100_HLG


def nits_of(path, space=None):
    return hdr_nits(read(path, space=space), path).permute(1, 2, 0).numpy()


def in_bt2020(light, name):
    return colour.RGB_to_RGB(light, name, "ITU-R BT.2020", chromatic_adaptation_transform="Bradford")


def first_frame(path, space=None):
    return next(ClipSource(path, ignore, space).read(range(1)))


@pytest.mark.parametrize(
    ("cicp", "eotf", "primaries"),
    [
        ((9, 16), PQ, "ITU-R BT.2020"),
        ((2, 16), PQ, "ITU-R BT.2020"),
        ((12, 16), PQ, "P3-D65"),
        ((1, 16), PQ, "ITU-R BT.709"),
        ((9, 18), HLG, "ITU-R BT.2020"),
    ],
)
def test_tags_give_the_curve_and_the_primaries(cicp, eotf, primaries, tmp_path):
    path = png_file(tmp_path / "a.png", CODES, cICP=bytes([*cicp, 0, 1]))
    np.testing.assert_allclose(nits_of(path), in_bt2020(eotf(CODES / 65535), primaries), rtol=1e-3, atol=0.01)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".dpx"])
def test_deep_stills_without_a_tag_are_pq(suffix, tmp_path):
    path = png_file(tmp_path / "a.png", CODES) if suffix == ".png" else oiio_file(tmp_path / f"a{suffix}", CODES)
    np.testing.assert_allclose(nits_of(path), PQ(CODES / 65535), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", [None, "ITU-R BT.2020", "ITU-R BT.709", "ACEScg"])
def test_an_exr_is_linear_in_its_chromaticities(name, tmp_path):
    light = (CODES / 3000).astype("float32")
    channels = dict(zip("RGB", light.transpose(2, 0, 1), strict=True))
    path = exr_file(tmp_path / "a.exr", channels, [chromaticities(name)] if name else [])
    np.testing.assert_allclose(nits_of(path), 100 * in_bt2020(light, name or "ITU-R BT.2020"), rtol=1e-3, atol=0.1)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".dpx", ".exr"])
def test_our_files_read_back_in_every_space(suffix, tmp_path):
    nits = picture(0.5, 203, 900, (200, 100, 50))
    for name, space in HDR_SPACES.items():
        if suffix == ".exr" or space.transfer != "linear":
            path = write(tmp_path / f"a{suffix}", Frame(0, space.encode(nits)), name)
            np.testing.assert_allclose(hdr_nits(read(path), path), nits, rtol=0.012)


def test_sdr_is_refused_by_name(tmp_path):
    profile = np.frombuffer(rgb_profile(), np.uint8)
    shallow, grey = noise(4, 5, 3), np.full((4, 5), 0.5, "float16")
    for path in (
        *(oiio_file(tmp_path / f"shallow{suffix}", shallow) for suffix in (".jpg", ".tif", ".dpx")),
        png_file(tmp_path / "shallow.png", shallow),
        png_file(tmp_path / "srgb.png", CODES, sRGB=b"\0"),
        png_file(tmp_path / "bt709.png", CODES, cICP=bytes([1, 1, 0, 1])),
        oiio_file(tmp_path / "srgb.tif", CODES, {"ICCProfile": (f"uint8[{len(profile)}]", profile)}),
        patch(oiio_file(tmp_path / "bt709.dpx", CODES), DPX_TRANSFER, "B", 6),
        exr_file(tmp_path / "a.exr", dict.fromkeys("RGB", grey), [("colorInteropID", "string", b"g24_rec709_display")]),
    ):
        with pytest.raises(InputError, match=f"{path.name} is SDR.*--input-space"):
            nits_of(path)


def test_hdr_that_is_not_described_needs_its_space_named(tmp_path, monkeypatch):
    monkeypatch.delenv("OCIO", raising=False)
    log = hdr_space("ACEScct")
    write_still(tmp_path / "a.tif", Frame(0, picture(0.5, 0.7)), log, Mastering(BT2020, 1000), no_note)
    with pytest.raises(InputError, match=r"a\.tif is HDR in a space.*--input-space"):
        nits_of(tmp_path / "a.tif")
    expected = 100 * colour.models.log_decoding_ACEScct([0.5, 0.7])
    assert nits_of(tmp_path / "a.tif", hdr_space("ACEScct", reading=True))[0, :, 1] == pytest.approx(expected, rel=1e-3)


@needs_ffmpeg
def test_a_clip_without_tags_is_sdr_unless_its_space_is_named(tmp_path):
    untagged, tagged = (
        make_clip(tmp_path / name, f"-c:v ffv1 -pix_fmt yuv444p10le {tags}", frames=1)
        for name, tags in (("a.mkv", ""), ("b.mkv", "-color_trc smpte2084"))
    )
    with pytest.raises(InputError, match="is SDR"):
        hdr_nits(first_frame(untagged), untagged)
    named = first_frame(untagged, HDR_SPACES["pq"])
    assert torch.equal(hdr_nits(named, untagged), hdr_nits(first_frame(tagged), tagged))


@needs_shared
@pytest.mark.parametrize("path", sorted((FOOTAGE / "hdr-video").glob("*")), ids=lambda path: path.name)
def test_real_clips_give_nits(path):
    frame = first_frame(path)
    assert frame.readings.hdr.name == ("hlg" if "hlg" in path.name else "pq")
    nits = hdr_nits(frame, path)
    assert nits.min() >= 0 and 203 < nits.max() <= 10000


@needs_shared
@needs_ffmpeg
@pytest.mark.parametrize(("name", "eotf"), [("av1_hdr10plus_indoor.mp4", PQ), ("av1_hlg_lego.mp4", HLG)])
def test_real_clips_agree_with_ffmpeg(name, eotf):
    path = FOOTAGE / "hdr-video" / name
    nits = hdr_nits(first_frame(path), path)
    planes = decode_raw(path, "-frames:v 1 -vf zscale=filter=bilinear,format=gbrpf32le -f rawvideo", np.float32)
    codes = planes.reshape(nits.shape)[[2, 0, 1], ::7, ::7].clip(0, 1).transpose(1, 2, 0)
    expected = torch.from_numpy(eotf(codes)).permute(2, 0, 1).float()
    assert delta_e_itp(nits[:, ::7, ::7], expected).mean() < 0.1
