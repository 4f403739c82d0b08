"""From the differences that are visible in each band, after masking, to a score."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from nitlift.quality.hdr_vdp import eye
from nitlift.quality.hdr_vdp.steerable import MIN_SIDE_PIXELS, bands_of

_EXCITATION_POWER, _INHIBITION_POWER = 10**0.3424, 10**0.108934275615
_SELF_MASKING, _NEIGHBOUR_MASKING = 10**1.41846291721, 10**0.136877512403
_CHANGED_SHARE = 0.001  # a pixel that differs by less counts as the same
_POOLING_POWER = 0.8
_LOG_ERROR_FLOOR = -4
_BEST_JOD, _JOD_SCALE, _JOD_POWER = 10.0, 0.52, 1.2812
_TINY = 1e-12  # powers of zero and of denormals are slow


def quality_jod(nits: Tensor, reference_nits: Tensor, pixels_per_degree: float) -> float | None:
    """Of (3, height, width) BT.2020 nits, or None if they are too small. 10 is no visible difference.

    At one JOD less, three viewers in four would prefer the reference.
    """
    if min(nits.shape[1:]) < MIN_SIDE_PIXELS:
        return None
    light, reference_light = eye.display_light(nits), eye.display_light(reference_nits)
    changed = ((light - reference_light).abs_().div_(reference_light).amax(0) > _CHANGED_SHARE).to(light)
    if not changed.any():
        return _BEST_JOD
    glare, levels = eye.glare_filter(light, pixels_per_degree), math.ceil(math.log2(pixels_per_degree)) - 2
    responses, adaptations = zip(
        *(eye.response(each, glare, pixels_per_degree) for each in (light, reference_light)), strict=True
    )
    log_nits = torch.logaddexp(*(each * math.log(10) for each in adaptations)).sub_(math.log(2)).div_(math.log(10))
    bands = list(zip(*(bands_of(each, levels) for each in responses), strict=True))
    activities = [_shared_activity(*pair) for pair in bands]

    error = 0.0
    for index, (band, reference_band) in enumerate(bands):
        difference, cycles_per_degree = band - reference_band, pixels_per_degree / 2 ** (index + 1)
        adapted = _resized(log_nits, band)
        if index == len(bands) - 1:
            cycles_per_degree, adapted = _strongest_frequency(difference, 4 * cycles_per_degree), adapted.mean()[None]
        # The base band masks no other.
        neighbours = [activities[other] for other in (index - 1, index + 1) if 0 <= other < len(bands) - 1]
        noise = torch.hypot(
            _power(eye.threshold(cycles_per_degree, adapted), _EXCITATION_POWER),
            _masking(activities[index], neighbours),
        )
        visible = _power(difference, _EXCITATION_POWER).div_(noise).mul_(_resized(changed, band))
        error += float(_power(visible, _POOLING_POWER).mean()) ** (1 / _POOLING_POWER) / len(bands)
    return float(_BEST_JOD - _JOD_SCALE * math.log1p(error / math.exp(_LOG_ERROR_FLOOR)) ** _JOD_POWER)


def _shared_activity(band: Tensor, reference_band: Tensor) -> Tensor:
    """Only contrast that is in both pictures masks. It is averaged over 3x3 pixels, since its phase is uncertain."""
    least = functional.pad(torch.minimum(band.abs(), reference_band.abs()), [1] * 4)
    rows = least[:-2] + least[1:-1] + least[2:]
    return (rows[:, :-2] + rows[:, 1:-1]).add_(rows[:, 2:]).div_(9)


def _masking(activity: Tensor, neighbours: list[Tensor]) -> Tensor:
    nearby = torch.stack([_resized(neighbour, activity).clamp_min(0) for neighbour in neighbours]).sum(0)
    return _SELF_MASKING * _power(activity, _INHIBITION_POWER) + _NEIGHBOUR_MASKING * _power(nearby, _INHIBITION_POWER)


def _strongest_frequency(base_band: Tensor, pixels_per_degree: float) -> float:
    """In cycles a degree, and never zero. The base band spans many octaves, so it has no frequency of its own."""
    strongest = torch.fft.rfft2(base_band).abs().flatten()[1:].argmax()
    return float(eye.frequencies(base_band.shape, pixels_per_degree, base_band).flatten()[1:][strongest])


def _resized(plane: Tensor, like: Tensor) -> Tensor:
    if plane.shape == like.shape:
        return plane
    resized: Tensor = functional.interpolate(plane[None, None], like.shape, mode="bicubic", antialias=True)[0, 0]
    return resized


def _power(values: Tensor, exponent: float) -> Tensor:
    """Of their magnitudes. On a CPU, this is several times as fast as `pow`."""
    return values.abs().clamp_min_(_TINY).log_().mul_(exponent).exp_()
