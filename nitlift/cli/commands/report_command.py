"""`nitlift report`."""

import argparse
from functools import cache
from pathlib import Path
from typing import Any

from nitlift.cli.commands.convert_command import add_input_options
from nitlift.cli.commands.measure_command import SOURCE_HELP
from nitlift.cli.output import progress_bar, say
from nitlift.pipeline.settings import OPTIONS
from nitlift.report.profile import PROFILES, Profile, find_profile


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("hdr", metavar="IN", help=SOURCE_HELP)
    parser.add_argument("page", metavar="OUT.html", type=Path)
    files = parser.add_argument_group("the files")
    add_input_options(files, "pq, hlg, p3-pq, linear")
    files.add_argument("--source", metavar="SDR", help="what IN was made from: adds the checks of the picture")
    files.add_argument("--source-frames", metavar="A-B", help="those that IN was made from, if SDR is longer")
    files.add_argument("--source-space", metavar="S", help="overrides the source's tags: rec709, srgb...")
    files.add_argument("--overwrite", action="store_true", help="replace OUT.html if it exists")
    limits = parser.add_argument_group("the delivery profile")
    limits.add_argument(
        "--profile", metavar="NAME|FILE", help=f"{', '.join(PROFILES)} or TOML (default: {Profile.name})"
    )
    limits.add_argument("--peak", metavar="NITS", type=float, help="overrides the profile's")
    limits.add_argument("--white", metavar="NITS", type=float, help="the same, for where SDR white was mapped to")
    limits.add_argument("--gamut", type=str.lower, choices=OPTIONS["gamut"].choices, help="overrides the profile's")


def run(hdr: str, page: Path, profile: str | None, **options: Any) -> None:
    chosen = find_profile(profile, **{name: options.pop(name) for name in ("peak", "white", "gamut")})
    from nitlift.report.job import report_files

    with progress_bar() as progress:
        report = report_files(hdr, page, profile=chosen, progress=progress, note=cache(say), **options)
    for check in report.checks:
        frames = report.frames_of(check)
        print(f"{check.verdict.status.upper():8}{check.name:20}{check.verdict.detail}{f' ({frames})' * bool(frames)}")
    print(f"wrote {page}")
    report.raise_if_failed(page)
