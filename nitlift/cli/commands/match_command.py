"""`nitlift match`."""

import argparse
import shlex
from functools import cache
from typing import Any

from nitlift.cli.output import say
from nitlift.pipeline.settings import Settings


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sdr", metavar="SDR", help="a still, a folder of stills, a sequence or a clip")
    parser.add_argument("hdr", metavar="[HDR]", help="the same frames, graded; leave it out for gain-map JPEGs")
    last = parser.add_argument("output", metavar="LOOK.safetensors", help="for --model; a picture is written beside it")
    last.required = False  # with nargs="?", no option could come between the paths
    parser.add_argument("--model", metavar="NAME|FILE", default=Settings.model, help="the look to start from")
    parser.add_argument("--frames", metavar="LIST", help="only these of the SDR: 1-100, 1,5,9; a clip's count from 0")
    parser.add_argument("--input-space", metavar="S", help="overrides the SDR's tags: rec709, srgb, linear...")
    parser.add_argument("--hdr-space", metavar="S", help="overrides the HDR's tags: pq, hlg, p3-pq, linear...")
    parser.add_argument("--overwrite", action="store_true", help="replace the look and its picture if they exist")


def run(sdr: str, hdr: str, output: str | None, **options: Any) -> None:
    from nitlift.render.match_job import match_files
    from nitlift.render.threads import use_threads

    hdr, output = (hdr, output) if output else (sdr, hdr)
    use_threads()
    match = match_files(sdr, hdr, output, note=cache(say), **options)
    print(*match.comparison.lines(), sep="\n")
    settings, flags = match.settings, ["--model", output]
    flags += ["--peak", f"{settings.peak:g}"] * (settings.peak != Settings.peak)
    flags += ["--gamut", settings.gamut] * (settings.gamut != Settings.gamut)
    print(f"wrote {output} and {match.comparison.picture}; convert with {shlex.join(flags)}")
