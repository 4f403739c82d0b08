"""Settling a job's origin: from its option, its shot file, or its whole source."""

from collections.abc import Iterator
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path

from torch import Tensor

from nitlift.errors import InputError
from nitlift.media.frame import Note
from nitlift.media.frame_source import Source
from nitlift.models.origins import AUTO, origin_name
from nitlift.pipeline.finding import SAMPLED_FRAMES, Finding, find_origin
from nitlift.pipeline.settings import Settings
from nitlift.pipeline.shots import ShotFile
from nitlift.render.frame_range import spread
from nitlift.render.sources.source_codes import SourceReader


def with_origin(settings: Settings, sources: list[Source], shots: ShotFile | None, note: Note) -> Settings:
    """The same settings, with an origin that is not `auto`."""
    origin = shots.origin_for(settings.origin) if shots else settings.origin
    if origin_name(origin) == AUTO:
        finding = find_in_sources(settings.model, sources)
        note(f"the origin was found to be {finding}")
        origin = finding.origin
    return replace(settings, origin=origin)


def find_in_sources(model: str | Path, sources: list[Source]) -> Finding:
    """They are one programme. All of it counts, whichever frames a job renders, so that its parts agree."""
    chosen = [sources[index] for index in spread(range(len(sources)), SAMPLED_FRAMES)]

    def pictures() -> Iterator[Tensor]:
        for source in chosen:
            # A bad photo in a folder is named when its turn comes.
            with suppress(InputError) if len(sources) > 1 else nullcontext():
                yield from SourceReader(source).read(evenly(source.numbers, SAMPLED_FRAMES // len(chosen)))

    return find_origin(model, pictures())


def evenly(numbers: range, most: int = SAMPLED_FRAMES) -> range:
    step = -(-len(numbers) // most)
    return numbers[step // 2 :: step]
