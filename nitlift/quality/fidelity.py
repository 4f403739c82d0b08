"""Metrics of a picture against its reference. None stands for a picture too small for the metric's window."""

import torch
from torch import Tensor

from nitlift.colour.ictcp import delta_e_itp
from nitlift.colour.transfer import PQ_PEAK_NITS
from nitlift.kernels.transfer import pq_encode
from nitlift.quality.ciede2000 import ciede2000, sdr_to_lab
from nitlift.quality.metrics import decibels, mean_square, of_nits
from nitlift.quality.srsim import sr_sim
from nitlift.quality.ssim import ssim_and_ms_ssim
from nitlift.quality.windows import row_bands

Scores = dict[str, float | None]

RECOVERED = ("FHLP", "EHL", "FWGP", "EWG")
SHIFTED = ("ALL", "ASL")

MPSNR_STOPS, MPSNR_GAMMA = range(-10, 1), 2.2
_PU21_MIN_NITS, PU21_PEAK = 0.005, 256
_NEGLIGIBLE = 1e-6  # what float32 leaves of a statistic that is zero


def compare_hdr(nits: Tensor, reference_nits: Tensor) -> Scores:
    return compare_codes(pq_encode(nits), pq_encode(reference_nits)) | {
        "mPSNR": mpsnr(nits, reference_nits),
        "PU21-PSNR": decibels(mean_square(_pu21_difference(nits, reference_nits)), PU21_PEAK),
        "deltaE_ITP": float(of_nits(delta_e_itp)(nits, reference_nits).mean()),
    }


def compare_sdr(codes: Tensor, reference_codes: Tensor) -> Scores:
    codes, reference_codes = codes.clamp(0, 1), reference_codes.clamp(0, 1)
    bands = ([sdr_to_lab(each[:, rows]) for each in (codes, reference_codes)] for rows in row_bands(codes))
    difference = sum(float(ciede2000(*labs).sum()) for labs in bands)
    return compare_codes(codes, reference_codes) | {"CIEDE2000": difference / codes[0].numel()}


def compare_codes(codes: Tensor, reference_codes: Tensor) -> Scores:
    """For R'G'B' in 0..1."""
    squares = sum(float((codes[:, rows] - reference_codes[:, rows]).square_().sum()) for rows in row_bands(codes))
    ssim, ms_ssim = ssim_and_ms_ssim(codes, reference_codes)
    return {
        "PSNR": decibels(squares / codes.numel()),
        "SSIM": ssim,
        "MS-SSIM": ms_ssim,
        "SR-SIM": sr_sim(codes, reference_codes),
    }


def mpsnr(nits: Tensor, reference_nits: Tensor) -> float:
    """Munkberg et al. (2006): one PSNR over 8-bit exposures a stop apart, with white from 1 to 1024 nits."""
    return decibels(float(_exposure_errors(nits, reference_nits).mean()) / len(MPSNR_STOPS), 255)


def exposure_code(nits: Tensor) -> Tensor:
    """With white at 1 nit, and neither clipped nor rounded."""
    return 255 * nits.clamp_min(0) ** (1 / MPSNR_GAMMA)


@of_nits
def _exposure_errors(nits: Tensor, reference_nits: Tensor) -> Tensor:
    codes = [exposure_code(light) for light in (nits, reference_nits)]
    squares = torch.zeros_like(nits)
    for stop in MPSNR_STOPS:
        squares.add_(
            torch.sub(*((code * 2 ** (stop / MPSNR_GAMMA)).clamp_max_(255).round_() for code in codes)).square_()
        )
    return squares


@of_nits
def _pu21_difference(nits: Tensor, reference_nits: Tensor) -> Tensor:
    return pu21_encode(nits) - pu21_encode(reference_nits)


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
