"""Training the lights from labelled photographs. The pretrained networks download by name, or the tests skip."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from skimage.data import chelsea, coffee

import nitlift
from nitlift.cli.main import main
from nitlift.colour.ictcp import delta_e_itp
from nitlift.models.architectures.lsn_lights.finder import standardised
from nitlift.models.architectures.lsn_lights.mobilenet import MobileNet
from nitlift.models.catalogue import checkpoint_path, load_model
from nitlift.models.checkpoint import load_checkpoint
from nitlift.models.lut_models import colour_probe
from nitlift.models.training.corpus import Corpus
from nitlift.models.training.objectives.lsn_lights import pretrained
from nitlift.models.training.photographs import read_photographs
from nitlift.models.training.recipe import load_recipe
from nitlift.models.training.trainer import train
from tests.pictures import lamp, room, u8
from tests.stored.test_release2 import write_look

RECIPE = """
architecture = "lsn-lights"
[synthesis]
jpeg_share = 0.5
[[stage]]
name = "teacher"
trains = "teacher"
steps = 20
batch = 1
learning_rate = 1e-2
[[stage]]
name = "lights"
trains = "lights"
steps = 2
batch = 1
learning_rate = 1e-3
title_share = 0.8
lamp_share = 0.5
"""
LABELS = "file,x,y,kind\na.jpg,22,21,lamp\na.jpg,60,40,surface\nb.png,5,5,Graphic\nheld.png,22,21,lamp\n"


@cache
def why_no_models():
    try:
        pretrained.load_imagenet_weights(MobileNet())
    except nitlift.Error as error:
        return str(error)


@pytest.fixture
def models():
    if reason := why_no_models():
        pytest.skip(reason)


@pytest.fixture
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "photos").mkdir()
    for name, codes in {"a.jpg": u8(lamp((48, 64))), "b.png": room((40, 40)), "held.png": u8(lamp((48, 64)))}.items():
        Image.fromarray(codes).save(folder / name)
    (folder / "labels.csv").write_text(LABELS)
    (folder / "manifest.csv").write_text("file,train_ok\nheld.png,no\n")
    Path("tiny.toml").write_text(RECIPE)
    return folder


def weights(path):
    return load_checkpoint(Path(path)).network.state_dict()


def test_one_command_trains_the_lights_and_a_stopped_run_resumes_to_the_same_bits(models, photos, capfd):
    assert main(["train", "photos", "whole", "--recipe=tiny.toml", "--init=lsn-v2", "--pack"]) == 0
    corpus = Corpus.load(Path("whole"))
    assert [photograph.name for photograph in corpus.photographs] == ["a.jpg", "b.png"]

    def stop(step):
        if step.number == 21:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(corpus, Path("broken"), load_recipe("tiny.toml"), init="lsn-v2", tensorboard=False, on_step=stop)
    resumed = weights(train(corpus, Path("broken"), load_recipe("tiny.toml"), init="lsn-v2", tensorboard=False))
    assert main(["train", "photos", "run", "--recipe=tiny.toml", "--init=lsn-v2"]) == 0
    torch.testing.assert_close(weights("run/model.safetensors"), resumed, atol=0, rtol=0)

    earlier, bundled = weights(checkpoint_path("lsn-v2")), weights(checkpoint_path("lsn"))
    assert all(torch.equal(value, earlier[name]) for name, value in resumed.items() if not name.startswith("lights."))
    assert not torch.equal(resumed["lights.kinds.weight"], bundled["lights.kinds.weight"])
    assert Path("run/model.safetensors").stat().st_size < 20e6


def test_the_encoder_is_the_published_mobilenet(models):
    """With the published classifier on top, it knows scikit-image's cat and its cup of coffee."""
    pretrained.load_imagenet_weights(encoder := MobileNet().eval())
    published = pretrained.downloaded("timm/mobilenetv3_large_100.ra_in1k")
    pictures = [np.array(Image.fromarray(each).resize((288, 224))) for each in (chelsea(), coffee())]
    maps = encoder(standardised(torch.tensor(np.stack(pictures)).permute(0, 3, 1, 2) / 255))[-1]
    functional, norm = torch.nn.functional, ("running_mean", "running_var", "weight", "bias")
    maps = functional.conv2d(maps, published["blocks.6.0.conv.weight"])
    maps = functional.hardswish(functional.batch_norm(maps, *(published[f"blocks.6.0.bn1.{name}"] for name in norm)))
    maps = functional.conv2d(
        maps.mean((2, 3), keepdim=True), published["conv_head.weight"], published["conv_head.bias"]
    )
    scores = functional.linear(functional.hardswish(maps).flatten(1), *(published[f"classifier.{n}"] for n in norm[2:]))
    cat, cup = scores.argmax(1).tolist()
    assert 281 <= cat <= 285 and cup in (967, 968)  # ImageNet's five cats; espresso and cup


@pytest.mark.parametrize("earlier", ["lsn-v1", "lsn-v2", "look"])
def test_init_takes_the_curve_of_an_earlier_release(earlier, data, recipe, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    earlier = write_look(checkpoint_path("lsn-v2")) if earlier == "look" else earlier
    options = f"--recipe={recipe} --stages=origins --steps=1 --init={earlier}"
    assert main(["train", str(data), "new.safetensors", *options.split()]) == 0
    old, new, codes = load_model(earlier).draft(), load_model("new.safetensors"), colour_probe().clamp_min(0.05)
    assert new.finds_lights
    assert delta_e_itp(new.apply(codes, {}), old.apply(codes, old.analyse(colour_probe()))).max() < 0.05


def test_evaluate_gives_the_share_of_each_kind_that_is_lit(photos, capfd):
    assert main(["evaluate", "photos", "--split=test", "--model", "lsn", "bt2408", "--json"]) == 0
    assert [list(row.values()) for row in json.loads(capfd.readouterr().out)] == [
        ["lsn", "lamp", 1, 1.0],
        ["bt2408", "lamp", 1, 0.0],
    ]


def test_labels_are_read_as_a_spreadsheet_saves_them(photos):
    plain = read_photographs(photos, print, for_training=True).photographs[0].points
    assert torch.allclose(plain, torch.tensor([[22.5 / 64, 21.5 / 48, 0], [60.5 / 64, 40.5 / 48, 4]]))
    (photos / "labels.csv").write_text("Lights\r\n\r\n" + LABELS.replace(",", ";").upper(), "utf-8-sig")
    assert torch.equal(read_photographs(photos, print, for_training=True).photographs[0].points, plain)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("60,40", "64,40", "a.jpg is 64x48"),
        ("60,40", "6.5,40", "line 3: x and y must be whole numbers"),
        ("surface", "shirt", "line 3: kind is 'shirt'"),
        ("b.png", "c.png", "names c.png"),
    ],
)
def test_a_wrong_label_is_named(photos, old, new, cause):
    (photos / "labels.csv").write_text(LABELS.replace(old, new))
    with pytest.raises(nitlift.InputError, match=cause):
        read_photographs(photos, print, for_training=True)


def test_each_recipe_names_the_data_that_it_needs(photos, data, capfd):
    for words, cause in (
        (f"{data} run --recipe=lights", "labels.csv"),
        ("photos run", "HDR pictures"),
        ("photos run --recipe=lights --stages=lights", "teacher"),
    ):
        assert main(["train", *words.split()]) == 2
        assert cause in capfd.readouterr().err and not Path("run").exists()
