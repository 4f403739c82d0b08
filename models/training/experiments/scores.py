"""Scoring on real pairs: made SDR against the camera's, and reconstructed HDR against the camera's."""

from collections.abc import Callable

from torch import Tensor

from nitlift.models.model import Model
from nitlift.models.training.corpus import Master, reduced, reduced_codes
from nitlift.models.training.evaluate import compare, reference_nits
from nitlift.pipeline.matching import Pair
from nitlift.quality.ciede2000 import ciede2000, sdr_to_lab
from nitlift.quality.metrics import decibels, mean_square
from nitlift.quality.ssim import ssim_and_ms_ssim
from nitlift.quality.tmqi import tmqi
from nitlift.tonemap.jpeg_damage import to_8_bits

PictureScores = list[dict[str, float | None]]
"""The scores of each pair. None where the picture is too small for a metric."""


def pairs_of(pictures: list[Master], side_pixels: int) -> list[Pair]:
    return [
        Pair(p.name, to_8_bits(reduced_codes(p.sdr.float(), side_pixels)), reduced(reference_nits(p), side_pixels))
        for p in pictures
        if p.sdr is not None
    ]


def sdr_scores(to_sdr: Callable[[Tensor], Tensor], pairs: list[Pair]) -> PictureScores:
    return [_sdr_score(to_8_bits(to_sdr(pair.nits)), pair) for pair in pairs]


def own_tmqi(pairs: list[Pair]) -> PictureScores:
    return [{"tmqi": tmqi(pair.codes, pair.nits)} for pair in pairs]


def hdr_scores(model: Model, pairs: list[Pair], device: str) -> PictureScores:
    """The scores of the network's own output, with no finish stage, as in the paper."""
    scores: PictureScores = []
    for _, codes, nits in pairs:
        source = codes.to(device)
        scores.append({**compare(model.apply(source, model.analyse(source)).cpu(), nits, codes)})
    return scores


def _sdr_score(made: Tensor, real: Pair) -> dict[str, float | None]:
    return {
        "psnr": decibels(mean_square(made - real.codes)),
        "ssim": ssim_and_ms_ssim(made, real.codes)[0],
        "ciede2000": float(ciede2000(sdr_to_lab(made), sdr_to_lab(real.codes)).mean()),
        "tmqi": tmqi(made, real.nits),
    }
