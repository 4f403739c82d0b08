"""`fidelity.compare_hdr` at speed on the CPU: by the kernels' curves, and in bands of rows that stay in the cache."""

import torch
from torch import Tensor

from nitlift.colour import ictcp
from nitlift.colour.primaries import transform
from nitlift.colour.transfer import PQ_PEAK_NITS
from nitlift.kernels.segments import Segmented
from nitlift.kernels.transfer import pq_encode
from nitlift.quality import fidelity
from nitlift.quality.fidelity import MPSNR_GAMMA, MPSNR_STOPS, Scores
from nitlift.quality.flicker import ITP_PER_PQ_CODE
from nitlift.quality.metrics import decibels
from nitlift.quality.windows import row_bands

_pu21 = Segmented(fidelity.pu21_encode, PQ_PEAK_NITS, bits=7)
_exposure_code = Segmented(fidelity.exposure_code, 2.0 ** -MPSNR_STOPS[0], bits=8)
_LMS_TO_ITP = ictcp.ICTCP_TO_ITP @ ictcp.LMS_TO_ICTCP


def compare_hdr(nits: Tensor, reference_nits: Tensor) -> Scores:
    if not nits.is_cpu:
        return fidelity.compare_hdr(nits, reference_nits)
    exposures = pu21 = delta_e = 0.0
    for rows in row_bands(nits):
        pair = torch.stack([nits[:, rows], reference_nits[:, rows]])
        exposures += _exposure_errors(_exposure_code(pair))
        pu21 += _squared_distance(_pu21(pair))
        delta_e += float(delta_e_itp(*pair).sum())
    return fidelity.compare_codes(pq_encode(nits), pq_encode(reference_nits)) | {
        "mPSNR": decibels(exposures / nits.numel() / len(MPSNR_STOPS), 255),
        "PU21-PSNR": decibels(pu21 / nits.numel(), fidelity.PU21_PEAK),
        "deltaE_ITP": delta_e / nits[0].numel(),
    }


def delta_e_itp(nits: Tensor, other_nits: Tensor) -> Tensor:
    lms, other_lms = (pq_encode(transform(ictcp.RGB_TO_LMS, each)) for each in (nits, other_nits))
    return transform(_LMS_TO_ITP, lms.sub_(other_lms)).square_().sum(0).sqrt_().mul_(ITP_PER_PQ_CODE)


def _exposure_errors(codes: Tensor) -> float:
    exposed = torch.empty_like(codes)
    gains = (2 ** (stop / MPSNR_GAMMA) for stop in MPSNR_STOPS)
    return sum(_squared_distance(torch.mul(codes, gain, out=exposed).clamp_max_(255).round_()) for gain in gains)


def _squared_distance(pair: Tensor) -> float:
    """Between its two pictures. The first is overwritten."""
    difference = pair[0].sub_(pair[1]).view(-1)
    return float(difference.dot(difference))
