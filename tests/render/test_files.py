"""Whole jobs, checked with OpenImageIO and FFmpeg."""

import json
import subprocess
from fractions import Fraction

import colour
import numpy as np
import OpenImageIO as oiio
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import nitlift
from nitlift.colour.ictcp import delta_e_itp
from nitlift.colour.transfer import pq_decode
from nitlift.demo.scene import write_scene_clip
from nitlift.render.frame_range import format_frames, parse_frames
from nitlift.report.measuring import measure_files
from tests.support import FOOTAGE, needs_ffmpeg, needs_shared, published, read_pixels, scenery, write_pixels

SCENE = scenery(48, 64)
REAL_STILLS = sorted((FOOTAGE / "sdr").glob("*"))
REAL_CLIPS = sorted((FOOTAGE / "sdr-video").glob("*"))


def ffmpeg(*arguments):
    return subprocess.run(["ffmpeg", "-v", "error", *map(str, arguments)], check=True, capture_output=True).stdout


def probe(path, *arguments):
    command = ["ffprobe", "-v", "error", "-of", "json", "-count_packets", "-show_streams", *arguments, path]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def decoded_nits(path, height, width):
    scale = "zscale=filter=bilinear,format=gbrpf32le"
    planes = np.frombuffer(ffmpeg("-i", path, "-vf", scale, "-f", "rawvideo", "-"), np.float32)
    return colour.models.eotf_ST2084(planes.reshape(-1, 3, height, width)[:, [2, 0, 1]].clip(0, 1))


def converted(codes, **options):
    return torch.from_numpy(nitlift.convert(codes.permute(1, 2, 0).numpy(), **options)).permute(2, 0, 1)


def write_sequence(folder, numbers, name="shot.{:04}.png"):
    folder.mkdir(exist_ok=True)
    scene = scenery(32, 48 + len(numbers))
    for index, number in enumerate(numbers):
        write_pixels(folder / name.format(number), scene[..., index : index + 48])
    return folder


@pytest.mark.parametrize(("suffix", "tolerance"), [(".tif", 0.05), (".PNG", 0.05), (".dpx", 1.5), (".exr", 0.1)])
def test_each_still_format_holds_what_the_library_returns(suffix, tolerance, tmp_path):
    out = tmp_path / f"hdr{suffix}"
    nitlift.convert_files(write_pixels(tmp_path / "sdr.tif", SCENE), out)
    nits = 100 * read_pixels(out) if suffix == ".exr" else pq_decode(read_pixels(out))
    assert delta_e_itp(nits, converted(SCENE)).max() < tolerance
    with pytest.raises(nitlift.InputError, match="already HDR"):
        nitlift.convert_files(out, tmp_path / "twice.tif")


@needs_ffmpeg
@pytest.mark.parametrize(
    ("name", "encoding", "mean_delta_e"),
    [
        ("sdr.tif", "-vf zscale,format=gbrp16le", 0.1),
        ("sdr.dpx", "-vf zscale,format=gbrp10le", 0.5),
        ("narrow.mkv", "-vf zscale=m=709:r=limited,format=yuv444p10le -c:v libx264 -qp 0", 0.6),
        ("full.mp4", "-vf zscale=m=709:r=full,format=yuv444p10le -c:v libx264 -qp 0", 0.6),
        ("bt601.mp4", "-vf zscale=m=170m:r=limited,format=yuv444p -c:v libx264 -qp 0", 2),
    ],
)
def test_the_container_does_not_change_the_result(name, encoding, mean_delta_e, tmp_path):
    ffmpeg("-i", write_pixels(tmp_path / "sdr.png", SCENE), *encoding.split(), tmp_path / name)
    nitlift.convert_files(tmp_path / name, tmp_path / "hdr.tif")
    assert delta_e_itp(pq_decode(read_pixels(tmp_path / "hdr.tif")), converted(SCENE)).mean() < mean_delta_e


@needs_shared
@pytest.mark.parametrize("path", REAL_STILLS, ids=lambda path: path.name)
def test_real_stills(path, tmp_path):
    nitlift.convert_files(path, tmp_path / "hdr.exr", quality="draft")
    before, after = (oiio.ImageBuf(str(one)) for one in (path, tmp_path / "hdr.exr"))
    assert (after.roi, after.roi_full) == (before.roi, before.roi_full)
    assert after.nsubimages == max(1, before.nsubimages)
    assert 0.5 < read_pixels(tmp_path / "hdr.exr").max() <= 10


@needs_shared
@needs_ffmpeg
@pytest.mark.parametrize("path", REAL_CLIPS, ids=lambda path: path.name)
def test_real_clips(path, tmp_path):
    result = nitlift.convert_files(path, tmp_path / "hdr.mp4", quality="draft")
    before, after = (
        {stream["codec_type"]: stream for stream in probe(one)["streams"]} for one in (path, tmp_path / "hdr.mp4")
    )
    video = after["video"]
    tags = [video[key] for key in ("profile", "color_primaries", "color_transfer", "color_space", "color_range")]
    assert tags == ["Main 10", "bt2020", "smpte2084", "bt2020nc", "tv"]
    assert result.frames == int(video["nb_read_packets"]) == int(before["video"]["nb_read_packets"])
    assert after.get("audio", {}).get("codec_name") == before.get("audio", {}).get("codec_name")
    assert result.light_levels.max_cll <= 1000


@needs_ffmpeg
@pytest.mark.parametrize(("suffix", "codec"), [(".mkv", "ffv1"), (".mov", None), (".mxf", "prores-4444")])
def test_stated_light_levels_are_those_of_the_decoded_master(suffix, codec, tmp_path):
    write_scene_clip(tmp_path / "sdr.mp4", 320, 180, 4)
    out = tmp_path / f"hdr{suffix}"
    nitlift.convert_files(tmp_path / "sdr.mp4", out, codec=codec, peak=600, model="bt2446a")
    stated = {key: value for data in probe(out)["streams"][0]["side_data_list"] for key, value in data.items()}
    largest = decoded_nits(out, 180, 320).max(1)
    assert stated["max_content"] == pytest.approx(largest.max(), rel=0.01)
    assert stated["max_average"] == pytest.approx(largest.mean((1, 2)).max() + 0.5, abs=0.6)
    assert stated["max_content"] <= Fraction(stated["max_luminance"]) == 600


@needs_shared
def test_chunks_of_a_clip_equal_one_pass(tmp_path):
    write_scene_clip(tmp_path / "sdr.mp4", 96, 64, 56)
    for name, frames in (("whole", None), ("chunks", "50-55"), ("chunks", "20-26")):
        out = tmp_path / name / "hdr.####.tif"
        nitlift.convert_files(tmp_path / "sdr.mp4", out, frames=frames, model=published("params_3DM"))
    chunks = list((tmp_path / "chunks").iterdir())
    assert len(chunks) == 13
    assert all(path.read_bytes() == (tmp_path / "whole" / path.name).read_bytes() for path in chunks)


def test_a_sequence_keeps_its_numbers_whether_named_by_pattern_or_by_folder(tmp_path):
    folder = write_sequence(tmp_path / "sdr", range(998, 1002))
    nitlift.convert_files(folder / "shot.%04d.png", tmp_path / "a" / "shot.####.exr")
    nitlift.convert_files(folder, tmp_path / "b", codec="EXR")
    by_pattern, by_folder = ({p.name: p.read_bytes() for p in (tmp_path / name).iterdir()} for name in "ab")
    assert sorted(by_pattern) == ["shot.0998.exr", "shot.0999.exr", "shot.1000.exr", "shot.1001.exr"]
    assert by_pattern == by_folder


def test_the_stills_of_a_folder_are_converted_apart(tmp_path):
    (tmp_path / "sdr").mkdir()
    write_pixels(tmp_path / "sdr" / "a.tif", SCENE)
    write_pixels(tmp_path / "sdr" / "b.jpg", torch.ones(3, 9, 9))
    nitlift.convert_files(tmp_path / "sdr", f"{tmp_path}/hdr/")
    assert sorted(path.name for path in (tmp_path / "hdr").iterdir()) == ["a.tif", "b.png"]
    assert delta_e_itp(pq_decode(read_pixels(tmp_path / "hdr" / "a.tif")), converted(SCENE)).max() < 0.05


@needs_ffmpeg
def test_stills_become_a_clip_at_the_rate_given(tmp_path):
    folder = write_sequence(tmp_path / "sdr", range(1, 4))
    nitlift.convert_files(
        folder / "shot.####.png", tmp_path / "hdr.mov", rate=Fraction(30000, 1001), codec="prores-4444"
    )
    video = probe(tmp_path / "hdr.mov")["streams"][0]
    assert (video["r_frame_rate"], video["nb_frames"], video["profile"]) == ("30000/1001", "3", "4444")


@pytest.mark.parametrize("in_alpha", [False, True])
def test_a_matte_file(in_alpha, tmp_path):
    matte = torch.zeros(1, 48, 64)
    matte[:, :20] = 1
    write_pixels(tmp_path / "matte.png", torch.cat([torch.zeros(3, 48, 64), matte]) if in_alpha else matte)
    nitlift.convert_files(write_pixels(tmp_path / "sdr.tif", SCENE), tmp_path / "hdr.exr", matte=tmp_path / "matte.png")
    assert delta_e_itp(100 * read_pixels(tmp_path / "hdr.exr"), converted(SCENE, matte=matte[0].numpy())).max() < 0.1


def test_alpha_is_kept_and_does_not_change_the_colour(tmp_path):
    source = write_pixels(
        tmp_path / "sdr.png", torch.cat([SCENE, 0.2 + 0 * SCENE[:1]]), **{"oiio:UnassociatedAlpha": 1}
    )
    nitlift.convert_files(source, tmp_path / "hdr.exr")
    assert oiio.ImageBuf(str(tmp_path / "hdr.exr")).get_pixels()[..., 3] == pytest.approx(0.2, abs=1e-3)
    assert delta_e_itp(100 * read_pixels(tmp_path / "hdr.exr") / 0.2, converted(SCENE)).max() < 0.1


def test_each_eye_of_a_stereo_exr_is_converted_in_its_own_window(tmp_path):
    specs = []
    for view, left, width in (("left", 0, 64), ("right", 8, 40)):
        spec = oiio.ImageSpec(width, 48, 3, "float")
        spec.x, spec.full_width = left, 64
        spec.attribute("view", view)
        spec.attribute("name", view)
        specs.append(spec)
    file = oiio.ImageOutput.create("exr")
    for index, spec in enumerate(specs):
        file.open(str(tmp_path / "sdr.exr"), spec, "AppendSubimage") if index else file.open(
            str(tmp_path / "sdr.exr"), specs
        )
        file.write_image(np.full((48, spec.width, 3), 0.5, np.float32))
    file.close()
    nitlift.convert_files(tmp_path / "sdr.exr", tmp_path / "hdr.exr", model="bt2408")
    assert oiio.ImageBuf(str(tmp_path / "hdr.exr"), 1, 0).get_pixels() == pytest.approx(0.5 * 2.03, rel=1e-3)
    matte = write_pixels(tmp_path / "matte.png", torch.ones(1, 48, 64))
    with pytest.raises(nitlift.InputError, match="one view"):
        nitlift.convert_files(tmp_path / "sdr.exr", tmp_path / "held.exr", matte=matte)


@given(st.integers(-(10**9), 10**9), st.integers(1, 10**7))
def test_frame_ranges_read_back(first, count):
    assert parse_frames(format_frames(range(first, first + count))) == range(first, first + count)


@given(st.text("0123456789- x,.", max_size=8))
def test_any_frame_range_is_read_or_refused(text):
    try:
        assert len(parse_frames(text)) > 0
    except nitlift.InputError as error:
        assert text.strip() in str(error)


def test_thin_saturated_lines_stay_under_the_peak_in_hevc(tmp_path):
    lines = torch.zeros(3, 128, 256)
    for index in range(7):
        colour_bits = torch.tensor([(index + 1) >> bit & 1 for bit in range(3)]).view(3, 1, 1)
        lines[:, 8 + 16 * index : 9 + 16 * index + index % 2, 10:-10] = colour_bits
        lines[:, 5:-5, 11 + 33 * index : 12 + 33 * index] = colour_bits
    write_pixels(tmp_path / "lines.tif", lines)
    nitlift.convert_files(tmp_path / "lines.tif", tmp_path / "hdr.mp4", model="bt2446a")
    assert 500 < measure_files(tmp_path / "hdr.mp4").summary["MaxCLL"] <= 1000


def test_drifting_specks_stay_under_the_peak_in_hevc(tmp_path):
    y, x = torch.meshgrid(torch.arange(128.0), torch.arange(256.0), indexing="ij")
    for number in range(12):
        across, down = (x - 0.37 * number) % 21.3 - 10, (y - 0.21 * number) % 17.7 - 9
        specks = 2 * (-(across**2 + down**2) / 0.8).exp()
        write_pixels(tmp_path / f"sdr.{number:02}.tif", (0.1 + specks).clamp_max(1).expand(3, -1, -1))
    nitlift.convert_files(tmp_path / "sdr.##.tif", tmp_path / "hdr.mp4", model="bt2446a")
    assert 400 < measure_files(tmp_path / "hdr.mp4").summary["MaxCLL"] <= 1000
