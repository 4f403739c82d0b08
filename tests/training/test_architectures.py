"""Each network other than LSN trains, resumes, saves, loads and converts."""

import shutil
from functools import cache

import pytest
import safetensors.torch
import torch
from torch.nn.functional import pad

import nitlift
from nitlift.cli.main import main
from nitlift.models.checkpoint import load_checkpoint
from nitlift.models.training import trainer
from nitlift.models.training.corpus import Corpus, Master, RealSdr, split_of
from nitlift.models.training.objectives.base import new_network
from nitlift.models.training.reading import read_real_sdr
from nitlift.nodes import find_node
from nitlift.pipeline.converter import Converter
from nitlift.pipeline.settings import Settings
from tests.pipeline.test_invariants import assert_holds_for_each_pixel, awkward
from tests.support import read_pixels, scenery, write_pixels

UP = ["agcm", "csrnet", "spatial-lut", "jsinet"]
STAGE = '[[stage]]\nname = "a"\ntrains = "whole"\nsteps = 4\nbatch = 2\nlearning_rate = 1e-4\n'
UP_RECIPE = f"[synthesis]\ndegradations = {{ hable = 1, learned = 1 }}\n{STAGE}patch_pixels = 20"
DOWN_RECIPE = f"[synthesis]\n{STAGE}patch_pixels = 24\nadversarial_weight = 0.01"


@pytest.fixture(scope="module")
def folder(data, tmp_path_factory):
    """Both recipes, real SDR, and a pack of it with the HDR."""
    folder = tmp_path_factory.mktemp("architectures")
    (folder / "up.toml").write_text(UP_RECIPE)
    (folder / "down.toml").write_text(DOWN_RECIPE)
    (folder / "sdr").mkdir()
    write_pixels(folder / "sdr" / "photo.png", scenery(40, 40, 9))
    assert (
        main(["train", str(data), str(folder / "pack"), "--arch", "synthesis", "--pack", "--sdr", f"{folder}/sdr"]) == 0
    )
    return folder


def train(folder, name, out, *options):
    recipe = folder / ("down.toml" if name == "synthesis" else "up.toml")
    arguments = ["train", folder / "pack", out, "--arch", name, "--recipe", recipe, "--no-tensorboard", *options]
    return main(list(map(str, arguments)))


@cache
def trained(folder, name):
    assert train(folder, name, folder / name) == 0
    return folder / name / "model.safetensors"


@pytest.mark.parametrize("name", [*UP, "synthesis"])
def test_every_weight_trains_and_a_stopped_run_resumes_to_the_same_state(name, folder, tmp_path):
    def stop(step):
        if step.number == 2:
            raise KeyboardInterrupt

    start, network = new_network(name, 0).state_dict(), load_checkpoint(trained(folder, name)).network
    assert [key for key, value in network.state_dict().items() if torch.equal(value, start[key])] == []

    recipe = trainer.recipe_for(name, str(folder / ("down.toml" if name == "synthesis" else "up.toml")), None, None)
    with pytest.raises(KeyboardInterrupt):
        trainer.train(Corpus.load(folder / "pack"), tmp_path, recipe, tensorboard=False, on_step=stop)
    assert safetensors.torch.load_file(tmp_path / "state.safetensors")["steps_done"] == 2
    assert train(folder, name, tmp_path) == 0
    resumed, unbroken = (safetensors.torch.load_file(out / "state.safetensors") for out in (tmp_path, folder / name))
    assert [key for key, value in unbroken.items() if not torch.equal(value, resumed[key])] == []


@pytest.mark.parametrize("name", UP)
def test_the_invariants_hold(name, folder):
    options = {"white": 150.0, "peak": 600.0, "gamut": "p3"}
    converter = Converter(Settings(model=trained(folder, name), **options))

    def convert(codes):
        return converter.render(codes, converter.look_of_still(codes))

    assert_holds_for_each_pixel(awkward(21, 30, 0), convert(awkward(21, 30, 0)), options)
    assert convert(pad(0.1 + 0.9 * scenery(12, 20), (0, 0, 4, 4)))[:, :4].max() < 0.005
    assert convert(torch.ones(3, 1, 1)).max() <= 1.15 * 150
    flat = convert(torch.tensor([0.7, 0.4, 0.2]).view(3, 1, 1).repeat(1, 19, 35))
    assert (flat.amax((1, 2)) <= 1.002 * flat.amin((1, 2))).all()


@pytest.mark.parametrize("name", UP)
def test_the_draft_is_a_lut_near_the_full_picture(name, folder):
    codes = scenery(24, 32)
    full, draft = (
        nitlift.convert(codes.permute(1, 2, 0), model=trained(folder, name), quality=quality, raw=True) ** (1 / 2.4)
        for quality in ("full", "draft")
    )
    assert abs(draft - full).mean() < (0.1 if name == "jsinet" else 0.02) * full.mean()  # untrained, it adds grain


def test_the_commands_and_the_node_need_no_code_for_a_network(data, folder, tmp_path, capfd):
    model, source = str(trained(folder, "csrnet")), str(write_pixels(tmp_path / "in.png", scenery(16, 24)))
    assert main(["convert", source, f"{tmp_path}/out.tif", "--model", model]) == 0
    by_node = find_node("org.nitlift.sdrtohdr")(scenery(16, 24), checkpoint=model)
    torch.testing.assert_close(by_node, read_pixels(tmp_path / "out.tif"), atol=1e-4, rtol=0)
    assert main(["bake", source, f"{tmp_path}/look.cube", "--model", model]) == 0
    assert main(["evaluate", str(data), "--model", model, "--method", "learned"]) == 0
    assert "learned" in capfd.readouterr().out


def test_a_synthesis_checkpoint_is_a_degradation_everywhere(data, folder, tmp_path):
    method = str(shutil.copy(trained(folder, "synthesis"), tmp_path / "camera.safetensors"))
    assert main(["degrade", str(data / "cave.tif"), f"{tmp_path}/sdr.png", "--method", method]) == 0
    by_node = find_node("org.nitlift.hdrtosdr")(read_pixels(data / "cave.tif"), checkpoint=method)
    torch.testing.assert_close(by_node, read_pixels(tmp_path / "sdr.png"), atol=0.51 / 255, rtol=0)

    (tmp_path / "own.toml").write_text(UP_RECIPE.replace("hable = 1, learned", '"camera.safetensors"'))
    assert train(folder, "csrnet", tmp_path / "run", "--recipe", tmp_path / "own.toml") == 0
    shutil.copy(trainer.checkpoint_path("learned"), method)
    assert train(folder, "csrnet", tmp_path / "run", "--recipe", tmp_path / "own.toml") == 2  # the data has changed


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("train {pack} {out} --arch unet", "no architecture 'unet'"),
        ("train {pack} {out} --arch agcm --recipe default", "agcm has only whole"),
        ("train {pack} {out} --arch agcm --recipe synthesis", "needs degradations"),
        ("train {pack} {out} --arch synthesis --recipe paper", "takes no degradations"),
        ("train {pack} {out} --arch agcm --init lsn", "has the architecture lsn-lights"),
        ("train {data} {out} --arch synthesis", "give --sdr"),
        ("train {data} {out} --recipe learned", "give --sdr"),
        ("train {data} {out} --arch synthesis --sdr {out}", "does not exist"),
        ("convert {data}/isle.sdr.png {out}.tif --model learned", "makes SDR from HDR"),
        ("degrade {data}/cave.tif {out}.png --method {lsn}", "needs a synthesis checkpoint"),
        ("degrade {data}/cave.tif {out}.png --method absent.safetensors", "no degradation"),
        ("scope learned {out}.png --kind cube", "has no cube"),
    ],
)
def test_a_mistake_gets_one_line(words, cause, data, folder, tmp_path, capfd):
    paths = {"pack": folder / "pack", "data": data, "out": tmp_path / "out", "lsn": trainer.checkpoint_path("lsn")}
    assert main([word.format(**paths) for word in words.split()]) == 2
    error = capfd.readouterr().err
    assert cause in error
    assert error.count("\n") == 1
    assert not list(tmp_path.iterdir())


def test_only_finished_and_permitted_sdr_is_read(tmp_path):
    for name in ("kept.png", "barred.png", "light.exr"):
        write_pixels(tmp_path / name, scenery(8, 8))
    write_pixels(tmp_path / "cutout.png", torch.cat([scenery(8, 8), scenery(8, 8)[:1]]))
    (tmp_path / "manifest.csv").write_text("file,scene_group,train_ok\nkept.png,Pier,yes\nbarred.png,,no\n")
    notes = []
    (kept,) = read_real_sdr([tmp_path], notes.append)
    assert (kept.scene, len(notes)) == ("pier", 3)
    torch.testing.assert_close(kept.codes.float(), scenery(8, 8), atol=1e-3, rtol=0)


def test_labelled_photographs_are_srgb_and_each_is_a_scene(tmp_path):
    for name in ("photo_1.png", "photo_2.png", "photo_3.png"):
        write_pixels(tmp_path / name, torch.full((3, 8, 8), 0.2))
    (tmp_path / "labels.csv").write_text("file,x,y,kind\nphoto_1.png,1,1,sky\n")
    (tmp_path / "manifest.csv").write_text("file,train_ok\nphoto_3.png,no\n")
    pictures = read_real_sdr([tmp_path], pytest.fail)
    assert [picture.scene for picture in pictures] == ["photo_1.png", "photo_2.png"]
    assert float(pictures[0].codes.max()) ** 2.4 == pytest.approx(0.0331, abs=1e-4)  # IEC 61966-2-1, of 0.2


def test_the_critic_sees_no_sdr_of_a_paired_or_held_out_scene():
    codes, scenes = scenery(2, 2), {split_of(name): name for name in "abcdefghijklmnopqrstuvwxyz"}
    pictures = (Master("pair", "pair", codes, sdr=codes), *(Master(name, name, codes) for name in scenes.values()))
    real = tuple(RealSdr(scene, codes) for scene in ("other", "pair", *scenes.values()))
    training, _ = trainer._split(Corpus(pictures, real_sdr=real), None)
    assert len(scenes) == 3
    assert {picture.scene for picture in training.real_sdr} == {"other", scenes["train"]}


def test_a_pair_that_may_not_train_moves_no_other_to_another_fold():
    pairs = [Master(name, name, scenery(2, 2), sdr=scenery(2, 2), train_ok=name != "b") for name in "abcde"]
    evaluated = Corpus(tuple(pairs))
    assert evaluated.where(lambda picture: picture.train_ok).fold(2, 2) == evaluated.fold(2, 2) == ["c", "e"]
    assert evaluated.fold(1, 2) == ["a", "d", "b"]
