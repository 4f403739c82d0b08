"""`nitlift report`: from files to a verdict and its page."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from nitlift.colour.ocio import hdr_space, sdr_space
from nitlift.errors import Error, InputError
from nitlift.files import atomic_write, check_destinations
from nitlift.media.frame import Note
from nitlift.render.job_loop import Progress
from nitlift.report.checks import Check, run_checks
from nitlift.report.footage import Footage, counterpart, in_step
from nitlift.report.inspection import Findings, Inspector
from nitlift.report.page import failed_frames, render_page
from nitlift.report.profile import Profile
from nitlift.report.stated import Stated, read_stated

_RUNS_IN_A_LINE = 5


@dataclass(frozen=True)
class Report:
    findings: Findings
    checks: list[Check]

    @classmethod
    def of(cls, findings: Findings) -> "Report":
        return cls(findings, run_checks(findings))

    def write(self, page: Path) -> None:
        with atomic_write(page) as scratch:
            scratch.write_text(render_page(self.findings, self.checks), "utf-8")

    def frames_of(self, check: Check) -> str:
        return failed_frames(self.findings, check, _RUNS_IN_A_LINE)

    def verdict(self, page: Path) -> str:
        """One line, which names the checks that fail or warn, and their frames."""
        failed, warned = self._named("fail"), self._named("warning")
        outcome = f"fails QC: {failed}" if failed else "passes QC"
        return f"{self.findings.footage.name} {outcome}{f'; warnings: {warned}' * bool(warned)}; see {page}"

    def raise_if_failed(self, page: Path, notes: Sequence[str] = ()) -> None:
        """`notes` are what the job would have said, had it succeeded."""
        if self._named("fail"):
            raise Error("; ".join([self.verdict(page), *notes]))

    def _named(self, status: str) -> str:
        chosen = (check for check in self.checks if check.verdict.status == status)
        return ", ".join(f"{check.name} ({self.frames_of(check)})".removesuffix(" ()") for check in chosen)


def report_files(
    hdr: str | Path,
    page: str | Path,
    *,
    source: str | Path | None = None,
    profile: Profile | None = None,
    frames: str | range | None = None,
    source_frames: str | range | None = None,
    input_space: str | None = None,
    source_space: str | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
    note: Note = lambda line: None,
) -> Report:
    """Check HDR and write the page, as `nitlift report` does. A failed check is in the result, and is not raised."""
    if source is None and (source_frames or source_space):
        raise InputError("--source-frames and --source-space need --source")
    check_page_name(Path(page))
    read_as = hdr_space(input_space, reading=True) if input_space else None
    footage, sdr = Footage.open(hdr, frames, read_as, note), None
    if not footage.is_hdr:
        raise InputError(f"{hdr} is SDR, by its tags or its format; if it is HDR, name its space with --input-space")
    if source is not None:
        space = sdr_space(source_space) if source_space else None
        whole = Footage.open(source, source_frames, space, note, prefer_hdr=False)
        if whole.is_hdr:
            raise InputError(
                f"the source {source} is HDR, by its tags; if it is SDR, name its space with --source-space"
            )
        sdr = counterpart(footage, whole, same_positions=frames is not None and source_frames is None)
    check_destinations([Path(page)], chain(footage.paths(), sdr.paths() if sdr else ()), overwrite)

    stated = read_stated(*footage.locate(0), space_was_named=read_as is not None)
    report = Report.of(inspect_files(footage, sdr, profile or Profile(), stated, progress))
    report.write(Path(page))
    return report


def inspect_files(
    footage: Footage, source: Footage | None, profile: Profile, stated: Stated, progress: Progress | None
) -> Findings:
    inspector = Inspector(profile, stated)
    for picture, original in in_step(footage, source, inspector.start_run, progress):
        inspector.add(picture, original)
    return Findings(footage, source, profile, stated, *inspector.finish())


def check_page_name(page: Path) -> None:
    if page.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"the report is a web page, so its name must end in .html, not {page.name!r}")
