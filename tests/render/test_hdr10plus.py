"""HDR10+, read by ffprobe and held to NumPy's statistics of the frames that FFmpeg decodes."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import colour
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

import nitlift
from nitlift.cli.main import main
from nitlift.colour.hdr import HDR_SPACES
from nitlift.errors import Error, InputError
from nitlift.media.hdr10plus import Shots, Statistics, Tally, read_json
from nitlift.report import job
from tests.media.test_clips_tools import decode_raw
from tests.render.clip_jobs import QUICK, convert, in_a_folder, on_farm  # noqa: F401
from tests.render.test_files import ffmpeg
from tests.report.footage import write_sequence
from tests.support import needs_ffmpeg, noise, read_pixels, scenery

# Debian 12's ffprobe reads HDR10+ only from HEVC.
TOOLS = os.environ.get("NITLIFT_NEW_FFMPEG")
needs_new_ffmpeg = pytest.mark.skipif(not TOOLS, reason="NITLIFT_NEW_FFMPEG names no folder with ffprobe and x265")

SLOTS = (1, 5, 10, 25, 50, 75, 90, 95, 99)
SHOTS = (slice(0, 9), slice(9, 15))
JSON = Path("hdr.1001-1015.tif.hdr10plus.json")


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A bright shot that dims, and then a dark one. They have no grain, whose peaks a codec would smooth away."""
    bright, dark = (functional.avg_pool2d(scenery(70, 102, seed), 7, stride=1) for seed in (0, 1))
    frames = [(1.2 - 0.02 * n) * bright for n in range(9)] + [0.6 * dark] * 6
    return write_sequence(tmp_path_factory.mktemp("sdr") / "sdr.####.png", frames, "uint16")


def expected(pq_frames):
    """MaxSCL, the average and the nine slots of one shot, from (frames, 3, height, width) codes."""
    nits = colour.models.eotf_ST2084(np.clip(pq_frames, 0, 1))
    largest, luminance = nits.max(1), np.einsum("c,fcyx->fyx", [0.2627, 0.6780, 0.0593], nits)
    slots = {slot: np.percentile(largest, slot) for slot in SLOTS} | {99: np.percentile(largest, 99.98)}
    slots[5] = np.percentile(luminance, 99.99, axis=(1, 2), method="inverted_cdf").max()
    slots[10] = 10 * (luminance <= 100).mean()
    return 10 * np.array([*nits.max((0, 2, 3)), largest.mean(), *slots.values()])


def decoded(path):
    planes = decode_raw(path, "-vf zscale=f=bilinear,format=gbrpf32le -f rawvideo", np.float32)
    return planes.reshape(-1, 3, 64, 96)[:, [2, 0, 1]]


def probed(path, ffprobe="ffprobe"):
    """The same numbers for each frame."""
    text = subprocess.run([ffprobe, "-show_frames", path], capture_output=True, text=True, check=True).stdout
    frames = text.split("[FRAME]")[1:]
    for frame in frames:
        assert {"application version=1", "num_windows=1", "targeted_system_display_maximum_luminance=0/1"} <= set(
            frame.splitlines()
        )
        assert tuple(map(int, re.findall(r"maxrgb_percentage=(\d+)", frame))) == SLOTS and "knee" not in frame
    return [list(map(int, re.findall(r"(?:maxscl|average_maxrgb|maxrgb_percentile)=(\d+)/", each))) for each in frames]


def listed(path):
    levels = [entry["LuminanceParameters"] for entry in json.loads(path.read_text())["SceneInfo"]]
    return [
        [*each["MaxScl"], each["AverageRGB"], *each["LuminanceDistributions"]["DistributionValues"]] for each in levels
    ]


def assert_describes(stated, pq_frames, overshoot=1):
    """A codec's overshoot raises only MaxSCL, and the slots 5 and 99."""
    assert len(stated) == len(pq_frames)
    gains = np.where(np.isin(range(13), (0, 1, 2, 5, 12)), overshoot, 1)
    for shot in SHOTS:
        measured, own = expected(pq_frames[shot]), np.array(stated[shot])
        slack = np.maximum(0.02 * measured, 1)
        assert (own <= measured + slack).all() and (own * gains >= measured - slack).all(), (own[0], measured)


def test_a_picture_s_statistics_are_numpy_s():
    """It is wider than a line of the kernel, taller than a band, and no multiple of either."""
    codes = noise(131, 301) * torch.tensor([0.8, 0.7, 0.9])[:, None, None]
    max_scl, average, slots = Tally.of(codes, HDR_SPACES["pq"], starts_shot=True).statistics()
    assert [*max_scl, average, *slots.values()] == pytest.approx(expected(codes[None].numpy()), rel=0.005, abs=0.51)


@needs_ffmpeg
@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mp4", "hevc"), ("a.ts", "hevc"), pytest.param("a.mkv", "av1", marks=needs_new_ffmpeg)],
)
def test_ffprobe_reads_each_shot_s_statistics_on_each_of_its_frames(source, name, codec):
    convert(source, name, codec=codec, crf=1, hdr10plus=True)
    assert_describes(probed(name, f"{TOOLS}/ffprobe" if codec == "av1" else "ffprobe"), decoded(name), 1.1)
    assert [path.name for path in Path().iterdir()] == [name]


@needs_ffmpeg
@pytest.mark.parametrize(("name", "codec"), [("a.mkv", "ffv1"), ("a.mov", "prores-4444")])
def test_a_master_has_json_beside_it(source, name, codec):
    convert(source, name, codec=codec, hdr10plus=True)
    assert_describes(listed(path := Path(f"{name}.hdr10plus.json")), decoded(name))
    document = json.loads(path.read_text())
    assert document["SceneInfoSummary"] == {"SceneFirstFrameIndex": [0, 9], "SceneFrameNumbers": [9, 6]}
    assert [document["SceneInfo"][10][key] for key in ("SceneId", "SceneFrameIndex", "SequenceFrameIndex")] == [
        1,
        1,
        10,
    ]


@needs_ffmpeg
@needs_new_ffmpeg
def test_x265_takes_the_json(source):
    convert(source, "a.mov", hdr10plus=True)
    ffmpeg("-i", "a.mov", "-pix_fmt", "yuv420p10le", "-strict", "-1", "a.y4m")
    command = "a.y4m -D 10 --preset ultrafast --dhdr10-info a.mov.hdr10plus.json -o a.hevc"
    subprocess.run([f"{TOOLS}/x265", *command.split()], capture_output=True, check=True)
    assert probed("a.hevc") == listed(Path("a.mov.hdr10plus.json"))


@pytest.mark.parametrize("suffix", ["tif", "png", "dpx", "exr", "jxl"])
def test_a_sequence_has_json_beside_it(source, suffix):
    convert(source, f"hdr.####.{suffix}", output_space="pq", hdr10plus=True)
    convert(source, "plain.####.tif")
    pictures = np.stack([read_pixels(path) for path in sorted(Path().glob("plain.*"))])
    assert_describes(listed(Path(JSON.name.replace("tif", suffix))), pictures)


@needs_ffmpeg
def test_any_chunking_gives_the_same_metadata(source):
    """The cut is at the start of a chunk of 3 frames, and within one of 4."""
    for name, chunk_frames in {"a.mp4": 4, "a.mov": 3, "hdr.####.tif": 4}.items():
        convert(source, f"one/{name}", hdr10plus=True)
        on_farm(source, f"farm/{name}", chunk_frames, hdr10plus=True)
    assert probed("one/a.mp4") == probed("farm/a.mp4")
    for name in ("a.mov.hdr10plus.json", JSON):
        assert Path("one", name).read_bytes() == Path("farm", name).read_bytes()


def test_a_shot_file_s_cuts_are_the_scenes(source):
    nitlift.analyse_files(source, "shots.json", **QUICK)
    text = Path("shots.json").read_text()
    Path("shots.json").write_text(
        text.replace('"first": 1010', '"first": 1005').replace('"last": 1009', '"last": 1004')
    )
    on_farm(source, "a.mov", 6, shots="shots.json", hdr10plus=True)
    assert json.loads(Path("a.mov.hdr10plus.json").read_text())["SceneInfoSummary"]["SceneFrameNumbers"] == [4, 11]


@needs_ffmpeg
def test_doubled_fields_start_a_scene_once(source):
    pattern = str(source).replace("####", "%04d")
    ffmpeg("-start_number", "1001", "-i", pattern, "-vf", "setfield=tff", "-flags", "+ildct", "-c:v", "prores", "i.mov")
    convert("i.mov", "a.mov", fields="double", hdr10plus=True)
    assert json.loads(Path("a.mov.hdr10plus.json").read_text())["SceneInfoSummary"]["SceneFrameNumbers"] == [18, 12]


def test_a_resumed_sequence_renders_only_what_is_missing(source):
    convert(source, "hdr.####.tif", hdr10plus=True)
    whole = JSON.read_bytes()
    JSON.unlink(), Path("hdr.1003.tif").unlink()
    assert convert(source, "hdr.####.tif", hdr10plus=True, resume=True).frames == 1
    assert JSON.read_bytes() == whole


def test_a_resumed_clip_gets_its_json_back_and_an_edited_one_is_kept(source):
    convert(source, "a.mov", hdr10plus=True)
    assert convert(source, "a.mov", hdr10plus=True, resume=True).frames == 0
    whole = (path := Path("a.mov.hdr10plus.json")).read_text()
    path.unlink()
    convert(source, "a.mov", hdr10plus=True, resume=True)
    assert path.read_text() == whole
    path.write_text(whole.replace('"AverageRGB": ', '"AverageRGB": 1'))
    with pytest.raises(InputError, match="json was changed after"):
        convert(source, "a.mov", hdr10plus=True, resume=True)
    assert "earlier output" in convert(source, "a.mov", overwrite=True).notes[-1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("a.mp4 --output-space hlg", "is for PQ"),
        ("a.####.exr", "is for PQ"),
        ("a.####.jpg", "is for PQ"),
        ("-", "needs a file"),
        ("a.####.tif --frames 1001-1009x2", "follow each other"),
        ("hdr.####.tif", "json exists"),
        ("hdr.####.tif --resume", "no record of making it"),
    ],
)
def test_what_is_refused(source, capsys, arguments, cause):
    JSON.write_text("{}")
    assert main(["convert", str(source), *arguments.split(), "--hdr10plus"]) == 2
    assert cause in capsys.readouterr().err and list(Path().iterdir()) == [JSON]


@pytest.fixture
def verdict(monkeypatch):
    monkeypatch.setattr(job, "render_page", lambda findings, checks: "")
    return lambda *name, **options: dict(job.report_files(*name, "qc.html", overwrite=True, **options).checks)["HDR10+"]


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "av1"), ("a.ts", "hevc"), ("hdr.####.tif", None)])
def test_the_report_passes_our_metadata(source, verdict, name, codec):
    convert(source, name, codec=codec, hdr10plus=True)
    assert verdict(name).detail == "on every frame, and true to the picture in 2 scenes"
    assert verdict(name, frames="1008-1011" if "#" in name else "7-10").status == "pass"


def test_the_report_names_frames_without_metadata(source, verdict):
    convert(source, "a.mp4", hdr10plus=True)
    head, _, tail = Path("a.mp4").read_bytes().rpartition(b"\xb5\x00\x3c\x00\x01\x04")
    Path("a.mp4").write_bytes(head + b"\xb5\x00\x3d\x00\x01\x04" + tail)  # another provider's
    found = verdict("a.mp4")
    assert (found.status, found.detail) == ("fail", "1 of 15 frames have none") and found.failed[0] >= 9


def test_the_report_fails_metadata_of_another_picture(source, verdict):
    convert(source, "a.mov", hdr10plus=True)
    for name, options in {
        "dim.mov": {"white": 150},
        "bright.mov": {"white": 300},
        "cut.mov": {"frames": "1001-1005"},
    }.items():
        convert(source, name, **options)
        assert verdict(name).status == "skipped"
        shutil.copy("a.mov.hdr10plus.json", f"{name}.hdr10plus.json")
        assert verdict(name).status == "fail"


LEVELS = st.integers(0, 100_000) | st.integers(0, 3)


@given(st.tuples(LEVELS, LEVELS, LEVELS), LEVELS, st.fixed_dictionaries(dict.fromkeys(SLOTS, LEVELS)), st.booleans())
def test_a_message_is_read_back(max_scl, average, slots, is_escaped):
    payload = (statistics := Statistics(max_scl, average, slots)).payload()
    message = re.sub(rb"\0\0(?=[\0-\3])", b"\0\0\3", payload) if is_escaped else payload
    assert len(payload) == 49
    assert Statistics.in_sample(b"ahead" + message + b"\x80 behind", is_escaped=is_escaped) == statistics


@given(st.binary(max_size=80))
def test_any_message_is_read_or_passed_over(tail):
    found = Statistics.in_sample(b"\xb5\x00\x3c\x00\x01\x04\x01\x40\0\0\0" + tail, is_escaped=True)
    assert found is None or len(found.max_scl) == 3


KEYS = ["SceneInfo", "LuminanceParameters", "MaxScl", "AverageRGB", "LuminanceDistributions", "DistributionIndex"]


@given(
    st.recursive(
        st.none() | st.floats() | st.text(max_size=3),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3),
    )
)
def test_any_json_is_read_or_refused(value):
    for document in (value, {"SceneInfo": [{"LuminanceParameters": value}]}):
        JSON.write_text(json.dumps(document))
        try:
            assert not read_json(JSON)
        except InputError as error:
            assert "is not HDR10+" in str(error)


@given(st.integers(0, 400))
def test_a_still_s_damaged_statistics_are_refused(at):
    tally = Tally.of(noise(4, 4), HDR_SPACES["pq"], starts_shot=True)
    Path("a.tif").write_text(tally.line)
    assert Shots([Tally.in_header(Path("a.tif"))]).payloads() == Shots([tally]).payloads()
    Path("a.tif").write_text(tally.line[: at % (len(tally.line) - 9)] + ";")
    with pytest.raises(Error, match="no statistics"):
        Tally.in_header(Path("a.tif"))
