"""`nitlift train`."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nitlift.cli.options import add_data_options
from nitlift.cli.output import progress_bar, say

if TYPE_CHECKING:
    from nitlift.models.training.corpus import Corpus
    from nitlift.models.training.recipe import Recipe

_LINES_PER_RUN = 20
_ARCHITECTURES = "lsn-lights, lsn-published, agcm, csrnet, spatial-lut, jsinet, or synthesis to make SDR"


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data",
        metavar="DATA",
        type=Path,
        help="a folder of HDR stills, clips or pairs; one of labelled photographs; or a pack",
    )
    parser.add_argument("out", metavar="OUT", type=Path, help="a folder, or NAME.safetensors")
    add_run_options(parser)
    add_data_options(parser, fold_help="leave this fold of the pairs out, to cross-validate")
    parser.add_argument(
        "--arch", metavar="NAME", type=str.lower, help=f"the network: {_ARCHITECTURES} (default: the recipe's)"
    )
    parser.add_argument(
        "--recipe",
        metavar="NAME|FILE",
        help="default, lights, paper, whole, synthesis, learned or a TOML file; default: by --arch",
    )
    parser.add_argument("--stages", metavar="A,B", help="only these stages of the recipe")
    parser.add_argument("--steps", metavar="N", type=int, help="shorten or lengthen the recipe to this many steps")
    parser.add_argument("--init", metavar="NAME|FILE", help="fine-tune this checkpoint, such as lsn")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the random numbers (default: 0)")
    parser.add_argument(
        "--mixed-precision",
        action=argparse.BooleanOptionalAction,
        help="train in bfloat16, which is the default on a GPU",
    )
    parser.add_argument("--compile", action="store_true", help="use torch.compile: a slow start, then quicker steps")
    parser.add_argument("--no-tensorboard", dest="tensorboard", action="store_false", help="write no TensorBoard log")
    parser.add_argument("--pack", action="store_true", help="do not train: write the data to OUT as one file")


def add_run_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--sdr",
        metavar="PATH",
        type=Path,
        nargs="+",
        action="extend",
        help="folders or files of real SDR, for the synthesis network to imitate",
    )
    parser.add_argument(
        "--device", choices=("auto", "cpu", "cuda"), default="auto", help="where to train (default: auto)"
    )
    parser.add_argument("--overwrite", action="store_true", help="start afresh, replacing what OUT holds")


def run(
    data: Path,
    out: Path,
    arch: str | None,
    recipe: str | None,
    sdr: list[Path] | None,
    stages: str | None,
    steps: int | None,
    scene_referred: bool,
    pack: bool,
    **options: Any,
) -> None:
    from nitlift.files import check_destinations
    from nitlift.models.training.loop import Step
    from nitlift.models.training.trainer import is_first_process, recipe_for, train

    plan = recipe_for(arch, recipe, options["init"], stages)
    plan = plan if steps is None else plan.lasting(steps)
    corpus = read_data(data, sdr, plan, scene_referred, for_training=True)
    if pack:
        check_destinations([out], [data, *(sdr or ())], options["overwrite"])
        corpus.save(out)
        print(f"packed {len(corpus.pictures) + len(corpus.photographs)} pictures into {out}")
        return

    losses: list[float] = []
    with progress_bar("steps") as progress:

        def on_step(step: Step) -> None:
            progress(step.number, plan.steps)
            losses.append(step.loss)
            if step.ends_stage or step.number % max(1, plan.steps // _LINES_PER_RUN) == 0:
                mean = sum(losses) / len(losses)
                print(f"step {step.number}/{plan.steps}, stage {step.stage.name}: loss {mean:.5f}", flush=True)
                losses.clear()

        checkpoint = train(corpus, out, plan, on_step=on_step, **options)
    if is_first_process():
        print(f"wrote {checkpoint}", flush=True)
        _review(corpus, out, plan, options["init"], options["fold"])


def _review(corpus: "Corpus", out: Path, plan: "Recipe", init: str | None, fold: tuple[int, int] | None) -> None:
    from nitlift.models.architectures.registry import ARCHITECTURES

    if ARCHITECTURES[plan.architecture].makes_sdr:
        return
    if corpus.photographs:
        from nitlift.models.training.review import review_lights

        print("Of the labelled points in validation photographs:", *review_lights(corpus, out, init), sep="\n")
        return
    try:
        from nitlift.models.training.review import review

        which, comparison = review(corpus, out, plan, init, fold)
    except ImportError as error:  # a pack trains with torch alone
        say(f"there is no before and after picture, as {error.name} is not installed")
        return
    print(f"{init or 'lsn'} before and this checkpoint after, with median luminance matched, on {which}:")
    print(*comparison.lines(), f"see {comparison.picture}", sep="\n")


def read_data(
    data: Path, sdr: list[Path] | None, plan: "Recipe", scene_referred: bool, *, for_training: bool
) -> "Corpus":
    from nitlift.models.training.corpus import Corpus
    from nitlift.models.training.trainer import is_first_process

    if data.is_file() and not sdr:
        return Corpus.load(data)
    from nitlift.models.training.reading import prepared_for, read_pictures, read_real_sdr

    note = say if is_first_process() else (lambda _: None)
    real_sdr = read_real_sdr(sdr, note) if sdr else ()
    if data.is_file():
        return replace(Corpus.load(data), real_sdr=real_sdr)
    with progress_bar("files") as progress:
        corpus = read_pictures(data, note, for_training=for_training, scene_referred=scene_referred, progress=progress)
    return prepared_for(replace(corpus, real_sdr=real_sdr), plan)
