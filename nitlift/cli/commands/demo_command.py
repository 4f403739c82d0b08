"""`nitlift demo`."""

import argparse
from pathlib import Path

from nitlift.cli.commands.convert_command import report
from nitlift.cli.job_log import JobLog
from nitlift.cli.output import progress_bar


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        metavar="DIR",
        type=Path,
        nargs="?",
        default="nitlift-demo",
        help="the folder to write (default: %(default)s)",
    )


def run(folder: Path) -> None:
    from nitlift.demo.showcase import run_demo

    with progress_bar() as progress:
        demo = run_demo(folder, progress)
    print(f"drew {demo.sdr}")
    report(demo.result, demo.hdr, JobLog())
    print(f"to compare them on an SDR monitor, open {demo.comparison}")
    print(f"to check a host's colour set-up, put the node on {demo.chart} and turn on Check set-up")
