"""How the lights learn: a linear probe on the teacher from labelled points, and the student from the teacher."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from nitlift.models.architectures.lsn_lights.finder import Logits
from nitlift.models.lights import CELL_PIXELS, KINDS, vote_weights
from nitlift.models.overview import overview_of
from nitlift.models.training.corpus import MAX_SIDE_PIXELS, Corpus
from nitlift.models.training.objectives.lsn_lights.views import Batch

_LIGHT_KINDS = KINDS.index("surface")
_PROBE_DECAY = 0.1
_BALANCE = 0.5  # the power of its rarity by which a kind is weighted
_FEATURES_WEIGHT, _STEADINESS_WEIGHT, _GRAPHICS_WEIGHT = 2.0, 8.0, 1.5
_FEW_CELLS, _FEW_PIXELS = 2.0, 300.0  # up to about this size, a bright area counts by its size


def labelled_features(corpus: Corpus, teach: Callable[[Tensor], Tensor], device: torch.device) -> tuple[Tensor, Tensor]:
    """The teacher's features at each labelled point, in the photograph and in its mirror image; and the kinds."""
    features, kinds = [], []
    for photograph in (photograph for photograph in corpus.photographs if len(photograph.points)):
        codes, points = (
            overview_of(photograph.codes(MAX_SIDE_PIXELS) / 255)[None].to(device),
            photograph.points.to(device),
        )
        maps = teach(torch.cat([codes, codes.flip(3)]))
        grid = (2 * points[:, :2] - 1).expand(2, 1, -1, 2)
        found = functional.grid_sample(torch.stack([maps[0], maps[1].flip(2)]), grid, "bilinear", "border", False)
        features.append(found.movedim(1, -1).flatten(0, 2))
        kinds.append(points[:, 2].long().repeat(2))
    return torch.cat(features), torch.cat(kinds)


def probe_loss(probe: nn.Conv2d, features: Tensor, kinds: Tensor) -> Tensor:
    weights = torch.bincount(kinds, minlength=len(KINDS)).clamp_min(1) ** -_BALANCE
    logits = functional.linear(features, probe.weight.flatten(1), probe.bias)
    return functional.cross_entropy(logits, kinds, weights) + _PROBE_DECAY * probe.weight.square().sum()


def student_loss(batch: Batch, logits: Logits, guessed: Tensor, features: Tensor, taught: Tensor) -> Tensor:
    """`guessed` is the student's guess at the teacher's `features`, and `taught` the probe's logits for those."""
    top_code = batch.codes.amax(1, keepdim=True)
    brightness = (top_code * (1 - batch.graphics)) ** 12 + 1e-6
    drawn = _by_cell(batch.drawn_kinds.repeat(2, 1, 1, 1) * brightness) / _by_cell(brightness)
    is_photographed = 1 - drawn.sum(1, keepdim=True)
    wanted = drawn + is_photographed * taught.softmax(1).repeat(2, 1, 1, 1)
    # The square root gives weight to what is less bright too, as in a fade.
    weights = vote_weights(batch.codes * (1 - batch.graphics)).clamp_min(1e-8).sqrt()
    kinds = _mean(-(wanted * logits.kinds.log_softmax(1)).sum(1, keepdim=True), weights, _FEW_CELLS)

    likeness = functional.cosine_similarity(guessed, features.repeat(2, 1, 1, 1), dim=1)[:, None]
    imitation = _mean(1 - likeness, (weights + 0.15) * is_photographed.clamp_min(0), _FEW_CELLS)

    first, second = logits.kinds.softmax(1).chunk(2)
    changes = torch.cat([first - second, (first - second)[:, :_LIGHT_KINDS].sum(1, keepdim=True)], dim=1)
    steadiness = _mean(changes.square().sum(1, keepdim=True), torch.minimum(*weights.chunk(2)), _FEW_CELLS)

    is_light = functional.interpolate(wanted[:, :_LIGHT_KINDS].sum(1, keepdim=True), top_code.shape[2:])
    graphics = _graphics_loss(logits.graphics, batch, top_code, is_light)
    return kinds + _FEATURES_WEIGHT * imitation + _STEADINESS_WEIGHT * steadiness + _GRAPHICS_WEIGHT * graphics


def _graphics_loss(logits: Tensor, batch: Batch, top_code: Tensor, is_light: Tensor) -> Tensor:
    """A missed graphic is lit, and a light that is taken for one blinks. Other mistakes hardly show."""
    # A pixel wider than the strokes, so that the enlarged mask covers all of them.
    covered = (functional.max_pool2d(batch.graphics, 3, 1, 1) > 0.25).float()
    beside = functional.max_pool2d(covered, 5, 1, 2)
    # A thin stroke is grey in an overview, though it is white in the picture.
    at_risk = covered * (0.05 + functional.max_pool2d(top_code * batch.graphics, 5, 1, 2)) * (0.3 + is_light)
    # White on white cannot be seen. To insist on it would teach the network that any clipped window is a graphic.
    at_risk = at_risk * (0.1 + (8 * functional.max_pool2d(batch.contrast, 7, 1, 3)).clamp_max(1))
    missed = _mean(functional.softplus(-logits), at_risk, _FEW_PIXELS)
    is_photograph = 1 - batch.is_cartoon.repeat(2, 1, 1, 1)
    lit = (1 - beside) * top_code**6 * (0.05 + is_light) * is_photograph
    false = functional.softplus(logits)
    return 1.5 * missed + 2 * _mean(false, lit, _FEW_PIXELS) + 2 * (false * (1 - beside) * is_photograph).mean()


def _by_cell(maps: Tensor) -> Tensor:
    return functional.avg_pool2d(maps, CELL_PIXELS)


def _mean(values: Tensor, weights: Tensor, few: float) -> Tensor:
    """Each picture counts about the same, so that a lamp is worth as much as a sky."""
    return ((values * weights).sum((1, 2, 3)) / (weights.sum((1, 2, 3)) + few)).mean()
