"""The library crops and samples a picture by Python numbers. These do it by tensors, so that a trace keeps them.

`tests/export` holds each to the library's.
"""

import torch
from torch import Tensor

from nitlift.media import bars
from nitlift.pipeline.lift import allowed_lifts, flash_limit
from nitlift.pipeline.survey import SAMPLES, histogram_of


def _sampled(picture: Tensor) -> Tensor:
    """Every nth row and column, for the largest n that leaves a survey's pixels."""
    rows, columns = (torch.arange(size).float() for size in picture.shape[-2:])
    pixels = (rows[-1:].long() + 1) * (columns[-1:].long() + 1)
    step = ((pixels // SAMPLES).float() + 0.5).sqrt().floor().clamp_min(1)
    return _kept(picture, rows.long() % step.long() == 0, columns.long() % step.long() == 0)


def without_bars(codes: Tensor) -> Tensor:
    lit = (codes.amax(0) > bars.BLACK_SDR_CODE).float()
    rows = _between_bars(lit.mean(1))
    columns = _between_bars((lit * rows[:, None]).sum(0) / rows.sum().clamp_min(1))
    too_dark = (rows.mean(0, keepdim=True) * columns.mean(0, keepdim=True) < bars.MIN_ACTIVE_SHARE).float()
    return _kept(codes, rows + too_dark > 0, columns + too_dark > 0)


def lift_of_still(codes: Tensor, excess: Tensor, area_power: float) -> Tensor:
    histogram = histogram_of(without_bars(_sampled(codes)))
    return torch.minimum(allowed_lifts(histogram[None], excess, area_power), flash_limit(histogram, excess).float())


def _between_bars(lit_share: Tensor) -> Tensor:
    """1 for the lines between the bars and 0 for the others, from the share of each line that is not black."""
    lit, ahead = lit_share > 0, torch.ones_like(lit_share).cumsum(0) - 1
    count = ahead[-1:] + 1
    behind = count - 1 - ahead
    before, after = (torch.where(lit, lines, count).amin(0, keepdim=True) for lines in (ahead, behind))
    bar, depth = torch.maximum(before, after), torch.where(before < after, ahead, behind)
    inner_line_is_black = (lit_share * (depth == bar - 1).float()).sum() == 0
    is_mostly_black = (lit_share * (depth < bar).float()).sum() <= (1 - bars.BLACK_SHARE_BEHIND_SUBTITLES) * bar
    at_least = bar * (inner_line_is_black & is_mostly_black).float()
    is_paired = (torch.minimum(before, after) > 0).float()
    before, after = (is_paired * torch.maximum(lines, at_least) for lines in (before, after))
    return ((ahead >= before) & (behind >= after)).float()


def _kept(picture: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    last = picture.dim() - 1
    return picture.index_select(last - 1, rows.nonzero()[:, 0]).index_select(last, columns.nonzero()[:, 0])
