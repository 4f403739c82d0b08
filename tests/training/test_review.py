"""The scores and the picture that `nitlift train` ends with."""

from nitlift.cli.main import main
from tests.support import read_pixels


def test_training_ends_with_scores_and_a_picture(data, recipe, tmp_path, capsys):
    options = ["--recipe", str(recipe), "--init", "lsn", "--stages", "mid", "--steps", "2", "--no-tensorboard"]
    assert main(["train", str(data), str(tmp_path), *options]) == 0
    *_, last_score, picture = capsys.readouterr().out.splitlines()
    before, after = map(float, last_score.split()[-2:])
    assert 0 < abs(before - after) < 0.5 * before  # two steps change the look, but not by much
    assert picture == f"see {tmp_path / 'before-after.png'}"
    assert read_pixels(tmp_path / "before-after.png").std() > 0.1
