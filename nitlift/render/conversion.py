"""A conversion of files, opened and checked."""

import os
from fractions import Fraction
from functools import cache
from pathlib import Path
from typing import Any

import torch

from nitlift.colour.ocio import hdr_space, sdr_space
from nitlift.colour.primaries import BT2020
from nitlift.colour.transfer import PQ_PEAK_NITS
from nitlift.errors import InputError
from nitlift.files import Folder
from nitlift.media.clips.decoding.index import ClipIndex
from nitlift.media.file_options import FileOptions
from nitlift.media.frame import Mastering
from nitlift.media.frame_source import Source
from nitlift.pipeline.converter import Converter
from nitlift.pipeline.looks import Looks
from nitlift.pipeline.settings import Settings
from nitlift.pipeline.shots import ShotFile
from nitlift.pipeline.timeline import reach_frames
from nitlift.render.job_loop import Progress, Result, run_job
from nitlift.render.overlap import lanes_for
from nitlift.render.renderers.renderer import Renderer
from nitlift.render.renderers.up_conversion import choose_renderer
from nitlift.render.sinks.leftovers import overwriting
from nitlift.render.sinks.planning import plan_sinks
from nitlift.render.sinks.provenance import Provenance
from nitlift.render.sinks.sink import Delivery, Sink, check_sinks, frame_count
from nitlift.render.sinks.still_sink import check_neighbours
from nitlift.render.sources.inputs import open_job_inputs
from nitlift.render.sources.job_origin import with_origin
from nitlift.render.sources.kept_frames import KeptFrames
from nitlift.render.sources.source_codes import SourceReader
from nitlift.render.threads import on_threads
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
        self.inputs = inputs = open_job_inputs(source, output, frames, space, note, index, matte=matte, shots=shots)
        self.result.failures += inputs.failures
        if inputs.shots:
            inputs.shots.check(settings)
        if output_space and not settings.raw:
            settings = settings.within_reach(hdr_space(output_space).transfer, note)
        self.settings = settings = with_origin(settings, inputs.sources, inputs.shots, note)
        gamut, peak = (BT2020, PQ_PEAK_NITS) if settings.raw else (GAMUTS[settings.gamut], settings.peak)
        self.provenance = Provenance(settings, input_space, inputs.matte, inputs.shots)
        mastering, codec = Mastering(gamut, peak), codec and codec.lower()
        self.delivery = Delivery(mastering, output_space, codec, rate, overwrite, self.provenance, file_options)
        self.sinks = plan_sinks(self.inputs, os.fspath(output), self.delivery, note)

    def run(
        self, sinks: list[Sink], *, resume: bool, progress: Progress | None = None, analysis: ShotFile | None = None
    ) -> None:
        """`sinks` are `self.sinks`, or parts of them. `analysis` holds the looks that would be found anyway."""
        whole = sinks if sinks is self.sinks else []
        with overwriting(whole, self.result, has_all_frames=self.inputs.wanted is None):
            failed = self._run(sinks, resume, progress, self.inputs.shots or analysis)
        for sink in whole:
            if sink.written and sink.source not in failed:
                sink.finish(self.result.note)

    def _run(self, sinks: list[Sink], resume: bool, progress: Progress | None, shots: ShotFile | None) -> list[Source]:
        """Returns the sources that failed."""
        folder_of, overwrite = cache(Folder), self.delivery.overwrite
        left = [part for sink in sinks for part in (sink.unfinished() if resume else [sink]) if part.written]
        if resume and not overwrite and sinks[0].pattern and sinks[0].source is sinks[-1].source:
            check_neighbours(sinks, folder_of(sinks[0].folder))
        check_sinks(left, self.inputs.all_sources, overwrite=resume or overwrite)
        self.result.skipped_frames += frame_count(sinks) - frame_count(left)
        if not left:
            return []
        folders = {sink.folder: folder_of(sink.folder) for sink in left}
        failed = self._render(left, progress, shots)
        for place, folder in folders.items():
            folder.sweep(path for sink in left if sink.folder == place for path in sink.paths)
        return failed

    def _render(self, sinks: list[Sink], progress: Progress | None, shots: ShotFile | None) -> list[Source]:
        converter, result, first = Converter(self.settings), self.result, sinks[0]
        decodes_once = not first.source.has_random_access and first.cadence.as_written is first.source
        kept = KeptFrames(reach_frames(converter.model)[1], lanes_for(first.source)) if decodes_once else None
        looks: dict[Source, Looks] = {}

        def renderer_for(sink: Sink) -> Renderer:
            if (source := sink.source) not in looks:  # the runs of one source share what is known of its shots
                reader = SourceReader(source, kept)
                if self._checks_levels:
                    reader.check_levels_are_sdr()
                looks.clear()
                spanned = range(sink.needed[0], sinks[-1].needed[-1] + 1)
                looks[source] = Looks.of_source(converter, reader, shots, result.note, spanned[:: sink.needed.step])
                looks[source].check_trims(spanned)
                if not (shots or source.is_lone_still):  # so that the render finds its first frames kept
                    looks[source].look(sink.needed[0])
            return choose_renderer(sink, looks[source], self.inputs.matte)

        with on_threads(self._own_threads(converter, first)):
            return run_job(sinks, renderer_for, result, progress, kept, continue_on_error=len(self.inputs.sources) > 1)

    def _own_threads(self, converter: Converter, sink: Sink) -> int:
        """A long-GOP encoder has threads of its own, and sets the pace. More frames in work would only take memory."""
        if self.settings.quality == "draft" and sink.source.is_tiny:
            return 1
        waits = converter.has_one_pass and sink.codec and sink.codec.rate_control and not sink.codec.hardware_format
        return -(-torch.get_num_threads() // (2 if waits else 1))
