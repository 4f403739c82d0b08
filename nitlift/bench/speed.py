"""Time for a 1080p frame, beside plain eager PyTorch."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from time import perf_counter

import torch
from torch import Tensor

from nitlift.models.checkpoint import load_checkpoint
from nitlift.pipeline.converter import Converter
from nitlift.pipeline.settings import Settings
from nitlift.pipeline.timeline import Timeline
from nitlift.render.scene import RATE, pan_across_scene

_SHOT_FRAMES = 4 * RATE


@dataclass(frozen=True)
class Speed:
    name: str
    seconds_per_frame: float
    times_eager: float


def measure_speed(checkpoint: Path, width: int, height: int) -> Iterator[Speed]:
    """Every row but the baseline includes debanding and the finish stage. None includes files."""
    codes = next(pan_across_scene(width, height, 1))
    network = load_checkpoint(checkpoint).network
    with torch.inference_mode():
        network(codes[None, :, :64, :64])  # starts the thread pool
        eager_seconds = _seconds(lambda: network(codes[None]), repeats=1)
    yield Speed("eager PyTorch, whole frame", eager_seconds, 1.0)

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
        seconds = _seconds(run, repeats) / frames
        yield Speed(name, seconds, eager_seconds / seconds)


def _seconds(run: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = perf_counter()
        run()
        times.append(perf_counter() - start)
    return sorted(times)[repeats // 2]
