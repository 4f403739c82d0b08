"""`nitlift train`: a run and its folder."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from time import monotonic

import safetensors
import safetensors.torch
import torch
from torch import distributed

from nitlift.backends.devices import select_device
from nitlift.errors import InputError
from nitlift.files import atomic_write
from nitlift.models.architectures.registry import ARCHITECTURES, LIGHTS_LSN, PHOTO_PARTS, stored_name
from nitlift.models.catalogue import checkpoint_path
from nitlift.models.checkpoint import Checkpoint, load_checkpoint, save_checkpoint
from nitlift.models.degradations import is_learned
from nitlift.models.training.corpus import Corpus
from nitlift.models.training.loop import Step, Trainer
from nitlift.models.training.objectives.base import Objective, branch_runner
from nitlift.models.training.recipe import ROUND_TRIP, Recipe, load_recipe
from nitlift.pipeline.analysis import model_digest

STATE_VERSION = "1"
_SAVE_SECONDS = 60
_SAVES_PER_RUN = 20

Log = Callable[[str, float, int], None]


@dataclass(frozen=True)
class RunFiles:
    checkpoint: Path
    folder: Path

    @classmethod
    def of(cls, out: Path) -> "RunFiles":
        """OUT is a folder, or a checkpoint's name with the folder beside it."""
        if out.suffix.lower() == ".safetensors":
            return cls(out, out.with_suffix(".run"))
        return cls(out / "model.safetensors", out)

    @property
    def state(self) -> Path:
        return self.folder / "state.safetensors"


def is_first_process() -> bool:
    return os.environ.get("RANK", "0") == "0"


def recipe_for(architecture: str | None, name: str | None, init: str | None, stages: str | None) -> Recipe:
    """What the options of `nitlift train` ask for. A checkpoint to start from has its own architecture."""
    architecture = architecture and stored_name(architecture)
    own = _trained_as(load_checkpoint(checkpoint_path(init))) if init else None
    if own and architecture not in (None, own):
        raise InputError(f"{init} has the architecture {own}, not {architecture}")
    architecture = own or architecture
    recipe = load_recipe(name or (ARCHITECTURES[architecture].recipe if architecture in ARCHITECTURES else "default"))
    recipe = recipe.only([stage.strip() for stage in stages.split(",")]) if stages else recipe
    return recipe.for_architecture(architecture or recipe.architecture)


def _trained_as(checkpoint: Checkpoint) -> str:
    name = checkpoint.network.architecture
    return name if ARCHITECTURES[name].parts else LIGHTS_LSN


def train(
    corpus: Corpus,
    out: Path,
    recipe: Recipe,
    *,
    init: str | Path | None = None,
    fold: tuple[int, int] | None = None,
    seed: int = 0,
    device: str = "auto",
    mixed_precision: bool | None = None,
    compile: bool = False,
    tensorboard: bool = True,
    overwrite: bool = False,
    on_step: Callable[[Step], None] | None = None,
) -> Path:
    """Train, or carry on the same run from where it stopped, and return the checkpoint's path."""
    files = RunFiles.of(out)
    training, validation = _split(corpus, fold)
    init_path = checkpoint_path(init) if init else None
    if init_path and files.checkpoint.exists() and init_path.samefile(files.checkpoint):
        raise InputError(f"{files.checkpoint} is also the checkpoint to start from; choose another output")
    given = load_checkpoint(init_path) if init_path else None
    recipe = recipe.for_architecture(_trained_as(given) if given else recipe.architecture)
    for stage in recipe.stages:
        if not (training.photographs if stage.trains in PHOTO_PARTS else training.pictures):
            needed = "a folder of photographs with a labels.csv" if stage.trains in PHOTO_PARTS else "HDR pictures"
            raise InputError(f"the stage {stage.name} learns from {needed}, and the data has none to train on")
    kind: type[Objective] = resolve_name(ARCHITECTURES[recipe.architecture].objective)
    start = kind.start(recipe, given, seed)
    if any(stage.adversarial_weight or stage.prior == ROUND_TRIP for stage in recipe.stages) and not training.real_sdr:
        raise InputError("the recipe needs real SDR, of scenes that are neither paired nor held out: give --sdr")
    learned = [model_digest(name) for name in recipe.synthesis.degradations if is_learned(name)]
    with _processes(device) as (place, process_count), _without_denormals():
        mixed = place.type == "cuda" if mixed_precision is None else mixed_precision
        network, run_branch = start.network.to(place).train(), branch_runner(mixed, compile)
        objective = kind(network, recipe.synthesis, place, run_branch, training.real_sdr, seed)
        trainer = Trainer(objective, recipe, training, validation if tensorboard else Corpus(()), seed)
        identity = _identity(trainer, recipe, training.digest(), seed, process_count, *learned)
        _resume(trainer, files, identity, overwrite)
        if process_count > 1:
            distributed.barrier()  # no process may write before all have read
        # Training on true nits replaces whatever scale the starting weights had.
        checkpoint = Checkpoint(start.network, 1.0, False, _description(recipe, start))
        if is_first_process():
            save = partial(_save, trainer, files, identity, checkpoint)
            save()  # at once, so that an output that cannot be written costs no training
            with _log(files.folder / "logs" if tensorboard else None, trainer.steps_done + 1) as log:
                _run_and_record(trainer, recipe, save, log, on_step)
        else:
            for _ in trainer.run():
                pass
    return files.checkpoint


def _split(corpus: Corpus, fold: tuple[int, int] | None) -> tuple[Corpus, Corpus]:
    held_out = corpus.fold(*fold) if fold else []
    training = corpus.split("train").where(lambda picture: picture.scene not in held_out)
    validation = corpus.split("validation")
    if training.is_empty:  # too few scenes to spare any
        training, validation = corpus.where(lambda p: p.scene not in held_out), Corpus(())
    if training.is_empty:
        raise InputError("no pictures are left to train on")
    kept_apart = {p.scene for p in corpus.pictures} - {p.scene for p in training.pictures} | {*corpus.paired_scenes}
    return replace(training, real_sdr=tuple(p for p in corpus.real_sdr if p.scene not in kept_apart)), validation


def _run_and_record(
    trainer: Trainer, recipe: Recipe, save: Callable[[], None], log: Log, on_step: Callable[[Step], None] | None
) -> None:
    saved_at, interval = monotonic(), max(1, recipe.steps // _SAVES_PER_RUN)
    for step in trainer.run():
        log(f"{step.stage.name}/training loss", step.loss, step.number)
        is_milestone = step.ends_stage or step.number % interval == 0
        if is_milestone and (loss := trainer.validation_loss(step.stage)) is not None:
            log(f"{step.stage.name}/validation loss", loss, step.number)
        if (is_milestone or monotonic() - saved_at > _SAVE_SECONDS) and trainer.is_sound(step.stage):
            save()
            saved_at = monotonic()
        if on_step:
            on_step(step)


def _save(trainer: Trainer, files: RunFiles, identity: str, checkpoint: Checkpoint) -> None:
    with atomic_write(files.state) as scratch:
        scratch.write_bytes(safetensors.torch.save(trainer.state(), {"format": STATE_VERSION, "run": identity}))
    save_checkpoint(checkpoint, files.checkpoint)


@contextmanager
def _log(folder: Path | None, first_step: int) -> Iterator[Log]:
    if folder is None:
        yield lambda *_: None
        return
    from tensorboardX import SummaryWriter  # only here: a bare GPU machine may lack it

    with closing(SummaryWriter(str(folder), purge_step=first_step)) as writer:
        yield writer.add_scalar


def _resume(trainer: Trainer, files: RunFiles, identity: str, overwrite: bool) -> None:
    if overwrite:
        return
    if not files.state.exists():
        if files.checkpoint.exists():
            raise InputError(f"{files.checkpoint} exists; pass --overwrite to replace it")
        return
    try:
        with safetensors.safe_open(files.state, "pt") as file:
            record = file.metadata() or {}
        if record["format"] != STATE_VERSION:
            raise InputError(f"{files.state} has state format {record['format']}; upgrade nitlift to read it")
        if record["run"] != identity:
            raise InputError(f"{files.folder} holds a run with other data or options; pass --overwrite to replace it")
        trainer.restore(safetensors.torch.load_file(files.state))
    except (safetensors.SafetensorError, KeyError, RuntimeError) as error:
        raise InputError(
            f"{files.state} is damaged; {files.checkpoint} is untouched, and a new run can start from it with --init"
        ) from error


def _identity(trainer: Trainer, *settings: object) -> str:
    """All that decides a run's weights, those it starts from included."""
    return hashlib.sha256(repr(settings).encode() + safetensors.torch.save(trainer.state())).hexdigest()


def _description(recipe: Recipe, start: Checkpoint) -> str:
    stages = ", ".join(f"{stage.name} ({stage.steps} steps)" for stage in recipe.stages)
    origin = f" From: {start.description}" if start.description else ""
    return f"{ARCHITECTURES[recipe.architecture].label}, trained by nitlift: {stages}.{origin}"


@contextmanager
def _without_denormals() -> Iterator[None]:
    """The gradients of saturated gates are full of them, and a CPU is slow on each."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@contextmanager
def _processes(device: str) -> Iterator[tuple[torch.device, int]]:
    """This process's device, and how many `torchrun` started."""
    place = torch.device(select_device(device))
    if place.type == "cuda":
        place = torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")))
        torch.cuda.set_device(place)
        torch.backends.cudnn.deterministic = True
    if "WORLD_SIZE" not in os.environ:
        yield place, 1
        return
    distributed.init_process_group("nccl" if place.type == "cuda" else "gloo")
    try:
        yield place, distributed.get_world_size()
    finally:
        distributed.destroy_process_group()
