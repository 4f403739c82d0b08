"""The default picture on a clip, beside FFmpeg applying the draft as a LUT."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean

import torch

from nitlift.bench import lut_peers
from nitlift.bench.lut_peers import CHAIN, filter_seconds
from nitlift.bench.row import Row, Unmeasured, median_seconds
from nitlift.bench.whole_jobs import FRAME
from nitlift.colour.hdr import HDR_SPACES
from nitlift.colour.transfer import pq_encode
from nitlift.colour.ycbcr import YCbCrPicture
from nitlift.errors import Error
from nitlift.media.clips import CODECS, ClipSource
from nitlift.media.clips.encoding.encode import coded_layout
from nitlift.media.clips.encoding.headroom import limit_luma
from nitlift.pipeline.converter import Converter, Look
from nitlift.pipeline.settings import Settings
from nitlift.render.frame_range import spread

PRORES = CODECS["prores-422hq"]
_FRAMES, _REPEATS = 4, 7
_OF_CHAIN = "the time of zscale, lut3d, zscale"


def measure(checkpoint: Path, clip: Path) -> Iterator[Row | Unmeasured]:
    source, converter = ClipSource(clip, lambda line: None), Converter(Settings(model=checkpoint, device="cpu"))
    numbers, look = spread(source.numbers, _FRAMES), Look({}, 1.0)
    pictures = [frame.planes for frame in source.read(numbers) if frame.planes]
    if not pictures:
        yield Unmeasured("default frame", "the clip is not Y'CbCr")
        return
    seconds, larger_seconds = (
        fmean(median_seconds(partial(whole_pass, converter, look, _enlarged(p, scale)), _REPEATS) for p in pictures)
        for scale in (1, 2)
    )
    yield Row("default frame, twice the size", larger_seconds, FRAME, larger_seconds / 4 / seconds, "a pixel's time")
    yield Row("default frames", 1 / seconds, "a second", 1 / seconds / float(source.rate), "the clip's rate")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        lut_peers.write_cube(Converter(replace(converter.settings, quality="draft")), look, folder)
        try:
            chain = fmean(filter_seconds(clip, "null", CHAIN, folder, first=n - source.numbers.start) for n in numbers)
        except (Error, FileNotFoundError) as error:
            yield Unmeasured("ffmpeg, with lut3d and zscale", str(error))
            return
    yield Row("default frame: zscale, lut3d, zscale", chain, FRAME, 1.0, _OF_CHAIN)
    yield Row("default frame: ours", seconds, FRAME, seconds / chain, _OF_CHAIN)


def whole_pass(converter: Converter, look: Look, sdr: YCbCrPicture) -> None:
    """All between the decoder and the encoder: SDR planes to dithered 10-bit 4:2:2 that is held under the peak."""
    planes = converter.cpu.pq_planes(sdr, coded_layout(PRORES, HDR_SPACES["pq"]), converter.treatment(look, None))
    limit_luma(planes, float(pq_encode(torch.tensor(converter.settings.peak))), PRORES.ringing_pq)


def _enlarged(picture: YCbCrPicture, scale: int) -> YCbCrPicture:
    luma, cb, cr = (plane.repeat_interleave(scale, 0).repeat_interleave(scale, 1) for plane in picture.planes)
    return picture._replace(planes=(luma, cb, cr))
