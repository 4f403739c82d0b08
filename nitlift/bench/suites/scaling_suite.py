"""Time and memory at ten times the length and at ten times the pixels, and the cost of a tiny frame."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

from torch.nn import functional

from nitlift.bench.default_look import PRORES
from nitlift.bench.row import Row
from nitlift.bench.suites.memory_suite import in_new_process, peak_bytes
from nitlift.bench.whole_jobs import FRAME, workspace
from nitlift.colour.sdr import SDR_CODES
from nitlift.demo.scene import pan_across_scene, write_scene_clip
from nitlift.media.frame import Frame
from nitlift.media.stills import write_still
from nitlift.render.file_jobs import convert_files

_TINY_SIZE, _SHORT_FRAMES = (64, 36), 2_000
_SCALES = (4 / 10**0.5, 4)  # of --size: from 1080p, the larger is 8K


def measure(checkpoint: Path, width: int, height: int) -> Iterator[Row]:
    with workspace() as (folder, _):
        clips = {}
        for frames in (_SHORT_FRAMES, 10 * _SHORT_FRAMES):
            write_scene_clip(clip := folder / f"{frames}.mp4", *_TINY_SIZE, frames)
            job = partial(_job, clip, clip.with_suffix(".mov"), model=checkpoint, quality="draft", codec=PRORES.name)
            clips[f"draft, {frames:,} tiny frames"] = in_new_process(job)
        rows = list(_rows(clips))
        yield from rows
        short, long = rows[0].value / _SHORT_FRAMES, rows[2].value / frames
        yield replace(
            rows[2], name="a tiny frame", value=long, unit=FRAME, ratio=long / short, ratio_of="the shorter's"
        )

        stills = {}
        for scale in _SCALES:
            name = f"{round(scale * width)}x{round(scale * height)}"
            in_new_process(partial(_write_still, still := folder / f"{name}.tif", width, height, scale))
            stills[f"a still of {name}"] = in_new_process(
                partial(_job, still, still.with_suffix(".exr"), model=checkpoint)
            )
        yield from _rows(stills)


def _rows(costs: dict[str, tuple[float, int]]) -> Iterator[Row]:
    first_seconds, first_bytes = next(iter(costs.values()))
    for name, (seconds, job_bytes) in costs.items():
        yield Row(name, seconds, "s", seconds / first_seconds, "the smaller job")
        yield Row(name, job_bytes / 1e9, "GB at peak", job_bytes / first_bytes, "the smaller job")


def _write_still(path: Path, width: int, height: int, scale: float) -> None:
    size = round(scale * height), round(scale * width)
    codes = functional.interpolate(next(pan_across_scene(width, height, 1))[None], size, mode="bilinear")[0]
    write_still(path, Frame(0, codes), SDR_CODES, None, lambda line: None)


def _job(source: Path, output: Path, **options: Any) -> tuple[float, int]:
    start = perf_counter()
    convert_files(source, output, device="cpu", **options)
    return perf_counter() - start, peak_bytes()
