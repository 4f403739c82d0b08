"""Time for a 1080p frame, beside plain eager PyTorch."""

from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import torch
from torch import Tensor

from nitlift.bench.row import Row, median_seconds
from nitlift.models.checkpoint import load_checkpoint
from nitlift.pipeline.converter import Converter
from nitlift.pipeline.settings import Settings
from nitlift.pipeline.timeline import Timeline
from nitlift.render.scene import RATE, pan_across_scene

_SHOT_FRAMES = 4 * RATE


def measure(checkpoint: Path, width: int, height: int) -> Iterator[Row]:
    """Every row but the baseline includes debanding and the finish stage. None includes files."""
    codes = next(pan_across_scene(width, height, 1))
    network = load_checkpoint(checkpoint).network
    with torch.inference_mode():
        network(codes[None, :, :64, :64])  # starts the thread pool
        eager_seconds = median_seconds(lambda: network(codes[None]), repeats=1)
    yield Row("eager PyTorch, whole frame", eager_seconds, "s a frame", 1.0, "the speed of eager")

    full, draft = (Converter(Settings(model=checkpoint, quality=quality)) for quality in ("full", "draft"))
    look = full.look_of_still(codes)

    def read(numbers: range) -> Iterator[Tensor]:
        return islice(pan_across_scene(width, height, numbers.stop), numbers.start, None, numbers.step)

    def draft_shot() -> None:
        numbers = range(_SHOT_FRAMES)
        timeline = Timeline(draft, numbers, read)
        for number, frame in enumerate(read(numbers)):
            draft.render(frame, timeline.look(number))

    draft_look = draft.look_of_still(codes)
    cases: list[tuple[str, Callable[[], object], int, int]] = [
        ("full, analysing every frame", lambda: full.render(codes, full.look_of_still(codes)), 1, 3),
        ("full, within a shot", lambda: full.render(codes, look), 1, 3),
        (f"draft, a {_SHOT_FRAMES}-frame shot with its analysis", draft_shot, _SHOT_FRAMES, 1),
        ("draft, within a shot", lambda: draft.render(codes, draft_look), 1, 9),
    ]
    for name, run, frames, repeats in cases:
        seconds = median_seconds(run, repeats) / frames
        yield Row(name, seconds, "s a frame", eager_seconds / seconds, "the speed of eager")
