"""`nitlift.convert_files` and `nitlift.degrade_files`: from files to files."""

import os
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

from nitlift.colour.ocio import hdr_space
from nitlift.media.file_options import FileOptions
from nitlift.pipeline.degrader import Degrader, JpegStage
from nitlift.pipeline.inverter import inverse_converter, is_inverse, refuse_inverse_options
from nitlift.pipeline.settings import Settings
from nitlift.render.conversion import Conversion
from nitlift.render.job_loop import Progress, Result, run_job
from nitlift.render.renderers.down_conversion import DegradingRenderer, InverseRenderer, check_is_hdr
from nitlift.render.renderers.renderer import Renderer
from nitlift.render.sinks.leftovers import overwriting
from nitlift.render.sinks.planning import plan_sinks
from nitlift.render.sinks.sink import Delivery, Sink, check_sinks
from nitlift.render.sources.inputs import open_job_inputs


def convert_files(
    source: str | Path, output: str | Path, *, resume: bool = False, progress: Progress | None = None, **options: Any
) -> Result:
    """Convert a still, clip, sequence or folder, as `nitlift convert` does. Raises `nitlift.Error`.

    The other keywords are that command's options: `frames`, `matte`, `shots`, `input_space`, `output_space`, `codec`,
    `rate`, `overwrite`, and the fields of `nitlift.Settings` and of `FileOptions`.
    """
    job = Conversion(source, output, **options)
    job.run(job.sinks, resume=resume, progress=progress)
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
    if not is_inverse(method):
        refuse_inverse_options(settings, shots=shots, matte=matte)
    inputs = open_job_inputs(source, output, frames, space, result.note, matte=matte, shots=shots, prefer_hdr=True)
    sinks = plan_sinks(inputs, os.fspath(output), delivery, result.note)
    new_renderer: Callable[[Sink], Renderer]
    if is_inverse(method):
        origin = inputs.shots.origin_for(settings.origin) if inputs.shots else settings.origin
        converter = inverse_converter(replace(settings, origin=origin))
        new_renderer = partial(InverseRenderer, converter, JpegStage(jpeg), inputs, result.note)
    else:
        new_renderer = partial(DegradingRenderer, Degrader(method, jpeg, settings.device))
    check_sinks(sinks, inputs.all_sources, overwrite=overwrite)
    result.failures += inputs.failures

    def renderer_for(sink: Sink) -> Renderer:
        check_is_hdr(sink.source, sink.needed, result.note)  # before any folder is made
        return new_renderer(sink)

    with overwriting(sinks, result, has_all_frames=inputs.wanted is None):
        run_job(sinks, renderer_for, result, progress, continue_on_error=len(inputs.sources) > 1)
    result.raise_failures()
    return result
