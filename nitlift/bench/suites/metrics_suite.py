"""The no-reference metrics beside plain NumPy, the scope nodes beside playback, and memory against clip length."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from torch import Tensor

from nitlift.bench.plain_metrics import plain_metrics
from nitlift.bench.row import Row, median_seconds
from nitlift.bench.suites.memory_suite import in_new_process, peak_bytes
from nitlift.colour.sdr import sdr_to_light
from nitlift.demo.scene import RATE, pan_across_scene, write_scene_clip
from nitlift.kernels.transfer_kernels import pq_encode
from nitlift.media.light_levels import LightMeter
from nitlift.nodes.builtin import scopes
from nitlift.quality.metrics import hdr_statistics
from nitlift.report.measuring import measure_files

_WHITE_NITS = 600
_CLIP_FRAMES = (20, 200)


def measure(checkpoint: Path, width: int, height: int) -> Iterator[Row]:
    nits = _WHITE_NITS * sdr_to_light(next(pan_across_scene(width, height, 1)))
    plain_seconds = median_seconds(partial(plain_metrics, nits.numpy()), repeats=3)
    yield Row("no-reference metrics, plain float32 NumPy", plain_seconds, "s a frame", 1.0, "the speed of NumPy")
    seconds = median_seconds(partial(_no_reference_set, nits), repeats=9)
    yield Row("no-reference metrics", seconds, "s a frame", plain_seconds / seconds, "the speed of NumPy")

    signal = pq_encode(nits)
    overlays = ("heatmap", "zebra", "zebra-gamut", "gamut")
    nodes = {f"{kind} overlay": partial(scopes.OVERLAY, signal, kind=kind) for kind in overlays}
    nodes |= {
        node.id.split(".")[-1]: partial(node, signal) for node in (scopes.WAVEFORM, scopes.VECTORSCOPE, scopes.READOUT)
    }
    for name, render in nodes.items():
        seconds = median_seconds(render, repeats=9)
        yield Row(f"{name} node, from PQ", seconds, "s a frame", 1 / (RATE * seconds), f"playback at {RATE} a second")

    shortest_bytes = 0
    for frames in _CLIP_FRAMES:
        with tempfile.TemporaryDirectory() as folder:
            clip = Path(folder) / "clip.mp4"
            write_scene_clip(clip, width, height, frames)
            job_bytes = in_new_process(partial(_measure_as_pq, clip))
        shortest_bytes = shortest_bytes or job_bytes
        yield Row(f"measure, {frames} frames", job_bytes / 1e9, "GB at peak", job_bytes / shortest_bytes, "the shorter")


def _no_reference_set(nits: Tensor) -> None:
    LightMeter().add(hdr_statistics(nits)[1])


def _measure_as_pq(clip: Path) -> int:
    measure_files(clip, input_space="pq")
    return peak_bytes()
