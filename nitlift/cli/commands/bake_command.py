"""`nitlift bake`."""

import argparse
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from nitlift.cli.commands.convert_command import SHOTS_HELP, add_input_options
from nitlift.cli.job_log import open_job
from nitlift.cli.options import add_settings, add_task_options

if TYPE_CHECKING:
    from nitlift.ocio_configs.bake.job import Baked


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="IN", help="a still, a clip, or a sequence such as shot.####.dpx")
    parser.add_argument(
        "output", metavar="OUT", help="a .cube, .csp, .clf, .dctl or .ocio; with several shots, the files are numbered"
    )
    add_settings(parser)
    lut = parser.add_argument_group("the LUT")
    lut.add_argument(
        "--size",
        metavar="N",
        type=int,
        default=65,
        help="the number of points along each side of the LUT (default: 65)",
    )
    lut.add_argument(
        "--lut-input",
        type=str.lower,
        choices=("source", "rec709"),
        default="source",
        help="what the LUT takes: the source's own R'G'B' (the default), or BT.709 codes",
    )
    lut.add_argument(
        "--output-space", metavar="S", help="what the LUT gives: pq (the default), hlg, p3-pq or an OCIO space"
    )
    lut.add_argument("--inverse", action="store_true", help="also write the way back from HDR to SDR")
    lut.add_argument(
        "--check", metavar="N", type=int, help="compare with the render on N frames of each shot (default: all)"
    )
    files = parser.add_argument_group("the files")
    add_input_options(files, "rec709, srgb, linear")
    cuts = files.add_mutually_exclusive_group()
    cuts.add_argument("--shots", metavar="FILE", help=SHOTS_HELP)
    cuts.add_argument("--one-shot", action="store_true", help="find no cuts: one LUT for all the frames")
    files.add_argument("--json", dest="as_json", action="store_true", help="print the list of shots as JSON")
    files.add_argument("--overwrite", action="store_true", help="replace files that exist")
    add_task_options(parser)


def run(source: str, output: str, as_json: bool, log: str, threads: int | None, **options: Any) -> None:
    from nitlift.ocio_configs.bake.job import bake_files

    with open_job(log, threads, prints_result=as_json) as events:
        with events.progress() as progress:
            result = bake_files(source, output, progress=progress, **options)
        for note in result.notes:
            events.note(note)
        if not as_json:
            *lines, last = _describe(result)
            for line in lines:
                events.summary(line)
            events.done(last, output=output, shots=len(result.shots))
    if as_json:
        print(result.listing())


def _describe(result: "Baked") -> Iterator[str]:
    for shot in result.shots:
        name = f"the look {shot.look}" if shot.look else " and ".join(map(str, shot.paths))
        yield f"frames {shot.frames[0]}-{shot.frames[-1]}: {name}"
        if check := shot.check:
            yield (
                f"  Delta E ITP from the render: mean {check.mean_delta_e_itp:.2f}, 99th percentile "
                f"{check.p99_delta_e_itp:.2f}, on frame {check.worst_frame}, the worst of {check.frames}"
            )
            if check.returned_share is not None:
                yield f"  the inverse returns at least {check.returned_share:.2%} of pixels within one 8-bit code"
    takes = "the source's own R'G'B'" if result.input_space == "source" else "BT.709 codes"
    yield f"each LUT takes {takes} and gives {result.output_space}; interpolate it tetrahedrally"
