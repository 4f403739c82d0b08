"""`nitlift.convert_files` and `nitlift.degrade_files`: from files to files."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

from torch import Tensor

from nitlift.colour.ocio import hdr_space, sdr_space
from nitlift.colour.primaries import BT2020
from nitlift.colour.transfer import PQ_PEAK_NITS
from nitlift.errors import InputError
from nitlift.kernels.transfer import fastest
from nitlift.media.frame import Frame, LightLevels, Mastering, Source
from nitlift.pipeline.converter import Converter
from nitlift.pipeline.finish import GAMUTS
from nitlift.pipeline.repair import repair
from nitlift.pipeline.settings import Settings
from nitlift.pipeline.shots import read_shot_file
from nitlift.render.heap import release_freed_memory
from nitlift.render.inputs import open_inputs
from nitlift.render.matte import Matte
from nitlift.render.outputs import Delivery, Output, plan_outputs
from nitlift.render.overlap import read_ahead, write_behind
from nitlift.render.stages import Stage, degradation, up_conversion
from nitlift.tonemap.degrade import degrader

Progress = Callable[[int, int], None]
"""Told the frames done and the frames in all."""
Observer = Callable[[Output, Frame, Tensor], None]
"""Shown each source frame, and the signal that is written for it, in the output's space."""


@dataclass
class Result:
    frames: int = 0
    repaired_pixels: int = 0
    """Pixels that were NaN or infinite."""
    light_levels: LightLevels | None = None
    """MaxCLL and MaxFALL, for a PQ clip."""
    notes: list[str] = field(default_factory=list)
    """What was dropped or changed on the way."""

    def note(self, line: str) -> None:
        if line not in self.notes:
            self.notes.append(line)


def convert_files(
    source: str | Path,
    output: str | Path,
    *,
    frames: str | range | None = None,
    matte: str | Path | None = None,
    shots: str | Path | None = None,
    input_space: str | None = None,
    output_space: str | None = None,
    codec: str | None = None,
    rate: Fraction | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
    observer: Observer | None = None,
    **options: Any,
) -> Result:
    """Convert a still, clip, sequence or folder, as `nitlift convert` does.

    The other keywords are the fields of `nitlift.Settings`. Raises `nitlift.Error`.
    """
    settings = Settings(**options)
    if settings.raw and matte:
        raise InputError("--matte is part of the finish stage, which --raw skips")
    mastering = Mastering(BT2020, PQ_PEAK_NITS) if settings.raw else Mastering(GAMUTS[settings.gamut], settings.peak)
    result, delivery = Result(), Delivery(mastering, output_space, codec and codec.lower(), rate, overwrite)
    inputs = open_inputs(source, frames, sdr_space(input_space) if input_space else None, result.note)
    held = Matte(Path(matte), result.note) if matte else None
    shot_file = read_shot_file(Path(shots)) if shots else None
    if shot_file and len(inputs.sources) > 1:
        raise InputError(f"--shots is for one still, clip or sequence, and {source} holds separate stills")
    outputs = plan_outputs(inputs, os.fspath(output), delivery, also_read=held.source.paths if held else [])
    stage_for = partial(
        up_conversion, Converter(settings), held, check_levels=input_space is None, shots=shot_file, note=result.note
    )
    _render(outputs, stage_for, result, progress, observer)
    return result


def degrade_files(
    source: str | Path,
    output: str | Path,
    *,
    method: str | Path,
    jpeg: int | None = None,
    frames: str | range | None = None,
    input_space: str | None = None,
    codec: str | None = None,
    rate: Fraction | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Result:
    """Turn an HDR still, clip, sequence or folder into SDR, as `nitlift degrade` does.

    `method` and `jpeg` are those of `nitlift.degrade`. Raises `nitlift.Error`.
    """
    to_sdr = degrader(method, jpeg)
    result, delivery = Result(), Delivery(None, None, codec and codec.lower(), rate, overwrite)
    inputs = open_inputs(source, frames, hdr_space(input_space, reading=True) if input_space else None, result.note)
    outputs = plan_outputs(inputs, os.fspath(output), delivery)
    _render(outputs, partial(degradation, to_sdr), result, progress)
    return result


def _render(
    outputs: list[Output],
    stage_for: Callable[[Source, range], Stage],
    result: Result,
    progress: Progress | None,
    observer: Observer | None = None,
) -> None:
    total = sum(len(output.numbers) for output in outputs)
    for output in outputs:
        stage = stage_for(output.source, output.numbers)
        with (
            output.open(result.note) as write,
            write_behind(write) as submit,
            read_ahead(output.source.read(output.numbers)) as frames,
        ):
            for frame in frames:
                views, repaired = zip(*map(repair, (frame.signal, *frame.other_views)), strict=True)
                signal, *others = map(fastest(output.space.encode), stage(frame, list(views)))
                if observer:
                    observer(output, frame, signal)
                submit(replace(frame, signal=signal, other_views=tuple(others)))
                release_freed_memory()
                result.frames += 1
                result.repaired_pixels += sum(repaired)
                if progress:
                    progress(result.frames, total)
        result.light_levels = output.light_levels
