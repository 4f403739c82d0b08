"""Time for a frame on the GPU, beside eager PyTorch on the same GPU. It needs only torch and CuPy."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from nitlift.backends.devices import download, kernel_device, upload
from nitlift.backends.reference import Backend, Treatment
from nitlift.bench.row import Row, median_seconds
from nitlift.kernels.cuda.checks import note, probe
from nitlift.kernels.cuda.derived import derived
from nitlift.models.catalogue import LSN, load_model
from nitlift.models.checkpoint import load_checkpoint
from nitlift.models.model import Model
from nitlift.pipeline.converter import Converter, Look
from nitlift.pipeline.settings import Settings
from nitlift.render.overlap import write_behind
from nitlift.steps.finish import terms_of
from nitlift.tonemap.bt2446 import MASTER_PEAK_NITS
from nitlift.tonemap.degrade import DEGRADATIONS

_H100_GOALS_MS = {"full, 3840x2160": 4, "full, fast, 1920x1080": 16, "draft, 3840x2160": 1}
_FRAMES, _REPEATS = 20, 5


def measure(checkpoint: Path, width: int, height: int) -> Iterator[Row]:
    """Rows include debanding and the finish stage, and frames are on the GPU already."""
    if kernel_device("auto") == "cpu":
        note("the gpu suite needs a GPU, and is skipped")
        return
    yield from _full(checkpoint, _picture(width, height))
    larger = _picture(2 * width, 2 * height)
    if load_model(checkpoint).has_highlights:
        yield from _full(checkpoint, larger)
    yield from _draft(checkpoint, larger)

    nits, to_sdr = MASTER_PEAK_NITS * _picture(width, height) ** 3, DEGRADATIONS["bt2446c"].to_sdr
    eager_ms = _milliseconds(lambda: to_sdr(nits))
    yield _row("degrade, bt2446c", nits, _milliseconds(lambda: derived(to_sdr, MASTER_PEAK_NITS)(nits)), eager_ms)


def _full(checkpoint: Path, codes: Tensor) -> Iterator[Row]:
    network = load_checkpoint(checkpoint).network.to("cuda")
    if (model := network.model()).has_highlights:
        yield from _beside_reference("full", model, checkpoint, codes)
        return
    eager_ms = _milliseconds(lambda: network(codes[None]), frames=1)
    yield _row("eager network", codes, eager_ms, eager_ms)
    for precision in ("exact", "fast"):
        converter = Converter(Settings(model=checkpoint, precision=precision, device="cuda"))
        yield from _rows(f"full, {precision}", converter, codes, eager_ms)
        yield _row(f"full, {precision}, analysis", codes, _milliseconds(partial(converter.analyse, codes), 1), eager_ms)


def _draft(checkpoint: Path, codes: Tensor) -> Iterator[Row]:
    return _beside_reference("draft", load_model(LSN, device="cuda").draft(), checkpoint, codes)


def _beside_reference(quality: str, model: Model, checkpoint: Path, codes: Tensor) -> Iterator[Row]:
    settings = Settings(model=checkpoint, quality=quality, device="cuda")
    treatment = Treatment({}, True, terms_of(settings, settings.gamut, 1.0, model.finish_limits))
    eager_ms = _milliseconds(lambda: Backend(model).render(codes, treatment), frames=1)
    yield _row(f"eager {quality}", codes, eager_ms, eager_ms)
    yield from _rows(quality, Converter(settings), codes, eager_ms)


def _rows(name: str, converter: Converter, codes: Tensor, eager_ms: float) -> Iterator[Row]:
    look, on_cpu = Look(converter.analyse(codes), 1.0), codes.cpu()
    yield _row(name, codes, _milliseconds(lambda: converter.render(codes, look)), eager_ms)

    def fetch(nits: Tensor) -> None:
        download(nits)

    def there_and_back() -> None:
        with write_behind(fetch) as submit:
            for _ in range(_FRAMES):
                submit(converter.render(upload(on_cpu, "cuda"), look))

    yield _row(f"{name}, with transfers", codes, _milliseconds(there_and_back, frames=1) / _FRAMES, eager_ms)


def _picture(width: int, height: int) -> Tensor:
    """8-bit codes of soft shapes and grain, with clipped areas."""
    shapes = functional.interpolate(probe(1, 3, 9, 16), (height, width), mode="bicubic")[0]
    return ((1.1 * shapes + probe(3, height, width) / 100).clamp(0, 1) * 255).round() / 255


def _milliseconds(run: Callable[[], object], frames: int | None = None) -> float:
    """For one frame of several that are queued together, as in playback."""

    def run_all() -> None:
        for _ in range(frames or _FRAMES):
            run()
        torch.cuda.synchronize()

    run_all()  # compiles, and fills torch's pools
    return 1000 * median_seconds(run_all, _REPEATS) / (frames or _FRAMES)


def _row(name: str, picture: Tensor, milliseconds: float, eager_ms: float) -> Row:
    name = f"{name}, {picture.shape[2]}x{picture.shape[1]}"
    goal = f" (H100 goal: {_H100_GOALS_MS[name]} ms)" if name in _H100_GOALS_MS else ""
    return Row(
        f"GPU {name}{goal}", milliseconds, "ms a frame", eager_ms / milliseconds, "the speed of eager on the GPU"
    )
