"""Each `sh` and `python` block of the start page and the recipes, run as written on small files."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import nitlift
from nitlift.cli.main import main
from nitlift.demo.scene import write_scene_clip
from tests.docs.tables import ROOT
from tests.install.test_install import machine  # noqa: F401 - keeps `nitlift install` out of the real folders
from tests.support import needs_ffmpeg, scenery, write_pixels

_WIDTH, _HEIGHT, _FRAMES = 128, 72, 6


@pytest.fixture
def studio(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    for folder in ("library", "photos", "sdr_stills"):
        Path(folder).mkdir()
    for clip in ("film.mov", "library/one.mov"):
        write_scene_clip(Path(clip), _WIDTH, _HEIGHT, _FRAMES)
    for still in ("shot.1001.dpx", "photos/pier.png", "sdr_stills/pier.png"):
        write_pixels(still, scenery(_HEIGHT, _WIDTH))
    write_pixels("titles.png", torch.ones(3, _HEIGHT, _WIDTH))
    nitlift.convert_files("sdr_stills", "graded_stills/", model="bt2446c")
    Path("library.csv").write_text("source,output\nlibrary/one.mov,one.mov\n")


def run(line):
    """A lone nitlift command runs in this process, which has loaded torch already."""
    words = shlex.split(line, comments=True)
    if words[0] == "nitlift" and not {"|", "&&"} & set(words):
        return main(words[1:])
    return subprocess.run(["bash", "-o", "pipefail", "-c", line], stdin=subprocess.DEVNULL).returncode


@needs_ffmpeg
@pytest.mark.parametrize(
    "page", [ROOT / "docs/start.md", *sorted(ROOT.glob("docs/recipes/*.md"))], ids=lambda p: p.stem
)
def test_the_commands_succeed(page, studio):
    blocks = re.findall(r"```(sh|python)\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    assert blocks
    for language, text in blocks:
        if language == "python":
            exec(text, {"sdr": scenery(_HEIGHT, _WIDTH).permute(1, 2, 0).numpy()})
        else:
            for line in text.replace("\\\n", "").splitlines():
                assert run(line) == 0, line
