"""Training every network of a plan, each in a folder from which it resumes, and then scoring them."""

import gc
import json
from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from nitlift.backends.devices import select_device
from nitlift.errors import InputError
from nitlift.files import atomic_write, check_destinations
from nitlift.models.catalogue import LEARNED, load_model
from nitlift.models.degradations import find_degradation
from nitlift.models.training.corpus import Corpus, Master
from nitlift.models.training.experiments.results import REAL, Results, markdown
from nitlift.models.training.experiments.schedule import Run, Schedule
from nitlift.models.training.experiments.scores import hdr_scores, own_tmqi, pairs_of, sdr_scores
from nitlift.models.training.loop import Step
from nitlift.models.training.trainer import RunFiles, train
from nitlift.tonemap.degrade import DEGRADATIONS

RESULTS_VERSION = 1
_CURVES_TO_TRAIN_ON = ("hable", "reinhard")


def run_experiments(
    corpus: Corpus,
    out: Path,
    plan: Schedule,
    *,
    fold: tuple[int, int] | None = None,
    device: str = "auto",
    overwrite: bool = False,
    on_step: Callable[[str, int, int], None] = lambda run, number, steps: None,
) -> str:
    """Writes and returns the tables. No run sees a scene with a pair, and the pairs of `fold` are not scored."""
    scored, unpaired = _scored_pairs(corpus, fold), _without_paired_scenes(corpus)
    tables_path, results_path = out / "tables.md", out / "results.json"
    check_destinations([tables_path, results_path], [], overwrite or RunFiles.of(out / LEARNED).state.exists())

    def trained(name: str, run: Run) -> Path:
        def report(step: Step) -> None:
            on_step(name, step.number, run.recipe.steps)

        gc.collect()  # the last run's sampler is a cycle, and holds hundreds of megabytes
        folder, seed = out / name, run.seed
        return train(
            unpaired,
            folder,
            run.recipe,
            seed=seed,
            device=device,
            tensorboard=False,
            overwrite=overwrite,
            on_step=report,
        )

    learned = trained(LEARNED, Run(plan.synthesis))
    ablations = {name: trained(f"ablation/{name}", run) for name, run in plan.ablations().items()}
    networks = {
        sdr: {name: trained(f"{name}/{sdr}", run) for name, run in plan.reconstructions(method).items()}
        for sdr, method in {**{name: name for name in _CURVES_TO_TRAIN_ON}, LEARNED: str(learned.resolve())}.items()
    }

    sdr_pairs, hdr_pairs = (pairs_of(scored, side) for side in (plan.sizes.sdr_side_pixels, plan.sizes.hdr_side_pixels))
    has_ocio, place = find_spec("PyOpenColorIO"), select_device(device)
    methods = {name: method for name, method in DEGRADATIONS.items() if has_ocio or not method.needs_ocio}
    methods[LEARNED] = find_degradation(learned)
    results = Results(
        [picture.name for picture in scored],
        {name: sdr_scores(method.to_sdr, sdr_pairs) for name, method in methods.items()} | {REAL: own_tmqi(sdr_pairs)},
        {
            sdr: {name: hdr_scores(load_model(path, device=place), hdr_pairs, place) for name, path in paths.items()}
            for sdr, paths in networks.items()
        },
        {name: sdr_scores(find_degradation(path).to_sdr, sdr_pairs) for name, path in ablations.items()},
    )
    tables, record = markdown(results), json.dumps({"format": RESULTS_VERSION, **results._asdict()}, indent=1)
    for path, text in ((results_path, record), (tables_path, tables)):
        with atomic_write(path) as scratch:
            scratch.write_text(text, "utf-8")
    return tables


def _scored_pairs(corpus: Corpus, fold: tuple[int, int] | None) -> list[Master]:
    tuned_on = corpus.fold(*fold) if fold else []
    pairs = [picture for picture in corpus.pictures if picture.sdr is not None and picture.scene not in tuned_on]
    if not pairs:
        raise InputError("the experiments are scored on real pairs, such as pier.hdr.exr and pier.sdr.png; found none")
    return pairs


def _without_paired_scenes(corpus: Corpus) -> Corpus:
    unpaired = corpus.where(lambda picture: picture.train_ok and picture.scene not in corpus.paired_scenes)
    if not unpaired.pictures:
        raise InputError("the experiments train on HDR of scenes without pairs; found none")
    return replace(unpaired, real_sdr=tuple(p for p in corpus.real_sdr if p.scene not in corpus.paired_scenes))
