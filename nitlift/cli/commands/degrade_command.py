"""`nitlift degrade`."""

import argparse
from typing import Any

from nitlift.cli.commands.convert_command import add_input_options, add_output_options, add_paths, report
from nitlift.cli.job_log import open_job
from nitlift.cli.options import add_settings, add_task_options
from nitlift.media.file_options import STANDARD_OUTPUT
from nitlift.pipeline.settings import OPTIONS

_JPEG_QUALITY = 80  # Guo et al., CVPR 2023


def declare(parser: argparse.ArgumentParser) -> None:
    add_paths(parser, ".mp4, .mkv, .mov, .mxf, .ts, .png, .tif, .jpg, .dpx, .exr")
    picture = parser.add_argument_group("the picture")
    picture.add_argument(
        "--method",
        metavar="NAME|FILE",
        required=True,
        help="how to make SDR: ocio2, bt2446c, clip, bt2446a, reinhard, hable, linear, mu-law, learned, aces2, "
        "a LUT from BT.2020 PQ to SDR, a synthesis checkpoint, or inverse to undo `nitlift convert`",
    )
    picture.add_argument(
        "--jpeg",
        metavar="QUALITY",
        type=int,
        nargs="?",
        const=_JPEG_QUALITY,
        help=f"add JPEG's artefacts, at a quality of 1 to 100 ({_JPEG_QUALITY} if none is given)",
    )
    device = OPTIONS["device"]
    picture.add_argument("--device", type=str.lower, choices=device.choices, default="auto", help=device.help)
    conversion = add_settings(parser, only=OPTIONS.keys() - {"device", "raw"}, title="for inverse: those of convert")
    conversion.add_argument("--shots", metavar="FILE", help="the conversion's shot file")
    conversion.add_argument("--matte", metavar="FILE", help="the conversion's matte")
    files = parser.add_argument_group("the files")
    add_input_options(files, "pq, hlg, p3-pq, linear, acescg")
    add_output_options(
        files, "h264, hevc or prores-4444; for a folder of stills, png, tif, jpg, dpx or exr", is_hdr=False
    )
    add_task_options(parser)


def run(source: str, output: str, log: str, threads: int | None, **options: Any) -> None:
    from nitlift.render.file_jobs import degrade_files

    with open_job(log, threads, prints_result=output == STANDARD_OUTPUT) as events:
        with events.progress() as progress:
            result = degrade_files(source, output, progress=progress, **options)
        report(result, output, events)
