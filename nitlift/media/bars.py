"""Finding letterbox and pillarbox bars."""

from typing import NamedTuple

from torch import Tensor

BLACK_SDR_CODE = 0.025  # compression leaves a few codes of noise in bars
MIN_ACTIVE_SHARE = 0.3  # 9:16 inside 16:9 is 0.316; anything smaller is an object on black
BLACK_SHARE_BEHIND_SUBTITLES = 0.75


class Area(NamedTuple):
    top: int
    left: int
    bottom: int
    right: int

    @property
    def pixels(self) -> int:
        return (self.bottom - self.top) * (self.right - self.left)

    def of(self, picture: Tensor) -> Tensor:
        return picture[..., self.top : self.bottom, self.left : self.right]


def active_area(levels: Tensor, black: float) -> Area | None:
    """The picture between the bars of a (height, width) plane; None if it is too dark to tell."""
    top, bottom = _between_bars(levels, black)
    if top >= bottom:
        return None
    left, right = _between_bars(levels[top:bottom].T, black)
    area = Area(top, left, bottom, right)
    return area if left < right and area.pixels >= MIN_ACTIVE_SHARE * levels.numel() else None


def without_bars(codes: Tensor) -> Tensor:
    area = active_area(codes.amax(0), BLACK_SDR_CODE)
    return codes if area is None else area.of(codes)


def _between_bars(lines: Tensor, black: float) -> tuple[int, int]:
    count = len(lines)
    lit = (lines.amax(1) > black).nonzero()
    if len(lit) == 0:
        return 0, 0
    before, after = int(lit[0]), count - 1 - int(lit[-1])
    if min(before, after) == 0:  # bars come in pairs; black on one side is picture
        return 0, count
    bar = max(before, after)
    thinner = lines[:bar] if before < after else lines[count - bar :]
    # Subtitles interrupt a bar, and black resumes between them and the picture.
    inner_line = thinner[-1 if before < after else 0]
    if inner_line.max() <= black and (thinner <= black).float().mean() >= BLACK_SHARE_BEHIND_SUBTITLES:
        before = after = bar
    return before, count - after
