"""Planted faults are found at their frames, and what `convert` writes passes."""

import struct
import subprocess
from pathlib import Path
from unittest.mock import Mock

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import nitlift
from nitlift.colour.hdr import HDR_SPACES
from nitlift.colour.sdr import sdr_to_light
from nitlift.colour.transfer import pq_decode
from nitlift.errors import InputError
from nitlift.media.frame import LightLevels
from nitlift.report import job
from nitlift.report.profile import find_profile
from tests.report.footage import CUT, FIRST, failures, sdr_frames, write_hdr
from tests.support import FOOTAGE, needs_ffmpeg, needs_shared, scenery, write_pixels

pytestmark = pytest.mark.usefixtures("no_drawing")


def with_patch(nits, colour, side):
    patched = nits.clone()
    patched[:, 40 : 40 + side, 20 : 20 + side] = torch.tensor(colour).view(-1, 1, 1)
    return patched


# The check that must fail, the frames that are changed, and the change, given a frame's nits and its SDR codes.
FAULTS = {
    "one pixel at 4000 nits": ("peak", [3], lambda nits, _: with_patch(nits, 4000.0, 1)),
    "a flash": ("flicker", [4], lambda nits, _: 1.4 * nits),
    "a dip of two frames": ("flicker", [1, 2], lambda nits, _: 0.7 * nits),
    "lifted bars": ("black level", [8, 9, 10, 11], lambda nits, _: nits + 0.2),
    "lifted shadows": ("black level", [2, 3, 4, 5], lambda nits, _: nits + 2),
    "SDR codes as PQ": ("real HDR", [8, 9, 10, 11], lambda _, codes: pq_decode(codes)),
    "SDR at 203 nits": ("real HDR", [8, 9, 10, 11], lambda _, codes: 203 * sdr_to_light(codes)),
    "SDR at 100 nits": ("real HDR", [8, 9, 10, 11], lambda _, codes: 100 * sdr_to_light(codes)),
    "BT.2020 green": ("gamut", [6], lambda nits, _: with_patch(nits, (0.0, 60.0, 0.0), 12)),
    "BT.2020 red": ("gamut", [6], lambda nits, _: with_patch(nits, (100.0, 1.0, 1.0), 12)),
}
GUESSED_WITHOUT_A_SOURCE = [
    name for name, (check, *_) in FAULTS.items() if check in ("flicker", "black level") or name.startswith("SDR at")
]


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize(("name", "first"), [("a.####.tif", FIRST), ("a.mp4", 0)])
def test_a_planted_fault_is_named_with_its_frames(run, source, converted, fault, name, first):
    check, positions, plant = FAULTS[fault]
    frames = zip(converted, sdr_frames(), strict=True)
    planted = [plant(nits, codes) if n in positions else nits for n, (nits, codes) in enumerate(frames)]
    write_hdr(name, planted, peak_nits=1000 if check == "gamut" else 10000)  # the writer holds a clip under its peak
    expected = "-".join(dict.fromkeys(str(first + n) for n in (positions[0], positions[-1])))
    for options in ((), ("--source", source)):
        code, output, error = run("report", name, "qc.html", "--overwrite", *options)
        if not options and fault in GUESSED_WITHOUT_A_SOURCE:
            assert (code, failures(output, "WARNING").get(check)) == (0, expected)
            continue
        assert (code, failures(output).get(check)) == (1, expected)
        assert check in error and error.count("\n") == 1
        assert fault == "SDR codes as PQ" or list(failures(output)) == [check]


def test_a_programme_that_never_passes_sdr_white_is_suspected_without_a_pile_of_clipped_pixels(run):
    write_hdr("a.tif", [203 * sdr_to_light(torch.linspace(0, 1.005, 6000).clamp_max(1).expand(3, 1, -1))])
    code, output, _ = run("report", "a.tif", "qc.html")
    assert (code, failures(output, "WARNING")) == (0, {"real HDR": "0"})


@pytest.mark.parametrize("stated", [LightLevels(200, 60), LightLevels(4000, 60)])
def test_a_wrong_maxcll_names_the_brightest_frame(run, converted, stated):
    frames = [with_patch(nits, 900.0, 12) if n == 5 else nits for n, nits in enumerate(converted[:CUT])]
    write_hdr(
        "a.mov", [nits.clamp_max(100) if n != 5 else nits for n, nits in enumerate(frames)], meter=Mock(levels=stated)
    )
    code, output, _ = run("report", "a.mov", "qc.html")
    assert (code, failures(output)["MaxCLL and MaxFALL"]) == (1, "5")
    assert f"states MaxCLL {stated.max_cll}" in output


@pytest.mark.parametrize(
    ("nits", "side", "stated", "failing", "warned"),
    [
        (4000.0, 16, 1000, {"peak", "MaxCLL and MaxFALL"}, set()),
        (1400.0, 64, 1000, {"peak", "MaxCLL and MaxFALL"}, set()),
        (4000.0, 16, 0, {"peak"}, set()),
        (4000.0, 2, 0, set(), {"peak"}),
        (1100.0, 2, 1100, {"peak"}, set()),
        (900.0, 32, 500, {"MaxCLL and MaxFALL"}, set()),
        (900.0, 32, 4000, {"MaxCLL and MaxFALL"}, set()),
        (300.0, 32, 1000, set(), {"MaxCLL and MaxFALL"}),
    ],
)
def test_a_real_excess_in_hevc_is_not_taken_for_ringing(run, nits, side, stated, failing, warned):
    picture = 100 * scenery(72, 128)[:1].repeat(3, 1, 1)
    picture[:, :side, :side] = nits
    write_hdr("a.mp4", [picture], meter=Mock(levels=LightLevels(stated, 0)))
    output = run("report", "a.mp4", "qc.html", "--profile", "p3-1000")[1]
    of_light = {"peak", "MaxCLL and MaxFALL"}
    assert (of_light & set(failures(output)), of_light & set(failures(output, "WARNING"))) == (failing, warned)


@pytest.mark.parametrize(
    ("box", "offset", "value", "message"),
    [(b"clli", 6, 9, "container states MaxFALL 9"), (b"nclx", 6, 1, "transfer tag is 16, but the container's is 1")],
)
def test_a_container_that_contradicts_its_stream_fails(run, converted, box, offset, value, message):
    data = bytearray(write_hdr("a.mp4", converted[:3]).read_bytes())
    struct.pack_into(">H", data, data.index(box) + offset, value)
    Path("a.mp4").write_bytes(data)
    code, output, _ = run("report", "a.mp4", "qc.html")
    assert code == 1 and message in output


@needs_ffmpeg
def test_full_range_under_a_narrow_tag_is_illegal_and_bare_tags_fail(run):
    tags = "-color_trc smpte2084 -color_primaries bt2020 -colorspace bt709 -color_range tv"
    command = f"ffmpeg -v error -f rawvideo -pix_fmt gray -s 64x64 {tags} -i - -c:v ffv1 {tags} a.mkv"
    subprocess.run(command.split(), input=bytes([100] * 4096 + [0] * 512 + [100] * 3584), check=True)
    code, output, _ = run("report", "a.mkv", "qc.html")
    assert (code, failures(output)["legal range"]) == (1, "1")
    assert "8 bits" in output and "no valid mastering display" in output


def test_nan_is_illegal(run, converted):
    write_hdr("a.####.exr", converted[:2], HDR_SPACES["linear"])
    write_pixels(Path(f"a.{FIRST + 2}.exr"), with_patch(converted[2] / 100, torch.nan, 1), "float")
    assert failures(run("report", "a.####.exr", "qc.html")[1]) == {"legal range": str(FIRST + 2)}


@pytest.mark.parametrize(
    "spoil", [lambda nits: nits.flip(2), lambda nits: nits.roll(1, 0), lambda nits: torch.full_like(nits, 50)]
)
def test_the_round_trip_fails_where_the_picture_is_not_its_source(run, source, converted, spoil):
    write_hdr("a.####.tif", [spoil(nits) if n == 10 else nits for n, nits in enumerate(converted)])
    assert failures(run("report", "a.####.tif", "qc.html", "--source", source)[1])["round trip"] == str(FIRST + 10)


def test_a_flash_that_the_source_has_is_not_the_conversion_s(run):
    for number, gain in enumerate((1, 1, 1.2, 1, 1)):
        write_pixels(Path(f"sdr.{number:04}.png"), (gain * scenery(48, 64)).clamp(0, 1))
    assert run("convert", "sdr.####.png", "a.####.tif", "--model", "bt2446c", "--report", "qc.html")[0] == 0
    code, output, _ = run("report", "a.####.tif", "alone.html")
    assert (code, failures(output, "WARNING")) == (0, {"flicker": "2"})


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.mov", "a.####.exr", "a.####.tif", "a.####.png", "a.####.dpx"])
def test_what_convert_writes_passes(run, source, name):
    assert run("convert", source, name, "--quality", "draft", "--report", "qc.html")[0] == 0
    for options in ({}, {"source": source}):
        report = job.report_files(name, "qc.html", overwrite=True, **options)
        assert [check for check in report.checks if check.verdict.status in ("fail", "warning")] == []
        assert report.findings.cuts == [CUT]


@pytest.mark.parametrize(
    "arguments",
    [
        "a.mp4 --output-space hlg",
        "a.mov --output-space p3-pq --codec dnxhr-hqx --frames 1003-1009",
        "a.####.exr --output-space acescg --peak 4000 --white 300 --gamut bt2020",
        "a/ --frames 1001,1004-1007 --strength 0",
    ],
)
def test_convert_holds_itself_to_its_own_options(run, source, arguments):
    code, _, error = run("convert", source, *arguments.split(), "--model", "bt2446c", "--report", "qc.html")
    assert code == 0, error


def test_a_conversion_and_a_resumed_one_find_what_the_report_does(source, monkeypatch, run):
    found = []
    page = '<meta name="generator" content="nitlift">'
    monkeypatch.setattr(job, "render_page", lambda findings, checks: found.append(findings.columns) or page)
    convert = ("convert", source, "a.####.tif", "--model", "bt2446c", "--report", "qc.html")
    assert run(*convert)[0] == run(*convert, "--resume")[0] == 0
    job.report_files("a.####.tif", "again.html", source=source)
    for columns in found[:2]:
        for name in ("MaxCLL", "MaxFALL", "ALL", "black", "round_trip"):
            assert columns[name] == pytest.approx(found[2][name])


def test_a_conversion_prints_its_verdict(run, source):
    output = run("convert", source, "a.####.tif", "--report", "qc.html", "--strength", "0", "--frames", "1009-1010")[1]
    assert output.splitlines()[-1] == "a.####.tif passes QC; warnings: real HDR; see qc.html"


def test_a_failed_conversion_keeps_its_output_and_page(run, source):
    code, _, error = run("convert", source, "a.mp4", "--model", "bt2446c", "--saturation", "0", "--report", "qc.html")
    assert code == 1 and "round trip (frames 0-11)" in error
    assert Path("a.mp4").exists() and Path("qc.html").exists()


def test_a_dim_or_foggy_picture_is_a_warning_and_no_failure(run):
    write_pixels(Path("fog.png"), 0.3 + 0.4 * scenery(48, 64))
    nitlift.convert_files("fog.png", "fog.tif", model="bt2446c")
    code, output, _ = run("report", "fog.tif", "qc.html")
    assert code == 0 and "WARNING black level" in output and "WARNING real HDR" in output


@needs_shared
def test_a_data_window_and_a_folder_of_stills_pass(run):
    Path("in").mkdir()
    for name in ("exr_data_window_inside.exr", "tiff_16bit_flower.tif"):
        Path("in", name).symlink_to(FOOTAGE / "sdr" / name)
    assert run("convert", "in", "out/", "--codec", "png", "--model", "bt2446c", "--report", "qc.html")[0] == 0
    assert run("report", "out", "again.html", "--source", "in")[0] == 0


def test_the_profile_sets_the_limits(run, converted):
    write_hdr("a.tif", [with_patch(converted[0], (0.0, 3000.0, 0.0), 1)])
    Path("ours.toml").write_bytes(b'\xef\xbb\xbfversion = 1\r\npeak = 3000\r\ngamut = "BT2020"\r\n')
    for options, expected in (
        ("--profile P3-4000", {"gamut"}),
        ("--gamut bt2020", {"peak"}),
        ("--profile ours.toml", set()),
        ("--profile hlg --peak 4000", {"tags"}),
    ):
        assert set(failures(run("report", "a.tif", "qc.html", "--overwrite", *options.split())[1])) == expected


@given(
    st.sampled_from(["peak", "gamut", "name", "allow_sdr", "black", "what"]),
    st.text('0123456789.en"[]tru-', max_size=6),
)
def test_a_profile_loads_or_names_itself_in_the_error(key, value):
    Path("p.toml").write_text(f"version = 1\n{key} = {value}")
    try:
        assert 100 <= find_profile("p.toml").peak <= 10000
    except InputError as error:
        assert str(error).startswith("p.toml: ")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("report a.tif a.tif --overwrite", "must end in .html"),
        ("report a.tif taken.html", "pass --overwrite"),
        ("report sdr.png qc.html", "sdr.png is SDR"),
        ("report a.tif qc.html --source a.tif", "is HDR"),
        ("report a.tif qc.html --source sdr.png", "128x72, but its source is 64x48"),
        ("report a.tif qc.html --source SOURCE", "has 1 frame, but"),
        ("report a.tif qc.html --profile nope", "no profile 'nope'"),
        ("report a.tif qc.html --peak nan", "peak must be from"),
        ("convert sdr.png new.tif --report taken.html", "pass --overwrite"),
    ],
)
def test_bad_input_is_one_line_and_writes_nothing(run, source, converted, arguments, message):
    write_hdr("a.tif", converted[:1])
    write_pixels(Path("sdr.png"), scenery(48, 64))
    Path("taken.html").touch()
    code, _, error = run(*(source if word == "SOURCE" else word for word in arguments.split()))
    assert code == 2 and message in error and error.count("\n") == 1
    assert sorted(path.name for path in Path().iterdir()) == ["a.tif", "sdr.png", "taken.html"]
