"""Time for a frame of LSN as published, beside other ways to run LSN and beside the machine's arithmetic."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median

import torch
from torch import Tensor

from nitlift.bench import lsn_peers
from nitlift.bench.row import Row, Unmeasured, median_seconds
from nitlift.demo.scene import RATE, pan_across_scene
from nitlift.errors import InputError
from nitlift.kernels.lsn_kernels import fastest_arithmetic
from nitlift.models.architectures.lsn.cpu_runner import LsnModel
from nitlift.pipeline.converter import Converter
from nitlift.pipeline.settings import Settings
from nitlift.pipeline.surveyor import CodeReader
from nitlift.pipeline.timeline import Timeline

_SHOT_FRAMES = 4 * RATE
_FLOP_A_PIXEL = 148e3  # with the context folded in, and every up-convolution counted as a full 3x3
_MATRIX_SIDE = 1536
_TIME, _OF_EAGER = "s a frame", "the speed of eager"


def measure(checkpoint: Path, width: int, height: int) -> Iterator[Row | Unmeasured]:
    """Our rows include debanding and the finish stage, and the peers' do not. None includes files."""
    settings = partial(Settings, model=checkpoint, device="cpu")
    full, codes = Converter(settings()), next(pan_across_scene(width, height, 1))
    if not isinstance(full.model, LsnModel):
        raise InputError(f"the suite speed measures LSN, and {checkpoint} is another network")
    look, network = full.look_of_still(codes), full.model.network

    with torch.no_grad():
        network(codes[None, :, :64, :64], look.context)  # starts the thread pool
        eager_seconds = median_seconds(lambda: network(codes[None], look.context), repeats=1)

    def timed(name: str, seconds: float) -> Row:
        return Row(name, seconds, _TIME, eager_seconds / seconds, _OF_EAGER)

    yield timed("eager PyTorch, whole frame", eager_seconds)
    peer_seconds = []
    folded = lsn_peers.Folded(network, look.context)
    for name, make in (("torch.compile", lsn_peers.compiled), ("ONNX Runtime", lsn_peers.onnx_runtime)):
        try:
            with torch.no_grad():
                peer_seconds.append(median_seconds(partial(make(folded, codes[None]), codes[None]), repeats=1))
        except lsn_peers.Unavailable as reason:
            yield Unmeasured(name, str(reason))
        else:
            yield timed(name, peer_seconds[-1])

    seconds = median_seconds(lambda: full.render(codes, look), repeats=3)
    yield timed("full, within a shot", seconds)
    if peer_seconds:
        yield Row("full, beside the peers", seconds, _TIME, min(peer_seconds) / seconds, "the speed of the faster peer")
    flops, matrix_flops = _FLOP_A_PIXEL * width * height / seconds, _matrix_flops()
    yield Row("float32 matrix multiply", matrix_flops / 1e9, "GFLOP/s", 1.0, "the matrix rate")
    yield Row("full, at 148 kFLOP a pixel", flops / 1e9, "GFLOP/s", flops / matrix_flops, "the matrix rate")

    one, two = _on_one_and_two_threads(lambda: full.render(codes, look))
    yield Row("full, one thread", one, _TIME, 1.0, "the speed of one thread")
    yield Row("full, two threads", two, _TIME, one / two, "the speed of one thread")

    larger = next(pan_across_scene(2 * width, 2 * height, 1))
    larger_seconds = median_seconds(lambda: full.render(larger, look), repeats=3)
    per_pixel = larger_seconds / 4 / seconds
    yield Row(
        f"full, {2 * width}x{2 * height}", larger_seconds, _TIME, per_pixel, f"a pixel's time at {width}x{height}"
    )

    fast = Converter(settings(precision="fast"))
    name = f"full, fast ({fastest_arithmetic().name.lower()}), within a shot"
    yield timed(name, median_seconds(lambda: fast.render(codes, look), repeats=3))
    yield timed("full, a lone still", median_seconds(lambda: full.render_still(codes), repeats=3))
    for name, draft_seconds in _draft_seconds(Converter(settings(quality="draft")), codes):
        yield timed(name, draft_seconds)


def _matrix_flops() -> float:
    """The best of several products, so that a slow one does not flatter us."""
    a, b, out = torch.rand(3, _MATRIX_SIDE, _MATRIX_SIDE)
    return 2 * _MATRIX_SIDE**3 / min(median_seconds(lambda: torch.mm(a, b, out=out), repeats=1) for _ in range(5))


def _on_one_and_two_threads(run: Callable[[], object]) -> tuple[float, float]:
    """Median seconds. The two take turns, so that a change in the machine's speed meets both."""
    usual, times = torch.get_num_threads(), []
    try:
        for count in (1, 2) * 3:
            torch.set_num_threads(count)
            times.append(median_seconds(run, repeats=1))
    finally:
        torch.set_num_threads(usual)
    return median(times[::2]), median(times[1::2])


def _draft_seconds(draft: Converter, codes: Tensor) -> Iterator[tuple[str, float]]:
    height, width = codes.shape[1:]

    def read(numbers: range) -> Iterator[Tensor]:
        return islice(pan_across_scene(width, height, numbers.stop), numbers.start, None, numbers.step)

    def shot() -> None:
        numbers = range(_SHOT_FRAMES)
        timeline = Timeline.of(draft, CodeReader(numbers, read))
        for number, frame in enumerate(read(numbers)):
            draft.render(frame, timeline.look(number))

    look = draft.look_of_still(codes)
    yield f"draft, a {_SHOT_FRAMES}-frame shot with its analysis", median_seconds(shot, repeats=1) / _SHOT_FRAMES
    yield "draft, within a shot", median_seconds(lambda: draft.render(codes, look), repeats=9)
