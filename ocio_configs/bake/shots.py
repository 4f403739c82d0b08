"""The shots to bake, and the one look that stands for all the frames of each."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from statistics import median

import torch

from nitlift.errors import InputError
from nitlift.media.frame import Source
from nitlift.pipeline.analysis import Analysis, analyse_shots
from nitlift.pipeline.converter import Converter, Look
from nitlift.pipeline.settings import Settings
from nitlift.pipeline.shots import ShotFile
from nitlift.render.frame_range import spread
from nitlift.render.stages import code_reader, shot_file_shift

_SAMPLED_LOOKS = 32


@dataclass(frozen=True)
class ShotToBake:
    frames: range
    settings: Settings
    """With the shot's trims."""
    look: Callable[[int, Converter], Look]
    """That which `convert` gives a frame."""

    def typical_look(self, converter: Converter) -> Look:
        looks = [self.look(number, converter) for number in spread(self.frames, _SAMPLED_LOOKS)]
        context = {key: torch.stack([look.context[key] for look in looks]).mean(0) for key in looks[0].context}
        return Look(context, median(look.lift for look in looks))


def found_shots(
    settings: Settings, source: Source, numbers: range, cuts: Collection[int] | None, after_frame: Callable[[int], None]
) -> list[ShotToBake]:
    """`cuts`, if given, stand in for those that would be found."""

    def look(analysis: Analysis, number: int, converter: Converter) -> Look:
        return analysis.look(number, converter.settings.quality)

    analyses = analyse_shots(settings, source.numbers, code_reader(source), numbers, cuts, after_frame)
    return [ShotToBake(analysis.frames, settings, partial(look, analysis)) for analysis in analyses]


def stored_shots(
    settings: Settings, source: Source, numbers: range, file: ShotFile, after_frame: Callable[[int], None]
) -> list[ShotToBake]:
    """Those of a shot file. Where it lacks their looks, as after an edit of its cuts, these are found now."""
    file.check(settings)
    shift, shots = shot_file_shift(file, source), []
    first = numbers.start
    while first < numbers.stop:
        frames = range(first, min(file.shot_at(first + shift).frames.stop - shift, numbers.stop))
        if not file.shows(first + shift, next(code_reader(source)(frames[:1]))):
            raise InputError(f"frame {first} is not the picture that {file.path} was made from")
        trimmed = file.settings(first + shift, settings)
        if file.lacks_look(first + shift, settings):
            shots += found_shots(trimmed, source, frames, [cut - shift for cut in file.cuts], after_frame)
        else:
            shots.append(ShotToBake(frames, trimmed, lambda number, converter: file.look(number + shift, converter)))
            after_frame(frames[-1])
        first = frames.stop
    return shots
