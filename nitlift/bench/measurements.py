"""`nitlift bench`: all the measurements, in one run."""

import platform
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

import torch

from nitlift.bench import suites
from nitlift.bench.row import Row, Unmeasured
from nitlift.errors import InputError
from nitlift.kernels.native import instruction_set
from nitlift.limits import check_picture_size
from nitlift.models.catalogue import checkpoint_path

_MIN_SIDE_PIXELS, _SIDE_STEP_PIXELS = 64, 4


def describe_machine() -> str:
    threads = torch.get_num_threads()
    return f"{platform.machine()}, {instruction_set()} kernels, {threads} threads, torch {torch.__version__}"


def bench_clip(model: str, clip: Path, only: str | None) -> Iterator[Row | Unmeasured]:
    """What an encoder costs depends on the footage, and so does our share of a job."""
    if only and only not in suites.FOR_A_CLIP:
        raise InputError(f"--clip is for the suites {', '.join(suites.FOR_A_CLIP)}, and not {only}")
    checkpoint = checkpoint_path(model)
    for name in [only] if only else suites.FOR_A_CLIP:
        yield from import_module(f"{suites.__name__}.{name}_suite").measure_clip(checkpoint, clip)


def run_bench(model: str, size: tuple[int, int], only: str | None) -> Iterator[Row | Unmeasured]:
    check_picture_size("--size", *size)
    if any(side < _MIN_SIDE_PIXELS or side % _SIDE_STEP_PIXELS for side in size):
        raise InputError(f"--size must be multiples of {_SIDE_STEP_PIXELS}, from {_MIN_SIDE_PIXELS}")
    checkpoint = checkpoint_path(model)
    for name in [only] if only else suites.NAMES:
        yield from import_module(f"{suites.__name__}.{name}_suite").measure(checkpoint, *size)
