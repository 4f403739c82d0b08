"""`nitlift bench`."""

import json
from dataclasses import asdict

from nitlift.cli.options import AddCommand


def declare(add_command: AddCommand) -> None:
    parser = add_command("bench", help="measure speed and memory on this machine")
    parser.set_defaults(run=run)
    parser.add_argument("--model", metavar="lsn|FILE", default="lsn", help="the checkpoint to measure")
    parser.add_argument("--size", metavar="WxH", type=size, default=(1920, 1080), help="default: 1920x1080")
    parser.add_argument("--only", choices=("speed", "memory"), help="speed takes a minute, and memory ten")
    parser.add_argument("--json", dest="as_json", action="store_true", help="one JSON object for each row")


def size(text: str) -> tuple[int, int]:
    width, height = map(int, text.lower().split("x"))
    return width, height


def run(model: str, size: tuple[int, int], only: str | None, as_json: bool) -> None:
    from nitlift.bench.run import describe_machine, run_bench
    from nitlift.bench.speed import Speed

    if not as_json:
        print(f"{size[0]}x{size[1]}; {describe_machine()}", flush=True)
    for row in run_bench(model, size, only):
        if as_json:
            line = json.dumps(asdict(row))
        elif isinstance(row, Speed):
            line = f"{row.name:42} {row.seconds_per_frame:8.3f} s a frame {row.times_eager:8.1f}x eager"
        else:
            line = f"{row.name:42} {row.peak_bytes / 1e9:8.2f} GB at peak {row.times_idle:7.1f}x idle"
            line += f" {row.frames_per_second:8.2f} frames/s" if row.frames_per_second else ""
        print(line, flush=True)
