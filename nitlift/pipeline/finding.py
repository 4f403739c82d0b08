"""`--origin auto`: which degradation made a programme, if the classifier is sure of one."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import torch
from torch import Tensor

from nitlift.colour.ramps import ramp
from nitlift.media.bars import without_bars
from nitlift.models.catalogue import load_model
from nitlift.models.model import FINDABLE, GENERIC
from nitlift.models.origins import taking_origins
from nitlift.models.tones import statistics_of_picture
from nitlift.pipeline.survey import surveyed_sample, thumbnail_of

SAMPLED_FRAMES = 64
SURE = 0.8  # on validation programmes of 10 and 18 scenes, this took no origin for another
_WORTH_NAMING = 0.5
_LEAST_CONTRAST = 0.02  # of SDR code: a black frame or a card says nothing
_SAME_SCENE_CORRELATIONS = (0.5, 0.8)
_SAME_SCENE_TONES = (0.45, 0.25)  # the RMS difference of two pictures' statistics
_STRAY_SHARE = 0.1  # of a programme's scenes, such as titles and stock footage, that may look like any origin
_GENERIC_ODDS = 9.0  # before any picture is seen: most programmes were graded by hand

Sighting = tuple[Tensor, Tensor]
"""The statistics and the thumbnail of one picture."""


@dataclass(frozen=True)
class Finding:
    likeliest: str
    """The likeliest of the named origins."""
    confidence: float
    """That origin's probability, against all other origins and against mixtures."""
    scenes: int
    """About how many different scenes were seen."""

    @property
    def origin(self) -> str:
        return self.likeliest if self.confidence >= SURE else GENERIC

    def __str__(self) -> str:
        """
        >>> print(Finding("aces2", 0.001, 1), Finding("aces2", 0.6, 9), sep="\\n")
        generic, from 1 scene
        generic (perhaps aces2, but only 60% sure), from 9 scenes
        """
        sureness = f"{math.floor(100 * min(self.confidence, 0.99))}% sure"
        hint = f" (perhaps {self.likeliest}, but only {sureness})" * (self.confidence >= _WORTH_NAMING)
        found = f"{self.origin}, {sureness}" if self.origin != GENERIC else GENERIC + hint
        return f"{found}, from {self.scenes} scene{'s' * (self.scenes != 1)}"


def find_origin(model: str | Path, pictures: Iterable[Tensor]) -> Finding:
    """From the SDR codes of frames across a whole programme."""
    return find_among(model, map(sighting_of, pictures))


def sighting_of(codes: Tensor) -> Sighting:
    active = without_bars(codes.cpu())
    return statistics_of_picture(active[None])[0], thumbnail_of(surveyed_sample(active)).mean(0).flatten()


def find_among(model: str | Path, sightings: Iterable[Sighting]) -> Finding:
    classifier = taking_origins(load_model(model), model).origin_log_chances
    seen = [(statistics, thumbnail) for statistics, thumbnail in sightings if thumbnail.std() > _LEAST_CONTRAST]
    if not seen:
        return Finding(FINDABLE[1], 0.0, 0)
    statistics, thumbnails = map(torch.stack, zip(*seen, strict=True))
    return weigh(classifier(statistics), _scene_shares(statistics, thumbnails))


def weigh(log_chances: Tensor, shares: Tensor) -> Finding:
    """By Bayes' rule, from each picture's (pictures, origins) verdict and its share of a scene.

    A programme of two origins, or of all, is given the generic curve.
    """
    chances, count = log_chances.double().exp(), len(FINDABLE)
    alone = torch.eye(count).double()
    mixtures = torch.stack([*((a + b) / 2 for a, b in combinations(alone, 2)), alone.mean(0)])
    likelihoods = (1 - _STRAY_SHARE) * chances @ torch.cat([alone, mixtures]).T + _STRAY_SHARE / count
    priors = torch.tensor([_GENERIC_ODDS, *[1 / (count - 1)] * (count - 1), *[1 / len(mixtures)] * len(mixtures)])
    named = (priors.log() + shares.double() @ likelihoods.log()).softmax(0)[1:count]
    return Finding(FINDABLE[1 + int(named.argmax())], round(float(named.amax()), 3), round(float(shares.sum())))


def _scene_shares(statistics: Tensor, thumbnails: Tensor) -> Tensor:
    """Frames that are alike, in layout or in tones, count as one between them."""
    layout = ramp(torch.corrcoef(thumbnails).view(len(thumbnails), -1), *_SAME_SCENE_CORRELATIONS)
    tones = ramp((statistics[:, None] - statistics).square().mean(2).sqrt(), *_SAME_SCENE_TONES)
    return 1 / torch.maximum(layout, tones).sum(1)
