"""Each `sh` and `python` block of the tutorial and the recipes, run as written on small files."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import nitlift
from nitlift.cli.main import main
from nitlift.demo.scene import write_scene_clip
from nitlift.pipeline.shots import read_shot_file
from nitlift.report.measuring import measure_files
from tests.docs.tables import ROOT
from tests.install.test_install import machine  # noqa: F401 - keeps `nitlift install` out of the real folders
from tests.support import needs_ffmpeg, scenery, write_pixels

_WIDTH, _HEIGHT, _FRAMES = 128, 72, 6
_LAST_FRAME_NAMED = 18


@pytest.fixture
def studio(tmp_path, monkeypatch, page):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    for folder in ("library", "photos", "sdr_stills"):
        Path(folder).mkdir()
    for clip in ("film.mov", "library/one.mov"):
        write_scene_clip(Path(clip), _WIDTH, _HEIGHT, _LAST_FRAME_NAMED + 1 if page.stem == "mattes" else _FRAMES)
    for still in ("shot.1001.dpx", "photos/pier.png", "sdr_stills/pier.png"):
        write_pixels(still, scenery(_HEIGHT, _WIDTH))
    nitlift.convert_files("sdr_stills", "graded_stills/", model="bt2446c")
    Path("library.csv").write_text("source,output\nlibrary/one.mov,one.mov\n")


def run(line):
    """A lone nitlift command runs in this process, which has loaded torch already."""
    words = shlex.split(line, comments=True)
    if words[0] == "cd":
        return os.chdir(words[1]) or 0
    if words[0] == "nitlift" and not {"|", "&&"} & set(words):
        return main(words[1:])
    return subprocess.run(["bash", "-o", "pipefail", "-c", line], stdin=subprocess.DEVNULL).returncode


@needs_ffmpeg
@pytest.mark.parametrize("page", sorted(ROOT.glob("docs/recipes/*.md")), ids=lambda page: page.stem)
def test_the_commands_succeed(page, studio):
    blocks = re.findall(r"```(sh|python)\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    assert blocks
    for language, text in blocks:
        if language == "python":
            exec(text, {})
        else:
            for line in text.replace("\\\n", "").splitlines():
                assert run(line) == 0, line


def without_figures(text):
    return re.sub(r"[-+]?\d[\d.]*", "0", text).splitlines()


def edit_shot_file(diff):
    """Makes the change that a block shows, in which three dots stand for any text."""
    old, new = ([part.strip() for part in line[1:].split("...")] for line in diff.splitlines())
    path = Path("shots.json")
    pattern = "(.*?)".join(map(re.escape, old))
    replacement = "".join(f"{part}\\g<{number}>" for number, part in enumerate(new[:-1], 1)) + new[-1]
    path.write_text(re.sub(pattern, replacement, path.read_text("utf-8")), "utf-8")


def test_the_tutorial_prints_what_it_shows(tmp_path, monkeypatch, capfd):
    """Its clip is smaller here, so the figures differ."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("nitlift.demo.showcase._WIDTH", 2 * _WIDTH)
    monkeypatch.setattr("nitlift.demo.showcase._HEIGHT", 2 * _HEIGHT)
    tutorial = (ROOT / "docs/tutorial.md").read_text("utf-8")
    for language, text in re.findall(r"```(sh|text|diff)\n(.*?)```", tutorial, re.DOTALL):
        if language == "sh":
            for line in text.replace("\\\n", "").splitlines():
                assert run(line) == 0, line
            printed = without_figures(capfd.readouterr().out)
        elif language == "text":
            assert [line for line in without_figures(text) if line not in (*printed, "...")] == []
        else:
            edit_shot_file(text)
    assert [shot.trims for shot in read_shot_file(Path("shots.json")).shots] == [{}, {"lights": 0.3}]

    def brightest_nits(clip, frame):
        return measure_files(clip, frames=str(frame)).summary["MaxCLL"]

    # The plain curve ends at 296 nits. Light is added to both shots, and the trim takes it from the second alone.
    assert min(brightest_nits("first.mp4", 0), brightest_nits("first.mp4", 18), brightest_nits("master.mov", 0)) > 500
    assert brightest_nits("master.mov", 18) < 450
