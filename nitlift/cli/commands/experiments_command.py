"""`nitlift experiments`."""

import argparse
from pathlib import Path
from typing import Any

from nitlift.cli.commands.train_command import add_run_options, read_data
from nitlift.cli.options import add_data_options
from nitlift.cli.output import progress_bar, say


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", type=Path, help="a folder of HDR footage and real pairs, or a pack")
    parser.add_argument("out", metavar="OUT", type=Path, help="a folder for the checkpoints and the tables")
    parser.add_argument(
        "--size",
        metavar="NAME|FILE",
        default="small",
        help="the size of the experiments: small (the default), full for a GPU, or a TOML file",
    )
    add_run_options(parser)
    add_data_options(parser, fold_help="leave this fold of the pairs unscored, as the one that was tuned on")


def run(data: Path, out: Path, size: str, sdr: list[Path] | None, scene_referred: bool, **options: Any) -> None:
    from nitlift.models.training.experiments.runner import run_experiments
    from nitlift.models.training.experiments.schedule import load_plan

    plan = load_plan(size)
    corpus = read_data(data, sdr, plan.synthesis, scene_referred, for_training=False)
    with progress_bar("steps") as progress:

        def on_step(name: str, number: int, steps: int) -> None:
            progress(number, steps)
            if number == steps:
                say(f"trained {out / name}")

        tables = run_experiments(corpus, out, plan, on_step=on_step, **options)
    print(tables, end="")
