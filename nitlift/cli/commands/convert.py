"""`nitlift convert`."""

import argparse
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nitlift.cli.options import AddCommand, add_settings
from nitlift.cli.output import progress_bar, say

if TYPE_CHECKING:
    from nitlift.render.job import Result


def declare(add_command: AddCommand) -> None:
    parser = add_command("convert", help="convert a still, clip, sequence or folder to HDR")
    parser.set_defaults(run=run)
    add_paths(parser, ".mp4, .mkv, .mov, .exr, .tif, .png, .dpx")
    add_settings(parser)
    files = parser.add_argument_group("the files")
    files.add_argument("--matte", metavar="FILE", help="where this is white, keep direct mapping: for titles")
    files.add_argument("--shots", metavar="FILE", help="cuts, looks and per-shot trims, from `nitlift analyse`")
    add_input_options(files, "rec709, srgb, linear")
    files.add_argument(
        "--output-space", metavar="S", help="pq, hlg, p3-pq, linear, acescg, aces2065-1 or an OCIO space"
    )
    add_output_options(files, "hevc, prores-4444, dnxhr-hqx...; for a folder, exr, tif, png or dpx")
    files.add_argument("--report", dest="report_path", metavar="OUT.html", type=Path, help="also write a QC page")


def add_paths(parser: argparse.ArgumentParser, suffixes: str) -> None:
    parser.add_argument("source", metavar="IN", help="a file, a folder, or a sequence such as shot.####.dpx")
    parser.add_argument("output", metavar="OUT", help=f"{suffixes}, or a folder/")


def add_input_options(files: argparse._ArgumentGroup, spaces: str) -> None:
    files.add_argument("--frames", metavar="A-B", help="only these; a clip's frames count from 0")
    files.add_argument("--input-space", metavar="S", help=f"overrides the tags: {spaces}, an OCIO space...")


def add_output_options(files: argparse._ArgumentGroup, codecs: str) -> None:
    files.add_argument("--codec", metavar="NAME", help=codecs)
    files.add_argument(
        "--rate", metavar="FPS", type=parse_rate, help="of a clip made from stills: 25, 23.976, 30000/1001"
    )
    files.add_argument("--overwrite", action="store_true", help="replace OUT if it exists")


def parse_rate(text: str) -> Fraction:
    """Decimals that round an NTSC rate mean that rate.

    >>> parse_rate("23.98"), parse_rate("25")
    (Fraction(24000, 1001), Fraction(25, 1))
    """
    try:
        rate = Fraction(text)
    except (ValueError, ZeroDivisionError):
        raise argparse.ArgumentTypeError(f"{text!r} is not a frame rate") from None
    ntsc = Fraction(1000 * round(rate), 1001)
    return ntsc if rate.denominator > 1 and abs(rate - ntsc) < 0.005 else rate


def run(source: str, output: str, report_path: Path | None, **options: Any) -> None:
    from nitlift.render.job import convert_files

    with progress_bar() as progress:
        if report_path:
            from nitlift.report.converting import convert_with_report

            result = convert_with_report(source, output, report_path, progress=progress, **options)
        else:
            result = convert_files(source, output, progress=progress, **options)
    report(result, output)


def report(result: "Result", output: object) -> None:
    for note in result.notes:
        say(note)
    if result.repaired_pixels:
        say(f"repaired {result.repaired_pixels} pixels that were NaN or infinite")
    levels = result.light_levels
    measured = f" (MaxCLL {levels.max_cll}, MaxFALL {levels.max_fall})" if levels else ""
    print(f"wrote {result.frames} frame{'s' * (result.frames != 1)} to {output}{measured}")
