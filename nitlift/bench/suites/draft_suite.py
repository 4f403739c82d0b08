"""The draft on the CPU, beside OpenColorIO and FFmpeg on as many threads; and the time to start."""

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from nitlift.bench import lut_peers
from nitlift.bench.default_look import PRORES, whole_pass
from nitlift.bench.lut_peers import CHAIN, LUT3D, TO_RGB, filter_seconds, process_seconds
from nitlift.bench.row import Row, Unmeasured, median_seconds
from nitlift.bench.transcodes import beside_ffmpeg
from nitlift.bench.whole_jobs import FRAME, scene_clip
from nitlift.colour.sdr import REC709
from nitlift.demo.scene import RATE
from nitlift.errors import Error
from nitlift.kernels.lut_kernels import interpolate, lut_struct
from nitlift.media.clips import CODECS, ClipSource
from nitlift.pipeline.converter import Converter
from nitlift.pipeline.settings import Settings

CLIP_FRAMES = 10 * RATE
_REPEATS = 15
_NITLIFT = (sys.executable, "-m", "nitlift")


def measure(checkpoint: Path, width: int, height: int) -> Iterator[Row | Unmeasured]:
    yield from start_up()
    with scene_clip(width, height, CLIP_FRAMES) as clip:
        yield from one_frame(checkpoint, clip)
        yield from measure_clip(checkpoint, clip)


def start_up() -> Iterator[Row]:
    bare, listing = (
        median_seconds(partial(process_seconds, *command), _REPEATS)
        for command in ((sys.executable, "-c", "pass"), (*_NITLIFT, "--help"))
    )
    yield Row("python -c pass", bare, "s", 1.0, "the time of Python alone")
    yield Row("nitlift --help", listing, "s", listing / bare, "the time of Python alone")


def one_frame(checkpoint: Path, clip: Path) -> Iterator[Row | Unmeasured]:
    frame = ClipSource(clip, lambda line: None).frame(0)
    assert frame.planes
    codes = REC709.to_codes(frame.signal)
    debanding = Converter(Settings(model=checkpoint, quality="draft", device="cpu"))
    plain, look = debanding.with_settings(replace(debanding.settings, deband=False)), debanding.look_of_still(codes)
    table, cube = lut_peers.write_cube(debanding, look, clip.parent), clip.with_name(lut_peers.CUBE_NAME)

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        rgba = torch.cat([codes, codes[:1]]).permute(1, 2, 0).contiguous()
        ocio = _in_place_seconds(lut_peers.ocio_in_place(cube, pool), rgba)
    in_place = _in_place_seconds(lambda picture: interpolate(lut_struct(table), picture, picture), codes)
    yield Row("LUT alone, in place: OCIO, float RGBA", ocio, FRAME, 1.0, "the speed of OCIO")
    yield Row("LUT alone, in place: ours, float planes", in_place, FRAME, ocio / in_place, "the speed of OCIO")

    apart = median_seconds(partial(lambda out: interpolate(lut_struct(table), codes, out), codes.clone()), _REPEATS)
    whole, without = (median_seconds(partial(whole_pass, c, look, frame.planes), _REPEATS) for c in (debanding, plain))
    yield Row("whole pass: ours, beside OCIO", whole, FRAME, ocio / whole, "the speed of OCIO's LUT alone")
    try:
        lut3d, chain = (
            filter_seconds(clip, TO_RGB, LUT3D, clip.parent),
            filter_seconds(clip, "null", CHAIN, clip.parent),
        )
    except (Error, FileNotFoundError) as error:
        yield Unmeasured("ffmpeg, with lut3d and zscale", str(error))
        return
    yield Row("LUT alone, to a copy: lut3d, float planes", lut3d, FRAME, 1.0, "the speed of lut3d")
    yield Row("LUT alone, to a copy: ours, float planes", apart, FRAME, lut3d / apart, "the speed of lut3d")
    yield Row("whole pass: ours, beside lut3d", whole, FRAME, lut3d / whole, "the speed of lut3d alone")
    for name, seconds in (("zscale, lut3d, zscale", chain), ("ours", whole), ("ours, --no-deband", without)):
        yield Row(f"whole pass: {name}", seconds, FRAME, chain / seconds, "the speed of zscale, lut3d, zscale")


def measure_clip(checkpoint: Path, clip: Path) -> Iterator[Row | Unmeasured]:
    return beside_ffmpeg(checkpoint, clip, "draft", [PRORES, CODECS["hevc"]])


def _in_place_seconds(apply: Callable[[Tensor], object], picture: Tensor) -> float:
    work = picture.clone()
    times = [median_seconds(partial(apply, work.copy_(picture)), 1) for _ in range(_REPEATS)]
    return sorted(times)[_REPEATS // 2]
