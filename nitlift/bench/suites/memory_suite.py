"""Peak memory of whole jobs, each in a process of its own. They are H.264 to HEVC, unless a row says otherwise."""

import multiprocessing
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import TypeVar
from unittest.mock import patch

import torch

from nitlift.bench.row import Row
from nitlift.bench.whole_jobs import write_stills
from nitlift.demo.scene import write_scene_clip
from nitlift.render.file_jobs import convert_files

T = TypeVar("T")

# Quality, multiple of the size, frames.
_JOBS = (("draft", 1, 50), ("draft", 1, 200), ("full", 1, 26), ("full", 2, 26))
_THREADS, _STILLS = (2, 8), 72
_CUT_FRAME = 22  # the encoder holds the most by now, so analysing a new shot here is the worst case


def measure(checkpoint: Path, width: int, height: int) -> Iterator[Row]:
    idle_bytes = in_new_process(peak_bytes)
    yield Row("libraries loaded, idle", idle_bytes / 1e9, "GB at peak", 1.0, "idle")
    for quality, scale, frames in _JOBS:
        with tempfile.TemporaryDirectory() as folder:
            sdr = Path(folder) / "sdr.mp4"
            in_new_process(partial(write_scene_clip, sdr, scale * width, scale * height, frames, _CUT_FRAME))
            job_bytes = in_new_process(partial(_convert, sdr, checkpoint, quality))
        name = f"{quality}, {scale * width}x{scale * height}, {frames} frames"
        yield Row(name, job_bytes / 1e9, "GB at peak", job_bytes / idle_bytes, "idle")
    with tempfile.TemporaryDirectory() as folder:
        in_new_process(partial(write_scene_clip, sdr := Path(folder) / "sdr.mp4", width, height, _STILLS, _CUT_FRAME))
        in_new_process(partial(write_stills, sdr, sequence := sdr.with_name("sdr.####.dpx"), _STILLS))
        for source, output in ((sdr, "hdr.mp4"), (sdr, "hdr.mov"), (sequence, "hdr.####.exr")):
            few, many = (in_new_process(partial(_convert, source, checkpoint, "full", output, n)) for n in _THREADS)
            name = f"full, {source.suffix} to {Path(output).suffix}"
            further = (many - few) / (_THREADS[1] - _THREADS[0])
            yield Row(f"{name}, {_THREADS[0]} threads", few / 1e9, "GB at peak", few / idle_bytes, "idle")
            yield Row(f"{name}, each further thread", further / 1e9, "GB", further / idle_bytes, "idle")


def in_new_process(work: Callable[[], T]) -> T:
    # A child inherits its parent's high-water mark, so it comes from a small server and not from this process.
    method = "spawn" if sys.platform == "win32" else "forkserver"
    as_the_commands = patch.dict(os.environ, OMP_WAIT_POLICY="PASSIVE")
    with as_the_commands, ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        return pool.submit(work).result()


def _convert(sdr: Path, checkpoint: Path, quality: str, output: str = "hdr.mp4", threads: int | None = None) -> int:
    torch.set_num_threads(threads or torch.get_num_threads())
    convert_files(sdr, sdr.with_name(output), model=checkpoint, quality=quality, device="cpu", overwrite=True)
    return peak_bytes()


def peak_bytes() -> int:
    if sys.platform == "win32":
        import psutil

        return int(psutil.Process().memory_info().peak_wset)
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
