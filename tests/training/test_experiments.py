"""`nitlift experiments`, at the smallest size that runs every row."""

import contextlib
import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nitlift.cli.main import main
from nitlift.errors import InputError
from nitlift.models.training.corpus import Corpus, Master, RealSdr
from nitlift.models.training.experiments import runner
from nitlift.models.training.experiments.results import Results, markdown
from nitlift.models.training.experiments.schedule import load_plan
from tests.support import scenery, write_pixels

STAGE = 'trains = "whole"\nsteps = 1\nbatch = 1\nlearning_rate = 1e-3\npatch_pixels = 24\n'
PLAN = f"""
[experiments]
synthesis_recipe = "down.toml"
ablation_steps = 1
sdr_side_pixels = 32
hdr_side_pixels = 32
[synthesis]
[[stage]]
name = "csrnet"
{STAGE}"""


def write_plan(folder, text=PLAN):
    (folder / "down.toml").write_text(f'[synthesis]\n[[stage]]\nname = "a"\n{STAGE}adversarial_weight = 0.01')
    (folder / "size.toml").write_text(text)
    return folder / "size.toml"


def test_every_row_is_trained_scored_and_resumed(data, tmp_path, capfd):
    photo = write_pixels(tmp_path / "photo.png", scenery(32, 32))
    command = list(map(str, ["experiments", data, tmp_path / "out", "--size", write_plan(tmp_path), "--sdr", photo]))
    assert main(command) == 0
    tables, notes = capfd.readouterr()
    assert notes.count("nitlift: trained") == 1 + 11 + 3
    assert tables == (tmp_path / "out" / "tables.md").read_text("utf-8")
    results = json.loads((tmp_path / "out" / "results.json").read_text())
    assert results["pairs"] == ["isle.hdr.exr"]
    psnr = {name: scores[0].get("psnr", 0) for name, scores in results["degradations"].items()}
    assert max(psnr, key=psnr.get) == "reinhard"  # which made the pair's SDR
    assert len({scores[0]["psnr"] for scores in results["ablations"].values()}) >= 9
    assert all(math.isfinite(row["csrnet"][0]["psnr"]) for row in results["reconstructions"].values())

    assert main(command) == 0
    assert capfd.readouterr() == (tables, "")


def test_nothing_of_a_paired_scene_trains_and_the_tuned_fold_is_not_scored():
    codes = scenery(4, 4)
    pairs = [Master(scene, scene, codes, sdr=codes) for scene in "ab"]
    others = [Master(name, name[0], codes, train_ok=name != "d") for name in ("a2", "c", "d")]
    corpus = Corpus((*pairs, *others), real_sdr=(RealSdr("b", codes), RealSdr("e", codes)))
    training = runner._without_paired_scenes(corpus)
    assert ([p.name for p in training.pictures], [p.scene for p in training.real_sdr]) == (["c"], ["e"])
    assert [picture.name for picture in runner._scored_pairs(corpus, (1, 2))] == ["b"]


def test_a_difference_has_the_standard_error_of_the_pairs():
    rows = {"hable": [{"psnr": 21.0}, {"psnr": 33.0}], "learned": [{"psnr": 20.0}, {"psnr": 30.0}]}
    tables = markdown(Results(["a", "b"], rows, {"learned": {}}, {"whole": rows["learned"]}))
    assert "| `hable` | 27.00 | +2.00 ± 1.00 |" in tables


@pytest.mark.parametrize("size", ["small", "full"])
def test_the_bundled_sizes_cover_the_paper(size):
    plan = load_plan(size)
    assert set(plan.reconstructions("hable")) == {"agcm", "csrnet", "spatial-lut", "jsinet"}
    assert {ablation.recipe.steps for ablation in plan.ablations().values()} == {plan.sizes.ablation_steps}


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"csrnet"', '"unet"', "no architecture 'unet'"),
        ("ablation_steps = 1", "", "needs ablation_steps"),
        ("down.toml", "paper", "takes no degradations"),
        ("batch = 1", "batch = 1\npair_share = 0.1", "pair_share"),
    ],
)
def test_a_wrong_size_is_refused_before_any_training(old, new, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        load_plan(write_plan(tmp_path, PLAN.replace(old, new)))


@given(st.integers(1, 9), st.sampled_from(["-1", "0", "1.5", "nan", "true", '""', '"x"', "[]", "{}"]))
def test_any_size_is_read_or_refused(tmp_path, line, value):
    lines = PLAN.splitlines()
    lines[line] = f"{lines[line].split('=')[0]}= {value}"
    with contextlib.suppress(InputError):
        assert load_plan(write_plan(tmp_path, "\n".join(lines))).sizes.ablation_steps >= 1
