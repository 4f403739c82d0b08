"""What a worker does. Any task may be killed, run twice, or run twice at once: the files' stamps hold all state."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

from nitlift.errors import Error, InputError
from nitlift.files import Folder
from nitlift.media.clips.decoding.saved_index import load_index
from nitlift.media.stamp import is_intact, read_stamp
from nitlift.media.stills import READ_SUFFIXES
from nitlift.models.origins import AUTO, origin_name
from nitlift.pipeline.analysis import analyse_shots
from nitlift.pipeline.shots import Shot, ShotFile, read_shot_file
from nitlift.render.conversion import Conversion
from nitlift.render.farm.plan import Job, Plan
from nitlift.render.job_loop import Progress, Result
from nitlift.render.sinks.clip_sink import CHUNK_NAMES, ClipSink
from nitlift.render.sinks.existing import conflict, is_finished
from nitlift.render.sinks.leftovers import clear_leftovers, replaced_version
from nitlift.render.sinks.provenance import clip_digest
from nitlift.render.sinks.sink import Sink, check_sinks
from nitlift.render.sources.source_codes import SourceReader, check_levels_are_sdr


def plan_job(job: Job, *, prepare: bool = False) -> Plan:
    """Writes nothing, unless it is to `prepare` the work folder as well."""
    work = _open_work(job)
    if job.options.get("input_space") is None:
        check_levels_are_sdr(work.whole.source)
    if origin_name(job.options.get("origin", "")) == AUTO:  # found once, and not by each task
        job = replace(job, options=job.options | {"origin": str(work.conversion.settings.origin)})
    if work.whole.cadence.has_fields and job.options.get("fields") in (None, "auto"):  # likewise
        job = replace(job, options=job.options | {"fields": work.whole.cadence.mode})
    plan = Plan(job, work.whole.numbers, work.whole.job_digest)
    if prepare:
        work.prepare(plan)
    return plan


def run_task(plan: Plan, step: str, index: int, progress: Progress | None = None, *, prepared: bool = False) -> Result:
    if index not in range(plan.task_count(step)):
        raise InputError(f"the {step} step has tasks 0-{plan.task_count(step) - 1}, not {index}")
    work = _open_work(plan.job, progress)
    if work.whole.job_digest != plan.digest:
        raise InputError(
            "this worker's nitlift, checkpoint, origin LUT or OCIO config is not the one that the job was planned with"
        )
    if work.whole.numbers != plan.frames:
        raise InputError(f"{plan.job.source} no longer has the frames that the job was planned for")
    if (step, index) == ("analyse", 0) and not prepared:
        work.prepare(plan)
    try:
        {"analyse": work.analyse, "render": work.render, "join": work.join}[step](plan, index)
    except (Error, OSError):
        # A twin's join takes the work folder away file by file, and this task may have begun to fill it again.
        if not work.has_whole_output(plan):
            raise
        shutil.rmtree(plan.job.work_folder, ignore_errors=True)
    return work.conversion.result


def _open_work(job: Job, progress: Progress | None = None) -> "_Work":
    if job.ocio:
        os.environ["OCIO"] = job.ocio
    else:
        os.environ.pop("OCIO", None)
    source = Path(job.source)
    is_clip = source.is_file() and source.suffix.lower() not in READ_SUFFIXES
    index_path = job.work_folder / f"index.{clip_digest(source)}.npz" if is_clip else None
    index = load_index(index_path) if index_path else None
    options: dict[str, Any] = job.options | {"rate": Fraction(rate) if (rate := job.options.get("rate")) else None}
    conversion = Conversion(source, job.output, index=index, **options)
    if len(conversion.sinks) > 1:
        raise InputError("a farm job takes one source, and --frames as one range")
    kind = _ClipWork if isinstance(conversion.sinks[0], ClipSink) else _Work
    return kind(conversion, job.work_folder, None if index else index_path, progress)


class _Work:
    """For stills, which each task writes under their final names. `new_index` is where to save the source's index."""

    def __init__(self, conversion: Conversion, folder: Path, new_index: Path | None, progress: Progress | None) -> None:
        self.conversion, self.whole, self._replaced_path = conversion, conversion.sinks[0], folder / "replaced.txt"
        self._folder, self._new_index, self._progress = folder, new_index, progress

    def prepare(self, plan: Plan) -> None:
        """Refuse an output of other settings before any work, and make the work folder if there is work."""
        if self._is_finished(plan):
            shutil.rmtree(self._folder, ignore_errors=True)
            return
        self._folder.mkdir(parents=True, exist_ok=True)
        if self.whole.delivery.overwrite and self.conversion.inputs.wanted is None and not self._replaced_path.exists():
            self._replaced_path.write_text(replaced_version(self.whole) or "")
        if self._new_index:
            self.whole.source.save_index(self._new_index)

    def analyse(self, plan: Plan, piece: int) -> None:
        """It only saves time: a chunk that finds no analysis makes the same looks for itself."""
        settings, source = self.conversion.settings, self.whole.source
        parts = (self.whole.chunk(plan.chunk(index), self._folder) for index in plan.chunks_of(piece))
        if self.conversion.inputs.shots or settings.raw or self.is_joined(plan):
            return
        if all(path.exists() for part in parts for path in part.paths) or self._stored_analysis(plan, piece):
            return
        path, frames = self._analysis_path(plan, piece), self._piece_frames(plan, piece)

        def after_frame(number: int) -> None:
            if self._progress:
                self._progress(number - frames.start + 1, len(frames))

        found = list(analyse_shots(settings, SourceReader(source), frames, None, after_frame, with_draft=False))
        shots = [Shot(analysis.frames) for analysis in found]
        ShotFile.of(path, settings, source.numbers, shots, found).write()

    def render(self, plan: Plan, index: int) -> None:
        part = self.whole.chunk(plan.chunk(index), self._folder)
        if self.is_joined(plan):
            self.conversion.result.skipped_frames += len(part.written)
            return
        analysis = self._stored_analysis(plan, plan.piece_of(index))
        self.conversion.run([part], resume=True, progress=self._progress, analysis=analysis)

    def join(self, plan: Plan, index: int) -> None:
        self._join(self.whole.chunk(plan.chunk(index), self._folder) for index in range(plan.task_count("render")))
        self.whole.finish(self.conversion.result.note)
        shutil.rmtree(self._folder, ignore_errors=True)

    def is_joined(self, plan: Plan) -> bool:
        """Quick, and so no proof: `prepare` and `join` check every byte."""
        return False

    def has_whole_output(self, plan: Plan) -> bool:
        return False

    def _is_finished(self, plan: Plan) -> bool:
        """Refuses earlier work of other settings. Only its own task can tell that a chunk of stills is finished."""
        whole = self.whole
        starts = (whole.cadence.span(plan.chunk(index)).start for index in range(plan.task_count("render")))
        if (first := next((n for n in starts if n in whole.written and whole.path(n).exists()), None)) is not None:
            is_finished(whole.path(first), whole.stamp_of([first]), overwrite=whole.delivery.overwrite)
        return False

    def _join(self, parts: Iterator[Sink]) -> None:
        if missing := next((path for part in parts for path in part.paths if not path.exists()), None):
            raise Error(f"{missing} is missing; run the job again")
        if self.whole.delivery.overwrite:
            version = self._replaced_path.read_text() if self._replaced_path.exists() else None
            clear_leftovers(self.whole, version, self.conversion.result.note)

    def _analysis_path(self, plan: Plan, piece: int) -> Path:
        made_from = self.conversion.provenance.quick_digest(self.whole.source, self._piece_frames(plan, piece))
        return self._folder / f"analysis.{plan.digest}.{made_from}.json"

    def _stored_analysis(self, plan: Plan, piece: int) -> ShotFile | None:
        with suppress(InputError):  # absent or damaged
            return read_shot_file(self._analysis_path(plan, piece))
        return None

    def _piece_frames(self, plan: Plan, piece: int) -> range:
        chunks, cadence = plan.chunks_of(piece), self.whole.cadence
        own = range(plan.chunk(chunks[0])[0], plan.chunk(chunks[-1])[-1] + 1)
        return cadence.needed(cadence.span(own)) if cadence.span(own) else own


class _ClipWork(_Work):
    """Each chunk is encoded into the work folder, and the join makes the clip of them."""

    whole: ClipSink

    def _is_finished(self, plan: Plan) -> bool:
        check_sinks([self.whole], self.conversion.inputs.all_sources, overwrite=True)
        if self.whole.is_finished():
            return True
        for chunk in () if self.whole.delivery.overwrite else self._folder.glob(CHUNK_NAMES):
            if (found := read_stamp(chunk)) and found.job != plan.digest and is_intact(chunk):
                raise conflict(chunk, found, plan.digest)
        return False

    def is_joined(self, plan: Plan) -> bool:
        return not self._folder.exists() and self._is_stamped(plan)

    def has_whole_output(self, plan: Plan) -> bool:
        return self._is_stamped(plan) and self.whole.is_finished()

    def _is_stamped(self, plan: Plan) -> bool:
        found = read_stamp(self.whole.file) if self.whole.file.is_file() else None
        return found is not None and found.job == plan.digest

    def _join(self, parts: Iterator[Sink]) -> None:
        whole, result = self.whole, self.conversion.result
        if whole.is_finished():
            return
        chunks, folder = [part for part in parts if part.written], Folder(whole.folder)
        check_sinks([whole], self.conversion.inputs.all_sources, overwrite=True)
        self.conversion.run(chunks, resume=True, progress=self._progress)  # redoes any that was damaged since
        result.skipped_frames = 0
        whole.join(chunks, result.note)
        result.light_levels = whole.light_levels
        folder.sweep(whole.paths)
