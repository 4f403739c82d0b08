"""What one HDR frame shows, alone: the numbers that the checks are made on."""

import torch
from torch import Tensor
from torch.nn import functional

from nitlift.colour.hdr import HdrSpace
from nitlift.colour.ictcp import delta_e_itp
from nitlift.colour.primaries import BT709, BT2020, Primaries, between, luminance, transform
from nitlift.colour.transfer import REFERENCE_WHITE_NITS
from nitlift.kernels.transfer_kernels import pq_decode, pq_encode
from nitlift.media.hdr10plus import PERCENTILES
from nitlift.tonemap.bt2446 import SDR_WHITE_NITS

LEGAL_SIGNAL, MAX_ILLEGAL_SHARE = (-0.05, 1.05), 0.01  # EBU R 103
GAMUT_TOLERANCE_ITP = 3.0
CODEC_BLOCK_PIXELS = 4
BLACK_QUANTILE = 0.002
SUPER_WHITE = 1.3  # the most light that narrow-range SDR holds, with a codec's ringing

_RANGE_FILTER_TAPS = (1, 2, 1), (1, 2, 3, 4, 3, 2, 1)  # down and across, so that ringing does not count
# Ringing averages out over an area. These are the sides of blocks, and the PQ code by which ringing may raise one:
# more than it did in real and synthetic clips at a hundredth of a bit a pixel.
_RINGING_PQ = {8: 0.09, 16: 0.045, 32: 0.022, 64: 0.011}
_RINGING_GAIN = 1.1  # of a whole frame's light
_INSIDE = -0.004  # of the largest channel: no colour so near a gamut is visibly outside it
_FLOOR_PQ = 0.002  # two 10-bit codes
_FLOOR_TINT_PQ = 0.01
_CEILING_EDGES = (0.05, 0.92, 0.955, 0.985, 1.015, 1.05)  # of white: the band about 1 holds two 8-bit codes
_MIN_CEILING_SAMPLES = 4
_MIN_MIDTONE_SHARE = 0.2  # a title at reference white is not a clipped picture
_PERCENTILE_SLACK = 2  # at the edge of bars or a title, a few pixels take a percentile a long way
_THUMBNAIL_SIZE = (18, 32)
_DARKEST_CELLS, _BRIGHTEST_CELLS = 30, 144


def illegal_share(signal: Tensor) -> float:
    low, high = LEGAL_SIGNAL
    least, most = signal.aminmax()
    if low <= least and most <= high:
        return 0.0
    if _share_outside(signal, low, high) > MAX_ILLEGAL_SHARE:  # the filter is slow, and matters only here
        kernel = torch.outer(*(torch.tensor(taps) / sum(taps) for taps in _RANGE_FILTER_TAPS))
        signal = functional.conv2d(functional.pad(signal[:, None], (3, 3, 1, 1), "replicate"), kernel[None, None])[:, 0]
    return _share_outside(signal, low, high)


def _share_outside(signal: Tensor, low: float, high: float) -> float:
    return int(((signal.amin(0) < low) | (signal.amax(0) > high)).count_nonzero()) / signal[0].numel()


def light_without_ringing(signal: Tensor, space: HdrSpace) -> tuple[float, float]:
    """The least that a frame's peak and mean can have been before it was encoded, in nits of the largest channel."""
    least_side, peak_pq = min(_RINGING_PQ), torch.zeros(())
    if min(signal.shape[1:]) < least_side:
        return 0.0, 0.0
    nits = space.decode(functional.avg_pool2d(signal, least_side))
    for side, ringing_pq in _RINGING_PQ.items():
        if side <= min(signal.shape[1:]):
            blocks = functional.avg_pool2d(pq_encode(nits), side // least_side)
            peak_pq = peak_pq.maximum(blocks.max() - ringing_pq)
    return float(pq_decode(peak_pq)), float(nits.amax(0).mean()) / _RINGING_GAIN


def percentile_bounds(pq_sample: Tensor) -> dict[str, float]:
    """The nits of the largest channel a little under and a little over each of the percentiles of HDR10+."""
    sides = {"under": -_PERCENTILE_SLACK, "over": _PERCENTILE_SLACK}
    shares = {f"{side} {rank}": max(0, rank + slack) / 100 for rank in PERCENTILES for side, slack in sides.items()}
    nits = pq_decode(pq_sample.amax(0).quantile(torch.tensor(list(shares.values()))))
    return dict(zip(shares, nits.tolist(), strict=True))


def beyond_gamut(nits: Tensor, gamut: Primaries, block: int) -> Tensor:
    """For each block of pixels, the ΔE_ITP by which even its palest pixel is outside the gamut.

    Subsampled chroma takes the edge of any pure colour outside, so in a clip only whole blocks count.
    """
    corners = _purity(transform(between(BT2020, gamut), nits[:, ::block, ::block]))
    distance, (down, across) = torch.zeros_like(corners), (corners < _INSIDE).nonzero(as_tuple=True)
    if len(down):  # only these blocks can be wholly outside
        rows, columns = (
            (block * at[:, None] + torch.arange(block)).clamp_max_(side - 1)
            for at, side in zip((down, across), nits.shape[1:], strict=True)
        )
        pixels = nits[:, rows[:, :, None], columns[:, None]].flatten(2)
        purity, palest = _purity(transform(between(BT2020, gamut), pixels)).max(1)
        chosen = pixels[:, torch.arange(len(palest)), palest][:, None]
        clipped = transform(between(gamut, BT2020), transform(between(BT2020, gamut), chosen).clamp_min(0))
        distance[down, across] = delta_e_itp(chosen, clipped)[0] * (purity < _INSIDE)
    return distance


def _purity(rgb: Tensor) -> Tensor:
    """The least channel over the largest: negative outside the gamut."""
    return rgb.amin(0).div_(rgb.amax(0).clamp_min_(1e-6))


def darkest(y_nits: Tensor) -> Tensor:
    """The positions of the darkest few of a row of samples."""
    return y_nits.topk(max(1, round(BLACK_QUANTILE * len(y_nits))), largest=False).indices


def black_and_floor(sample: Tensor) -> tuple[float, float]:
    """The black level in nits, and the share of the picture that is a flat grey at that level, as bars are."""
    y_nits, codes = luminance(sample).flatten(), pq_encode(sample).flatten(1)
    black_nits = y_nits[darkest(y_nits)].max().clamp_min(0)
    above = pq_encode(y_nits) - pq_encode(black_nits[None])
    on_floor = int(((above < _FLOOR_PQ) & (codes.amax(0) - codes.amin(0) < _FLOOR_TINT_PQ)).sum())
    just_above = int(((above >= _FLOOR_PQ) & (above < 5 * _FLOOR_PQ)).sum())
    is_pile = on_floor > just_above / 2  # natural shadows thin out towards their darkest
    return float(black_nits), on_floor / len(y_nits) if is_pile else 0.0


def sdr_ceiling(sample: Tensor) -> dict[str, float]:
    """Signs of SDR that was only mapped, with its white at 100 or 203 nits.

    `sdr_white` is that level if highlights pile up on it, as clipped ones do, and `sdr_stop` if they merely end
    there. Either is otherwise 0. `top` is the highest luminance.
    """
    level, top_nits = transform(between(BT2020, BT709), sample).amax(0).flatten(), float(luminance(sample).max())
    signs = {"sdr_white": 0.0, "sdr_stop": 0.0, "top": top_nits}
    for white_nits in (SDR_WHITE_NITS, REFERENCE_WHITE_NITS):
        counts = torch.bucketize(level, white_nits * torch.tensor(_CEILING_EDGES)).bincount(minlength=7).tolist()
        _, midtones, below, just_below, at, just_above, above = counts
        is_picture = midtones >= _MIN_MIDTONE_SHARE * len(level) and top_nits < SUPER_WHITE * white_nits
        if is_picture and at + just_above >= max(_MIN_CEILING_SAMPLES, (below + just_below) / 3, 2 * above):
            signs["sdr_stop"] = white_nits
            signs["sdr_white"] = white_nits if at > max(1.5 * just_below, just_above + above) else 0.0
    return signs


def thumbnail(planes: Tensor) -> Tensor:
    return functional.adaptive_avg_pool2d(planes, _THUMBNAIL_SIZE)


def shadow_cells(sample: Tensor) -> Tensor:
    """The lowest PQ code of luminance in each cell of a thumbnail."""
    return -functional.adaptive_max_pool2d(-pq_encode(luminance(sample)), _THUMBNAIL_SIZE).flatten()


def shadow_rise(cells: Tensor, other_cells: Tensor) -> float:
    """How much higher, in PQ code, one frame's shadows are than another's, if its lights have stayed.

    Its own darkest cells are compared, so a dark object that leaves the picture is no rise.
    """
    order, change = cells.argsort(), cells - other_cells
    rise, lights = float(change[order[:_DARKEST_CELLS]].median()), change[order[-_BRIGHTEST_CELLS:]]
    return rise if rise > 1.5 * float(lights.abs().median()) else 0.0
