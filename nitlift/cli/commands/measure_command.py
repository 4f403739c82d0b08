"""`nitlift measure`."""

import argparse
import sys
from functools import cache
from typing import Any

from nitlift.cli.commands.convert_command import add_input_options
from nitlift.cli.job_log import open_job
from nitlift.cli.options import add_settings, add_task_options
from nitlift.quality.hdr_vdp import DEFAULT_PIXELS_PER_DEGREE

SOURCE_HELP = "a file, a folder, or a sequence such as shot.####.exr"


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="IN", help=SOURCE_HELP)
    add_input_options(parser.add_argument_group("the input"), "pq, hlg, linear, rec709")
    add_settings(parser, only=["device"])
    reference = parser.add_argument_group("the reference")
    reference.add_argument(
        "--reference", metavar="REF", help="compare IN with these pictures, of the same size and length"
    )
    reference.add_argument(
        "--reference-frames", metavar="A-B", help="the frames of REF that match IN, if REF is longer"
    )
    reference.add_argument("--reference-space", metavar="S", help="read REF as this colour space")
    reference.add_argument("--cvvdp", action="store_true", help="add ColorVideoVDP, which needs the extra cvvdp")
    reference.add_argument("--hdr-vdp", action="store_true", help="add the quality score of HDR-VDP-3")
    reference.add_argument(
        "--pixels-per-degree",
        metavar="N",
        type=float,
        help=f"for --hdr-vdp, how finely the picture is seen (default: {DEFAULT_PIXELS_PER_DEGREE})",
    )
    form = parser.add_argument_group("the output, a summary table by default").add_mutually_exclusive_group()
    for name, text in (("per-frame", "a table"), ("json", "JSON"), ("csv", "CSV")):
        form.add_argument(
            f"--{name}",
            dest="form",
            action="store_const",
            const=name,
            help=f"print each frame and the summary, as {text}",
        )
    add_task_options(parser)


def run(source: str, form: str | None, log: str, threads: int | None, **options: Any) -> None:
    from nitlift.report import tables
    from nitlift.report.measuring import measure_files

    with open_job(log, threads, prints_result=True) as events, events.progress() as progress:
        measurement = measure_files(source, progress=progress, note=cache(events.note), **options)
    if form in ("json", "csv"):
        (tables.write_json if form == "json" else tables.write_csv)(measurement, sys.stdout)
    else:
        tables.write_table(measurement, sys.stdout, per_frame=form is not None)
