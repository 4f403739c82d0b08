"""`nitlift evaluate`: models against degradations and real pairs."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from statistics import fmean

import numpy as np
from torch import Tensor

from nitlift.colour.hdr import LINEAR_UNIT_NITS
from nitlift.colour.ictcp import delta_e_itp
from nitlift.colour.transfer import pq_decode
from nitlift.models.lights import KINDS
from nitlift.models.model import GENERIC
from nitlift.models.origins import AUTO, origin_name
from nitlift.models.training.corpus import MAX_SIDE_PIXELS, Corpus, Master
from nitlift.pipeline.before_after import at_level_of
from nitlift.pipeline.converter import Converter
from nitlift.pipeline.finding import SAMPLED_FRAMES, find_origin
from nitlift.pipeline.settings import Settings
from nitlift.quality.fidelity import RECOVERED, SHIFTED, rates
from nitlift.quality.metrics import psnr, volume_and_style
from nitlift.tonemap.bt2446 import MASTER_PEAK_NITS
from nitlift.tonemap.degrade import Degradation
from nitlift.tonemap.jpeg_damage import to_8_bits
from nitlift.tonemap.upconvert import direct_mapping

PAIRS, MEAN = "pairs", "mean"
NAMED = "named"
"""As an origin: each degradation is given its own, and real pairs the generic one."""
_CLIPPED_CODE = 254.5 / 255
_MIN_CLIPPED_PIXELS = 32
LIT_GAIN = 1.65
"""Over direct mapping. The plain curve gives white 1.46."""


@dataclass(frozen=True)
class Score:
    """Means over pictures. All but `unscaled_*` are taken after matching the reference's median luminance."""

    model: str
    sdr: str
    """A degradation, MEAN for all of those together, or PAIRS."""
    pictures: int
    delta_e: float
    delta_e_p90: float
    """The 90th percentile of the pictures' own means."""
    psnr: float
    unscaled_psnr: float
    unscaled_delta_e: float
    clipped_psnr: float | None
    """Over the pixels with an SDR channel at 255, in pictures that have some."""
    recovery: dict[str, float | None]
    shift: dict[str, float | None]


def evaluate(
    corpus: Corpus,
    settings: dict[str, Settings],
    methods: list[Degradation],
    progress: Callable[[int, int], None] | None = None,
) -> list[Score]:
    """A real pair is scored on its own SDR, and any other picture on each degradation of it."""

    @cache
    def converter_for(model: str, source: str) -> Converter:
        origin = settings[model].origin
        if str(origin).lower() == NAMED:
            origin = GENERIC if source == PAIRS else source
        elif origin_name(origin) == AUTO:  # the SDR of one row is one programme
            origin = find_origin(settings[model].model, _programme(corpus, source, methods)).origin
        return Converter(replace(settings[model], origin=origin))

    results: dict[tuple[str, str], list[dict[str, float]]] = defaultdict(list)
    for index, picture in enumerate(corpus.pictures):
        reference = reference_nits(picture)
        expected = {f"reference {name}": value for name, value in volume_and_style(reference).items()}
        for source, codes in sdr_versions(picture, reference, methods):
            for model in settings:
                converter = converter_for(model, source)
                result = compare(converter.render_still(codes), reference, codes) | expected
                for row in (source,) if source == PAIRS or len(methods) == 1 else (source, MEAN):
                    results[model, row].append(result)
        if progress:
            progress(index + 1, len(corpus.pictures))
    rows = [*(method.name for method in methods), MEAN, PAIRS]
    return [_summarise(model, row, results[model, row]) for row in rows for model in settings if results[model, row]]


def lit_shares(corpus: Corpus, settings: Settings) -> dict[str, tuple[int, float]]:
    """For each kind of labelled point: how many there are, and the share whose largest channel passes LIT_GAIN."""
    converter, lit = Converter(settings), defaultdict[int, list[bool]](list)
    for photograph in (photograph for photograph in corpus.photographs if len(photograph.points)):
        codes = photograph.codes(MAX_SIDE_PIXELS) / 255
        nits = converter.render_still(codes)
        is_lit = nits.amax(0) > LIT_GAIN * direct_mapping(codes).amax(0)
        for across, down, kind in photograph.points.tolist():
            lit[int(kind)].append(bool(is_lit[int(down * codes.shape[1]), int(across * codes.shape[2])]))
    return {KINDS[kind]: (len(lit[kind]), fmean(lit[kind])) for kind in sorted(lit)}


def lit_share_lines(corpus: Corpus, settings: dict[str, Settings]) -> Iterator[str]:
    for model in settings:
        shares = (
            f"{kind} {share:.0%} of {count}" for kind, (count, share) in lit_shares(corpus, settings[model]).items()
        )
        yield f"{model} lights {', '.join(shares)}"


def _programme(corpus: Corpus, source: str, methods: list[Degradation]) -> Iterator[Tensor]:
    pictures = [picture for picture in corpus.pictures if (picture.sdr is not None) == (source == PAIRS)]
    own = [method for method in methods if method.name == source]
    for picture in pictures[:: -(-len(pictures) // SAMPLED_FRAMES)]:
        yield from (codes for _, codes in sdr_versions(picture, reference_nits(picture), own))


def reference_nits(picture: Master) -> Tensor:
    nits = picture.light.float()
    if picture.scene_referred:
        from nitlift.models.training.reading import aces_rendering  # only here: pairs score without OpenColorIO

        nits = pq_decode(aces_rendering(nits * LINEAR_UNIT_NITS))
    return nits.clamp(0, MASTER_PEAK_NITS)


def sdr_versions(picture: Master, reference: Tensor, methods: list[Degradation]) -> Iterator[tuple[str, Tensor]]:
    if picture.sdr is not None:
        yield PAIRS, picture.sdr.float()
    else:
        yield from ((method.name, to_8_bits(method.to_sdr(reference))) for method in methods)


def compare(nits: Tensor, reference: Tensor, codes: Tensor) -> dict[str, float]:
    scaled = at_level_of(reference, nits)
    result = {
        "psnr": psnr(scaled, reference),
        "delta_e": float(delta_e_itp(scaled, reference).mean()),
        "unscaled_psnr": psnr(nits, reference),
        "unscaled_delta_e": float(delta_e_itp(nits, reference).mean()),
    }
    clipped = codes.amax(0) >= _CLIPPED_CODE
    if clipped.sum() >= _MIN_CLIPPED_PIXELS:
        result["clipped_psnr"] = psnr(scaled[:, clipped], reference[:, clipped])
    return result | volume_and_style(scaled)


def _summarise(model: str, sdr: str, results: list[dict[str, float]]) -> Score:
    means = {key: fmean(result[key] for result in results if key in result) for key in set().union(*results)}
    ratios = rates(means, {name: means[f"reference {name}"] for name in (*RECOVERED, *SHIFTED)})
    return Score(
        model,
        sdr,
        len(results),
        means["delta_e"],
        float(np.percentile([result["delta_e"] for result in results], 90)),
        means["psnr"],
        means["unscaled_psnr"],
        means["unscaled_delta_e"],
        means.get("clipped_psnr"),
        {name: ratios[f"recovery_{name}"] for name in RECOVERED},
        {name: ratios[f"shift_{name}"] for name in SHIFTED},
    )
