"""Time for a frame at full quality on the CPU: the default beside FFmpeg, or a published LSN beside other runtimes."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from nitlift.bench import default_look, published_lsn
from nitlift.bench.row import Row, Unmeasured
from nitlift.demo.scene import RATE, write_scene_clip
from nitlift.models.architectures.lsn_origin.model import OriginModel
from nitlift.models.catalogue import load_model

CLIP_FRAMES = 10 * RATE


def measure(checkpoint: Path, width: int, height: int) -> Iterator[Row | Unmeasured]:
    if not isinstance(load_model(checkpoint), OriginModel):
        yield from published_lsn.measure(checkpoint, width, height)
        return
    with tempfile.TemporaryDirectory() as folder:
        clip = Path(folder) / "sdr.mp4"
        write_scene_clip(clip, width, height, CLIP_FRAMES)
        yield from default_look.measure(checkpoint, clip)
