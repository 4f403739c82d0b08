"""Two models against references: their scores, and one picture to judge them by."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import torch
from torch import Tensor
from torch.nn import functional

from nitlift.colour.ictcp import delta_e_itp
from nitlift.colour.primaries import luminance
from nitlift.colour.sdr import monitor_preview
from nitlift.files import atomic_write
from nitlift.pipeline.converter import Converter
from nitlift.pipeline.matching import Pair

_MOST_ROWS = 6
_PANEL_WIDTH, _PANEL_HEIGHT, _CAPTION_HEIGHT = 480, 320, 26
_WHITE_DELTA_E = 20


@dataclass(frozen=True)
class FrameScore:
    """The mean ΔE_ITP from the reference."""

    name: str
    before: float
    after: float


@dataclass(frozen=True)
class BeforeAfter:
    scores: list[FrameScore]
    picture: Path

    def lines(self) -> Iterator[str]:
        mean = FrameScore("mean", fmean(s.before for s in self.scores), fmean(s.after for s in self.scores))
        heading = "Delta E ITP"
        width = max(len(heading), *(len(score.name) for score in self.scores))
        yield f"{heading:{width}}  before   after"
        for score in (*self.scores, *[mean] * (len(self.scores) > 1)):
            yield f"{score.name:{width}}{score.before:8.2f}{score.after:8.2f}"


def before_and_after(
    before: Converter, after: Converter, pairs: Iterable[Pair], picture: Path, *, match_levels: bool = False
) -> BeforeAfter:
    """Writes the picture. With `match_levels`, each result is first scaled to its reference's median luminance."""
    scores: list[FrameScore] = []
    rows: list[list[tuple[str, Tensor]]] = []
    for name, codes, reference in pairs:
        results = [converter.render_still(codes) for converter in (before, after)]
        results = [at_level_of(reference, nits) if match_levels else nits for nits in results]
        errors = [delta_e_itp(nits, reference) for nits in results]
        scores.append(score := FrameScore(name, *(float(error.mean()) for error in errors)))
        if len(rows) < _MOST_ROWS:
            titles = f"Before: dE {score.before:.1f}", f"After: dE {score.after:.1f}", f"Reference: {name[-24:]}"
            shown = zip(titles, (*results, reference), strict=True)
            row = [
                (f"{title}, up to {float(luminance(n).amax()):.0f} nits", _panel(monitor_preview(n)))
                for title, n in shown
            ]
            error_map = _panel((errors[1] / _WHITE_DELTA_E).expand(3, -1, -1))
            rows.append([*row, (f"Error after: white is dE {_WHITE_DELTA_E}", error_map)])
    _write(picture, rows)
    return BeforeAfter(scores, picture)


def at_level_of(reference: Tensor, nits: Tensor) -> Tensor:
    ours, theirs = (float(luminance(light).median()) for light in (nits, reference))
    return nits * (theirs / ours) if min(ours, theirs) > 1e-6 else nits  # a mostly black picture has no level


def _panel(codes: Tensor) -> Tensor:
    scale = min(_PANEL_HEIGHT / codes.shape[1], _PANEL_WIDTH / codes.shape[2])
    height, width = (max(1, int(side * scale)) for side in codes.shape[1:])
    fitted = functional.interpolate(codes[None], (height, width), mode="bilinear", antialias=True)[0]
    return functional.pad(fitted.clamp(0, 1), (0, _PANEL_WIDTH + 4 - width, _CAPTION_HEIGHT, 0))


def _write(path: Path, rows: list[list[tuple[str, Tensor]]]) -> None:
    import OpenImageIO as oiio  # only here: the trainer runs without it

    from nitlift.media.fonts import font_path

    strips = [torch.cat([panel for _, panel in row], dim=2) for row in rows]
    image = oiio.ImageBuf((torch.cat(strips, dim=1).permute(1, 2, 0) * 255).round().byte().contiguous().numpy())
    top = 0
    for row, strip in zip(rows, strips, strict=True):
        for index, (caption, panel) in enumerate(row):
            oiio.ImageBufAlgo.render_text(image, index * panel.shape[2] + 6, top + 19, caption, 15, font_path())
        top += strip.shape[1]
    with atomic_write(path) as scratch:
        if not image.write(str(scratch), fileformat="png"):
            raise OSError(image.geterror())
