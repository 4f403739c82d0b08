"""Whether an SDR frame and an HDR frame show the same picture, pixel on pixel. No tone curve changes the verdict."""

import torch
from torch import Tensor
from torch.nn import functional

from nitlift.colour.primaries import luminance
from nitlift.colour.sdr import sdr_to_light

_BLACK_NITS = 0.1
_SHAPE_PIXELS = 256  # on the long side: at this size grain and compression are gone
_SHIFT_GAIN, _LEAST_PEAK = 1.2, 0.25  # of the correlation of fine detail, over that with no shift; and by itself
_SAME_TONES, _SAME_SHAPES, _ALIKE_TONES = 0.99, 0.75, 0.7
_SHOWN_CODES, _LEAST_SHOWN = (0.03, 0.97), 0.02


def is_black(nits: Tensor) -> bool:
    return bool((luminance(nits) > _BLACK_NITS).float().mean() < 0.001)


def mismatch(codes: Tensor, nits: Tensor) -> str | None:
    """What is wrong with a pair of one size, in words that follow "they are"."""
    planes = torch.cat([luminance(sdr_to_light(codes)), luminance(nits)]).clamp_min(0) ** 0.25
    rows, columns = _shift(_detail(planes))
    if rows or columns:
        moves = (rows, "down", "up"), (columns, "to the right", "to the left")
        words = (f"{abs(by)} pixel{'s' * (abs(by) > 1)} {on if by > 0 else back}" for by, on, back in moves if by)
        return f"misaligned: the HDR lies {' and '.join(words)}"
    scale = min(1 / 2, _SHAPE_PIXELS / max(planes.shape))
    size = max(1, round(planes.shape[1] * scale)), max(1, round(planes.shape[2] * scale))
    small, top_code = (functional.adaptive_avg_pool2d(each, size) for each in (planes, codes.amax(0, keepdim=True)))
    # Where the SDR is clipped or crushed, as in bars, the HDR may show anything.
    shown = (top_code[0] > _SHOWN_CODES[0]) & (top_code[0] < _SHOWN_CODES[1])
    shown |= shown.float().mean() < _LEAST_SHOWN
    tones = _correlation(_ranks(small[:, shown]))
    if tones > _SAME_TONES or _correlation(_detail(small)[:, shown]) > _SAME_SHAPES:
        return None
    if tones > _ALIKE_TONES:
        return "misaligned: alike, but scaled, cropped or from different moments"
    return "not the same picture"


def _detail(planes: Tensor) -> Tensor:
    """Edges and texture, levelled so that no one edge, such as a letterbox's, decides."""

    def nearby_mean(values: Tensor) -> Tensor:
        return functional.avg_pool2d(functional.pad(values, (2, 2, 2, 2), "replicate"), 5, 1)

    detail = planes - nearby_mean(planes)
    return detail / (nearby_mean(detail.abs()) + detail.abs().mean((1, 2), keepdim=True) + 1e-6)


def _shift(detail: Tensor) -> tuple[int, int]:
    """How far the second plane lies from the first, in rows and columns, if it clearly does."""
    height, width = detail.shape[1:]
    first, second = torch.fft.rfft2(functional.normalize(detail.flatten(1)).view_as(detail))
    correlations = torch.fft.irfft2(second * first.conj(), (height, width))
    if correlations.amax() < max(_LEAST_PEAK, _SHIFT_GAIN * float(correlations[0, 0])):
        return 0, 0
    row, column = divmod(int(correlations.argmax()), width)
    return row - height * (2 * row > height), column - width * (2 * column > width)


def _ranks(planes: Tensor) -> Tensor:
    values = planes.flatten(1)
    return torch.searchsorted(values.sort().values, values).float()


def _correlation(planes: Tensor) -> float:
    """Two flat cards agree."""
    first, second = planes.flatten(1) - planes.flatten(1).mean(1, keepdim=True)
    return float(functional.cosine_similarity(first, second, 0)) if first.any() or second.any() else 1.0
