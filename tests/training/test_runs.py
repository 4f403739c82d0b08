"""Whole training runs, on a tiny generated set."""

import math
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import safetensors.torch
import torch
from tensorboardX.proto.event_pb2 import Event

import nitlift
from nitlift.cli.main import main
from nitlift.models.checkpoint import load_checkpoint
from nitlift.models.training import trainer
from nitlift.models.training.recipe import load_recipe
from tests.support import scenery

NITLIFT = [sys.executable, "-m", "nitlift"]


def command(data, out, recipe, *options):
    return ["train", str(data), str(out), "--recipe", str(recipe), *map(str, options)]


def weights(folder):
    return load_checkpoint(folder / "model.safetensors").network.state_dict()


@pytest.fixture(scope="module")
def unbroken(data, recipe, tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    run = subprocess.run([*NITLIFT, *command(data, out, recipe)], check=True, capture_output=True, text=True)
    return out, run.stdout


def test_the_loss_falls_and_the_result_converts(unbroken):
    out, printed = unbroken
    losses = [float(loss) for loss in re.findall(r"stage origins: loss (\S+)", printed)]
    assert losses[-1] < 0.5 * math.log(8)  # half that of a blind guess among the origins
    nits = nitlift.convert(torch.linspace(0, 1, 64).expand(3, 8, -1).permute(1, 2, 0), model=out / "model.safetensors")
    assert nits[0, 0].max() < 0.005 < nits[0, 20].min() < nits[0, 40].min() < nits[0, 60].min()
    assert weights(out)["curve.white_nits"] == 300


def test_each_step_is_logged_for_tensorboard(unbroken):
    (log,) = (unbroken[0] / "logs").iterdir()
    content, steps = log.read_bytes(), []
    while content:  # a record is its length, a checksum, the event and a checksum
        length = int.from_bytes(content[:8], "little")
        event, content = Event.FromString(content[12 : 12 + length]), content[16 + length :]
        steps += [event.step for value in event.summary.value if "training" in value.tag]
    assert steps == list(range(1, 81))


def test_a_run_killed_in_each_of_three_stages_resumes_to_the_same_weights(data, recipe, unbroken, tmp_path):
    for last_line in ("step 12/", "step 36/", "step 56/"):
        with subprocess.Popen([*NITLIFT, *command(data, tmp_path, recipe)], stdout=subprocess.PIPE, text=True) as job:
            assert any(line.startswith(last_line) for line in job.stdout)
            job.kill()
        assert 0 < safetensors.torch.load_file(tmp_path / "state.safetensors")["steps_done"] < 80
    resumed = subprocess.run([*NITLIFT, *command(data, tmp_path, recipe)], check=True, capture_output=True, text=True)
    assert "stage mid" not in resumed.stdout
    torch.testing.assert_close(weights(tmp_path), weights(unbroken[0]), atol=0, rtol=0)


def test_two_torchrun_processes_train_one_model(data, recipe, tmp_path):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={port}", "-m", "nitlift"]
    arguments = command(data, tmp_path / "two", recipe, "--steps", 20)
    run = subprocess.run([*torchrun, *arguments], check=True, capture_output=True, text=True, timeout=240)
    assert run.stdout.count("wrote") == 1
    losses = [float(loss) for loss in re.findall(r"stage origins: loss (\S+)", run.stdout)]
    assert losses[-1] < losses[0]
    # The first process alone draws the same examples, so only the second's gradients can make them differ.
    assert main(command(data, tmp_path / "one", recipe, "--steps", 20)) == 0
    one, two = (weights(tmp_path / name)["origins.hidden2.weight"] for name in ("one", "two"))
    assert (one - two).abs().max() > 1e-3


def test_a_pack_trains_alike_without_the_media_libraries(data, recipe, unbroken, tmp_path):
    assert main(command(data, tmp_path / "pack", recipe, "--pack")) == 0
    without = "import sys; sys.modules.update(dict.fromkeys(['av', 'OpenImageIO', 'PyOpenColorIO', 'tensorboardX']))"
    program = f"{without}; from nitlift.cli.main import main; sys.exit(main())"
    arguments = command(tmp_path / "pack", tmp_path / "run", recipe, "--no-tensorboard")
    subprocess.run([sys.executable, "-c", program, *arguments], check=True, capture_output=True)
    torch.testing.assert_close(weights(tmp_path / "run"), weights(unbroken[0]), atol=0, rtol=0)


def test_fine_tuning_changes_only_the_stage_asked_for(data, recipe, unbroken, tmp_path):
    start = unbroken[0] / "model.safetensors"
    assert main(command(data, tmp_path / "look.safetensors", recipe, "--init", start, "--stages", "origins")) == 0
    before, after = (load_checkpoint(path).network.state_dict() for path in (start, tmp_path / "look.safetensors"))
    assert {name.split(".")[0] for name in before if not torch.equal(before[name], after[name])} == {"origins"}


@pytest.mark.parametrize("name", ["default", "paper"])
def test_the_bundled_recipes_run(name, data, tmp_path):
    from nitlift.models.training import recipe as recipes

    text = (recipes._BUNDLED / f"{name}.toml").read_text().replace("patch_pixels = 600", "patch_pixels = 32")
    (tmp_path / "small.toml").write_text(text)
    precision = "--mixed-precision" if name == "paper" else "--no-mixed-precision"  # bfloat16 is slow on most CPUs
    assert main(command(data, tmp_path / "run", tmp_path / "small.toml", "--steps", 4, precision)) == 0
    path = tmp_path / "run" / "model.safetensors"
    assert nitlift.convert(scenery(8, 8).permute(1, 2, 0), model=path).shape == (8, 8, 3)


def test_a_diverged_loss_keeps_the_last_good_checkpoint(data, recipe, unbroken, tmp_path, capfd):
    (tmp_path / "wild.toml").write_text(recipe.read_text().replace("learning_rate = 4e-3", "learning_rate = 1e9"))
    assert main(command(data, tmp_path / "run", tmp_path / "wild.toml")) == 1
    assert "diverged" in capfd.readouterr().err
    kept, good = weights(tmp_path / "run"), weights(unbroken[0])
    torch.testing.assert_close(kept["curve.shares"], good["curve.shares"])
    assert kept["origins.output.weight"].abs().max() < 1


@pytest.mark.parametrize(
    ("damage", "options", "cause"),
    [
        ("state.safetensors", [], "is damaged"),
        (None, ["--seed", "1"], "other data or options"),
        (None, ["--init", __file__], "other than weights"),
        (None, ["--init", "{run}/model.safetensors", "--overwrite"], "also the checkpoint to start from"),
        (None, ["--arch", "lsn-origin"], "no longer trained"),
        (None, ["--stages", "all"], "no stage 'all'"),
        (None, ["--fold", "2/5"], "no fold 2/5"),
    ],
)
def test_a_refused_run_loses_nothing(damage, options, cause, data, recipe, unbroken, tmp_path, capfd):
    run = shutil.copytree(unbroken[0], tmp_path / "run")
    if damage:
        (run / damage).write_bytes((run / damage).read_bytes()[:5000])
    assert main(command(data, run, recipe, *(option.format(run=run) for option in options))) == 2
    error = capfd.readouterr().err
    assert cause in error
    assert error.count("\n") == 1
    assert (run / "model.safetensors").read_bytes() == (unbroken[0] / "model.safetensors").read_bytes()


@pytest.mark.parametrize("name", ["lsn-published", "lsn"])
def test_the_published_architecture_has_two_names_and_is_stored_under_one(name, tmp_path):
    whole = (Path(trainer.__file__).with_name("recipes") / "whole.toml").read_text()
    (tmp_path / "own.toml").write_text(f'architecture = "{name}"\n{whole}')
    by_option, by_file = trainer.recipe_for(name, None, None, None), load_recipe(tmp_path / "own.toml")
    assert by_option == by_file and by_file.architecture == "lsn"
