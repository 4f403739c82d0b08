"""`nitlift.convert_files` and `nitlift.degrade_files`: from files to files."""

import os
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

from nitlift.colour.ocio import hdr_space
from nitlift.media.file_options import FileOptions
from nitlift.media.frame import Source
from nitlift.pipeline.degrader import Degrader, JpegStage
from nitlift.pipeline.inverter import is_inverse, refuse_inverse_options
from nitlift.pipeline.settings import Settings
from nitlift.render.conversion import Conversion
from nitlift.render.frame_loop import Observer, Progress, Result, render
from nitlift.render.renderers.degrading import check_is_hdr, degradation
from nitlift.render.renderers.inverting import Inverting
from nitlift.render.sinks.leftovers import overwriting
from nitlift.render.sinks.planning import plan_outputs
from nitlift.render.sinks.sink import ClipOutput, Delivery, check_outputs
from nitlift.render.sources.inputs import open_job_inputs
from nitlift.render.sources.source_codes import Stage

__all__ = ["Observer", "Progress", "Result", "convert_files", "degrade_files"]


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
    resume: bool = False,
    progress: Progress | None = None,
    observer: Observer | None = None,
    **options: Any,
) -> Result:
    """Convert a still, clip, sequence or folder, as `nitlift convert` does.

    The other keywords are the fields of `nitlift.Settings` and of `FileOptions`. Raises `nitlift.Error`.
    """
    job = Conversion(
        source,
        output,
        frames=frames,
        matte=matte,
        shots=shots,
        input_space=input_space,
        output_space=output_space,
        codec=codec,
        rate=rate,
        overwrite=overwrite,
        **options,
    )
    job.run(job.outputs, resume=resume, progress=progress, observer=observer)
    job.result.raise_failures()
    return job.result


def degrade_files(
    source: str | Path,
    output: str | Path,
    *,
    method: str | Path,
    jpeg: int | None = None,
    shots: str | Path | None = None,
    matte: str | Path | None = None,
    frames: str | range | None = None,
    input_space: str | None = None,
    codec: str | None = None,
    rate: Fraction | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
    **options: Any,
) -> Result:
    """Turn an HDR still, clip, sequence or folder into SDR, as `nitlift degrade` does.

    `method` and `jpeg` are those of `nitlift.degrade`. The method "inverse" takes the conversion's `shots`, `matte` and
    settings, and the others only `device`. The rest are the fields of `FileOptions`. Raises `nitlift.Error`.
    """
    file_options = FileOptions.take(options)
    settings = Settings(**options)
    result, delivery = Result(), Delivery(None, None, codec and codec.lower(), rate, overwrite, options=file_options)
    space = hdr_space(input_space, reading=True) if input_space else None
    inputs = open_job_inputs(source, output, frames, space, result.note, is_one_source=bool(shots), prefer_hdr=True)
    outputs = plan_outputs(inputs, os.fspath(output), delivery, result.note)
    stage_for: Callable[[Source, range], Stage]
    if is_inverse(method):
        inverting = Inverting(settings, inputs, shots, matte, JpegStage(jpeg), result.note)
        stage_for, sources = inverting.stage, [*inputs.sources, *inverting.other_sources]
    else:
        refuse_inverse_options(settings, shots=shots, matte=matte)
        is_lossy = isinstance(outputs[0], ClipOutput) and outputs[0].codec.ringing_pq > 0
        degrader = Degrader(method, jpeg, settings.device)
        stage_for, sources = partial(degradation, degrader, is_lossy=is_lossy), inputs.sources
    check_outputs(outputs, sources, overwrite=overwrite)
    result.failures += inputs.failures

    def checked_stage(source: Source, numbers: range) -> Stage:
        check_is_hdr(source, numbers, result.note)  # before any folder is made
        return stage_for(source, numbers)

    with overwriting(outputs, inputs, result):
        render(outputs, checked_stage, result, progress, goes_on=len(inputs.sources) > 1)
    result.raise_failures()
    return result
