"""`nitlift measure` and `nitlift scope`, as users run them."""

import csv
import io
import json
import sys
from pathlib import Path

import pytest
import torch

from nitlift.colour.hdr import HDR_SPACES
from nitlift.colour.transfer import pq_encode
from nitlift.report.measuring import measure_files
from tests.report.footage import CUT, FIRST, write_hdr
from tests.support import FOOTAGE, needs_shared, picture, read_pixels, scenery, write_pixels

TEST_PICTURE = picture(10, 500, (0, 200, 0), (200, 100, 50))
NO_REFERENCE = ["FHLP", "EHL", "FWGP", "EWG", "ALL", "ASL", "SI", "CF", "stdL", "FOEP", "MaxCLL", "MaxFALL", "flicker"]


def strict_json(text):
    return json.loads(text, parse_constant=pytest.fail)


@pytest.mark.parametrize(("name", "space"), [("a.exr", "linear"), ("a.png", "pq"), ("a.tif", "hlg")])
def test_each_encoding_gives_the_check_values(run, name, space):
    write_hdr(name, [TEST_PICTURE], HDR_SPACES[space])
    summary = strict_json(run("measure", name, "--json")[1])["summary"]
    assert list(summary) == NO_REFERENCE
    expected = {"FHLP": 0.75, "ALL": 192.23, "CF": 85.73, "MaxFALL": 228}
    assert {name: summary[name] for name in expected} == pytest.approx(expected, rel=1e-3)
    assert summary["MaxCLL"] in (500, 501)  # 16 bits may round it up


def test_the_three_forms_agree(run):
    write_hdr("a.####.exr", [TEST_PICTURE * gain for gain in (1, 1, 2, 1)], HDR_SPACES["linear"])
    document = strict_json(run("measure", "a.####.exr", "--json")[1])
    *rows, summary = csv.DictReader(io.StringIO(run("measure", "a.####.exr", "--csv")[1]))
    assert [row["frame"] for row in document["frames"]] == [1001, 1002, 1003, 1004]
    assert rows == [{name: str(value) for name, value in row.items()} for row in document["frames"]]
    assert float(summary["ALL"]) == document["summary"]["ALL"] == pytest.approx(1.25 * 192.23, abs=0.1)
    assert [row["flicker"] > 40 for row in document["frames"]] == [False, False, True, False]
    table = run("measure", "a.####.exr", "--per-frame")[1].splitlines()
    assert table[3].split()[-1] == "1003" and any(line.split()[:3] == ["MaxCLL", "1000", "nits"] for line in table)


def test_rates_divide_the_means_and_frames_pair_by_position():
    linear = HDR_SPACES["linear"]
    write_hdr("a.####.exr", [picture(300), picture(200)], linear)
    for number, nits in enumerate((50, 300)):
        write_pixels(Path(f"b.{number:04}.exr"), picture(nits / 100), "float")
    measurement = measure_files("a.####.exr", reference="b.####.exr")
    assert [frame["recovery_EHL"] for frame in measurement.frames()] == [None, pytest.approx(0.5)]
    assert measurement.summary["recovery_EHL"] == pytest.approx(1.5)
    for options in ({"frames": "1002"}, {"frames": "1002", "reference_frames": "1"}):
        assert measure_files("a.####.exr", reference="b.####.exr", **options).summary["shift_ALL"] == pytest.approx(
            -1 / 3
        )


def test_each_pairing_gets_its_own_metrics():
    write_pixels(Path("sdr.png"), scenery(176, 176))
    write_hdr("hdr.tif", [600 * scenery(176, 176) ** 3])
    scores = {
        (name, reference): measure_files(name, reference=reference).summary
        for name in ("sdr.png", "hdr.tif")
        for reference in ("sdr.png", "hdr.tif")
    }
    assert scores["sdr.png", "sdr.png"]["CIEDE2000"] == scores["hdr.tif", "hdr.tif"]["deltaE_ITP"] == 0
    assert 0.7 < scores["sdr.png", "hdr.tif"]["TMQI"] == scores["hdr.tif", "sdr.png"]["TMQI"] < 1
    assert all(None not in each.values() for each in scores.values())


@pytest.mark.parametrize("space", ["pq", "p3-pq"])
def test_a_master_measures_what_its_writer_stated(run, source, space):
    _, output, _ = run("convert", source, "a.mov", "--model", "bt2446c", "--output-space", space)
    summary = measure_files("a.mov").summary
    assert f"MaxCLL {summary['MaxCLL']}, MaxFALL {summary['MaxFALL']}" in output


def test_bars_stay_out_of_maxfall_and_nan_out_of_everything(run):
    boxed = torch.nn.functional.pad(torch.full((3, 20, 30), 2.0), (0, 0, 5, 5))
    boxed[0, 10, 10] = torch.nan
    write_pixels(Path("a.exr"), boxed, "float")
    _, output, error = run("measure", "a.exr", "--json")
    assert strict_json(output)["summary"]["MaxFALL"] == 200 and "NaN" in error


@needs_shared
@pytest.mark.parametrize("clip", sorted((FOOTAGE / "hdr-video").glob("*")), ids=lambda path: path.stem)
def test_real_clips_measure(clip):
    measurement = measure_files(clip, frames="0-2")
    assert measurement.footage.space.transfer == ("hlg" if "hlg" in clip.name else "pq")
    assert 1 < measurement.summary["ALL"] < measurement.summary["MaxFALL"] < measurement.summary["MaxCLL"] <= 10000


@pytest.mark.parametrize("name", ["=1+1.exr", "+cmd|' x'!A0.exr", "-2.exr", "@SUM(1).exr", ' =1,"2"\n.exr', "a;=1.exr"])
def test_a_formula_in_a_file_name_stays_text(run, name):
    write_hdr(f"in/{name}", [TEST_PICTURE], HDR_SPACES["linear"])
    output = run("measure", f"in/{name}", "--csv")[1]
    assert next(csv.DictReader(io.StringIO(output)))["file"].replace("'", "") == name.replace("'", "").replace(
        "\n", "?"
    )
    for delimiter in ",;":
        cells = [cell for row in csv.reader(io.StringIO(output), delimiter=delimiter) for cell in row]
        assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells)
    assert strict_json(run("measure", f"in/{name}", "--json")[1])["frames"][0]["file"] == name


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("measure one.tif --reference small.tif", "one.tif is 4x1, but small.tif is 1x1"),
        ("measure a.####.tif --reference one.tif", "a.####.tif has 2 frames, but one.tif has 1"),
        ("measure grows.####.tif --json", f"frame {FIRST + 1} is 4x1, but the first is 1x1"),
        ("measure mixed", "mixes HDR and SDR"),
        ("measure one.tif --cvvdp", "need --reference"),
        ("measure one.tif --hdr-vdp", "need --reference"),
        ("measure one.tif --reference mixed/b.png --hdr-vdp", "HDR with HDR, or SDR with SDR"),
        ("measure one.tif --reference one.tif --pixels-per-degree 30", "needs --hdr-vdp"),
        ("measure one.tif --reference one.tif --hdr-vdp --pixels-per-degree nan", "must be from 5 to 500"),
        ("measure one.tif --reference one.tif --cvvdp", "pip install '.[cvvdp]'"),
        ("scope mixed/a.png mixed/a.png --overwrite", "is also an input"),
        ("scope one.tif mixed/a.png", "pass --overwrite"),
        ("scope a.####.tif x.png --frame 5", "1001-1002"),
        ("scope one.tif x.gif", "cannot write a scope as '.gif'"),
        ("scope nope x.png --kind cube", "no degradation 'nope'"),
    ],
)
def test_bad_input_is_one_line(run, monkeypatch, arguments, message):
    monkeypatch.setitem(sys.modules, "pycvvdp", None)
    for name, frames in {"one.tif": [TEST_PICTURE], "small.tif": [picture(1)], "mixed/a.png": [picture(1)]}.items():
        write_hdr(name, frames)
    write_hdr("a.####.tif", [TEST_PICTURE] * 2)
    write_hdr("grows.####.tif", [picture(1), TEST_PICTURE])
    write_pixels(Path("mixed/b.png"), picture(1))
    code, output, error = run(*arguments.split())
    assert (code, output) == (2, "") and message in error and error.count("\n") == 1


def test_hdr_vdp_scores_each_frame_as_the_original_does(run):
    """The expected values are those of HDR-VDP 3.0.7 under Octave, as in tests/quality/test_hdr_vdp.py."""

    def scores(*arguments):
        return strict_json(run("measure", *arguments, "--hdr-vdp", "--json")[1])

    codes, coarse = scenery(60, 90), (scenery(60, 90) * 15).floor() / 15
    write_hdr("a.####.tif", [1000 * coarse**3, 1000 * codes**3])
    write_hdr("b.####.tif", [1000 * codes**3] * 2)
    hdr = scores("a.####.tif", "--reference", "b.####.tif")
    assert [row["HDR-VDP-3"] for row in (*hdr["frames"], hdr["summary"])] == pytest.approx(
        [8.7618, 10, 9.3809], abs=0.02
    )
    write_pixels(Path("a.png"), coarse)
    write_pixels(Path("b.png"), codes)
    sdr = scores("a.png", "--reference", "b.png", "--pixels-per-degree", "30")
    assert sdr["summary"]["HDR-VDP-3"] == pytest.approx(8.5569, abs=0.02)


def test_colour_video_vdp_is_its_authors_own_figure(converted):
    pycvvdp = pytest.importorskip("pycvvdp", reason="the extra cvvdp is not installed")
    frames = {"a": [nits.roll(2 * n, 2) for n, nits in enumerate(converted[:CUT])], "b": converted[:CUT]}
    for name, each in frames.items():
        write_hdr(f"{name}.####.tif", each)
    metric = pycvvdp.cvvdp(display_name="standard_hdr_pq", quiet=True, device=torch.device("cpu"))
    expected, _ = metric.predict(*(pq_encode(torch.stack(each)) for each in frames.values()), "FCHW", 24)
    summary = measure_files("a.####.tif", reference="b.####.tif", cvvdp=True).summary
    assert summary["ColorVideoVDP"] == pytest.approx(float(expected), abs=1e-3) and expected < 9.95


@pytest.mark.parametrize(
    "arguments", ["a.####.tif x.png --frame 1002", "$x^$.png x.png --kind yxy", "hable x.png --kind cube"]
)
def test_scope_writes_a_picture(run, converted, arguments):
    write_hdr("a.####.tif", converted[:2])
    write_pixels(Path("$x^$.png"), scenery(20, 30))
    assert run("scope", *arguments.split())[0] == 0
    pixels = read_pixels("x.png")
    assert min(pixels.shape[1:]) >= 600 and (pixels.amax(0) - pixels.amin(0)).max() > 0.5
