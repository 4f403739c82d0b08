"""`nitlift match`."""

import argparse
import shlex
from functools import cache
from typing import Any

from nitlift.cli.job_log import open_job
from nitlift.cli.options import add_task_options
from nitlift.pipeline.settings import Settings


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sdr", metavar="SDR", help="a still, a folder of stills, a sequence or a clip")
    parser.add_argument("hdr", metavar="[HDR]", help="the same frames, graded; leave it out for gain-map JPEGs")
    last = parser.add_argument(
        "output", metavar="LOOK.safetensors", help="the look to write, for --model; a comparison is written beside it"
    )
    last.required = False  # with nargs="?", no option could come between the paths
    parser.add_argument("--model", metavar="NAME|FILE", default=Settings.model, help="the look to start from")
    parser.add_argument(
        "--frames",
        metavar="LIST",
        help="only these frames of the SDR, such as 1-100 or 1,5,9; a clip's frames count from 0",
    )
    parser.add_argument("--input-space", metavar="S", help="read the SDR as this colour space, such as rec709 or srgb")
    parser.add_argument("--hdr-space", metavar="S", help="read the HDR as this colour space, such as pq or hlg")
    parser.add_argument("--overwrite", action="store_true", help="replace the look and its picture if they exist")
    add_task_options(parser)


def run(sdr: str, hdr: str, output: str | None, log: str, threads: int | None, **options: Any) -> None:
    from nitlift.render.match_job import match_files

    hdr, output = (hdr, output) if output else (sdr, hdr)
    with open_job(log, threads) as events:
        match = match_files(sdr, hdr, output, note=cache(events.note), **options)
        for line in match.comparison.lines():
            events.summary(line)
        settings, flags = match.settings, ["--model", output]
        flags += ["--peak", f"{settings.peak:g}"] * (settings.peak != Settings.peak)
        flags += ["--gamut", settings.gamut] * (settings.gamut != Settings.gamut)
        events.done(f"wrote {output} and {match.comparison.picture}; convert with {shlex.join(flags)}", output=output)
