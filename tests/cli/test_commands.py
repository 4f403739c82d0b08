"""The command line: what it prints, its exit codes, and what bad input leaves behind."""

import io
import pkgutil
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import av
import pytest
import torch

from nitlift.cli import commands
from nitlift.cli.main import main
from nitlift.cli.output import progress_bar
from nitlift.demo.scene import write_scene_clip
from nitlift.models.catalogue import descriptions
from tests.support import FOOTAGE, needs_shared, random_lsn, read_pixels, scenery, write_pixels

NITLIFT = [sys.executable, "-m", "nitlift"]


def files_here():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def sources(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scene = scenery(48, 64)
    for name in ("a.png", "taken.png", "gap.0001.png", "gap.0002.png", "gap.0005.png", "twins/x.png", "twins/x.jpg"):
        Path(name).parent.mkdir(exist_ok=True)
        write_pixels(Path(name), scene)
    write_pixels(Path("small.png"), scene[:, :8])
    write_pixels(Path("scene_linear.exr"), 40 * scene, "half")
    write_scene_clip(Path("clip.mp4"), 64, 48, 6)
    Path("link.png").symlink_to("a.png")
    for name in ("a.png", "clip.mp4"):
        Path(f"cut_{name}").write_bytes(Path(name).read_bytes()[:-900])
        Path(f"empty_{name}").touch()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("absent.png out.tif", "no such file"),
        ("cut_a.png out.tif", "truncated"),
        ("cut_clip.mp4 out.mp4", "truncated"),
        ("empty_a.png out.tif", "empty"),
        ("empty_clip.mp4 out.mp4", "empty"),
        ("gap.####.png out.####.tif", "missing frames 3-4"),
        ("scene_linear.exr out.tif", "already HDR"),
        ("a.png a.png --overwrite", "also an input"),
        ("a.png link.png --overwrite", "also an input"),
        ("a.png ./ --overwrite", "also an input"),
        ("a.png taken.png --matte taken.png --overwrite", "also an input"),
        ("a.png taken.png", "--overwrite"),
        ("twins out/", "both be written"),
        ("twins out.mp4", "must be a folder"),
        ("clip.mp4 out.tif", "holds one frame"),
        ("clip.mp4 out.mp4 --frames 4-9", "has frames 0-5"),
        ("clip.mp4 out.mp4 --output-space acescg", "cannot hold"),
        ("a.png out.webp", "cannot write HDR as .webp"),
        ("a.png out.tif --matte small.png", "64x8"),
        ("a.png out.tif --model a.png", "other than weights"),
        ("a.png out.tif --peak lots", "--peak"),
        ("a.png out.tif --peak 20000", "from 100 to 10000"),
        ("a.png out.mp4 --rate 1/0", "not a frame rate"),
    ],
)
def test_bad_input_is_one_line_and_changes_nothing(arguments, cause, capfd):
    before = files_here()
    assert main(["convert", *arguments.split()]) == 2
    out, err = capfd.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert cause in err
    assert files_here() == before


@needs_shared
@pytest.mark.parametrize(
    "path", [*sorted((FOOTAGE / "hdr-video").glob("*")), FOOTAGE / "hdr" / "pigeon.exr"], ids=lambda path: path.name
)
def test_real_hdr_is_refused(path, capfd):
    assert main(["convert", str(path), "out.mp4"]) == 2
    assert "already HDR" in capfd.readouterr().err


def test_overwrite_and_the_override_of_tags():
    assert main(["convert", "scene_linear.exr", "taken.png", "--overwrite", "--input-space", "linear"]) == 0
    assert 0.58 < read_pixels("taken.png").max() < 0.752  # between white and the peak


def test_nans_are_repaired_and_counted(capfd):
    light = torch.full((3, 8, 8), 0.18)
    light[:, 2, 2], light[0, 5, 5] = torch.nan, torch.inf
    assert main(["convert", str(write_pixels(Path("nan.exr"), light, "float")), "out.exr", "--strength", "0"]) == 0
    assert capfd.readouterr().err == "nitlift: repaired 2 pixels that were NaN or infinite\n"
    assert read_pixels("out.exr").numpy() == pytest.approx(0.18 * 2.03, rel=1e-3)


@pytest.mark.parametrize("out", ["out.mp4", "out.####.exr"])
def test_a_full_disk_leaves_nothing(out):
    before = files_here()
    run = subprocess.run(
        [*NITLIFT, "convert", "clip.mp4", out],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1024, 1024)),
        capture_output=True,
        text=True,
    )
    assert (run.returncode, run.stderr.count("\n")) == (1, 1)
    assert "cannot write out." in run.stderr
    assert files_here() == before


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_nothing(stop):
    write_scene_clip(Path("long.mp4"), 320, 180, 300)
    before = files_here()
    with subprocess.Popen(
        [*NITLIFT, "convert", "long.mp4", "out.mov"],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background shell ignores it
        stderr=subprocess.PIPE,
        text=True,
    ) as job:
        while job.poll() is None and not list(Path().glob(".nitlift-*")):
            time.sleep(0.02)
        job.send_signal(stop)
        assert job.stderr.read() == "nitlift: interrupted; nothing unfinished was kept\n"
    assert job.returncode == 130
    assert files_here() == before


def test_help_does_not_import_torch():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", *NITLIFT[1:], "convert", "--help"], capture_output=True, text=True
    )
    assert "--peak NITS" in run.stdout
    assert "torch" not in run.stderr


def test_the_list_of_commands_is_whole_and_imports_none_of_them():
    script = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); import nitlift.cli.main as m; m.main()"
    shown = subprocess.run([sys.executable, "-c", script, "--help"], capture_output=True, text=True).stdout
    for module in pkgutil.iter_modules(commands.__path__):
        assert "\n    " + module.name.removesuffix("_command") in shown
    assert "nitlift.cli.commands." not in shown


def test_the_progress_bar_gives_the_rate_and_the_time_left(monkeypatch, capsys):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    with progress_bar() as update:
        for done in (1, 2, 3):
            update(done, 10)
    shown = capsys.readouterr().err
    assert all(text in shown for text in ("3/10", "frames/s", "left"))


def test_models_are_listed_and_imported(capfd):
    assert main(["models", "list"]) == 0
    assert [line.split()[0] for line in capfd.readouterr().out.splitlines()] == list(descriptions())
    torch.save(random_lsn().state_dict(), "look.pth")
    assert main(["models", "import", "look.pth", "look.safetensors"]) == 0
    assert main(["models", "import", "look.pth", "look.safetensors"]) == 2
    for suffix in ("pth", "safetensors"):
        assert main(["convert", "a.png", f"{suffix}.tif", "--model", f"look.{suffix}"]) == 0
    assert Path("pth.tif").read_bytes() == Path("safetensors.tif").read_bytes()


def test_the_demo(capfd, monkeypatch):
    monkeypatch.setattr("nitlift.demo.showcase._WIDTH", 320)
    monkeypatch.setattr("nitlift.demo.showcase._HEIGHT", 180)
    assert main(["demo"]) == 0
    assert "wrote 24 frames" in capfd.readouterr().out
    before, after = read_pixels("nitlift-demo/nitlift-demo-before-after.png")[:, 60:180].chunk(2, dim=2)
    assert after.max() > before.max() + 0.1
    with av.open("nitlift-demo/nitlift-chart.mp4") as chart:
        assert chart.streams.video[0].codec_context.height >= 720  # under that, Natron takes it for BT.601


def test_redirected_output_is_utf8_whatever_the_code_page(monkeypatch):
    streams = {name: io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True) for name in ("stdout", "stderr")}
    for name, stream in streams.items():
        monkeypatch.setattr(sys, name, stream)
    write_pixels(Path("кадр.png"), torch.full((3, 8, 8), 0.5))
    assert main(["convert", "кадр.png", "Δ.tif"]) == 0 and main(["convert", "нет.png", "b.tif"]) == 2
    assert "Δ.tif" in streams["stdout"].buffer.getvalue().decode()
    assert "нет.png" in streams["stderr"].buffer.getvalue().decode()
