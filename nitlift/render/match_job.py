"""`nitlift.match_files`: from graded frames to a look."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

from nitlift.colour.primaries import BT2020, P3_D65, between, transform
from nitlift.errors import InputError
from nitlift.files import check_destinations
from nitlift.media.frame import Note
from nitlift.models.catalogue import checkpoint_path
from nitlift.models.checkpoint import Checkpoint, save_checkpoint
from nitlift.pipeline.before_after import BeforeAfter, before_and_after
from nitlift.pipeline.converter import Converter
from nitlift.pipeline.matching import Pair, matched, starting_network
from nitlift.pipeline.settings import Settings
from nitlift.render.references import read_references

_MOST_SHARE_OUTSIDE = 0.002  # of a reference's pixels: more than this beyond the default display ask for another
_PEAK_STEP_NITS = 1000


@dataclass(frozen=True)
class Match:
    comparison: BeforeAfter
    settings: Settings
    """With the look, and with a peak and gamut that hold the references. The scores are for these."""


def match_files(
    sdr: str | Path,
    hdr: str | Path,
    output: str | Path,
    *,
    model: str | Path = Settings.model,
    frames: str | range | None = None,
    input_space: str | None = None,
    hdr_space: str | None = None,
    overwrite: bool = False,
    note: Note = lambda line: None,
) -> Match:
    """Write a look that takes these SDR frames to their HDR grade, as `nitlift match` does. Raises `nitlift.Error`."""
    path = Path(output)
    if path.suffix.lower() != ".safetensors":
        raise InputError(f"a look's name ends in .safetensors, and {path} does not")
    start = starting_network(model)
    picture = path.with_suffix(".before-after.png")
    check_destinations([path, picture], [checkpoint_path(model)], overwrite)
    pairs, read = read_references(Path(sdr), Path(hdr), frames, input_space, hdr_space, note)
    check_destinations([path, picture], read, overwrite)

    network, settings = matched(start, pairs), _display_for(pairs)
    before, after = Converter(settings, start.model()), Converter(settings, network.model())
    comparison = before_and_after(before, after, pairs, picture)
    description = f"A look matched by nitlift to {len(pairs)} frames of {Path(hdr).name}, from {Path(model).name}."
    save_checkpoint(Checkpoint(network, description=description), path)
    return Match(comparison, replace(settings, model=path))


def _display_for(pairs: list[Pair]) -> Settings:
    def is_wide(pair: Pair) -> bool:
        p3 = transform(between(BT2020, P3_D65), pair.nits)
        return bool((p3.amin(0) < -0.01 * p3.amax(0) - 0.01).float().mean() > _MOST_SHARE_OUTSIDE)

    top_nits = max(float(pair.nits.amax(0).quantile(1 - _MOST_SHARE_OUTSIDE)) for pair in pairs)
    peak = max(Settings.peak, _PEAK_STEP_NITS * math.ceil(top_nits / _PEAK_STEP_NITS - 0.05))
    return Settings(peak=float(peak), gamut="bt2020" if any(map(is_wide, pairs)) else Settings.gamut, device="cpu")
