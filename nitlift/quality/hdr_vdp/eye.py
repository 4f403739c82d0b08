"""From a display's light to the eye's response: glare, adaptation, cones and rods, and contrast sensitivity."""

import math
from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from nitlift.colour.primaries import transform
from nitlift.quality.windows import gaussian_mean

# These two are integrals of the original's spectra: its OLED display, and the L cones, M cones and rods behind a lens
# of that age. The S cones add nothing to luminance.
_BT2020_TO_DISPLAY = np.array(
    [
        (1.4329924, -0.2827984, -0.0666698),
        (-0.0769261, 1.0782197, -0.0147150),
        (0.0006579, -0.0240006, 0.9229093),
    ]
)
_DISPLAY_TO_RECEPTORS = np.array(
    [
        (0.1838835, 0.4119839, 0.0515667),
        (0.0295706, 0.2757969, 0.0471984),
        (0.0086742, 0.5338007, 0.4443502),
    ]
)
_DARKEST_DISPLAY_NITS, _DARKEST_RETINA_NITS = 1e-6, 1e-5
# The eye's MTF is a sum of exponentials: each has a weight, and a rate in degrees a cycle.
_MTF_TERMS = ((0.4248386, 0.028), (0.5724351, 0.37), (0.0001675764, 37.0), (0.002558723, 360.0))
_ADAPTATION_SIGMA_DEGREES = 10**-0.781367  # Vangorp et al., 2015, model 7
_AGE_YEARS, _CALIBRATED_AGE_YEARS = 24, 28
_SENSITIVITY_GAIN = 10**0.203943775672
# The parameters of the neural contrast sensitivity, at each of these adapting luminances.
_CSF_NITS = (0.0002, 0.002, 0.02, 0.2, 2, 20, 150)
_CSF_PARAMETERS = (
    (1.26181, 0.893585, 0.84864, 0.699243, 0.530826, 0.459297, 0.312626),
    (4.27832, 4.27832, 3.57253, 3.94545, 4.25337, 3.78765, 4.15264),
    (0.361902, 0.361902, 0.530355, 0.68608, 0.866916, 0.981028, 0.952367),
    (3.11914, 2.18938, 3.12486, 4.41846, 4.65117, 4.33546, 3.22389),
)
_LOG_NITS = np.linspace(-5, 5, 2048)
"""The base-10 logarithms of the luminances at which curves are tabulated."""


def display_light(nits: Tensor) -> Tensor:
    """BT.2020 nits as the display's own RGB, clipped to its gamut."""
    return transform(_BT2020_TO_DISPLAY, nits).clamp_min_(_DARKEST_DISPLAY_NITS)


def glare_filter(like: Tensor, pixels_per_degree: float) -> Tensor:
    """The eye's MTF, over the `rfft2` of a picture of that size beside its mirror images."""
    height, width = like.shape[-2:]
    quadrant = _mtf(frequencies((2 * height, 2 * width), pixels_per_degree, like)[: height + 1])
    return torch.cat([quadrant, quadrant[1:-1].flip(0)])


def frequencies(size: tuple[int, ...], pixels_per_degree: float, like: Tensor) -> Tensor:
    """Of each term of an `rfft2`, in cycles a degree."""
    down, across = (
        of(side, 1 / pixels_per_degree).to(like)
        for of, side in zip((torch.fft.fftfreq, torch.fft.rfftfreq), size, strict=True)
    )
    return torch.hypot(down[:, None], across)


def response(light: Tensor, glare: Tensor, pixels_per_degree: float) -> tuple[Tensor, Tensor]:
    """The achromatic response in just noticeable differences, and the log10 of the nits that each pixel adapts to."""
    retina = torch.stack([_with_glare(channel, glare) for channel in light]).clamp_min_(_DARKEST_RETINA_NITS)
    long, medium, rods = transform(_DISPLAY_TO_RECEPTORS, retina)
    sigma = _ADAPTATION_SIGMA_DEGREES * pixels_per_degree
    reach = math.ceil(3 * sigma)
    padded = functional.pad((long + medium).log10_()[None], [reach] * 4, mode="replicate")
    adaptation = gaussian_mean(padded, 2 * reach + 1, sigma)[0]

    log_pupil_gain = _log_pupil_gain(10 ** float(adaptation.mean()) * adaptation.numel() / pixels_per_degree**2)
    cone_curve, rod_curve = _receptor_curves()
    signals = ((cone_curve, long), (cone_curve, medium), (rod_curve, rods))
    responses = [_looked_up(curve, signal.log10().add_(log_pupil_gain)) for curve, signal in signals]
    return responses[0].add_(responses[1]).add_(responses[2]), adaptation


def threshold(cycles_per_degree: float, log_nits: Tensor) -> Tensor:
    """The neural noise at a frequency, for eyes adapted to these levels. It is one over the neural sensitivity."""
    a, b, c, peak = (np.interp(_LOG_NITS, np.log10(_CSF_NITS), values) for values in _CSF_PARAMETERS)
    low_cut = -math.expm1(-((cycles_per_degree / 7) ** 2))
    sensitivity = peak * np.sqrt(low_cut**c / (1 + (a * cycles_per_degree) ** b))
    # The optics were applied to the picture, so they are taken out of the measured sensitivity.
    return _looked_up(torch.from_numpy(_mtf(torch.tensor(cycles_per_degree)).item() / sensitivity), log_nits)


def _mtf(cycles_per_degree: Tensor) -> Tensor:
    total = torch.zeros_like(cycles_per_degree)
    for weight, rate in _MTF_TERMS:
        total.add_((-rate * cycles_per_degree).clamp_min_(-50).exp_(), alpha=weight)  # denormals are slow
    return total


def _with_glare(plane: Tensor, glare: Tensor) -> Tensor:
    """Rows are transformed before they are mirrored downwards, and cut before they return, which halves that work."""
    height, width = plane.shape
    rows = torch.fft.rfft(torch.cat([plane, plane.flip(1)], 1))
    spectrum = torch.fft.fft(torch.cat([rows, rows.flip(0)]), dim=0).mul_(glare)
    blurred: Tensor = torch.fft.irfft(torch.fft.ifft(spectrum, dim=0)[:height])[:, :width]
    return blurred


def _log_pupil_gain(flux_nits_square_degrees: float) -> float:
    """The viewer's pupil area over that of the calibration's, by the formula of Watson and Yellott (2012)."""
    flux = (flux_nits_square_degrees / 846) ** 0.41
    diameter_mm = 7.75 - 5.75 * flux / (flux + 2)
    own_mm, calibrated_mm = (
        diameter_mm + (years - 28.58) * (0.02132 - 0.009562 * diameter_mm)
        for years in (_AGE_YEARS, _CALIBRATED_AGE_YEARS)
    )
    return 2 * math.log10(own_mm / calibrated_mm)


@cache
def _receptor_curves() -> tuple[Tensor, Tensor]:
    """The responses of a cone and a rod at _LOG_NITS. Each is the integral of its sensitivity over ln luminance."""
    nits, from_peak = 10**_LOG_NITS, _LOG_NITS - math.log10(1.1732)
    joint = 315.98 * ((6.7977 / nits) ** 1.6008 + 1) ** -0.25534
    rod = 10**1.8 * np.exp(-np.where(from_peak > 0, abs(from_peak) ** 2.9899 / 0.5547, abs(from_peak) ** 1.095 / 1.32))
    cone = np.interp(2 * nits, nits, np.maximum(joint - rod, 1e-3)) / 2  # L and M each see about half
    integrals = torch.cumulative_trapezoid(torch.tensor(np.stack([cone, rod])), torch.tensor(np.log(nits)))
    cone_curve, rod_curve = _SENSITIVITY_GAIN * functional.pad(integrals, (1, 0))
    return cone_curve, rod_curve


def _looked_up(curve: Tensor, log_nits: Tensor) -> Tensor:
    """A curve that is tabulated at _LOG_NITS, and level beyond them."""
    last = len(curve) - 1
    place = (log_nits - _LOG_NITS[0]).mul_(last / np.ptp(_LOG_NITS)).clamp_(0, last)
    index = place.int().flatten()
    values, slopes = (
        table.to(place).index_select(0, index).view(place.shape) for table in (curve, curve.diff(append=curve[-1:]))
    )
    return values.addcmul_(slopes, place.frac_())
