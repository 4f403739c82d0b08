"""Baked looks, as other programs read them."""

import ctypes
import json
import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import unquote

import colour
import numpy as np
import PyOpenColorIO as ocio
import pytest
import torch

import nitlift
from nitlift.cli.main import main
from nitlift.colour.ictcp import delta_e_itp
from nitlift.colour.transfer import pq_decode
from nitlift.ocio_configs import CONFIG_FILES
from nitlift.ocio_configs.bake.job import bake_files
from tests.ocio_configs.tools import assert_matches, through
from tests.support import FOOTAGE, needs_ffmpeg, needs_shared, picture, read_pixels, scenery, write_pixels

CODES = ((1.25 * scenery(40, 60)).clamp(0, 1) * 255).round() / 255
LOOK = {"model": "bt2446c", "quality": "draft", "deband": False, "peak": 300, "saturation": 1.1}


@pytest.fixture(autouse=True)
def still(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OCIO", raising=False)
    write_pixels(Path("a.tif"), CODES)


def rendered(codes, **options):
    return torch.from_numpy(nitlift.convert(codes.permute(1, 2, 0), **options)).permute(2, 0, 1)


def by_ocio(path, signal):
    ocio.ClearAllCaches()
    lut = ocio.FileTransform(str(Path(path).absolute()), interpolation=ocio.INTERP_TETRAHEDRAL)
    return through(ocio.Config.CreateRaw(), lut, signal)


def by_ffmpeg(lut, source, output):
    filters = f"zscale,format=gbrp16le,lut3d={lut}"
    subprocess.run(["ffmpeg", "-v", "error", "-i", source, "-vf", filters, "-pix_fmt", "rgb48le", output], check=True)
    return read_pixels(output)


def returned_share(codes, source_codes):
    return float((((255 * codes.clamp(0, 1)).round() - 255 * source_codes).abs().amax(0) < 1.01).float().mean())


@pytest.mark.parametrize(
    ("name", "space"), [("a.cube", "rec709"), ("a.cube", "srgb"), ("a.CLF", "srgb"), ("a.csp", "srgb")]
)
def test_ocio_reads_the_look_and_the_printed_error_is_true(name, space):
    codes = torch.cat([CODES, torch.arange(3, 63).expand(3, 1, 60) // 3 / 255], dim=1)
    write_pixels(Path("a.tif"), codes)
    check = bake_files("a.tif", name, input_space=space, **LOOK).shots[0].check
    nits, expected = pq_decode(by_ocio(name, codes)), rendered(codes, input_space=space, **LOOK)
    assert_matches(nits, expected)
    assert check.mean_delta_e_itp == pytest.approx(float(delta_e_itp(nits, expected).mean()), abs=0.02)


@needs_ffmpeg
def test_ffmpeg_refuses_a_cube_with_a_shaper_and_does_not_misread_it():
    assert ".csp" in bake_files("a.tif", "a.cube", input_space="srgb", size=9, **LOOK).notes[0]
    with pytest.raises(subprocess.CalledProcessError):
        by_ffmpeg("a.cube", "a.tif", "hdr.tif")


def test_an_hlg_lut_rolls_off_to_the_peak_that_hlg_has():
    """BT.2100's HLG ends at 1000 nits, so a look for 4000 would be clipped."""
    options = {"output_space": "hlg", "size": 17, "model": "bt2446c", "quality": "draft", "white": 800, "check": 0}
    assert "1000 nits" in bake_files("a.tif", "4000.cube", peak=4000, **options).notes[0]
    bake_files("a.tif", "1000.cube", peak=1000, **options)
    assert Path("4000.cube").read_text() == Path("1000.cube").read_text()
    top_greys = by_ocio("4000.cube", picture(14 / 16, 15 / 16, 1))[1, 0]
    assert (top_greys.diff() > 0).all() and top_greys[-1] <= 1


@needs_ffmpeg
@needs_shared
def test_ffmpeg_matches_the_draft_and_brings_real_pixels_back():
    photos = [read_pixels(FOOTAGE / f"pairs/{name}.sdr.png") for name in ("red_cliffs", "concert", "palms")]
    codes = torch.cat([photo[:, :400:4, :400:4] for photo in photos], dim=1)
    write_pixels(Path("a.tif"), codes)
    draft = {"quality": "draft", "deband": False}
    bake_files("a.tif", "plain.cube", check=0, **draft)
    assert_matches(pq_decode(by_ffmpeg("plain.cube", "a.tif", "plain.tif")), rendered(codes, **draft))

    check = bake_files("a.tif", "look.cube", inverse=True, **draft).shots[0].check
    assert_matches(pq_decode(by_ffmpeg("look.cube", "a.tif", "hdr.tif")), rendered(codes, **draft), 1, 4)
    share = returned_share(by_ffmpeg("look_inverse.cube", "hdr.tif", "back.tif"), codes)
    assert share >= 0.99 and check.returned_share == pytest.approx(share, abs=0.003)


def test_an_ocio_look_goes_there_and_back():
    (shot,) = bake_files("a.tif", "show $LOOK, v1.ocio", inverse=True, size=49, **LOOK).shots
    config = ocio.Config.CreateFromFile("show $LOOK, v1.ocio")
    config.validate()
    look = ocio.LookTransform("nitlift-rec709", "nitlift-pq", shot.look)
    pq_code, greys = through(config, look, CODES), pq_decode(through(config, look, picture(0, 0.1, 0.5, 1)))
    assert_matches(pq_decode(pq_code), rendered(CODES, **LOOK), 1, 4)
    assert greys[..., 0].max() < 0.005 and greys.max() < 300.1
    assert delta_e_itp(greys, greys[1].expand(3, -1, -1)).max() < 1
    look.setDirection(ocio.TRANSFORM_DIR_INVERSE)
    assert returned_share(through(config, look, pq_code), CODES) >= 0.99


def test_a_look_is_added_to_the_active_config(monkeypatch):
    monkeypatch.setenv("OCIO", str(CONFIG_FILES["aces"]))
    bake_files("a.tif", "shot.ocio", size=33, **LOOK)
    config = ocio.Config.CreateFromFile("shot.ocio")
    look = ocio.LookTransform("Rec.1886 Rec.709 - Display", "Rec.2100-PQ - Display", "shot")
    assert_matches(pq_decode(through(config, look, CODES)), rendered(CODES, **LOOK), 1, 4)


DCTL_HOST = """
#include <algorithm>
#include <cmath>
#define __DEVICE__ extern "C"
struct float3 { float x, y, z; };
static float3 make_float3(float x, float y, float z) { return {x, y, z}; }
static float _saturatef(float x) { return std::min(std::max(x, 0.f), 1.f); }
#define _powf powf
#define APPLY_LUT(r, g, b, name) name(r, g, b)
"""


class Float3(ctypes.Structure):
    _fields_ = [(name, ctypes.c_float) for name in "xyz"]


@pytest.mark.skipif(not shutil.which("g++"), reason="g++ is not on the PATH")
@pytest.mark.parametrize("name", ['it\'s "a" [b] é 日本 * ??', "a\n#error\nDEFINE_LUT(x, y) {\\"])
def test_a_dctl_compiles_gives_the_look_and_keeps_a_name_as_text(name):
    """Resolve takes the inline table out before it compiles. Here that leaves an identity, and the table is applied
    to the result."""
    Path("a.tif").rename(source := f"{name}.tif")
    bake_files(source, f"{name}.dctl", input_space="srgb", size=33, **LOOK)
    text = Path(f"{name}.dctl").read_bytes().decode("ascii")
    comment, macro, cube, code = re.fullmatch(r"(.*)\n\nDEFINE_CUBE_LUT\((\w+)\) \{\n([^}]*)\}((?s:.*))", text).groups()
    assert source in unquote(comment) and re.fullmatch(r"//[\w %.,:-]*", comment)

    Path("look.cpp").write_text(f"{DCTL_HOST}#define {macro} make_float3\n{comment}\n{code}")
    subprocess.run(["g++", "-shared", "-fPIC", "-o", "look.so", "look.cpp"], check=True)
    transform = ctypes.CDLL(str(Path("look.so").absolute())).transform
    transform.argtypes, transform.restype = [ctypes.c_int] * 4 + [ctypes.c_float] * 3, Float3
    shaped = [(rgb.x, rgb.y, rgb.z) for pixel in CODES.flatten(1).T.tolist() for rgb in [transform(1, 1, 0, 0, *pixel)]]
    Path("inline.cube").write_text(cube)
    table = colour.io.read_LUT_IridasCube("inline.cube")
    pq_code = torch.from_numpy(table.apply(shaped, interpolator=colour.algebra.table_interpolation_tetrahedral))
    assert_matches(pq_decode(pq_code.T.reshape(CODES.shape).float()), rendered(CODES, input_space="srgb", **LOOK), 1, 5)


@pytest.fixture
def two_shots():
    for number in range(1001, 1013):
        codes = scenery(36, 64, seed=int(number > 1005))
        write_pixels(Path(f"s.{number}.tif"), 1 - codes if number > 1005 else codes * (1.2 if number == 1002 else 1))
    return "s.####.tif"


def bake_as_json(capsys, *arguments):
    capsys.readouterr()
    assert main(["bake", *arguments, "--json", "--size", "9", "--model", "bt2446a"]) == 0
    return json.loads(capsys.readouterr().out)["shots"]


def test_each_shot_gets_a_lut_and_a_line_in_the_list(two_shots, capsys):
    shots = bake_as_json(capsys, two_shots, "luts/look.cube")
    assert [(s["first"], s["last"], s["check"]["frames"]) for s in shots] == [(1001, 1005, 5), (1006, 1012, 7)]
    listed = json.loads(Path("luts/look.cube.json").read_text())["shots"]
    assert [shot["file"] for shot in listed] == ["look_001.cube", "look_002.cube"]
    assert all(Path(shot["file"]).is_absolute() and Path(shot["file"]).is_file() for shot in shots)

    (shot,) = bake_as_json(capsys, two_shots, "one.cube", "--one-shot", "--frames", "1003-1008", "--check", "2")
    assert (shot["first"], shot["last"], Path(shot["file"]).name, shot["check"]["frames"]) == (
        1003,
        1008,
        "one.cube",
        2,
    )


def test_the_worst_frame_is_the_one_reported(two_shots):
    (shot,) = bake_files(two_shots, "one.cube", one_shot=True, size=5, **LOOK).shots
    nitlift.convert_files(two_shots, "hdr.####.tif", **LOOK)
    means = {
        n: float(
            delta_e_itp(
                *map(pq_decode, (by_ocio("one.cube", read_pixels(f"s.{n}.tif")), read_pixels(f"hdr.{n}.tif")))
            ).mean()
        )
        for n in shot.frames
    }
    assert shot.check.mean_delta_e_itp == pytest.approx(max(means.values()), abs=0.03)
    assert means[shot.check.worst_frame] == pytest.approx(max(means.values()), abs=0.03)


@pytest.mark.parametrize("second_cut", [1006, 1009])
def test_a_shot_file_gives_the_cuts_and_the_trims(two_shots, second_cut, capsys):
    assert main(["analyse", two_shots, "shots.json", "--model", "bt2446a"]) == 0
    document = json.loads(Path("shots.json").read_text())
    document["shots"][1] |= {"first": second_cut, "trims": {"strength": 0, "white": 120}}
    Path("shots.json").write_text(json.dumps(document))
    shots = bake_as_json(capsys, two_shots, "look.cube", "--shots", "shots.json")
    assert [shot["first"] for shot in shots] == [1001, second_cut]
    first, second = (float(pq_decode(by_ocio(shot["file"], picture(1))).mean()) for shot in shots)
    assert first > 203 and second == pytest.approx(120, rel=1e-3)


def test_a_linear_source_gives_a_lut_for_codes():
    write_pixels(Path("a.exr"), CODES**2.4, "float")
    result = bake_files("a.exr", "a.cube", output_space="hlg", size=33, model="bt2408")
    assert result.input_space == "rec709" and "linear" in result.notes[0]
    np.testing.assert_allclose(by_ocio("a.cube", picture(1)), 0.75, atol=1e-3)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["a.3dl"], "use .cube"),
        (["a.cube", "--output-space", "acescg"], "linear"),
        (["a.ocio", "--output-space", "hlg"], "no --output-space"),
        (["a.cube", "--size", "1000"], "--size"),
        (["a.cube", "--input-space", "pq"], "already HDR"),
        (["old.cube", "--inverse"], "old_inverse.cube exists"),
    ],
)
def test_refusals_write_nothing(arguments, cause, capsys):
    Path("old_inverse.cube").write_text("kept")
    assert main(["bake", "a.tif", *arguments, "--model", "bt2408"]) == 2
    assert cause in capsys.readouterr().err
    assert sorted(path.name for path in Path().iterdir()) == ["a.tif", "old_inverse.cube"]
