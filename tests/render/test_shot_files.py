"""`analyse`, and `convert --shots`."""

from fractions import Fraction

import pytest
import torch

import nitlift
from nitlift.cli.main import main
from tests.pipeline.test_time import pan
from tests.render.test_files import ffmpeg
from tests.support import needs_ffmpeg, read_pixels, write_pixels

EDL = """001 A V C 00:00:00:00 00:00:00:04 01:00:00:00 01:00:00:04
002 B V C 00:00:00:00 00:00:00:08 01:00:00:04 01:00:00:12
* FROM CLIP NAME: Close
"""


@pytest.fixture(autouse=True)
def sequence(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number, codes in enumerate(pan(1, 7) + pan(2, 5), 1001):
        write_pixels(tmp_path / f"sdr.{number}.png", codes)


def converted(folder, source="sdr.####.png", **options):
    nitlift.convert_files(source, folder / "hdr.####.exr", quality="draft", overwrite=True, **options)
    return torch.stack([read_pixels(path) for path in sorted(folder.iterdir())])


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new, 1))


def test_a_shot_file_changes_nothing_until_it_is_trimmed(tmp_path, capfd):
    assert main(["analyse", "sdr.####.png", "shots.json"]) == 0
    assert capfd.readouterr().out.splitlines()[1:] == ["wrote 2 shots to shots.json"]
    plain = converted(tmp_path / "out")
    assert torch.equal(converted(tmp_path / "out", shots="shots.json"), plain)
    edit(tmp_path / "shots.json", '"white": null', '"white": 150')
    trimmed = converted(tmp_path / "out", shots="shots.json")
    assert torch.equal(trimmed[7:], plain[7:])
    assert torch.equal(trimmed[:7], converted(tmp_path / "out", white=150)[:7])
    assert main(["analyse", "sdr.####.png", "shots.json"]) == 2


def test_a_moved_cut_counts_at_once_and_an_update_keeps_the_trims(tmp_path):
    options = {"model": "lsn-v1", "quality": "draft"}  # its look depends on the shot
    nitlift.analyse_files("sdr.####.png", "shots.json", **options)
    before = converted(tmp_path / "out", shots="shots.json", model="lsn-v1")
    edit(tmp_path / "shots.json", '"first": 1008', '"first": 1003')
    moved = converted(tmp_path / "out", shots="shots.json", model="lsn-v1")
    assert not torch.equal(moved, before)
    edit(tmp_path / "shots.json", '"strength": null', '"strength": 1')
    updated = nitlift.analyse_files("sdr.####.png", "shots.json", **options, update=True)
    assert [(shot.frames.start, shot.trims) for shot in updated.shots] == [(1001, {"strength": 1}), (1003, {})]
    assert updated.lacks_look(1005, nitlift.Settings(**options)) is None
    assert torch.equal(converted(tmp_path / "out", shots="shots.json", model="lsn-v1"), moved)


def test_an_update_keeps_comments_and_shared_trims_and_numbers_the_shots(tmp_path):
    path = tmp_path / "shots.json"
    nitlift.analyse_files("sdr.####.png", path, model="bt2408", rate=Fraction(25))
    edit(path, "{", "// reel 1\n{")
    edit(path, '"shared": {}', '"shared": {"night": {"white": 150} /* the DoP\'s */, "spare": {}}')
    edit(path, "null}},", 'null}},\n{"timecode": "00:00:00:03", "use": "night"},  # too hot')
    nitlift.analyse_files("sdr.####.png", path, model="bt2408", update=True)
    lines = [line.strip() for line in path.read_text().splitlines()]
    assert lines[0] == "// reel 1"
    assert lines[lines.index("/* the DoP's */") + 1 :][:2] == ['"night": {"white": 150.0},', '"spare": {}']
    second, third = lines[lines.index("# too hot") + 1 :][:2]
    assert second.startswith('{"shot": 2, "timecode": "00:00:00:03", "first": 1004, "name": "", "use": "night"')
    assert third.startswith('{"shot": 3, "timecode": "00:00:00:07", "first": 1008')


def test_the_shot_file_of_another_source_is_refused(tmp_path):
    nitlift.analyse_files("sdr.####.png", "shots.json", quality="draft")
    write_pixels(tmp_path / "sdr.1001.png", pan(7, 1)[0])
    with pytest.raises(nitlift.InputError, match="frame 1001 is not the picture"):
        converted(tmp_path / "out", shots="shots.json")


@needs_ffmpeg
def test_an_edl_is_placed_by_timecode_or_else_at_the_first_frame(tmp_path):
    (tmp_path / "cut.edl").write_text(EDL)
    ffmpeg("-r", 24, "-start_number", 1002, "-i", "sdr.%d.png", "-timecode", "01:00:00:01", "-c:v", "png", "sdr.mov")
    shots = nitlift.analyse_files("sdr.mov", "clip.json", cuts="cut.edl", model="bt2408").shots
    assert [(shot.frames, shot.name) for shot in shots] == [(range(3), ""), (range(3, 11), "Close")]
    with pytest.raises(nitlift.InputError, match="give --rate"):
        nitlift.analyse_files("sdr.####.png", "stills.json", cuts="cut.edl")
    shots = nitlift.analyse_files(
        "sdr.####.png", "stills.json", cuts="cut.edl", rate=Fraction(24), model="bt2408"
    ).shots
    assert [shot.frames.start for shot in shots] == [1001, 1005]
