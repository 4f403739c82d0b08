"""Every command that works through frames takes `--threads` and `--log` as `convert` does."""

import json
from pathlib import Path

import pytest
import torch

import nitlift
from nitlift.cli.main import main
from nitlift.demo.scene import write_scene_clip

COMMANDS = {
    "degrade": "{hdr} out.mp4 --method clip",
    "analyse": "{sdr} shots.json --model bt2446c",
    "report": "{hdr} qc.html",
    "measure": "{hdr} --json",
    "bake": "{sdr} look.cube --model bt2446c --size 5",
    "match": "{sdr} {hdr} look.safetensors --frames 0",
}


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    write_scene_clip(folder / "sdr.mp4", 64, 48, 2)
    nitlift.convert_files(folder / "sdr.mp4", folder / "hdr.mov", model="bt2446c")
    return {"sdr": folder / "sdr.mp4", "hdr": folder / "hdr.mov"}


@pytest.fixture(autouse=True)
def threads_set(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("os.cpu_count", lambda: 64)
    monkeypatch.setattr(torch, "set_num_threads", (counts := []).append)
    return counts


@pytest.mark.parametrize("command", COMMANDS)
def test_the_threads_are_set_and_the_log_is_json(command, clips, threads_set, capfd):
    assert main([command, *COMMANDS[command].format(**clips).split(), "--threads", "3", "--log", "json"]) == 0
    out, err = capfd.readouterr()
    events = [json.loads(line)["event"] for line in (err if command == "measure" else out).splitlines()]
    assert threads_set[0] == 3 and ("progress" in events or command == "match")
    assert "MaxCLL" in json.loads(out)["summary"] if command == "measure" else events[-1] == "done"


@pytest.mark.parametrize("command", COMMANDS)
def test_a_farm_is_told_of_a_failure(command, capfd):
    assert main([command, *COMMANDS[command].format(sdr="no.mp4", hdr="no.mov").split(), "--log", "farm"]) == 2
    assert "openjd_fail: no.m" in "".join(capfd.readouterr()) and not list(Path().iterdir())


def test_bakes_list_stays_clear_of_the_log(clips, capfd):
    assert main(["bake", *COMMANDS["bake"].format(**clips).split(), "--json", "--log", "farm"]) == 0
    out, err = capfd.readouterr()
    assert len(json.loads(out)["shots"]) == 1 and "openjd_progress: 100" in err
