"""The Windows wheel under Wine, against this system's results. `.ci/windows` sets it up and runs this."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import OpenImageIO as oiio
import pytest
import torch

import nitlift
from nitlift.demo.scene import write_scene_clip
from nitlift.kernels.native import instruction_set
from nitlift.media.clips import ClipSource
from tests.ofx_bridge.support import interleaved
from tests.support import read_pixels
from tests.systems import pixels

SCRIPTS = Path(os.environ.get("NITLIFT_WINDOWS_SCRIPTS", "absent"))
CLIP = "кадры Δ.mp4"
BUILDS = ("portable", "avx2", "avx512")
TOLERANCE = 1e-4  # of PQ code

pytestmark = pytest.mark.skipif(not SCRIPTS.is_dir(), reason="`.ci/windows` runs these")


def windows(program, *arguments, exit_code=0, **variables):
    """What it printed, through a pipe."""
    command, environment = ["wine", SCRIPTS / f"{program}.exe", *arguments], os.environ | {"LC_ALL": "C.UTF-8"}
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(command, env=environment | variables, encoding="utf-8", timeout=300, **pipes)
    assert done.returncode == exit_code, done.stdout
    return done.stdout


@pytest.fixture(scope="module", autouse=True)
def frames(tmp_path_factory):
    """In the working folder, as a clip and as an array. They are large enough for the plug-in to sample."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("windows"))
        write_scene_clip(Path(CLIP), 720, 404, 6)
        frames = interleaved(*(frame.signal for frame in ClipSource(Path(CLIP), print).read(range(6))))
        np.save("frames.npy", frames)
        yield frames


@pytest.fixture(scope="module")
def converted():
    nitlift.convert_files(CLIP, "linux.#.tif")
    return torch.stack([read_pixels(f"linux.{number}.tif") for number in range(6)])


def test_demo_and_a_report_on_it():
    assert "wrote 24 frames" in windows("nitlift", "demo")
    assert Path("nitlift-demo/nitlift-chart.mp4").is_file()
    hdr, sdr = (f"nitlift-demo/nitlift-demo-{kind}.mp4" for kind in ("hdr", "sdr"))
    windows("nitlift", "report", hdr, "отчёт.html", "--source", sdr)
    assert "MaxCLL" in Path("отчёт.html").read_text("utf-8")


def test_convert_gives_the_same_pixels(converted):
    assert "готово" in windows("nitlift", "convert", CLIP, "готово.#.tif")
    got = torch.stack([read_pixels(f"готово.{number}.tif") for number in range(6)])
    assert (got - converted).abs().max() < TOLERANCE
    assert "Δ" in windows("nitlift", "measure", "готово.0.tif", "--reference", "linux.0.tif", "--input-space", "pq")


def test_a_dpx_gets_its_timecode():
    image = oiio.ImageBuf(np.full((16, 16, 3), 0.2, np.float32))
    image.specmod().attribute("smpte:TimeCode", oiio.TypeTimeCode, (0x01020304, 0))
    assert image.write("a.exr")
    windows("nitlift", "convert", "a.exr", "a.dpx")
    assert Path("a.dpx").read_bytes()[1920:1924] == bytes([1, 2, 3, 4])  # SMPTE ST 268's field


def test_bad_input_gets_one_line():
    assert re.fullmatch(r"nitlift: .*нет\.mp4.*\n", windows("nitlift", "convert", "нет.mp4", "a.mp4", exit_code=2))


@pytest.mark.parametrize("build", BUILDS)
def test_each_build_of_the_kernels_gives_the_same_pixels(frames, build):
    if BUILDS.index(build) > BUILDS.index(instruction_set()):
        pytest.skip("this processor cannot run it")
    capability = build.replace("portable", "default")
    assert build in windows("python", pixels.__file__, "frames.npy", "got.npz", ATEN_CPU_CAPABILITY=capability)
    with np.load("got.npz") as got:
        for name, want in pixels.by_kernels(frames).items():
            assert np.abs(got[name] - want).max() < TOLERANCE, name


def test_install_doctor_a_render_through_the_plugin_and_uninstall(converted):
    plugins = Path(os.environ["WINEPREFIX"], "drive_c/Program Files/Common Files/OFX/Plugins")
    windows("nitlift", "install", "resolve")
    assert "with white at 203 nits" in windows("nitlift", "doctor")
    windows(
        "python", pixels.__file__, "frames.npy", "got.npz", plugins / "nitlift.ofx.bundle/Contents/Win64/nitlift.ofx"
    )
    with np.load("got.npz") as got:
        assert np.abs(got["plugin"] - interleaved(*converted)).max() < TOLERANCE
    windows("nitlift", "uninstall", "resolve")
    assert not plugins.exists()


def test_the_benchmark_reads_peak_memory():
    program = "from nitlift.bench.suites.memory_suite import *; print(in_new_process(peak_bytes))"
    assert 1e7 < int(windows("python", "-c", program)) < 1e10


def test_the_binaries_need_only_windows_own_libraries():
    package = SCRIPTS.parent / "Lib/site-packages/nitlift"
    binaries = [
        *package.glob("kernels/*.so"),
        package / "ofx_bridge/nitlift.ofx",
        package / "ofx_bridge/nitlift-host.exe",
    ]
    assert len(binaries) == 5
    headers = subprocess.check_output(["x86_64-w64-mingw32-objdump", "-p", *binaries], text=True).lower()
    assert set(re.findall(r"dll name: (\S+)", headers)) <= {"kernel32.dll", "msvcrt.dll", "user32.dll"}


def test_no_avx_move_counts_on_an_aligned_stack():
    """GCC does not align it on Windows, so whether such a move crashes is a matter of luck."""
    kernels = SCRIPTS.parent.glob("Lib/site-packages/nitlift/kernels/*avx*.so")
    code = subprocess.check_output(["x86_64-w64-mingw32-objdump", "-d", *kernels], text=True)
    assert "%zmm" in code and not re.search(r"vmov(ap|dqa).*(%[yz]mm.*\(%|\(%.*%[yz]mm)", code)
