"""Other programs at the draft's work: OpenColorIO's CPU processor, and the `ffmpeg` on the PATH."""

import os
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from threading import Thread
from time import perf_counter
from typing import Any

import PyOpenColorIO as ocio
import torch
from torch import Tensor

from nitlift.colour import lut
from nitlift.colour.hdr import HDR_SPACES
from nitlift.colour.transfer import pq_encode
from nitlift.errors import Error
from nitlift.media.clips.container import file_url, open_clip, size_of
from nitlift.media.clips.encoding.codecs import Codec
from nitlift.media.clips.encoding.encode import encoder_options, keyframe_spacing
from nitlift.media.clips.encoding.target import Target
from nitlift.media.clips.pixels import SUBSAMPLING_NAMES
from nitlift.media.file_options import STANDARD_OUTPUT
from nitlift.models.lut_models import BAKED_SIZE
from nitlift.ocio_configs.bake.formats import lut_text
from nitlift.ocio_configs.bake.table import Table
from nitlift.pipeline.converter import Converter, Look

CUBE_NAME = "look.cube"  # FFmpeg runs in its folder, which spares a path its filters' escaping
TO_RGB = "zscale,format=gbrpf32le"
LUT3D = f"lut3d={CUBE_NAME}:interp=tetrahedral"
TO_PLANES = "zscale=matrix=2020_ncl:range=limited:dither=ordered,format=yuv422p10le"
CHAIN = f"{TO_RGB},{LUT3D},{TO_PLANES}"
SDR_CHAIN = f"{TO_RGB},{LUT3D},zscale=matrix=709:range=limited,format=yuv422p10le"
_FILTERED_FRAMES = 60
_BAND_ROWS = 32
_PIPE_BYTES = 1 << 20


def write_cube(draft: Converter, look: Look, folder: Path) -> Tensor:
    """The look as one 33³ LUT to PQ. So the peers neither deband nor hold the finish stage's guards."""
    plain = draft.with_settings(replace(draft.settings, deband=False))
    return write_table(lambda codes: pq_encode(plain.render(codes, look)), folder)


def write_table(operation: Callable[[Tensor], Tensor], folder: Path) -> Tensor:
    table = operation(lut.grid_codes(BAKED_SIZE)).flatten(1).T.reshape(*[BAKED_SIZE] * 3, 3)
    (folder / CUBE_NAME).write_text(lut_text(".cube", Table(table), "bench"))
    return table


def ocio_in_place(cube: Path, pool: ThreadPoolExecutor) -> Callable[[Tensor], object]:
    """For (height, width, 4) pixels: packed RGBA is its fastest layout by far. It has no threads of its own."""
    transform = ocio.FileTransform(str(cube), interpolation=ocio.INTERP_TETRAHEDRAL)
    processor = ocio.Config.CreateRaw().getProcessor(transform).getDefaultCPUProcessor()
    return lambda rgba: list(pool.map(processor.applyRGBA, (band.numpy() for band in torch.split(rgba, _BAND_ROWS))))


def filter_seconds(clip: Path, before: str, timed: str, folder: Path, first: int = 0) -> float:
    """For a frame through the filters `timed`. Starting, decoding and the filters `before` are taken off."""

    def seconds(frames: int) -> float:
        filters = f"trim=start_frame={first}:end_frame={first + 1},{before},loop={frames - 1}:1,{timed}"
        arguments = "-an", "-fps_mode", "passthrough", "-frames:v", str(frames), "-vf", filters, "-f", "null", "-"
        return min(_ffmpeg(clip, folder, *arguments) for _ in range(3))

    return (seconds(1 + _FILTERED_FRAMES) - seconds(1)) / _FILTERED_FRAMES


def transcode_seconds(clip: Path, out: Path, codec: Codec, rate: Fraction, filters: str = "null") -> float:
    """With the encoder's settings that `convert` uses. Filters find their files in the folder of `out`.

    A raw codec goes to a pipe.
    """
    with open_clip(clip) as container:
        size = size_of(container.streams.video[0])
    options = encoder_options(Target(out, codec, HDR_SPACES["pq"], None, rate), size, None, lambda line: None)
    if "x265-params" not in options:
        options["threads"] = str(torch.get_num_threads())
    flags = (word for name, value in options.items() for word in (f"-{name}:v", value))
    pixel_format = f"yuv{SUBSAMPLING_NAMES[codec.subsampling]}p{codec.bits}le"
    picture = ("-c:v", codec.encoder, *flags, "-g", str(keyframe_spacing(rate)), "-pix_fmt", pixel_format)
    target = ("-f", "nut", "-") if STANDARD_OUTPUT in codec.suffixes else ("-y", file_url(out))
    return _ffmpeg(clip, out.parent, "-an", "-fps_mode", "passthrough", "-vf", filters, *picture, *target)


def process_seconds(*command: str, folder: Path | None = None) -> float:
    """Its standard output is a pipe, which is read and dropped."""

    def drain() -> None:
        room = bytearray(_PIPE_BYTES)
        with os.fdopen(reading, "rb", buffering=0) as pipe:
            while pipe.readinto(room):
                pass

    (reading, writing), start = os.pipe(), perf_counter()
    Thread(target=drain, daemon=True).start()
    with os.fdopen(writing, "wb") as output:
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": subprocess.PIPE}
        run = subprocess.run(command, cwd=folder, text=True, **streams)
    if run.returncode:
        raise Error(f"{Path(command[0]).name} failed: {run.stderr.strip()}")
    return perf_counter() - start


def _ffmpeg(clip: Path, folder: Path, *arguments: str) -> float:
    threads = str(torch.get_num_threads())
    start = ("ffmpeg", "-v", "error", "-filter_threads", threads, "-threads", threads, "-i", file_url(clip))
    return process_seconds(*start, *arguments, folder=folder)
