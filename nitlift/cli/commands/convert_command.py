"""`nitlift convert`."""

import argparse
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nitlift.cli.job_log import JobLog, open_job
from nitlift.cli.options import add_settings, add_task_options
from nitlift.errors import InputError
from nitlift.media.file_options import FILE_OPTIONS, STANDARD_OUTPUT

if TYPE_CHECKING:
    from nitlift.render.job_loop import Result

SHOTS_HELP = "a shot file from `nitlift analyse`, with the cuts and each shot's trims"


def declare(parser: argparse.ArgumentParser) -> None:
    add_paths(parser, ".mp4, .mkv, .mov, .mxf, .ts, .exr, .tif, .png, .dpx, .jpg, .avif, .jxl")
    files = add_conversion_options(
        parser, "hevc, av1, prores-4444 or dnxhr-hqx; for a folder of stills, exr, tif, png, dpx, jpg, avif or jxl"
    )
    files.add_argument("--resume", action="store_true", help="skip what is finished, and redo what is damaged")
    files.add_argument(
        "--report",
        dest="report_path",
        metavar="OUT.html",
        type=Path,
        help="also check the result, and write a page about it",
    )
    add_task_options(parser)


def add_conversion_options(parser: argparse.ArgumentParser, codecs: str) -> argparse._ArgumentGroup:
    add_settings(parser)
    files = parser.add_argument_group("the files")
    files.add_argument("--matte", metavar="FILE", help="a picture that is white where direct mapping is to be kept")
    files.add_argument("--shots", metavar="FILE", help=SHOTS_HELP)
    add_input_options(files, "rec709, srgb, linear")
    files.add_argument(
        "--output-space",
        metavar="S",
        help="the colour space to write: pq, hlg, p3-pq, linear, acescg, aces2065-1 or an OCIO space",
    )
    add_output_options(files, codecs, is_hdr=True)
    return files


def add_paths(parser: argparse.ArgumentParser, suffixes: str) -> None:
    parser.add_argument("source", metavar="IN", help="a file, a folder, or a sequence such as shot.####.dpx")
    parser.add_argument(
        "output", metavar="OUT", help=f"a name with one of the endings {suffixes}; a folder; or - for standard output"
    )


def add_input_options(files: argparse._ArgumentGroup, spaces: str) -> None:
    files.add_argument(
        "--frames",
        metavar="LIST",
        help="only these frames, such as 1-100, 1-100x2 or 1,5,9-12; a clip's frames count from 0",
    )
    files.add_argument(
        "--input-space",
        metavar="S",
        help=f"read IN as this colour space, whatever its tags say, such as {spaces} or an OCIO space",
    )


def add_output_options(files: argparse._ArgumentGroup, codecs: str, *, is_hdr: bool) -> None:
    files.add_argument("--codec", metavar="NAME", help=f"the codec, such as {codecs}")
    files.add_argument(
        "--rate",
        metavar="FPS",
        type=parse_rate,
        help="the frame rate of a clip made from stills, such as 25, 23.976 or 30000/1001",
    )
    for name, option in FILE_OPTIONS.items():
        if not option.is_hdr_flag:
            files.add_argument(
                f"--{name}", metavar=option.metavar, type=option.parse, choices=option.choices, help=option.help
            )
        elif is_hdr:
            files.add_argument(f"--{name}", action="store_true", help=option.help)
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


def run(source: str, output: str, report_path: Path | None, log: str, threads: int | None, **options: Any) -> None:
    from nitlift.render.file_jobs import convert_files

    convert: Callable[..., Result] = convert_files
    verdicts: list[str] = []
    if report_path and output == STANDARD_OUTPUT:
        raise InputError("--report reads the output back, so that must be a file")
    if report_path:
        from nitlift.report.converting import convert_with_report

        convert = partial(convert_with_report, report=report_path, verdict=verdicts.append)
    with open_job(log, threads, prints_result=output == STANDARD_OUTPUT) as events:
        with events.progress() as progress:
            result = convert(source, output, progress=progress, **options)
        report(result, output, events)
        for line in verdicts:
            events.summary(line)


def report(result: "Result", output: object, log: JobLog) -> None:
    for note in result.notes:
        log.note(note)
    if result.repaired_pixels:
        log.note(f"repaired {result.repaired_pixels} pixels that were NaN or infinite")
    levels = result.light_levels
    measured = f" (MaxCLL {levels.max_cll}, MaxFALL {levels.max_fall})" if levels else ""
    skipped = f"; {result.skipped_frames} were already finished" if result.skipped_frames else ""
    log.done(
        f"wrote {result.frames} frame{'s' * (result.frames != 1)} to {output}{measured}{skipped}",
        output=str(output),
        frames=result.frames,
        skipped_frames=result.skipped_frames,
        **(levels._asdict() if levels else {}),
    )
