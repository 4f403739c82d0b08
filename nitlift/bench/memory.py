"""Peak memory of whole jobs, H.264 to HEVC, each in a process of its own."""

import multiprocessing
import resource
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import TypeVar

from nitlift.render.job import convert_files
from nitlift.render.scene import write_scene_clip

T = TypeVar("T")

# Quality, multiple of the size, frames. The encoder's memory is at its highest after some 20 frames.
_JOBS = (("draft", 1, 75), ("draft", 1, 300), ("full", 1, 50), ("full", 2, 26))


@dataclass(frozen=True)
class Memory:
    name: str
    peak_bytes: int
    times_idle: float
    frames_per_second: float | None


def measure_memory(checkpoint: Path, width: int, height: int, folder: Path) -> Iterator[Memory]:
    idle_bytes = _in_new_process(_peak_bytes)
    yield Memory("libraries loaded, idle", idle_bytes, 1.0, None)
    for quality, scale, frames in _JOBS:
        sdr = folder / "sdr.mp4"
        _in_new_process(partial(write_scene_clip, sdr, scale * width, scale * height, frames))
        peak_bytes, seconds = _in_new_process(partial(_convert, sdr, checkpoint, quality))
        name = f"{quality}, {scale * width}x{scale * height}, {frames} frames"
        yield Memory(name, peak_bytes, peak_bytes / idle_bytes, frames / seconds)


def _in_new_process(work: Callable[[], T]) -> T:
    # A child inherits its parent's high-water mark, so it comes from a small server and not from this process.
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(work).result()


def _convert(sdr: Path, checkpoint: Path, quality: str) -> tuple[int, float]:
    start = perf_counter()
    convert_files(sdr, sdr.with_name("hdr.mp4"), model=checkpoint, quality=quality, overwrite=True)
    return _peak_bytes(), perf_counter() - start


def _peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
