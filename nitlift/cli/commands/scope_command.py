"""`nitlift scope`."""

import argparse
from functools import cache
from typing import Any

from nitlift.cli.options import add_settings
from nitlift.cli.output import say
from nitlift.quality.scopes.kinds import CUBE, KINDS


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="IN", help=f"a file or a sequence; for {CUBE}, a degradation's name or a LUT")
    parser.add_argument("output", metavar="OUT", help="the picture to write, as .png, .jpg, .svg or .pdf")
    parser.add_argument(
        "--kind", type=str.lower, choices=KINDS, default="heatmap", help="what to draw (default: heatmap)"
    )
    add_settings(parser, only=("white",))
    parser.add_argument(
        "--frame", metavar="N", type=int, help="the frame to draw (default: the first); a clip's frames count from 0"
    )
    parser.add_argument(
        "--input-space", metavar="S", help="read IN as this colour space, such as pq, hlg, linear or rec709"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace OUT if it exists")


def run(source: str, output: str, **options: Any) -> None:
    from nitlift.report.scoping import scope_file

    scope_file(source, output, note=cache(say), **options)
    print(f"wrote {output}")
