"""Time for a frame at full quality on the CPU: the default beside FFmpeg, or a published LSN beside other runtimes."""

from collections.abc import Iterator
from pathlib import Path

from nitlift.bench import default_look, published_lsn
from nitlift.bench.row import Row, Unmeasured
from nitlift.bench.whole_jobs import scene_clip
from nitlift.demo.scene import RATE
from nitlift.models.catalogue import load_model

CLIP_FRAMES = 10 * RATE


def measure(checkpoint: Path, width: int, height: int) -> Iterator[Row | Unmeasured]:
    if not load_model(checkpoint).has_highlights:
        yield from published_lsn.measure(checkpoint, width, height)
        return
    with scene_clip(width, height, CLIP_FRAMES) as clip:
        yield from default_look.measure(checkpoint, clip)


def measure_clip(checkpoint: Path, clip: Path) -> Iterator[Row | Unmeasured]:
    if load_model(checkpoint).has_highlights:
        yield from default_look.measure(checkpoint, clip)
