"""`nitlift demo`: draw an SDR clip, convert it, and show the two side by side. It also draws the set-up chart."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import OpenImageIO as oiio
import torch
from torch import Tensor

from nitlift.colour.primaries import BT709, BT2020, between, luminance, transform
from nitlift.colour.transfer import BT1886_GAMMA, REFERENCE_WHITE_NITS, pq_decode
from nitlift.demo.scene import RATE, two_shots, write_sdr_clip
from nitlift.files import atomic_write
from nitlift.media.clips import ClipSource
from nitlift.media.fonts import font_path
from nitlift.nodes.setup_chart import draw_chart
from nitlift.render.file_jobs import convert_files
from nitlift.render.job_loop import Progress, Result
from nitlift.tonemap.upconvert import direct_mapping

_WIDTH, _HEIGHT = 960, 540
_CHART_SIZE = (1280, 720)  # Natron decodes a smaller movie by the BT.601 matrix, whatever its tags say
_GRAPH_HEIGHT = 200
_GRAPH_NITS = 1000


class Demo(NamedTuple):
    sdr: Path
    hdr: Path
    comparison: Path
    result: Result
    chart: Path


def run_demo(folder: Path, progress: Progress | None = None) -> Demo:
    sdr, hdr, comparison = (folder / f"nitlift-demo-{name}" for name in ("sdr.mp4", "hdr.mp4", "before-after.png"))
    write_sdr_clip(sdr, _WIDTH, _HEIGHT, two_shots(_WIDTH, _HEIGHT, RATE))
    result = convert_files(sdr, hdr, overwrite=True, progress=progress)
    before, after = (ClipSource(path, print).frame(0).signal for path in (sdr, hdr))
    _write_comparison(comparison, direct_mapping(before.clamp(0, 1)), pq_decode(after))
    chart = folder / "nitlift-chart.mp4"  # a clip, since hosts manage the colour of stills by other rules
    write_sdr_clip(chart, *_CHART_SIZE, [draw_chart(*_CHART_SIZE)] * RATE)
    return Demo(sdr, hdr, comparison, result, chart)


def _write_comparison(path: Path, before_nits: Tensor, after_nits: Tensor) -> None:
    """An SDR picture: both are dimmed alike until the brighter fits, over a graph of each column's peak."""
    top_nits = float(luminance(after_nits).max())
    panels = [torch.cat([_dimmed(nits, top_nits), _graph(nits)], dim=1) for nits in (before_nits, after_nits)]
    pixels = (torch.cat(panels, dim=2).permute(1, 2, 0) * 255).round().byte().contiguous().numpy()
    picture = oiio.ImageBuf(np.asarray(pixels))
    font = font_path()
    for left, name, nits in ((0, "SDR", before_nits), (_WIDTH, "HDR", after_nits)):
        title = f"{name}: up to {float(luminance(nits).max()):.0f} nits (shown with white at {top_nits:.0f})"
        oiio.ImageBufAlgo.render_text(picture, left + 16, 34, title, 22, font)
        for level in (REFERENCE_WHITE_NITS, _GRAPH_NITS):
            row = _HEIGHT + round(_GRAPH_HEIGHT * (1 - level / _GRAPH_NITS))
            oiio.ImageBufAlgo.render_line(picture, left, row, left + _WIDTH - 1, row, (0.6, 0.6, 0.6))
            oiio.ImageBufAlgo.render_text(picture, left + 16, row + 18, f"{level:.0f} nits", 15, font)
    with atomic_write(path) as scratch:
        if not picture.write(str(scratch), fileformat="png"):
            raise OSError(picture.geterror())


def _dimmed(nits: Tensor, top_nits: float) -> Tensor:
    return transform(between(BT2020, BT709), nits / top_nits).clamp(0, 1) ** (1 / BT1886_GAMMA)


def _graph(nits: Tensor) -> Tensor:
    under_peak = torch.linspace(_GRAPH_NITS, 0, _GRAPH_HEIGHT)[:, None] <= luminance(nits).amax(1)
    return torch.where(under_peak, torch.tensor([0.62, 0.42, 0.16]).view(3, 1, 1), 0.08)
