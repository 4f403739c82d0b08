"""Timing whole commands, ours and their peers'."""

import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from nitlift.bench.lut_peers import process_seconds
from nitlift.colour.sdr import SDR_CODES
from nitlift.demo.scene import write_scene_clip
from nitlift.media.clips import ClipSource
from nitlift.media.stills import write_still

FRAME = "s a frame"
_SMALLEST_SIDE, _ROUNDS = 64, 2


def nitlift_seconds(*arguments: object) -> float:
    return process_seconds(sys.executable, "-m", "nitlift", *map(str, arguments))


def convert_seconds(source: Path, output: Path, checkpoint: Path, *options: object) -> float:
    common = "--model", checkpoint, "--device", "cpu", "--threads", torch.get_num_threads(), "--overwrite"
    return nitlift_seconds("convert", source.absolute(), output, *common, *options)


def beyond_start_up(command_seconds: Callable[[Path], float], source: Path, smallest: Path) -> float:
    """Start-up is the same command on the `smallest` source. Going first, it also warms the disk's cache."""
    start_up = command_seconds(smallest)
    return command_seconds(source) - start_up


def best_in_turns(*commands_seconds: Callable[[Path], float], source: Path, smallest: Path) -> list[float]:
    """`beyond_start_up` for each. They take turns, so that a change in the machine's speed meets them all."""
    rounds = [[each(clip) for clip in (smallest, source) for each in commands_seconds] for _ in range(_ROUNDS)]
    best, count = [*map(min, zip(*rounds, strict=True))], len(commands_seconds)
    return [whole - start_up for start_up, whole in zip(best[:count], best[count:], strict=True)]


@contextmanager
def workspace() -> Iterator[tuple[Path, Path]]:
    """A scratch folder, and in it an SDR clip of one very small frame."""
    with tempfile.TemporaryDirectory() as folder:
        write_scene_clip(smallest := Path(folder, "smallest.mp4"), _SMALLEST_SIDE, _SMALLEST_SIDE, 1)
        yield Path(folder), smallest


@contextmanager
def scene_clip(width: int, height: int, frames: int, cut_at: int | None = None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        write_scene_clip(clip := Path(folder, "sdr.mp4"), width, height, frames, cut_at)
        yield clip


def write_stills(clip: Path, pattern: Path, most: int) -> int:
    source = ClipSource(clip, lambda line: None)
    for frame in source.read(numbers := source.numbers[:most]):
        path = pattern.with_name(pattern.name.replace("####", f"{frame.number:04}"))
        write_still(path, frame, SDR_CODES, None, lambda line: None)
    return len(numbers)
