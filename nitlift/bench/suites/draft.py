"""The draft on the CPU, beside OpenColorIO and FFmpeg on as many threads; and the time to start."""

import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from nitlift.bench import lut_peers
from nitlift.bench.lut_peers import LUT3D, TO_PLANES, TO_RGB, filter_seconds, process_seconds
from nitlift.bench.row import Row, Unmeasured, median_seconds
from nitlift.colour import lut
from nitlift.colour.hdr import HDR_SPACES
from nitlift.colour.sdr import REC709
from nitlift.colour.transfer import pq_encode
from nitlift.colour.ycbcr import YCbCrPicture
from nitlift.errors import Error
from nitlift.kernels.lut import interpolate
from nitlift.media.clips import CODECS, ClipSource
from nitlift.media.clips.encode import coded_layout
from nitlift.media.clips.headroom import limit_luma
from nitlift.models.draft import BAKED_SIZE
from nitlift.ocio_configs.bake.formats import lut_text
from nitlift.ocio_configs.bake.table import Table
from nitlift.pipeline.converter import Converter, Look
from nitlift.pipeline.settings import Settings
from nitlift.render.scene import RATE, write_scene_clip

CLIP_FRAMES = 10 * RATE
_REPEATS = 15
_PRORES, _HEVC = CODECS["prores-422hq"], CODECS["hevc"]
_NITLIFT = (sys.executable, "-m", "nitlift")
_FRAME = "s a frame"


def measure(checkpoint: Path, width: int, height: int) -> Iterator[Row | Unmeasured]:
    yield from start_up()
    with tempfile.TemporaryDirectory() as folder:
        clip = Path(folder) / "sdr.mp4"
        write_scene_clip(clip, width, height, CLIP_FRAMES)
        yield from one_frame(checkpoint, clip)
        yield from whole_clips(checkpoint, clip)


def start_up() -> Iterator[Row]:
    bare, listing = (
        median_seconds(partial(process_seconds, *command), _REPEATS)
        for command in ((sys.executable, "-c", "pass"), (*_NITLIFT, "--help"))
    )
    yield Row("python -c pass", bare, "s", 1.0, "the time of Python alone")
    yield Row("nitlift --help", listing, "s", listing / bare, "the time of Python alone")


def one_frame(checkpoint: Path, clip: Path) -> Iterator[Row | Unmeasured]:
    """The peers get the look as one 33³ LUT to PQ, so they neither deband nor hold the finish stage's guards."""
    frame = next(ClipSource(clip, lambda line: None).read_planes(range(1)))
    assert frame.stored
    codes = REC709.to_codes(frame.with_signal().signal)
    debanding = Converter(Settings(model=checkpoint, quality="draft", device="cpu"))
    plain, look = debanding.with_settings(replace(debanding.settings, deband=False)), debanding.look_of_still(codes)
    table = pq_encode(plain.render(lut.grid_codes(BAKED_SIZE), look)).flatten(1).T.reshape(*[BAKED_SIZE] * 3, 3)
    cube = clip.with_name(lut_peers.CUBE_NAME)
    cube.write_text(lut_text(".cube", Table(table), "bench"))

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        rgba = torch.cat([codes, codes[:1]]).permute(1, 2, 0).contiguous()
        ocio = _in_place_seconds(lut_peers.ocio_in_place(cube, pool), rgba)
    in_place = _in_place_seconds(lambda picture: interpolate(table, picture, picture), codes)
    yield Row("LUT alone, in place: OCIO, float RGBA", ocio, _FRAME, 1.0, "the speed of OCIO")
    yield Row("LUT alone, in place: ours, float planes", in_place, _FRAME, ocio / in_place, "the speed of OCIO")

    apart = median_seconds(partial(interpolate, table, codes, codes.clone()), _REPEATS)
    whole, without = (median_seconds(partial(_whole_pass, c, look, frame.stored), _REPEATS) for c in (debanding, plain))
    yield Row("whole pass: ours, beside OCIO", whole, _FRAME, ocio / whole, "the speed of OCIO's LUT alone")
    try:
        lut3d, chain = (
            filter_seconds(clip, TO_RGB, LUT3D),
            filter_seconds(clip, "null", f"{TO_RGB},{LUT3D},{TO_PLANES}"),
        )
    except (Error, FileNotFoundError) as error:
        yield Unmeasured("ffmpeg, with lut3d and zscale", str(error))
        return
    yield Row("LUT alone, to a copy: lut3d, float planes", lut3d, _FRAME, 1.0, "the speed of lut3d")
    yield Row("LUT alone, to a copy: ours, float planes", apart, _FRAME, lut3d / apart, "the speed of lut3d")
    yield Row("whole pass: ours, beside lut3d", whole, _FRAME, lut3d / whole, "the speed of lut3d alone")
    for name, seconds in (("zscale, lut3d, zscale", chain), ("ours", whole), ("ours, --no-deband", without)):
        yield Row(f"whole pass: {name}", seconds, _FRAME, chain / seconds, "the speed of zscale, lut3d, zscale")


def whole_clips(checkpoint: Path, clip: Path) -> Iterator[Row | Unmeasured]:
    """Each is a command, from its start to its end."""
    source = ClipSource(clip, lambda line: None)
    frames = len(source.numbers)
    options = ("--quality", "draft", "--device", "cpu", "--threads", str(torch.get_num_threads()), "--overwrite")
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "out.mov"
        convert = (*_NITLIFT, "convert", str(clip.absolute()), str(out), "--model", str(checkpoint), *options)
        for codec in (_PRORES, _HEVC):
            name = f"{frames} frames to {codec.name}"
            try:
                plain = lut_peers.transcode_seconds(clip, out, codec, source.rate) / frames
            except (Error, FileNotFoundError) as error:
                yield Unmeasured(name, str(error))
                continue
            yield Row(f"{name}: ffmpeg", plain, _FRAME, 1.0, "the time of a plain transcode")
            ours = process_seconds(*convert, "--codec", codec.name) / frames
            yield Row(f"{name}: ours", ours, _FRAME, ours / plain, "the time of a plain transcode")


def _whole_pass(converter: Converter, look: Look, sdr: YCbCrPicture) -> None:
    """All between the decoder and the encoder: 8-bit 4:2:0 to dithered 10-bit 4:2:2 that is held under the peak."""
    one_pass = converter.draft_pass(look)
    assert one_pass
    planes = one_pass.pq_planes(sdr, coded_layout(_PRORES, HDR_SPACES["pq"]))
    limit_luma(planes, float(pq_encode(torch.tensor(converter.settings.peak))), _PRORES.ringing_pq)


def _in_place_seconds(apply: Callable[[Tensor], object], picture: Tensor) -> float:
    work = picture.clone()
    times = [median_seconds(partial(apply, work.copy_(picture)), 1) for _ in range(_REPEATS)]
    return sorted(times)[_REPEATS // 2]
