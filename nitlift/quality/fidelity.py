"""Metrics of a picture against its reference. None stands for a picture too small for the metric's window."""

from functools import reduce

import torch
from torch import Tensor

from nitlift.colour.ictcp import delta_e_itp
from nitlift.colour.transfer import PQ_PEAK_NITS
from nitlift.kernels.per_pixel import Pixels, per_pixel
from nitlift.kernels.transfer_kernels import pq_encode
from nitlift.quality.ciede2000 import ciede2000, sdr_to_lab
from nitlift.quality.metrics import NITS, decibels
from nitlift.quality.srsim import sr_sim
from nitlift.quality.ssim import ssim_and_ms_ssim
from nitlift.quality.windows import row_bands

Scores = dict[str, float | None]

RECOVERED = ("FHLP", "EHL", "FWGP", "EWG")
SHIFTED = ("ALL", "ASL")

_MPSNR_STOPS, _MPSNR_GAMMA = range(-10, 1), 2.2
_PU21_MIN_NITS, _PU21_PEAK = 0.005, 256
_NEGLIGIBLE = 1e-6  # what float32 leaves of a statistic that is zero


delta_e_map = per_pixel(NITS, NITS)(delta_e_itp)


def compare_hdr(nits: Tensor, reference_nits: Tensor) -> Scores:
    exposures, pu21, delta_e = _hdr_errors.moments(nits, reference_nits).means
    return compare_codes(pq_encode(nits), pq_encode(reference_nits)) | {
        "mPSNR": decibels(exposures, 255),
        "PU21-PSNR": decibels(pu21, _PU21_PEAK),
        "deltaE_ITP": delta_e,
    }


def compare_sdr(codes: Tensor, reference_codes: Tensor) -> Scores:
    codes, reference_codes = codes.clamp(0, 1), reference_codes.clamp(0, 1)
    bands = ([sdr_to_lab(each[:, rows]) for each in (codes, reference_codes)] for rows in row_bands(codes))
    difference = sum(float(ciede2000(*labs).sum()) for labs in bands)
    return compare_codes(codes, reference_codes) | {"CIEDE2000": difference / codes[0].numel()}


def compare_codes(codes: Tensor, reference_codes: Tensor) -> Scores:
    """For R'G'B' in 0..1."""
    ssim, ms_ssim = ssim_and_ms_ssim(codes, reference_codes)
    return {
        "PSNR": decibels(_code_errors.moments(codes, reference_codes).means[0]),
        "SSIM": ssim,
        "MS-SSIM": ms_ssim,
        "SR-SIM": sr_sim(codes, reference_codes),
    }


@per_pixel(Pixels((3,)), Pixels((3,)))
def _code_errors(codes: Tensor, reference_codes: Tensor) -> tuple[Tensor]:
    return (_mean_square(codes - reference_codes),)


@per_pixel(NITS, NITS)
def _hdr_errors(nits: Tensor, reference_nits: Tensor) -> tuple[Tensor, ...]:
    """The squared errors of mPSNR and of PU21, and ΔE_ITP.

    mPSNR (Munkberg et al. 2006) is one PSNR over 8-bit exposures a stop apart, with white from 1 to 1024 nits.
    """
    codes = [255 * light.clamp_min(0) ** (1 / _MPSNR_GAMMA) for light in (nits, reference_nits)]
    exposed = ([(code * 2 ** (stop / _MPSNR_GAMMA)).clamp_max(255).round() for code in codes] for stop in _MPSNR_STOPS)
    exposures = reduce(torch.add, (_mean_square(ours - theirs) for ours, theirs in exposed)) / len(_MPSNR_STOPS)
    return exposures, _mean_square(pu21_encode(nits) - pu21_encode(reference_nits)), delta_e_itp(nits, reference_nits)


def _mean_square(difference: Tensor) -> Tensor:
    return difference.square().sum(0) / 3


def pu21_encode(nits: Tensor) -> Tensor:
    """Mantiuk and Azimi, PCS 2021, the "banding + glare" fit.

    >>> round(float(pu21_encode(torch.tensor(100.0))), 2)
    256.38
    """
    z = nits.clamp(_PU21_MIN_NITS, PQ_PEAK_NITS) ** 0.9062562627
    return 596.3148142 * (((0.353487901 + 0.3734658629 * z) / (1 + 8.277049286e-5 * z)) ** 0.09150303166 - 0.9099517204)


def rates(statistics: dict[str, float], reference: dict[str, float]) -> Scores:
    """Recovery is result / reference, and shift is that less 1. A reference of zero gives no value."""

    def rate(name: str, less: float) -> float | None:
        return statistics[name] / reference[name] - less if reference[name] > _NEGLIGIBLE else None

    recovery = {f"recovery_{name}": rate(name, 0) for name in RECOVERED if name in reference}
    return recovery | {f"shift_{name}": rate(name, 1) for name in SHIFTED}
