"""`nitlift report`."""

import argparse
from functools import cache
from pathlib import Path
from typing import Any

from nitlift.cli.commands.convert_command import add_input_options
from nitlift.cli.commands.measure_command import SOURCE_HELP
from nitlift.cli.job_log import open_job
from nitlift.cli.options import add_task_options
from nitlift.pipeline.settings import OPTIONS
from nitlift.report.profile import PROFILES, Profile, find_profile


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("hdr", metavar="IN", help=SOURCE_HELP)
    parser.add_argument("page", metavar="OUT.html", type=Path, help="the page to write")
    files = parser.add_argument_group("the files")
    add_input_options(files, "pq, hlg, p3-pq, linear")
    files.add_argument(
        "--source", metavar="SDR", help="the SDR that IN was made from, which adds the checks of the picture"
    )
    files.add_argument("--source-frames", metavar="A-B", help="the frames that IN was made from, if SDR is longer")
    files.add_argument("--source-space", metavar="S", help="read the SDR as this colour space, such as rec709 or srgb")
    files.add_argument("--overwrite", action="store_true", help="replace OUT.html if it exists")
    limits = parser.add_argument_group("the delivery profile")
    limits.add_argument(
        "--profile",
        metavar="NAME|FILE",
        help=f"the limits to check against: {', '.join(PROFILES)} or a TOML file (default: {Profile.name})",
    )
    limits.add_argument("--peak", metavar="NITS", type=float, help="the peak, in place of the profile's")
    limits.add_argument("--white", metavar="NITS", type=float, help="the conversion's white, in place of the profile's")
    limits.add_argument(
        "--gamut", type=str.lower, choices=OPTIONS["gamut"].choices, help="the gamut, in place of the profile's"
    )
    add_task_options(parser)


def run(hdr: str, page: Path, profile: str | None, log: str, threads: int | None, **options: Any) -> None:
    from nitlift.report.job import report_files

    with open_job(log, threads) as events:
        chosen = find_profile(profile, **{name: options.pop(name) for name in ("peak", "white", "gamut")})

        with events.progress() as progress:
            report = report_files(hdr, page, profile=chosen, progress=progress, note=cache(events.note), **options)
        for check in report.checks:
            verdict, frames = check.verdict, report.frames_of(check)
            events.summary(f"{verdict.status.upper():8}{check.name:20}{verdict.detail}{f' ({frames})' * bool(frames)}")
        events.done(f"wrote {page}", output=str(page))
        report.raise_if_failed(page)
