"""A DPX sequence to each format, beside `oiiotool` with a LUT; and one still, beside the import of torch."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import OpenImageIO as oiio
import torch

from nitlift.bench.lut_peers import CUBE_NAME, process_seconds, write_cube
from nitlift.bench.row import Row, Unmeasured, median_seconds
from nitlift.bench.whole_jobs import (
    FRAME,
    beyond_start_up,
    convert_seconds,
    nitlift_seconds,
    scene_clip,
    workspace,
    write_stills,
)
from nitlift.errors import Error
from nitlift.media.clips import ClipSource
from nitlift.pipeline.converter import Converter
from nitlift.pipeline.settings import Settings

_FRAMES, _REPEATS = 36, 3
_OIIOTOOL = Path(oiio.__file__).parent / "bin" / "oiiotool"
_AS_WE_WRITE = {
    "dpx": "-d uint10",
    "exr": "-d half --compression zip:1",
    "png": "-d uint16 --compression rle --attrib png:filter 32",
    "tif": "-d uint16 --compression none",
}
_OF_PEER = "the time of oiiotool"


def measure(checkpoint: Path, width: int, height: int) -> Iterator[Row | Unmeasured]:
    with scene_clip(width, height, _FRAMES) as clip:
        yield from measure_clip(checkpoint, clip)


def measure_clip(checkpoint: Path, clip: Path) -> Iterator[Row | Unmeasured]:
    with workspace() as (folder, smallest_clip):
        sequence, smallest, still = folder / "sdr.####.dpx", folder / "smallest.####.dpx", folder / "sdr.0000.png"
        frames = write_stills(clip, sequence, _FRAMES)
        write_stills(smallest_clip, smallest, 1)
        write_stills(clip, still, 1)
        yield from _one_still(checkpoint, still)

        draft = Converter(Settings(model=checkpoint, quality="draft", device="cpu"))
        write_cube(draft, draft.look_of_still(ClipSource(clip, lambda line: None).frame(0).signal), folder)
        for suffix in _AS_WE_WRITE:
            name, out = f"draft, DPX to {suffix.upper()}", folder / f"hdr.####.{suffix}"
            try:
                plain = beyond_start_up(partial(_oiiotool_seconds, out), sequence, smallest)
            except (Error, FileNotFoundError) as error:
                yield Unmeasured(name, str(error))
                continue
            ours = beyond_start_up(partial(_draft_seconds, checkpoint, out), sequence, smallest)
            yield Row(f"{name}: oiiotool", plain / frames, FRAME, 1.0, _OF_PEER)
            yield Row(f"{name}: ours", ours / frames, FRAME, ours / plain, _OF_PEER)


def _one_still(checkpoint: Path, still: Path) -> Iterator[Row]:
    import_seconds = median_seconds(partial(process_seconds, sys.executable, "-c", "import torch"), _REPEATS)
    for command, suffix in (("convert", ".tif"), ("bake", ".cube")):
        job = partial(nitlift_seconds, command, still, still.with_suffix(suffix), "--model", checkpoint, "--overwrite")
        seconds = median_seconds(job, _REPEATS)
        yield Row(
            f"{command} of a still, from the shell", seconds, "s", seconds / import_seconds, "the import of torch"
        )


def _draft_seconds(checkpoint: Path, out: Path, sequence: Path) -> float:
    seconds = convert_seconds(sequence, out.parent / "ours" / out.name, checkpoint, "--quality", "draft")
    _remove(out.parent / "ours", out.suffix)
    return seconds


def _oiiotool_seconds(out: Path, sequence: Path) -> float:
    """It takes one # for four digits."""
    source, target = (path.name.replace("####", "#") for path in (sequence, out))
    (folder := out.parent / "peer").mkdir(exist_ok=True)
    start = str(_OIIOTOOL), "--threads", str(torch.get_num_threads()), "--parallel-frames", f"../{source}"
    options = "--ociofiletransform", str(out.with_name(CUBE_NAME)), *_AS_WE_WRITE[out.suffix[1:]].split()
    seconds = process_seconds(*start, *options, "-o", target, folder=folder)
    _remove(folder, out.suffix)
    return seconds


def _remove(folder: Path, suffix: str) -> None:
    for path in folder.glob(f"*{suffix}"):
        path.unlink()
