"""What `nitlift train` ends with: the new checkpoint beside the one that it started from, or the default."""

from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

from nitlift.models.training.baked_transforms import look_up
from nitlift.models.training.corpus import Corpus, reduced, reduced_codes
from nitlift.models.training.evaluate import lit_share_lines, reference_nits
from nitlift.models.training.recipe import Recipe
from nitlift.models.training.trainer import RunFiles
from nitlift.pipeline.before_after import BeforeAfter, before_and_after
from nitlift.pipeline.converter import Converter
from nitlift.pipeline.matching import Pair
from nitlift.pipeline.settings import Settings
from nitlift.tonemap.degrade import DEGRADATIONS
from nitlift.tonemap.jpeg_damage import to_8_bits

_MOST_SCENES = 6
_SIDE_PIXELS = 480
_USUAL_DEGRADATION = "bt2446c"


def review(
    corpus: Corpus, out: Path, recipe: Recipe, init: str | None, fold: tuple[int, int] | None
) -> tuple[str, BeforeAfter]:
    """Which scenes were scored, and the scores. Test scenes are left for `nitlift evaluate`."""
    files, validation = RunFiles.of(out), corpus.split("validation")
    if fold:
        which, scenes = "the fold's scenes", corpus.where(lambda picture: picture.scene in corpus.fold(*fold))
    elif validation.pictures and corpus.split("train").pictures:
        which, scenes = "validation scenes", validation
    else:
        training = corpus.split("train")
        which, scenes = "training scenes, as none was held out", training if training.pictures else corpus
    before, after = (Converter(Settings(model=model, device="cpu")) for model in (init or "lsn", files.checkpoint))
    picture = files.folder / "before-after.png"
    return which, before_and_after(before, after, _pairs(scenes, recipe), picture, match_levels=True)


def review_lights(corpus: Corpus, out: Path, init: str | None) -> Iterator[str]:
    models = init or "lsn", RunFiles.of(out).checkpoint
    return lit_share_lines(corpus.split("validation"), {str(model): Settings(model=model) for model in models})


def _pairs(corpus: Corpus, recipe: Recipe) -> Iterator[Pair]:
    """A real pair has its own SDR. The others take the recipe's fixed degradations in turn."""
    names = (Path(name).name for name in recipe.synthesis.degradations)
    methods = cycle([name for name in names if name in DEGRADATIONS or name in corpus.tables] or [_USUAL_DEGRADATION])
    pictures = list({picture.scene: picture for picture in corpus.pictures}.values())
    for picture in pictures[:: -(-len(pictures) // _MOST_SCENES)]:
        nits = reduced(reference_nits(picture), _SIDE_PIXELS)
        if picture.sdr is not None:
            yield Pair(picture.scene, reduced_codes(picture.sdr.float(), _SIDE_PIXELS), nits)
        else:
            name = next(methods)
            codes = look_up(corpus.tables[name], nits) if name in corpus.tables else DEGRADATIONS[name].to_sdr(nits)
            yield Pair(f"{picture.scene}, {name}", to_8_bits(codes), nits)
