"""`nitlift.convert_files`: from files to files."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from fractions import Fraction
from pathlib import Path
from typing import Any

from torch import Tensor

from nitlift.colour.ocio import sdr_space
from nitlift.colour.primaries import BT2020
from nitlift.colour.transfer import PQ_PEAK_NITS
from nitlift.errors import InputError
from nitlift.files import check_destinations
from nitlift.media.frame import Frame, LightLevels, Mastering, Note
from nitlift.pipeline.converter import Converter, Look
from nitlift.pipeline.finish import GAMUTS
from nitlift.pipeline.settings import Settings
from nitlift.pipeline.timeline import Timeline
from nitlift.render.frame_range import parse_frames
from nitlift.render.inputs import check_levels_are_sdr, open_sources, sdr_codes, select_frames
from nitlift.render.matte import Matte
from nitlift.render.outputs import Delivery, Output, plan_output
from nitlift.render.overlap import read_ahead, write_behind

Progress = Callable[[int, int], None]
"""Told the frames done and the frames in all."""


@dataclass
class Result:
    frames: int = 0
    repaired_pixels: int = 0
    """Pixels that were NaN or infinite."""
    light_levels: LightLevels | None = None
    """MaxCLL and MaxFALL, for a PQ clip."""
    notes: list[str] = field(default_factory=list)
    """What was dropped or changed on the way."""


def convert_files(
    source: str | Path,
    output: str | Path,
    *,
    frames: str | range | None = None,
    matte: str | Path | None = None,
    input_space: str | None = None,
    output_space: str | None = None,
    codec: str | None = None,
    rate: Fraction | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
    **options: Any,
) -> Result:
    """Convert a still, clip, sequence or folder, as `nitlift convert` does.

    The other keywords are the fields of `nitlift.Settings`. Raises `nitlift.Error`.
    """
    settings = Settings(**options)
    if settings.raw and matte:
        raise InputError("--matte is part of the finish stage, which --raw skips")
    if rate is not None and rate <= 0:
        raise InputError(f"the rate must be above 0, not {rate}")
    notes: dict[str, None] = {}
    note: Note = notes.setdefault
    wanted = parse_frames(frames) if isinstance(frames, str) else frames
    sources = open_sources(Path(source), note, sdr_space(input_space) if input_space else None, wanted)
    if wanted is not None and len(sources) > 1:
        raise InputError(f"--frames is for a clip or a sequence, and {source} holds separate stills")
    held = Matte(Path(matte), note) if matte else None

    mastering = Mastering(BT2020, PQ_PEAK_NITS) if settings.raw else Mastering(GAMUTS[settings.gamut], settings.peak)
    delivery = Delivery(mastering, output_space, codec and codec.lower(), rate)
    outputs = [
        plan_output(
            one,
            select_frames(Path(source), one, wanted),
            os.fspath(output),
            delivery,
            one_of_many=len(sources) > 1,
        )
        for one in sources
    ]
    written = [path for one in outputs for path in one.paths]
    if len(sources) > 1 and (twice := [path for path, uses in Counter(written).items() if uses > 1]):
        raise InputError(f"two stills in {source} would both be written to {twice[0]}")
    read = [path for one in (*sources, *([held.source] if held else [])) for path in one.paths]
    check_destinations(written, read, overwrite)

    result, converter = Result(), Converter(settings)
    total = sum(len(one.numbers) for one in outputs)

    def count(repaired_pixels: int) -> None:
        result.frames += 1
        result.repaired_pixels += repaired_pixels
        if progress:
            progress(result.frames, total)

    for one in outputs:
        if input_space is None:
            check_levels_are_sdr(one.source, next(one.source.read(one.source.numbers[:1])))
        _render(converter, one, held, note, count)
        result.light_levels = one.light_levels
    result.notes = list(notes)
    return result


def _render(
    converter: Converter, output: Output, matte: Matte | None, note: Note, count: Callable[[int], None]
) -> None:
    source = output.source

    def read_codes(numbers: range) -> Iterator[Tensor]:
        return (sdr_codes(source, frame, frame.signal)[0] for frame in source.read(numbers))

    def convert(frame: Frame, look: Look, held: Tensor | None) -> tuple[Frame, int]:
        views, repaired = zip(
            *(sdr_codes(source, frame, view) for view in (frame.signal, *frame.other_views)), strict=True
        )
        signal, *others = (output.space.encode(converter.render(codes, look, held)) for codes in views)
        return replace(frame, signal=signal, other_views=tuple(others)), sum(repaired)

    timeline = Timeline(converter, source.numbers, read_codes)
    matte_frames = matte.frames(source, output.numbers) if matte else iter(())
    with (
        output.open(note) as write,
        write_behind(write) as submit,
        read_ahead(source.read(output.numbers)) as frames,
    ):
        for frame in frames:
            held = matte.plane(next(matte_frames), frame) if matte else None
            converted, repaired = convert(frame, timeline.look(frame.number), held)
            submit(converted)
            count(repaired)
