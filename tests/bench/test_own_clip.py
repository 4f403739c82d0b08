"""`nitlift bench --clip`."""

from pathlib import Path

import pytest

from nitlift.bench.measurements import bench_clip
from nitlift.bench.suites import jobs_suite
from nitlift.cli.main import main
from nitlift.demo.scene import write_scene_clip


def test_each_command_is_set_beside_its_peer_and_the_folder_is_left_alone(tmp_path, monkeypatch, commands):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(jobs_suite, "in_new_process", lambda work: work())
    write_scene_clip(tmp_path / "take 1:a.mp4", 64, 48, 3)
    rows = {row.name: row for row in bench_clip("lsn", Path("take 1:a.mp4"), None)}
    for plain, ours in (
        ("default frame: zscale, lut3d, zscale", "default frame: ours"),
        *((f"full to {to}: ffmpeg", f"full to {to}: ours") for to in ("prores-422hq", "hevc", "a pipe")),
        *(("convert to ProRes", f"the way back, with {which} shot file") for which in ("a", "no")),
        *((f"draft to {codec}: ffmpeg", f"draft to {codec}: ours") for codec in ("prores-422hq", "hevc")),
        *(("degrade: ffmpeg", f"degrade: ours, by {method}") for method in ("bt2446c", "a LUT", "ocio2")),
        *((f"draft, DPX to {to}: oiiotool", f"draft, DPX to {to}: ours") for to in ("DPX", "EXR", "PNG", "TIF")),
    ):
        assert rows[ours].ratio == pytest.approx(rows[ours].value / rows[plain].value)
    assert {"analyse", "report", "measure", "convert", "bake"} <= {name.split()[0] for name in rows}
    assert {"DPX to DPX: in order", "a clip to ProRes: holding the GIL"} <= set(rows)
    assert set(commands) == {"convert", "degrade", "bake", "analyse"}
    assert list(Path().iterdir()) == [Path("take 1:a.mp4")]


def test_a_suite_that_takes_no_clip_is_refused(capfd):
    assert main(["bench", "--clip", "a.mp4", "--only", "farm"]) == 2
    assert "--clip is for the suites" in capfd.readouterr().err


def test_a_missing_clip_is_named(tmp_path, capfd):
    assert main(["bench", "--clip", str(tmp_path / "none.mp4")]) == 2
    assert "none.mp4" in capfd.readouterr().err
