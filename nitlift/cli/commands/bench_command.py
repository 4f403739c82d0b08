"""`nitlift bench`."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

from nitlift.bench import suites


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", metavar="lsn|FILE", default="lsn", help="the checkpoint to measure")
    parser.add_argument(
        "--size", metavar="WxH", type=size, default=(1920, 1080), help="the size of the pictures (default: 1920x1080)"
    )
    parser.add_argument("--only", choices=suites.NAMES, help="run only this suite")
    parser.add_argument("--clip", metavar="FILE", type=Path, help="time whole commands on your own SDR clip")
    parser.add_argument("--json", dest="as_json", action="store_true", help="print one JSON object for each row")


def size(text: str) -> tuple[int, int]:
    width, height = map(int, text.lower().split("x"))
    return width, height


def run(model: str, size: tuple[int, int], only: str | None, clip: Path | None, as_json: bool) -> None:
    from nitlift.bench.measurements import bench_clip, describe_machine, run_bench

    if not as_json:
        print(f"{clip or f'{size[0]}x{size[1]}'}; {describe_machine()}", flush=True)
    for row in bench_clip(model, clip, only) if clip else run_bench(model, size, only):
        print(json.dumps(asdict(row)) if as_json else row, flush=True)
