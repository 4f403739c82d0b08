import json

import pytest
import torch

from nitlift.cli.main import main
from nitlift.models.checkpoint import Checkpoint, save_checkpoint
from nitlift.models.training.corpus import Corpus, Master
from nitlift.models.training.evaluate import evaluate
from nitlift.pipeline.matching import starting_network
from nitlift.pipeline.settings import Settings
from nitlift.quality.metrics import psnr, volume_and_style
from nitlift.tonemap.upconvert import direct_mapping
from tests.support import picture, scenery, write_pixels

TEST_PICTURE = picture(10, 500, (0, 200, 0), (200, 100, 50))


def test_metrics_match_their_check_values():
    expected = {"FHLP": 0.75, "EHL": 0.11473, "FWGP": 0.25, "EWG": 0.05655, "ALL": 192.23, "ASL": 0.14001}
    assert volume_and_style(TEST_PICTURE) == pytest.approx(expected, rel=2e-4)
    assert psnr(1.1 * TEST_PICTURE, TEST_PICTURE) == pytest.approx(41.429, abs=2e-3)


def test_a_difference_in_level_counts_only_in_the_unscaled_figures():
    codes = picture(0.25, 0.5, 0.75, 1.0).repeat(1, 40, 1)
    pair = Master("pair", "pair", direct_mapping(codes) / 1.1, sdr=codes)
    (score,) = evaluate(Corpus((pair,)), {"direct": Settings(model="bt2408", raw=True)}, [])
    assert (score.sdr, score.pictures) == ("pairs", 1)
    assert min(score.psnr, score.clipped_psnr) > 90
    assert 40 < score.unscaled_psnr < 43  # a tenth more light is about 0.009 in PQ code
    assert score.recovery == pytest.approx({"FHLP": 1, "EHL": 1, "FWGP": None, "EWG": None}, abs=1e-3)
    assert score.shift["ALL"] == pytest.approx(0, abs=1e-4)


def test_the_table_has_the_recovery_rates(tmp_path, capfd):
    """Direct mapping gives back a grey and a green of 203 nits, but not a green outside BT.709, or the lamp's 500."""
    grey, green = 203 * 0.5**2.4, (66.85, 186.67, 17.87)
    reference = picture(grey, grey, grey, grey, grey, green, (0, 186.67, 0), 500)
    write_pixels(tmp_path / "a.hdr.exr", reference / 100, "float")
    write_pixels(tmp_path / "a.sdr.tif", picture(0.5, 0.5, 0.5, 0.5, 0.5, (0, 1, 0), (0, 1, 0), 1), "uint16")
    rates = []
    for amount in "01":
        assert main(["evaluate", str(tmp_path), "--model", "bt2408", "--wide-colour", amount]) == 0
        header, row = map(str.split, capfd.readouterr().out.splitlines()[:2])
        rates.append([row[header.index(name)] for name in ("FHLP", "EHL", "FWGP", "EWG")])
    # The nits over 100 are 45.2 + 45.2 + 103, of 45.2 + 26.6 + 400.
    assert rates[0] == ["100%", "41%", "0%", "0%"]
    assert rates[1][2] == "200%"  # both greens


def test_a_black_picture_scores_without_nans():
    black = Master("black", "black", torch.zeros(3, 4, 4), sdr=torch.zeros(3, 4, 4))
    (score,) = evaluate(Corpus((black,)), {"direct": Settings(model="bt2408")}, [])
    assert (score.psnr, score.clipped_psnr) == (100, None)


def test_the_90th_percentile_is_over_pictures():
    codes = picture(0.5).repeat(1, 4, 4)
    tints = [torch.tensor([1 + 0.5 * (n > 7), 1, 1]).view(3, 1, 1) for n in range(11)]
    pairs = tuple(Master(str(n), str(n), direct_mapping(codes) * tint, sdr=codes) for n, tint in enumerate(tints))
    (score,) = evaluate(Corpus(pairs), {"direct": Settings(model="bt2408", raw=True)}, [])
    assert score.delta_e_p90 == pytest.approx(score.delta_e * 11 / 3, rel=1e-3)


def test_each_degradation_can_be_given_its_own_origin(tmp_path, capfd):
    write_pixels(tmp_path / "barn.exr", 9 * (0.8 * scenery(48, 64)[:1] + 0.2 * scenery(48, 64)) ** 4, "half")
    arguments = ["evaluate", str(tmp_path), "--model", "lsn", "bt2408", "--method", "reinhard", "hable", "--json"]
    means = []
    for origin in ("generic", "named"):
        assert main([*arguments, "--origin", origin]) == 0
        means.append([row["delta_e"] for row in json.loads(capfd.readouterr().out) if row["sdr"] == "mean"])
    assert means[1][0] < 0.6 * means[0][0] and means[1][1] == means[0][1]


def test_a_matched_look_keeps_its_one_curve_beside_a_model_that_takes_origins(tmp_path):
    write_pixels(tmp_path / "barn.exr", 9 * scenery(48, 64) ** 4, "half")
    network = starting_network("lsn")
    save_checkpoint(Checkpoint(network.with_look(network.model().curve_table, 1.0)), look := tmp_path / "a.safetensors")
    assert main(["evaluate", str(tmp_path), "--model", "lsn", str(look), "--method", "hable", "--origin", "named"]) == 0


def test_each_formula_wins_on_the_degradation_it_inverts(tmp_path, capfd):
    for seed, name in enumerate(("barn.exr", "cave.exr", "dune.hdr.exr")):
        write_pixels(tmp_path / name, 3 * scenery(48, 64, seed)[:1].repeat(3, 1, 1) ** 3, "half")
    write_pixels(tmp_path / "dune.sdr.png", scenery(48, 64, 2)[:1].repeat(3, 1, 1))
    arguments = ["evaluate", str(tmp_path), "--model", "aces", "bt2446a", "--method", "ocio2", "--method", "bt2446a"]
    assert main([*arguments, "--json"]) == 0
    scores = {(row["sdr"], row["model"]): row for row in json.loads(capfd.readouterr().out)}
    assert scores["ocio2", "aces"]["psnr"] > scores["ocio2", "bt2446a"]["psnr"]
    assert scores["bt2446a", "bt2446a"]["psnr"] > scores["bt2446a", "aces"]["psnr"]
    assert [scores[row, "aces"]["pictures"] for row in ("ocio2", "mean", "pairs")] == [2, 4, 1]
    assert main(arguments) == 0
    assert f"{scores['pairs', 'aces']['psnr']:.2f}" in capfd.readouterr().out
