"""The way back: the SDR codes that a back end renders as given nits.

The render is not a function of the pixel alone, since highlights and grain read their surroundings. So each round
renders the present guess, and corrects each pixel by Newton's method on what that pixel would give in a flat field.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from nitlift.backends.cpu import CpuBackend
from nitlift.backends.reference import Treatment
from nitlift.colour.primaries import BT709, BT2020, between, luminance, transform
from nitlift.colour.sdr import MAX_CODE
from nitlift.colour.transfer import BT1886_GAMMA, power
from nitlift.models.lut_models import BakedDraft, LutModel
from nitlift.steps.highlights import enlarged, gain_codes
from nitlift.steps.trims import Trims

_TO_BT709 = between(BT2020, BT709)
_ROUNDS, _NEWTON_STEPS = 10, 6
_ESTIMATING_ROUNDS, _UNLIGHTING_ROUNDS = 4, 6
_FULL_ROUNDS, _LATE_SHARE = 5, 0.6  # beside a lamp, a few pixels swing unless their steps are shortened
_TOLERANCE_CODES = 0.2 / 255
_SETTLED_SHARE = 0.001  # of the pixels: when fewer have moved, so little changes around them that the rounds end
_MOVED_CODES = 0.5 / 255
_CLIPPED_CODE = 254.1 / 255  # debanding takes the rim of a clipped area down by most of a code
_BATCH_PIXELS = 1 << 15  # keeps the temporaries in the cache
_GREYS = 1024
# At a grey, the largest channel is whichever is nudged, so slopes along the channels do not add up to that along grey.
_DIRECTIONS = torch.tensor([[1.0, 1, 1], [1, 0, 0], [0, 0, 1]]).view(3, 3, 1, 1)
_NUDGE = 0.004  # of a pixel's largest channel
_LONGEST_STEP = 0.3  # of that channel too
_DAMPING = 0.01  # of the pixel's gain: where the peak or the gamut clips, the slope is no guide
_MOST_LIGHT, _TINY = MAX_CODE**BT1886_GAMMA, 1e-9


class _WithMaps(CpuBackend):
    given: Sequence[Tensor] = ()

    def light_maps(self, codes: Tensor, treatment: Treatment) -> list[Tensor]:
        return list(self.given)


@dataclass(frozen=True)
class Inversion:
    """The unknown is linear BT.709 light, with white at 1, in which the render is nearly linear."""

    backend: CpuBackend
    curve: LutModel

    @classmethod
    def on(cls, backend: CpuBackend) -> "Inversion":
        return cls(backend, backend.model if isinstance(backend.model, LutModel) else BakedDraft(backend.model))

    def rough(self, nits: Tensor, treatment: Treatment) -> Tensor:
        """Codes from the curve of greys, less the lights that the picture seems to have."""
        light = lit = self._guess(nits, treatment)
        if not self.curve.finds_lights:
            return _codes(light)
        trims, stops = treatment.terms or Trims(), torch.zeros_like(lit[:1])
        maps = [enlarged(each, lit) for each in self._light_maps(_codes(_capped(lit)), treatment)]
        for _ in range(_UNLIGHTING_ROUNDS):  # by half steps, as the added stops rise about as fast as the pixel's own
            added = self.curve.added_light(_codes(light).clamp_max(1), *maps, trims.lights, trims.peak)[:1]
            stops = (stops + added * trims.strength) / 2
            light = lit / stops.exp2()
        return _codes(light)

    def exact(self, nits: Tensor, treatment_of: Callable[[Tensor], Treatment], first: Treatment) -> Tensor:
        """`treatment_of` is given each guess, since a still's own look is part of what is sought.

        The maps of the lights are held after a few rounds. Left free, they drift with the guess.
        """
        light, backend, record = self._guess(nits, first), _WithMaps(self.backend.model), first.lights
        for index in range(_ROUNDS):
            if self.curve.has_highlights and index < _ESTIMATING_ROUNDS:
                backend.given = self._light_maps(_codes(_capped(light)), first)
            codes, is_lit = _codes(light), bool(backend.given and backend.given[0].any())
            treatment = treatment_of(codes)
            error = (nits - backend.render(codes, treatment)) * (1 if index < _FULL_ROUNDS else _LATE_SHARE)
            moved = self._correct(light, codes, nits, error, [enlarged(x, codes) for x in backend.given], treatment)
            if moved <= _SETTLED_SHARE * codes[0].numel() and (index >= _ESTIMATING_ROUNDS or not is_lit):
                break
        codes = _codes(_capped(light) if record is None and is_lit else light)
        return torch.where(codes > _CLIPPED_CODE, 1, codes)

    def _light_maps(self, guess: Tensor, treatment: Treatment) -> list[Tensor]:
        if not self.curve.finds_lights:
            return [self.curve.frame_stops(guess, treatment.lights)]
        return self.backend.light_maps(guess, treatment._replace(sight=None))

    def _correct(
        self, light: Tensor, codes: Tensor, nits: Tensor, error: Tensor, maps: list[Tensor], treatment: Treatment
    ) -> int:
        """Changes `light` in place, and returns how many pixels moved."""
        held = torch.zeros_like(codes[:1]) if treatment.matte is None else treatment.matte[None]
        light, codes, nits, error, held, *maps = (
            each.flatten(1)[:, None] for each in (light, codes, nits, error, held, *maps)
        )
        moved = 0
        for places in torch.split(_unsettled(light, codes, nits, error), _BATCH_PIXELS):
            field = _FlatField(self, treatment._replace(matte=held[0][:, places]), [each[..., places] for each in maps])
            light[..., places] = solved = field.corrected(light[..., places], error[..., places])
            change = _codes(solved).clamp_max(1) - codes[..., places].clamp_max(1)
            moved += int((change.abs().amax(0) > _MOVED_CODES).sum())
        return moved

    def _guess(self, nits: Tensor, treatment: Treatment) -> Tensor:
        greys = (torch.linspace(1 / _GREYS, MAX_CODE, _GREYS) ** BT1886_GAMMA).expand(3, 1, -1)
        field = _FlatField(self, treatment._replace(matte=None), [])
        levels = luminance(field.nits(greys)).flatten().cummax(0).values.clamp_min(_TINY)
        gains = (greys[0, 0] / levels)[torch.bucketize(luminance(nits), levels[:-1])]
        return (transform(_TO_BT709, nits) * gains).clamp(0, _MOST_LIGHT).contiguous()


@dataclass(frozen=True)
class _FlatField:
    """A row of pixels, each rendered as if its surroundings were the same as it."""

    inversion: Inversion
    treatment: Treatment
    maps: list[Tensor]
    """Those of the lights, for each pixel. With none, no light is added."""

    def nits(self, light: Tensor) -> Tensor:
        backend, curve, treatment = self.inversion.backend, self.inversion.curve, self.treatment
        codes = _codes(light)
        seen = codes.clamp_max(1)
        if self.maps:
            nits, tint = backend.lit(seen, gain_codes(seen, seen), self.maps, treatment)
        else:
            nits, tint = curve.apply(seen, treatment.context), None
        assert treatment.terms
        return backend.finish(codes, nits, treatment.matte, tint, treatment.terms)

    def corrected(self, light: Tensor, error: Tensor) -> Tensor:
        """The light whose nits are greater by `error`. A step that does not help is halved."""
        nits = self.nits(light)
        wanted, light, share = nits + error, light.clone(), torch.ones_like(light[:1])
        field, active, here = self, torch.arange(light.shape[-1]), light
        for _ in range(_NEWTON_STEPS):
            trial = (here + share * field._step(here, nits, wanted - nits)).clamp(0, _MOST_LIGHT)
            trial_nits = field.nits(trial)
            helps = (wanted - trial_nits).square().sum(0) < (wanted - nits).square().sum(0)
            has_moved = (_codes(trial) - _codes(here)).abs().amax(0)[0] > _TOLERANCE_CODES
            here, nits = torch.where(helps, trial, here), torch.where(helps, trial_nits, nits)
            light[..., active] = here
            left = _unsettled(here, _codes(here), wanted, wanted - nits)
            left = left[has_moved[left]]
            if not len(left):
                break
            share = torch.where(helps, 1, share / 3)
            active, here, nits, wanted, share = (each[..., left] for each in (active, here, nits, wanted, share))
            field = field._among(left)
        return light

    def _among(self, places: Tensor) -> "_FlatField":
        assert self.treatment.matte is not None
        treatment = self.treatment._replace(matte=self.treatment.matte[:, places])
        return _FlatField(self.inversion, treatment, [each[..., places] for each in self.maps])

    def _step(self, light: Tensor, nits: Tensor, error: Tensor) -> Tensor:
        """The Newton step, by Cramer's rule, from the slopes along grey, red and blue."""
        nudge = _NUDGE * light.amax(0) + _TINY
        least = _DAMPING * (nits.amax(0) + 1e-6) / (light.amax(0) + 1e-8)
        grey, red, blue = (
            transform(_TO_BT709, self.nits(light + nudge * along) - nits) / nudge + least * along
            for along in _DIRECTIONS
        )
        rows = torch.stack([_cross(red, blue), _cross(blue, grey), _cross(grey, red)])
        amounts = ((rows * transform(_TO_BT709, error)).sum(1) / (rows[0] * grey).sum(0)).nan_to_num(0, 0, 0)
        step: Tensor = (amounts[:, None] * _DIRECTIONS).sum(0)
        return step * (_LONGEST_STEP * (light.amax(0) + _TINY) / (step.abs().amax(0) + _TINY)).clamp_max(1)


def _unsettled(light: Tensor, codes: Tensor, nits: Tensor, error: Tensor) -> Tensor:
    """The places in a row of pixels whose error in nits is worth a share of a code."""
    change = transform(_TO_BT709, error) * ((light.amax(0) + _TINY) / (nits.amax(0).clamp_min(0) + 200 * _TINY))
    moved_codes = (_codes((light + change).clamp(0, _MOST_LIGHT)) - codes).abs().amax(0)[0]
    return (moved_codes > _TOLERANCE_CODES).nonzero()[:, 0]


def _capped(light: Tensor) -> Tensor:
    """Light above white is far more often stops that were added than a super-white of the source."""
    return light / light.amax(0).clamp_min(1)


def _cross(first: Tensor, second: Tensor) -> Tensor:
    return first.roll(-1, 0) * second.roll(1, 0) - first.roll(1, 0) * second.roll(-1, 0)


def _codes(light: Tensor) -> Tensor:
    return power(light, 1 / BT1886_GAMMA)
