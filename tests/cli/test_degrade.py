"""`nitlift degrade`: what it prints, its exit codes, and what bad input leaves behind."""

import resource
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from nitlift.cli.main import main
from nitlift.demo.scene import write_scene_clip
from nitlift.models.degradations import DESCRIPTIONS
from nitlift.tonemap.jpeg_damage import jpeg
from tests.support import read_pixels, scenery, write_pixels


def degrade(arguments):
    return main(["degrade", *arguments.split()])


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.fixture(autouse=True)
def sources(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OCIO", raising=False)
    scene = scenery(48, 64)
    for name in ("hdr.exr", "shot.0001.exr", "shot.0002.exr", "shot.0003.exr"):
        write_pixels(Path(name), 4 * scene**2, "half")
    write_pixels(Path("sdr.png"), scene)
    write_pixels(Path("mixed.0001.png"), 0.75 * scene, "uint16")
    write_pixels(Path("mixed.0002.png"), scene)
    Path("cut.exr").write_bytes(Path("hdr.exr").read_bytes()[:-900])
    Path("cut.cube").write_text("LUT_3D_SIZE 2\n0 0 0\n")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("absent.exr out.png", "no such file"),
        ("cut.exr out.png", "truncated"),
        ("sdr.png new/out.mp4", "sdr.png is SDR"),
        ("mixed.####.png out.mp4", "mixed.0002.png is SDR"),
        ("hdr.exr hdr.exr --overwrite", "also an input"),
        ("hdr.exr sdr.png", "--overwrite"),
        ("hdr.exr out.gif", "cannot write SDR as .gif"),
        ("hdr.exr out/ --codec gif", "cannot write SDR stills"),
        ("hdr.exr out.mp4 --codec vp9", "h264"),
        ("hdr.exr out.png --method youtube", "one of ocio2"),
        ("hdr.exr out.png --method cut.cube", "cannot read the LUT cut.cube"),
        ("hdr.exr out.png --jpeg 0", "from 1 to 100"),
        ("hdr.exr out.png --jpeg best", "--jpeg"),
        ("hdr.exr out.png --input-space rec709", "is SDR"),
        ("hdr.exr out.png --input-space nonsense", "no colour space"),
        ("hdr.exr out.mp4 --rate 0", "above 0"),
        ("shot.####.exr out.png", "holds one frame"),
        ("shot.####.exr out.mp4 --frames 2-9", "has frames 1-3"),
    ],
)
def test_bad_input_is_one_line_and_changes_nothing(arguments, cause, capfd):
    before = contents()
    assert degrade(f"--method clip {arguments}") == 2
    out, err = capfd.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert cause in err
    assert contents() == before


def test_an_sdr_clip_is_refused_unless_its_space_is_named(capfd):
    write_scene_clip(Path("sdr.mp4"), 64, 48, 2)
    assert degrade("sdr.mp4 out.mp4 --method hable") == 2
    assert "sdr.mp4 is SDR" in capfd.readouterr().err
    assert degrade("sdr.mp4 out.mp4 --method hable --input-space hlg") == 0


@pytest.mark.parametrize("space", ["PQ", "Rec.2100-PQ - Display"])
def test_the_input_space_overrides_the_tags(space):
    write_pixels(Path("pq.exr"), torch.full((3, 2, 2), 0.508078), "float")  # 100 nits
    assert main(["degrade", "pq.exr", "out.dpx", "--method", "bt2446c", "--input-space", space]) == 0
    assert read_pixels("out.dpx").numpy() == pytest.approx(0.8791, abs=1e-3)


def test_the_jpeg_stage_is_off_unless_asked_for():
    for name, option in (("off", ""), ("bare", "--jpeg"), ("low", "--jpeg 20")):
        assert degrade(f"hdr.exr {name}.png --method ocio2 {option}") == 0
    assert torch.allclose(read_pixels("bare.png"), jpeg(read_pixels("off.png"), 80))
    assert torch.allclose(read_pixels("low.png"), jpeg(read_pixels("off.png"), 20))


def test_part_of_a_sequence_goes_to_a_folder(capfd):
    assert degrade("shot.####.exr sdr/ --method clip --frames 2-3 --codec JPG") == 0
    assert capfd.readouterr().out == "wrote 2 frames to sdr/\n"
    assert sorted(path.name for path in Path("sdr").iterdir()) == ["shot.0002.jpg", "shot.0003.jpg"]


def test_nans_are_repaired_and_counted(capfd):
    light = torch.full((3, 8, 8), 0.1)
    light[:, 2, 2], light[0, 5, 5] = torch.nan, torch.inf
    write_pixels(Path("nan.exr"), light, "float")
    assert degrade("nan.exr sdr.png --method clip --overwrite") == 0
    assert "repaired 2 pixels" in capfd.readouterr().err
    assert read_pixels("sdr.png").numpy() == pytest.approx(0.3831, abs=0.5 / 255)


def test_a_full_disk_leaves_no_jpeg():
    before = contents()
    run = subprocess.run(
        [sys.executable, "-m", "nitlift", "degrade", "hdr.exr", "out.jpg", "--method", "clip"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1024, 1024)),
        capture_output=True,
        text=True,
    )
    assert (run.returncode, run.stderr.count("\n")) == (1, 1)
    assert "cannot write out.jpg" in run.stderr
    assert contents() == before


def test_help_names_every_method_without_importing_torch():
    command = [sys.executable, "-X", "importtime", "-m", "nitlift", "degrade", "--help"]
    run = subprocess.run(command, capture_output=True, text=True)
    assert ",".join(DESCRIPTIONS) in "".join(run.stdout.split())
    assert "torch" not in run.stderr
