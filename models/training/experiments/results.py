"""The results as Markdown, beside the figures that Cheng et al. report on their 97 pairs."""

from statistics import fmean, stdev
from typing import NamedTuple

from nitlift.models.catalogue import LEARNED
from nitlift.models.training.experiments.schedule import WHOLE_METHOD
from nitlift.models.training.experiments.scores import PictureScores

REAL = "real"

_PAPER_SDR = {  # PSNR / CIEDE2000 / TMQI
    "clip": "13.82",
    "linear": "16.46",
    "reinhard": "19.94",
    "hable": "23.27 / 6.38 / 0.782",
    LEARNED: "24.54 / 5.80 / 0.799",
}
_PAPER_HDR = {  # PSNR / ΔE_ITP
    ("jsinet", "hable"): "25.45 / 33.8",
    ("csrnet", "hable"): "25.34 / 33.8",
    ("spatial-lut", "hable"): "25.48 / 33.5",
    ("agcm", "hable"): "25.44 / 33.6",
    ("jsinet", LEARNED): "27.80 / 27.2",
    ("csrnet", LEARNED): "27.73 / 27.2",
    ("spatial-lut", LEARNED): "27.56 / 27.7",
    ("agcm", LEARNED): "28.04 / 26.9",
}
_PAPER_ABLATION = {  # PSNR
    WHOLE_METHOD: "24.54",
    "no-adversarial": "24.24",
    "no-prior": "11.74",
    "linear-prior": "16.35",
    "mu-law-prior": "18.18",
    "hable-prior": "23.32, with YouTube's LUT",
    "no-local": "24.33",
    "no-global": "24.44",
    "no-condition": "24.08",
    "hdr-condition": "24.15",
}


class Results(NamedTuple):
    pairs: list[str]
    degradations: dict[str, PictureScores]
    reconstructions: dict[str, dict[str, PictureScores]]
    """Each network's scores, keyed by the SDR that trained it and then by architecture."""
    ablations: dict[str, PictureScores]


def markdown(results: Results) -> str:
    learned = results.reconstructions[LEARNED]
    reconstructions = [
        [f"`{name}`", f"`{sdr}`", *_hdr_cells(by_name[name], learned[name]), _PAPER_HDR.get((name, sdr), "")]
        for name in learned
        for sdr, by_name in results.reconstructions.items()
    ]
    hdr_header = ["Network", "Trained on", "PSNR / ΔE_ITP", "Against `learned`", "Scaled", "Against `learned`", "Paper"]
    sections = (
        f"Means over {len(results.pairs)} pairs. A difference is of PSNR in dB, ± its standard error over the pairs.",
        "## Made SDR against real SDR",
        _sdr_table("SDR made by", results.degradations, LEARNED, _PAPER_SDR),
        "## HDR reconstructed from real SDR",
        _table(hdr_header, reconstructions),
        "## Ablations",
        _sdr_table("Variant", results.ablations, WHOLE_METHOD, _PAPER_ABLATION),
    )
    return "\n\n".join(sections) + "\n"


def _sdr_table(title: str, rows: dict[str, PictureScores], reference: str, paper: dict[str, str]) -> str:
    def cells(scores: PictureScores) -> list[str]:
        others = (_mean(scores, key, digits) for key, digits in (("ssim", 3), ("ciede2000", 2), ("tmqi", 3)))
        return [_mean(scores, "psnr", 2), _difference(scores, rows[reference], "psnr"), *others]

    header = [title, "PSNR", f"Against `{reference}`", "SSIM", "CIEDE2000", "TMQI", "Paper"]
    names = {name: "The camera" if name == REAL else f"`{name}`" for name in rows}
    return _table(header, [[names[name], *cells(scores), paper.get(name, "")] for name, scores in rows.items()])


def _hdr_cells(scores: PictureScores, reference: PictureScores) -> list[str]:
    cells = []
    for kind in ("unscaled_", ""):
        cells.append(f"{_mean(scores, f'{kind}psnr', 2)} / {_mean(scores, f'{kind}delta_e', 1)}")
        cells.append(_difference(scores, reference, f"{kind}psnr"))
    return cells


def _values(scores: PictureScores, key: str) -> list[float]:
    return [value for score in scores if (value := score.get(key)) is not None]


def _mean(scores: PictureScores, key: str, digits: int) -> str:
    return f"{fmean(values):.{digits}f}" if (values := _values(scores, key)) else ""


def _difference(scores: PictureScores, reference: PictureScores, key: str) -> str:
    if scores is reference or not (values := _values(scores, key)):
        return ""
    gaps = [ours - theirs for ours, theirs in zip(values, _values(reference, key), strict=True)]
    return f"{fmean(gaps):+.2f}" + (f" ± {stdev(gaps) / len(gaps) ** 0.5:.2f}" if len(gaps) > 1 else "")


def _table(header: list[str], rows: list[list[str]]) -> str:
    head, *body = (f"| {' | '.join(cells)} |" for cells in (header, *rows))
    return "\n".join([head, "|---" * len(header) + "|", *body])
