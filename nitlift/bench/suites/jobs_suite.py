"""Whole default conversions beside FFmpeg with a LUT; the way back; and what more cores cannot shorten."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import torch

from nitlift.bench.default_look import PRORES
from nitlift.bench.row import Row, Unmeasured
from nitlift.bench.serial_time import SerialTime, serial_time
from nitlift.bench.suites.memory_suite import in_new_process
from nitlift.bench.transcodes import beside_ffmpeg
from nitlift.bench.whole_jobs import (
    FRAME,
    beyond_start_up,
    convert_seconds,
    nitlift_seconds,
    scene_clip,
    workspace,
    write_stills,
)
from nitlift.media.clips import CODECS, ClipSource
from nitlift.render.analyse import analyse_files
from nitlift.render.file_jobs import convert_files

_FRAMES, _STILLS, _RETURNED_FRAMES = 240, 96, 120


def measure(checkpoint: Path, width: int, height: int) -> Iterator[Row | Unmeasured]:
    with scene_clip(width, height, _FRAMES, cut_at=_FRAMES // 2) as clip:
        yield from measure_clip(checkpoint, clip)


def measure_clip(checkpoint: Path, clip: Path) -> Iterator[Row | Unmeasured]:
    numbers = ClipSource(clip, lambda line: None).numbers
    yield from beside_ffmpeg(checkpoint, clip, "full", [PRORES, CODECS["hevc"], CODECS["raw-422"]])
    yield from _way_back(checkpoint, clip, len(numbers[:_RETURNED_FRAMES]))
    if sys.platform != "linux" or len(numbers) < 2:
        yield Unmeasured("work in order", "it needs Linux, and several frames")
        return
    with workspace() as (folder, _):
        stills = write_stills(clip, sequence := folder / "sdr.####.dpx", _STILLS)
        jobs = ("a clip to ProRes", clip, "hdr.mov", len(numbers)), ("DPX to DPX", sequence, "hdr.####.dpx", stills)
        for name, source, output, frames in jobs:
            job = partial(_a_frame, checkpoint, source, folder / output, frames, torch.get_num_threads())
            cpu_seconds, *parts = in_new_process(job)
            for part, seconds in zip(("in order", "holding the GIL"), parts, strict=True):
                yield Row(f"{name}: {part}", seconds, FRAME, seconds / cpu_seconds, "the job's CPU time")


def _way_back(checkpoint: Path, clip: Path, frames: int) -> Iterator[Row]:
    with workspace() as (folder, smallest):
        counts = {clip: frames, smallest: 1}

        def hdr_of(sdr: Path) -> Path:
            return folder / f"{sdr == clip:d}.mov"

        def there(sdr: Path) -> float:
            return convert_seconds(sdr, hdr_of(sdr), checkpoint, "--frames", f"0-{counts[sdr] - 1}", "--audio", "none")

        def back(with_shots: bool, sdr: Path) -> float:
            options = "--model", checkpoint, "--overwrite", *("--shots", hdr_of(sdr).with_suffix(".json")) * with_shots
            return nitlift_seconds("degrade", hdr_of(sdr), folder / "back.mov", "--method", "inverse", *options)

        for sdr, count in counts.items():
            analyse_files(sdr, hdr_of(sdr).with_suffix(".json"), frames=range(count), model=checkpoint, device="cpu")
        plain = beyond_start_up(there, clip, smallest)
        times = {"convert to ProRes": plain} | {
            f"the way back, with {which} shot file": beyond_start_up(partial(back, which == "a"), clip, smallest)
            for which in ("a", "no")
        }
        for name, seconds in times.items():
            yield Row(name, seconds / frames, FRAME, seconds / plain, "the time of that conversion")


def _a_frame(checkpoint: Path, source: Path, output: Path, frames: int, threads: int) -> SerialTime:
    """Start-up aside: the cost of each frame after the first quarter."""
    torch.set_num_threads(threads)
    job = partial(convert_files, source, output, model=checkpoint, device="cpu", overwrite=True)
    few = -(-frames // 4)
    _, start, whole = (serial_time(partial(job, frames=range(count))) for count in (1, few, frames))
    return SerialTime(*((of_all - of_few) / (frames - few) for of_all, of_few in zip(whole, start, strict=True)))
