"""`nitlift bench`: all the measurements, in one run."""

import platform
import tempfile
from collections.abc import Iterator
from pathlib import Path

import torch

from nitlift.bench.memory import Memory, measure_memory
from nitlift.bench.speed import Speed, measure_speed
from nitlift.errors import InputError
from nitlift.kernels.native import instruction_set
from nitlift.limits import check_picture_size
from nitlift.models.checkpoint import Checkpoint, save_checkpoint
from nitlift.models.lsn.network import ALIGNMENT_PIXELS, Lsn

_MIN_SIDE_PIXELS = 64


def describe_machine() -> str:
    threads = torch.get_num_threads()
    return f"{platform.machine()}, {instruction_set()} kernels, {threads} threads, torch {torch.__version__}"


def run_bench(checkpoint: Path | None, size: tuple[int, int], only: str | None) -> Iterator[Speed | Memory]:
    """Without a checkpoint the weights are random, which costs the same."""
    check_picture_size("--size", *size)
    if any(side < _MIN_SIDE_PIXELS or side % ALIGNMENT_PIXELS for side in size):
        raise InputError(f"--size must be multiples of {ALIGNMENT_PIXELS}, from {_MIN_SIDE_PIXELS}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if checkpoint is None:
            checkpoint = folder / "random.safetensors"
            torch.manual_seed(0)
            save_checkpoint(Checkpoint(Lsn()), checkpoint)
        if only != "memory":
            yield from measure_speed(checkpoint, *size)
        if only != "speed":
            yield from measure_memory(checkpoint, *size, folder)
