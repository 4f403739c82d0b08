"""The findings and their verdicts, as one HTML file that needs nothing else."""

import warnings
from importlib import resources
from pathlib import Path

import jinja2

from nitlift.quality.metric_catalogue import HDR_METRICS
from nitlift.report.chart import levels_chart
from nitlift.report.checks import Check, describe_frames
from nitlift.report.contents import shot_rows, tracks_of
from nitlift.report.exhibits import worst_frames
from nitlift.report.inspection import Findings
from nitlift.report.measuring import summarise
from nitlift.report.tables import printable

_MAX_RUNS_NAMED = 200


def failed_frames(findings: Findings, check: Check, most_runs: int) -> str:
    """The frames that a check names, as the user numbers or names them."""
    failed, footage = check.verdict.failed, findings.footage
    if not len(failed):
        return ""
    if footage.is_of_separate_stills:
        more = f" and {len(failed) - most_runs} more" if len(failed) > most_runs else ""
        return printable(", ".join(map(footage.label, failed[:most_runs].tolist()))) + more
    return f"frame{'s' * (len(failed) > 1)} {describe_frames(failed, footage.label, most_runs)}"


def render_page(findings: Findings, checks: list[Check]) -> str:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["printable"] = printable
    template = environment.from_string(resources.files("nitlift.report").joinpath("page.html").read_text("utf-8"))
    summary = summarise(findings.columns) | dict(zip(("MaxCLL", "MaxFALL"), findings.light_levels, strict=True))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # the browser draws the text
        chart = levels_chart(findings, checks)
    return template.render(
        findings=findings,
        checks=[(check, failed_frames(findings, check, _MAX_RUNS_NAMED)) for check in checks],
        failures=[check.name for check in checks if check.verdict.status == "fail"],
        warnings=[check.name for check in checks if check.verdict.status == "warning"],
        chart=chart,
        tracks={
            name: tracks_of(each) for name, each in (("HDR", findings.footage), ("Source", findings.source)) if each
        },
        shots=shot_rows(findings, checks),
        exhibits=worst_frames(findings, checks),
        metrics=[(name, metric, summary[name]) for name, metric in HDR_METRICS.items() if name in summary],
    )


def is_our_page(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return b'<meta name="generator" content="nitlift">' in file.read(1024)
