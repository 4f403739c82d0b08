"""`nitlift convert --report`: the report, gathered while the frames are made."""

from pathlib import Path
from typing import Any

from torch import Tensor

from nitlift.colour.hdr import HdrSpace
from nitlift.files import check_destinations
from nitlift.media.clips import ClipSource
from nitlift.media.frame import Frame, Source
from nitlift.media.stills import StillSource
from nitlift.render.conversion import Conversion
from nitlift.render.frame_range import runs_of
from nitlift.render.inputs import files_of
from nitlift.render.job import Progress, Result
from nitlift.render.outputs import ClipOutput, Output
from nitlift.report.footage import Footage, Picture, Run
from nitlift.report.inspection import Findings, Inspector
from nitlift.report.job import Report, check_page_name, inspect_files
from nitlift.report.page import is_our_page
from nitlift.report.profile import Profile
from nitlift.report.stated import read_stated


def convert_with_report(
    source: str | Path,
    output: str | Path,
    report: Path,
    *,
    resume: bool = False,
    progress: Progress | None = None,
    **keywords: Any,
) -> Result:
    """`convert_files`, and a page that holds the result to the conversion's own peak and gamut.

    If a check fails, the output and the page are kept, and `nitlift.Error` names the checks.
    """
    check_page_name(report)
    job = Conversion(source, output, **keywords)
    read = (path for each in job.sources for path in files_of(each))
    check_destinations([report], read, job.delivery.overwrite or (resume and is_our_page(report)))
    profile = Profile.of_conversion(job.settings)
    inspector = Inspector(profile, is_decoded_clip=False)

    def observe(output: Output, frame: Frame, signal: Tensor) -> None:
        assert frame.space and isinstance(output.space, HdrSpace)
        if frame.number == output.written[0]:
            inspector.start_run()
        inspector.add(Picture.of(frame, signal, output.space), Picture.of(frame, frame.signal, frame.space))

    job.run(job.outputs, resume=resume, progress=progress, observer=None if resume else observe)
    job.result.raise_failures()
    written = Footage(str(output), _written_runs(job))
    original = Footage(
        str(source),
        [(each.cadence.as_written, run) for each in job.outputs for run in runs_of(each.written)],
        prefer_hdr=False,
    )
    stated = read_stated(*written.locate(0), space_was_named=True)
    if resume:  # frames that were skipped can only be read back
        findings = inspect_files(written, original, profile, stated, progress)
    else:
        levels = job.result.light_levels
        findings = Findings(written, original, profile, stated, *inspector.finish(), stated.is_clip, levels)
    outcome = Report.of(findings)
    outcome.write(report)
    outcome.raise_if_failed(report, job.result.notes)
    return job.result


def _written_runs(job: Conversion) -> list[Run]:
    sequences: dict[int, Source] = {}
    runs: list[Run] = []
    for each in job.outputs:
        assert isinstance(each.space, HdrSpace)
        if isinstance(each, ClipOutput):
            runs.append((ClipSource(each.paths[0], job.result.note, each.space), range(len(each.written))))
        else:
            for run in runs_of(each.written):
                stills = StillSource(run, each.path, job.result.note, each.space)
                runs.append((sequences.setdefault(id(each.source), stills), run))
    return runs
