"""The shots to bake, and the one look that stands for all the frames of each."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from statistics import median

import torch

from nitlift.media.frame import Note
from nitlift.media.frame_source import Source
from nitlift.pipeline.analysis import Analysis, analyse_shots
from nitlift.pipeline.converter import Converter, Look
from nitlift.pipeline.looks import Looks
from nitlift.pipeline.settings import Settings
from nitlift.pipeline.shots import ShotFile
from nitlift.render.frame_range import spread
from nitlift.render.sources.source_codes import SourceReader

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

    analyses = analyse_shots(settings, SourceReader(source), numbers, cuts, after_frame)
    return [ShotToBake(analysis.frames, settings, partial(look, analysis)) for analysis in analyses]


def stored_shots(
    settings: Settings, source: Source, numbers: range, file: ShotFile, after_frame: Callable[[int], None], note: Note
) -> list[ShotToBake]:
    """Those of a shot file."""
    reader = SourceReader(source)
    by_quality = {
        quality: Looks.of_source(Converter(replace(settings, quality=quality)), reader, file, note)
        for quality in {settings.quality, "draft"}
    }

    def look(number: int, converter: Converter) -> Look:
        return by_quality[converter.settings.quality].look(number)

    looks, shots = by_quality[settings.quality], []
    for shot in file.shots_within(range(numbers[0] + looks.shift, numbers[-1] + looks.shift + 1)):
        frames = range(
            max(shot.frames.start - looks.shift, numbers.start), min(shot.frames.stop - looks.shift, numbers.stop)
        )
        looks.check_picture(frames[0], partial(next, reader.read(frames[:1])))
        shots.append(ShotToBake(frames, looks.trimmed(frames[0]).settings, look))
        after_frame(frames[-1])
    return shots
