"""`nitlift bench --clip`."""

import json
from pathlib import Path

import pytest

from nitlift.cli.main import main
from nitlift.demo.scene import write_scene_clip


def test_each_codec_is_set_beside_its_transcode_and_the_folder_is_left_alone(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    write_scene_clip(tmp_path / "take 1:a.mp4", 64, 48, 3)
    assert main(["bench", "--clip", "take 1:a.mp4", "--json"]) == 0
    rows = {row["name"]: row for row in map(json.loads, capfd.readouterr().out.splitlines())}
    for codec in ("prores-422hq", "hevc"):
        plain, ours = (rows[f"3 frames to {codec}: {who}"] for who in ("ffmpeg", "ours"))
        assert ours["ratio"] == pytest.approx(ours["value"] / plain["value"])
    for plain, ours in (
        ("default frame: zscale, lut3d, zscale", "default frame: ours"),
        ("3 frames to ProRes: those filters and prores_ks", "3 frames to ProRes: ours"),
    ):
        assert rows[ours]["ratio"] == pytest.approx(rows[ours]["value"] / rows[plain]["value"])
    assert list(Path().iterdir()) == [Path("take 1:a.mp4")]


def test_a_missing_clip_is_named(tmp_path, capfd):
    assert main(["bench", "--clip", str(tmp_path / "none.mp4")]) == 2
    assert "none.mp4" in capfd.readouterr().err
