"""The way back: the SDR codes that a back end renders as given nits.

The render is not a function of the pixel alone, since highlights and grain read their surroundings. So each round
renders the present guess and corrects it: by a quick step, and where that does not settle, by Newton's method.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor
from torch.nn import functional

from nitlift.backends.cpu import CpuBackend
from nitlift.backends.flat_field import TOLERANCE_CODES, FlatField
from nitlift.backends.reference import Treatment
from nitlift.colour.primaries import luminance
from nitlift.kernels import native
from nitlift.kernels.per_pixel import Pixels, per_pixel
from nitlift.models.lut_models import BakedDraft, LutModel
from nitlift.steps import undoing
from nitlift.steps.highlights import enlarged
from nitlift.steps.undoing import GREY_CODES

_ROUNDS, _QUICK_ROUNDS, _ESTIMATING_ROUNDS = 10, 2, 4
_FULL_ROUNDS, _LATE_SHARE = 5, 0.6  # beside a lamp, a few pixels swing unless their steps are shortened
_SETTLED_SHARE = 0.001  # of the pixels: when fewer have moved, so little changes around them that the rounds end
_MOVED_CODES = 0.5 / 255
_CLIPPED_CODE = 254.1 / 255  # debanding takes the rim of a clipped area down by most of a code
_BATCH_PIXELS = 1 << 15  # keeps the temporaries in the cache
_SEEN_PIXELS = 1 << 17  # enough for an overview
_LEAST_RISE_STOPS = 1e-3
# The finish stage is sampled at the greys, where the lift bends above white, and where lights add to the last grey.
_LIFT_KNEE_STOPS, _ADDED_STOPS = np.array([0, 0.03, 0.08, 0.2, 0.5]), np.array([0.4, 0.8, 1.2, 1.7, 2.5])

_RGB, _PLANE = Pixels((3,)), Pixels((1,))
_TYPICAL = 1.0, 1e3, 1.0, 203.0, *range(3 * len(GREY_CODES) + 2 * len(_LIFT_KNEE_STOPS) + 2 * len(_ADDED_STOPS))
_first_guess = per_pixel(Pixels((3,), 500), _RGB, _PLANE, *map(float, _TYPICAL))(undoing.first_guess)
_refined = per_pixel(_RGB, _PLANE, Pixels((3,), 500), Pixels((3,), 500), 1.0)(undoing.refined)


class _WithMaps(CpuBackend):
    given: Sequence[Tensor] = ()

    def light_maps(self, codes: Tensor, treatment: Treatment) -> list[Tensor]:
        return list(self.given)


@dataclass(frozen=True)
class Inversion:
    backend: CpuBackend
    curve: LutModel

    @classmethod
    def on(cls, backend: CpuBackend) -> "Inversion":
        return cls(backend, backend.model if isinstance(backend.model, LutModel) else BakedDraft(backend.model))

    def seeming_maps(self, nits: Tensor, treatment: Treatment) -> list[Tensor]:
        """Those of the lights that the picture seems to have, before any are taken out of it."""
        if not self.curve.has_highlights:
            return []
        step = max(1, math.isqrt(nits[0].numel() // _SEEN_PIXELS)) if self.curve.finds_lights else 1
        return self._light_maps(_capped(self._guess(nits[:, ::step, ::step], treatment, [])[:3]), treatment)

    def rough(self, nits: Tensor, treatment: Treatment, maps: Sequence[Tensor], rounds: int) -> Tensor:
        """By quick steps alone, with the lights of those maps."""
        backend = _WithMaps(self.backend.model)
        backend.given, (codes, response) = maps, torch.split(self._guess(nits, treatment, maps), [3, 1])
        for _ in range(rounds):
            codes = _refined(codes, response, nits, backend.render(codes, treatment), 0.0)[:3]
        return codes

    def exact(self, nits: Tensor, treatment_of: Callable[[Tensor], Treatment], first: Treatment) -> Tensor:
        """`treatment_of` is given each guess, since a still's own look is part of what is sought.

        The maps of the lights are held after a few rounds. Left free, they drift with the guess.
        """
        backend, record = _WithMaps(self.backend.model), first.lights
        backend.given = self.seeming_maps(nits, first)
        codes, response = torch.split(self._guess(nits, first, backend.given), [3, 1])
        quick_rounds = _QUICK_ROUNDS * backend.has_one_pass
        for index in range(_ROUNDS):
            if backend.given and 0 < index < _ESTIMATING_ROUNDS and (record is None or index == 1):
                backend.given = self._light_maps(codes, first)
            treatment, is_lit = treatment_of(codes), bool(backend.given and backend.given[0].any())
            rendered = backend.render(codes, treatment)
            better, moves = torch.split(_refined(codes, response, nits, rendered, float(index % 2 == 0)), [3, 1])
            if index < quick_rounds:
                moved = int((moves > _MOVED_CODES).count_nonzero())
            else:
                places = (moves.flatten() > TOLERANCE_CODES).nonzero()[:, 0]
                share = 1 if index < _FULL_ROUNDS else _LATE_SHARE
                moved = self._solve(better, codes, places, nits, rendered, share, backend.given, treatment)
            codes = better
            is_estimating = is_lit and index < (1 if record is not None else _ESTIMATING_ROUNDS)
            if moved <= _SETTLED_SHARE * moves.numel() and not is_estimating:
                break
        codes = _capped(codes) if record is None and is_lit else codes
        return _clipped(codes)

    def _light_maps(self, guess: Tensor, treatment: Treatment) -> list[Tensor]:
        if not self.curve.finds_lights:
            return [self.curve.frame_stops(_capped(guess), treatment.lights)]
        return self.backend.light_maps(guess, treatment._replace(sight=None))

    def _solve(
        self,
        better: Tensor,
        codes: Tensor,
        places: Tensor,
        nits: Tensor,
        rendered: Tensor,
        share: float,
        maps: Sequence[Tensor],
        treatment: Treatment,
    ) -> int:
        """Changes `better` at those places, and returns how many of them moved."""
        moved, size = 0, codes.shape[1:]
        for batch in torch.split(places, _BATCH_PIXELS) if len(places) else ():
            own, wanted, got = (each.flatten(1).index_select(1, batch)[:, None] for each in (codes, nits, rendered))
            held = torch.zeros_like(own[:1]) if treatment.matte is None else treatment.matte.take(batch)[None, None]
            here = torch.cat([held, *_enlarged_at(maps, batch, size)])
            field = FlatField(self.backend, self.curve, treatment, here, [*map(len, maps)])
            solved = field.corrected(own, share * (wanted - got))
            better.flatten(1).index_copy_(1, batch, solved[:, 0])
            moved += int(((solved.clamp_max(1) - own.clamp_max(1)).abs().amax(0) > _MOVED_CODES).sum())
        return moved

    def _guess(self, nits: Tensor, treatment: Treatment, maps: Sequence[Tensor]) -> Tensor:
        terms, zeros = treatment.terms, nits.new_zeros(nits.shape[2]).expand(nits.shape)
        assert terms
        of_greys = _stops(self.curve.apply(_greys(GREY_CODES), treatment.context))
        more = math.log2(terms.white) + _LIFT_KNEE_STOPS, of_greys[-1] + _ADDED_STOPS
        modelled = _rising(np.sort(np.concatenate([of_greys, *more])))
        greys = _greys(np.interp(modelled, of_greys, GREY_CODES))
        finished = _stops(self.backend.finish(greys, _greys(2**modelled), None, None, terms))
        lights = zeros
        if maps and self.curve.finds_lights:
            lights = torch.cat([enlarged(maps[0], nits), enlarged(maps[2], nits)], out=native.empty(*nits.shape))
        held = zeros[:1] if treatment.matte is None else treatment.matte[None]
        numbers = terms.lights, terms.peak, terms.strength, terms.white, *of_greys, *modelled, *finished
        return _first_guess(nits, lights, held, *numbers)


@per_pixel(Pixels())
def _clipped(codes: Tensor) -> Tensor:
    return torch.where(codes > _CLIPPED_CODE, 1, codes)


def _greys(values: ArrayLike) -> Tensor:
    return torch.tensor(values, dtype=torch.float32).expand(3, 1, -1).contiguous()


def _stops(nits: Tensor) -> NDArray[np.float64]:
    return _rising(luminance(nits).flatten().clamp_min(1e-9).log2().double().numpy())


def _rising(stops: NDArray[np.float64]) -> NDArray[np.float64]:
    ramp = _LEAST_RISE_STOPS * np.arange(len(stops))
    rising: NDArray[np.float64] = np.maximum.accumulate(stops - ramp) + ramp
    return rising


def _enlarged_at(maps: Sequence[Tensor], places: Tensor, size: torch.Size) -> list[Tensor]:
    """Each `enlarged`, as a row of just those pixels."""
    grid = (torch.stack([places % size[1] / size[1], places // size[1] / size[0]], dim=-1) * 2 - 1)[None, None]
    grid += torch.tensor([1 / size[1], 1 / size[0]])
    return [functional.grid_sample(each[None], grid, padding_mode="border", align_corners=False)[0] for each in maps]


def _capped(codes: Tensor) -> Tensor:
    """Light above white is far more often stops that were added than a super-white of the source."""
    return codes / codes.amax(0).clamp_min(1)
