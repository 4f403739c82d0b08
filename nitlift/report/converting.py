"""`nitlift convert --report`: a conversion, and the report of what it wrote."""

from pathlib import Path
from typing import Any

from nitlift.files import check_destinations
from nitlift.media.frame import Note
from nitlift.media.frame_source import Source
from nitlift.render.conversion import Conversion
from nitlift.render.frame_range import runs_of
from nitlift.render.job_loop import Progress, Result
from nitlift.report.footage import Footage, FrameRun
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
    verdict: Note = lambda line: None,
    **keywords: Any,
) -> Result:
    """`convert_files`, and a page that holds the result to the conversion's own peak and gamut.

    The output is read back, so that what a codec did to it counts. `verdict` is told of a pass in one line.
    If a check fails, the output and the page are kept, and `nitlift.Error` names the checks.
    """
    check_page_name(report)
    job = Conversion(source, output, **keywords)
    read = (path for each in job.inputs.all_sources for path in each.files())
    check_destinations([report], read, job.delivery.overwrite or (resume and is_our_page(report)))
    job.run(job.sinks, resume=resume, progress=progress)
    job.result.raise_failures()
    written = Footage(str(output), _written_runs(job))
    original = Footage(
        str(source),
        [(each.cadence.as_written, run) for each in job.sinks for run in runs_of(each.written)],
        prefer_hdr=False,
    )
    stated = read_stated(*written.locate(0), space_was_named=True)
    outcome = Report.of(inspect_files(written, original, Profile.of_conversion(job.settings), stated, progress))
    outcome.write(report)
    outcome.raise_if_failed(report, job.result.notes)
    verdict(outcome.verdict(report))
    return job.result


def _written_runs(job: Conversion) -> list[FrameRun]:
    sequences: dict[Source, Source] = {}
    read_back = ((sink.source, *run) for sink in job.sinks for run in sink.read_back(job.result.note))
    return [(sequences.setdefault(source, written), run) for source, written, run in read_back]
