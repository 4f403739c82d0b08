"""`report` and `measure --reference` beside a plain decode of their inputs, and `bake` beside the import of torch."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import av

from nitlift.bench.row import Row, median_seconds
from nitlift.demo.scene import write_scene_clip
from nitlift.render.file_jobs import convert_files
from nitlift.report.job import report_files
from nitlift.report.measuring import measure_files

_FRAMES, _MEASURED_FRAMES = 96, 12


def measure(checkpoint: Path, width: int, height: int) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        sdr, hdr, still, page, lut = (Path(folder, name) for name in ("a.mp4", "b.mp4", "a.tif", "a.html", "a.cube"))
        write_scene_clip(sdr, width, height, _FRAMES, cut_at=_FRAMES // 2)
        convert_files(sdr, hdr, model=checkpoint, quality="draft")
        sdr_seconds, hdr_seconds = (median_seconds(partial(_decode, clip), 3) / _FRAMES for clip in (sdr, hdr))

        seconds = median_seconds(partial(report_files, hdr, page, source=sdr, overwrite=True), 1) / _FRAMES
        yield Row(
            "report --source, with its page", seconds, "s a frame", seconds / (sdr_seconds + hdr_seconds), "a decode"
        )
        job = partial(measure_files, hdr, reference=hdr, frames=range(_MEASURED_FRAMES), device="cpu")
        seconds = median_seconds(job, 1) / _MEASURED_FRAMES
        yield Row("measure --reference", seconds, "s a frame", seconds / (2 * hdr_seconds), "a decode")

        with av.open(sdr) as container:
            next(container.decode(video=0)).to_image().save(still)  # type: ignore[no-untyped-call]
        import_seconds = _python_seconds("-c", "import torch")
        seconds = _python_seconds("-m", "nitlift", "bake", still, lut, "--model", checkpoint, "--overwrite")
        yield Row("bake of a still, from the shell", seconds, "s", seconds / import_seconds, "the import of torch")


def _decode(clip: Path) -> None:
    with av.open(clip) as container:
        container.streams.video[0].thread_type = "AUTO"
        for _ in container.decode(video=0):
            pass


def _python_seconds(*arguments: str | Path) -> float:
    return median_seconds(partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True), 3)
