"""The farm: two one-core workers against one, planning a very long source, and a chunk at each end of it."""

import os
import tempfile
from collections.abc import Iterator
from fractions import Fraction
from functools import partial
from pathlib import Path
from time import perf_counter, process_time

import av

from nitlift.bench.row import Row
from nitlift.bench.suites.memory_suite import in_new_process, peak_bytes
from nitlift.demo.scene import RATE, write_scene_clip
from nitlift.render.farm.plan import Job
from nitlift.render.farm.tasks import plan_job, run_task
from nitlift.render.file_jobs import degrade_files

_GOP_FRAMES = 2 * RATE
_SHORT_FRAMES, _LONG_FRAMES = 2_000, 200_000
_BATCH_CHUNKS = 4


def measure(checkpoint: Path, width: int, height: int) -> Iterator[Row]:
    options = {"model": str(checkpoint), "quality": "draft", "device": "cpu"}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield from _scaling(folder, width // 2, height // 2, options)
        yield from _long_sources(folder, options)


def _scaling(folder: Path, width: int, height: int, options: dict[str, str]) -> Iterator[Row]:
    """H.264 to ProRes, from the plan to the end of the join. Starting the cluster is left out."""
    from nitlift.render.farm.clusters import local_cluster
    from nitlift.render.farm.dispatch import run_jobs

    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    if len(cores) < 2:
        return
    frames = _BATCH_CHUNKS * _GOP_FRAMES
    write_scene_clip(folder / "batch.mp4", width, height, frames)
    seconds = []
    for workers in (1, 2):
        job = Job(str(folder / "batch.mp4"), str(folder / f"{workers}.mov"), options, _GOP_FRAMES)
        with local_cluster([{}] * workers) as client:
            for address, core in zip(client.nthreads(), cores, strict=False):
                client.run(_confine, core, workers=[address])
            start = perf_counter()
            (outcome,) = run_jobs(client, [job], threads=1)
            seconds.append(perf_counter() - start)
        assert outcome.result.frames == frames, outcome.failure
        name = f"{workers} one-core worker{'s' * (workers > 1)}, draft, {width}x{height}"
        yield Row(name, frames / seconds[-1], "frames/s", seconds[0] / seconds[-1], "the speed of one")


def _confine(core: int) -> None:
    """Every thread, or one worker's reading and encoding would borrow the other's core."""
    for thread in Path("/proc/self/task").iterdir():
        os.sched_setaffinity(int(thread.name), {core})


def _long_sources(folder: Path, options: dict[str, str]) -> Iterator[Row]:
    write_scene_clip(folder / "gop.mp4", 64, 64, _GOP_FRAMES)
    for kind, write in (("clip", _write_long_clip), ("sequence", _write_long_sequence)):
        jobs = [
            Job(str(write(folder, frames)), str(folder / f"{kind}{frames}" / "hdr.######.tif"), options)
            for frames in (_SHORT_FRAMES, _LONG_FRAMES)
        ]
        (short_seconds, short_bytes), (seconds, long_bytes) = (in_new_process(partial(_plan, job)) for job in jobs)
        name, short = f"planning a {kind} of {_LONG_FRAMES:,} frames", f"that of {_SHORT_FRAMES:,}"
        yield Row(name, seconds, "s", seconds / short_seconds, short)
        yield Row(name, long_bytes / 1e9, "GB at peak", long_bytes / short_bytes, short)

    job = Job(str(folder / f"{_LONG_FRAMES}.mp4"), str(folder / "long.mov"), options)
    plan = plan_job(job, prepare=True)
    costs = []
    for index in (2, 1, plan.task_count("render") - 2):  # the first warms up; each has neighbours on both sides
        start = process_time()
        run_task(plan, "render", index)
        costs.append(process_time() - start)
    yield Row("a chunk near the start of that clip", costs[1], "CPU s", 1.0, "one near the start")
    yield Row("a chunk near its end", costs[2], "CPU s", costs[2] / costs[1], "one near the start")


def _plan(job: Job) -> tuple[float, int]:
    start = perf_counter()
    plan_job(job, prepare=True)
    return perf_counter() - start, peak_bytes()


def _write_long_clip(folder: Path, frames: int) -> Path:
    """One group of pictures, over and over."""
    path = folder / f"{frames}.mp4"
    with av.open(folder / "gop.mp4") as short, av.open(path, "w") as long:
        stream = long.add_stream_from_template(short.streams.video[0])
        group = [(bytes(packet), packet.is_keyframe) for packet in short.demux(video=0) if packet.size]
        for number in range(frames):
            data, is_keyframe = group[number % len(group)]
            packet = av.Packet(data)
            packet.stream, packet.time_base, packet.is_keyframe = stream, Fraction(1, RATE), is_keyframe
            packet.pts, packet.dts, packet.duration = number, number, 1
            long.mux(packet)
    return path


def _write_long_sequence(folder: Path, frames: int) -> Path:
    """Planning reads the names and the first frame, so the others are empty."""
    stills = folder / f"stills{frames}"
    degrade_files(folder / "gop.mp4", stills / "000000.png", method="clip", input_space="pq", frames="0")
    for number in range(1, frames):
        os.close(os.open(f"{stills}/{number:06}.png", os.O_CREAT, 0o644))
    return stills / "######.png"
