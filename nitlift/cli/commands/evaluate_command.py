"""`nitlift evaluate`."""

import argparse
import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nitlift.cli.options import add_data_options, add_settings
from nitlift.cli.output import progress_bar, say
from nitlift.errors import InputError

if TYPE_CHECKING:
    from nitlift.models.training.evaluate import Score

_METHODS = ["ocio2", "bt2446c", "clip", "bt2446a", "reinhard", "hable"]
_FOOTNOTES = (
    "* Unscaled. The rest is after matching each picture's median luminance.",
    "FHLP to EWG are recovery rates, the result over the reference. ALL and ASL are shifts from the reference.",
)


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data", metavar="DATA", type=Path, help="a folder of HDR stills, clips or pairs; or of labelled photographs"
    )
    many: dict[str, Any] = {"metavar": "NAME|FILE", "nargs": "+", "action": "extend"}
    parser.add_argument(
        "--model", dest="models", **many, help="the models to score (default: all of `nitlift models list`)"
    )
    parser.add_argument(
        "--method", dest="methods", **many, help=f"the degradations to score them on (default: {' '.join(_METHODS)})"
    )
    parser.add_argument(
        "--split", choices=("train", "validation", "test"), help="only those scenes, as train splits them"
    )
    add_data_options(parser, fold_help="only the pairs that train leaves out with the same option")
    parser.add_argument(
        "--json", dest="as_json", action="store_true", help="print a JSON list of rows, in place of the table"
    )
    add_settings(parser, leave_out="model")
    parser.epilog = "With --origin named, each degradation is given its own name as the origin."


def run(
    data: Path,
    models: list[str] | None,
    methods: list[str] | None,
    split: str | None,
    fold: tuple[int, int] | None,
    scene_referred: bool,
    as_json: bool,
    **options: Any,
) -> None:
    from nitlift.models.catalogue import descriptions, load_model
    from nitlift.models.degradations import find_degradation
    from nitlift.models.training.evaluate import evaluate, lit_share_lines, lit_shares
    from nitlift.models.training.reading import read_pictures
    from nitlift.pipeline.settings import Settings

    settings = {model: Settings(model=model, **options) for model in models or descriptions()}
    # The others are there to be compared with, so they keep their one curve.
    others = [model for model in settings if not load_model(model).takes_origins]
    if len(others) < len(settings):
        settings |= {model: replace(settings[model], origin=Settings.origin) for model in others}
    degradations = [find_degradation(name) for name in dict.fromkeys(methods or _METHODS)]
    with progress_bar("pictures") as progress:
        corpus = read_pictures(data, say, for_training=False, scene_referred=scene_referred)
        corpus = corpus.split(split) if split else corpus
        if fold:
            scenes = corpus.fold(*fold)
            corpus = corpus.where(lambda picture: picture.scene in scenes and picture.sdr is not None)
        if corpus.is_empty:
            raise InputError(f"{data} has no scene in the {split} split")
        scores = evaluate(corpus, settings, degradations, progress)
    if not corpus.photographs:
        print(json.dumps([asdict(score) for score in scores], indent=2) if as_json else _table(scores))
    elif as_json:
        rows = ((model, *entry) for model in settings for entry in lit_shares(corpus, settings[model]).items())
        print(json.dumps([{"model": m, "kind": kind, "points": n, "lit": lit} for m, kind, (n, lit) in rows], indent=2))
    else:
        print(*lit_share_lines(corpus, settings), sep="\n")


def _table(scores: list["Score"]) -> str:
    def cell(value: float | None, form: str) -> str:
        return "-" if value is None else format(value, form)

    rows = [["SDR", "model", "n", "ΔE", "ΔE90", "PSNR", "ΔE*", "PSNR*", "clipped"]]
    rows[0] += [*scores[0].recovery, *scores[0].shift]
    for score in scores:
        errors = [score.delta_e, score.delta_e_p90, score.psnr]
        errors += [score.unscaled_delta_e, score.unscaled_psnr]
        rows.append(
            [
                score.sdr,
                score.model,
                str(score.pictures),
                *(cell(value, ".2f") for value in (*errors, score.clipped_psnr)),
            ]
        )
        rows[-1] += [cell(value, ".0%") for value in score.recovery.values()]
        rows[-1] += [cell(value, "+.0%") for value in score.shift.values()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(f"{text:{'<' if index < 2 else '>'}{widths[index]}}" for index, text in enumerate(row))
        for row in rows
    ]
    return "\n".join([*lines, *_FOOTNOTES])
