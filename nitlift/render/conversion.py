"""A conversion of files, opened and checked."""

import os
from contextlib import nullcontext
from fractions import Fraction
from functools import cache
from pathlib import Path
from typing import Any

from nitlift.colour.ocio import hdr_space, sdr_space
from nitlift.colour.primaries import BT2020
from nitlift.colour.transfer import PQ_PEAK_NITS
from nitlift.errors import InputError
from nitlift.files import Folder
from nitlift.media.clips.decoding.index import ClipIndex
from nitlift.media.file_options import FileOptions
from nitlift.media.frame import Mastering, Source
from nitlift.pipeline.converter import Converter
from nitlift.pipeline.looks import Looks
from nitlift.pipeline.settings import Settings
from nitlift.pipeline.shots import ShotFile, read_shot_file
from nitlift.pipeline.timeline import reach_frames
from nitlift.render.frame_loop import Observer, Progress, Result, frame_count, render
from nitlift.render.sinks.leftovers import overwriting
from nitlift.render.sinks.planning import plan_outputs
from nitlift.render.sinks.provenance import Provenance
from nitlift.render.sinks.sink import ClipOutput, Delivery, Output, check_outputs
from nitlift.render.sinks.still_sink import unfinished
from nitlift.render.sources.inputs import is_tiny, open_job_inputs
from nitlift.render.sources.job_origin import with_origin
from nitlift.render.sources.matte import Matte
from nitlift.render.sources.source_codes import CodeReader, Stage, UpConversion, check_levels_are_sdr
from nitlift.render.threads import on_one_thread
from nitlift.steps.finish import GAMUTS


class Conversion:
    """`convert_files` in two steps: making one opens and checks everything, and writes nothing."""

    def __init__(
        self,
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
        index: ClipIndex | None = None,
        **options: Any,
    ) -> None:
        file_options = FileOptions.take(options)
        settings = Settings(**options)
        if settings.raw and matte:
            raise InputError("--matte is part of the finish stage, which --raw skips")
        if settings.graphics and not matte:
            raise InputError("--graphics is the level of what --matte holds, and there is no matte")
        self.result, self._checks_levels = Result(), input_space is None
        note = self.result.note
        space = sdr_space(input_space) if input_space else None
        self.inputs = open_job_inputs(source, output, frames, space, note, index, is_one_source=bool(shots))
        self.result.failures += self.inputs.failures
        self._matte = Matte(Path(matte), note) if matte else None
        self.shots = read_shot_file(Path(shots)) if shots else None
        if self.shots and len(self.inputs.sources) > 1:
            raise InputError(f"--shots is for one still, clip or sequence, and {source} holds separate stills")
        if self.shots:
            self.shots.check(settings)
        if output_space and not settings.raw:
            settings = settings.within_reach(hdr_space(output_space).transfer, note)
        self.settings = settings = with_origin(settings, self.inputs.sources, self.shots, note)
        gamut, peak = (BT2020, PQ_PEAK_NITS) if settings.raw else (GAMUTS[settings.gamut], settings.peak)
        self.provenance = Provenance(settings, input_space, self._matte, self.shots)
        self.delivery = Delivery(
            Mastering(gamut, peak),
            output_space,
            codec and codec.lower(),
            rate,
            overwrite,
            self.provenance,
            file_options,
        )
        self.outputs = plan_outputs(self.inputs, os.fspath(output), self.delivery, note)

    @property
    def sources(self) -> list[Source]:
        """All that is read."""
        return [*self.inputs.sources, *([self._matte.source] if self._matte else [])]

    def check_source(self, source: Source) -> None:
        if self._checks_levels:
            check_levels_are_sdr(source)

    def run(
        self,
        outputs: list[Output],
        *,
        resume: bool,
        progress: Progress | None = None,
        observer: Observer | None = None,
        analysis: ShotFile | None = None,
    ) -> None:
        """`outputs` are `self.outputs`, or parts of them. `analysis` holds the looks that would be found anyway."""
        is_whole = outputs is self.outputs
        with overwriting(outputs, self.inputs, self.result) if is_whole else nullcontext():
            failed = self._run(outputs, resume, progress, observer, self.shots or analysis)
        for output in outputs if is_whole else ():
            if output.written and output.source not in failed:
                output.finish(self.result.note)

    def _run(
        self,
        outputs: list[Output],
        resume: bool,
        progress: Progress | None,
        observer: Observer | None,
        shots: ShotFile | None,
    ) -> list[Source]:
        """Returns the sources that failed."""
        folder_of = cache(Folder)
        left = [output for output in (unfinished(outputs, folder_of) if resume else outputs) if output.written]
        check_outputs(left, self.sources, overwrite=resume or self.delivery.overwrite)
        self.result.skipped_frames += frame_count(outputs) - frame_count(left)
        if not left:
            return []
        folders = {output.folder: folder_of(output.folder) for output in left}
        converter = Converter(self.settings)
        looks: dict[int, Looks] = {}
        # Beside a long-GOP encoder, decoding twice costs little, and memory is short.
        is_quick = not (isinstance(left[0], ClipOutput) and left[0].codec.rate_control)

        def stage_for(source: Source, numbers: range) -> Stage:
            if id(source) not in looks:  # the runs of one source share what is known of its shots
                read = CodeReader(source, reach_frames(converter.model)[1] if is_quick else 0, thins=True)
                if self._checks_levels:
                    read.check_levels_are_sdr()
                looks.clear()
                span = range(numbers[0], left[-1].cadence.needed(left[-1].written)[-1] + 1)
                looks[id(source)] = Looks.of_source(converter, source.numbers, read, shots, self.result.note)
                looks[id(source)].check_trims(span)
                if not shots:  # before the render starts to read, so that a large still is not in memory twice
                    looks[id(source)].look(numbers[0])
            return UpConversion(converter, looks[id(source)], self._matte, source, numbers)

        def starts_shot(source: Source, number: int) -> bool:
            return looks[id(source)].starts_shot(number)

        is_slight = self.settings.quality == "draft" and is_tiny(left[0].source)
        with on_one_thread() if is_slight else nullcontext():
            goes_on = len(self.inputs.sources) > 1
            failed = render(left, stage_for, self.result, progress, observer, goes_on=goes_on, starts_shot=starts_shot)
        for place, folder in folders.items():
            folder.sweep(path for output in left if output.folder == place for path in output.paths)
        return failed
