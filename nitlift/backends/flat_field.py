"""Newton's method for the codes of single pixels, on what each would give in a flat field.

The unknown is linear BT.709 light, with white at 1, in which the render is nearly linear.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from nitlift.backends.cpu import CpuBackend
from nitlift.backends.reference import Treatment
from nitlift.colour.primaries import transform
from nitlift.colour.transfer import BT1886_GAMMA, signed_power
from nitlift.kernels.per_pixel import Pixels, per_pixel
from nitlift.kernels.transfer_kernels import signed_bt1886
from nitlift.models.lut_models import LutModel
from nitlift.steps.highlights import gain_codes
from nitlift.steps.undoing import MOST_LIGHT, TO_BT709

TOLERANCE_CODES = 0.2 / 255
_NEWTON_STEPS = 6
# At a grey, the largest channel is whichever is nudged, so slopes along the channels do not add up to that along grey.
_DIRECTIONS = torch.tensor([[1.0, 1, 1], [1, 0, 0], [0, 0, 1]]).view(3, 3, 1, 1)
_NUDGE = 0.004  # of a pixel's largest channel
_LONGEST_STEP = 0.3  # of that channel too
_DAMPING = 0.01  # of the pixel's gain: where the peak or the gamut clips, the slope is no guide
_TINY = 1e-9
_LIGHT, _NITS, _SHARE = Pixels((3,)), Pixels((3,), 500), Pixels((1,))


@dataclass(frozen=True)
class FlatField:
    """Rows of pixels, each rendered as if its surroundings were the same as it."""

    backend: CpuBackend
    curve: LutModel
    treatment: Treatment
    maps: Tensor
    """For one row: the matte, and then all planes of the lights' maps."""
    planes: list[int]
    """How many each of the lights' maps has. With none, no light is added."""

    def nits(self, light: Tensor) -> Tensor:
        backend, treatment, codes = self.backend, self.treatment, _codes(light)
        seen = codes.clamp_max(1)
        matte, *maps = torch.split(self.maps.expand(-1, *codes.shape[1:]), [1, *self.planes])
        if maps:
            nits, tint = backend.lit(seen, backend.each_pixel(gain_codes)(seen, seen), maps, treatment)
        else:
            nits, tint = self.curve.apply(seen, treatment.context), None
        assert treatment.terms
        return backend.finish(codes, nits, matte[0], tint, treatment.terms)

    def corrected(self, codes: Tensor, error: Tensor) -> Tensor:
        """The row of codes whose nits are greater by `error`."""
        solved = light = signed_bt1886(codes)
        nits, share = self.nits(light), torch.ones_like(light[:1])
        field, active, wanted = self, torch.arange(light.shape[-1]), nits + error
        for _ in range(_NEWTON_STEPS):
            nudged = field.nits(light + _nudge(light) * _DIRECTIONS.permute(1, 0, 2, 3)[..., 0])
            trial = _newton_trial(light, nits, wanted, share, nudged.transpose(0, 1)[:, :, None])
            judged = _newton_verdict(light, nits, wanted, share, trial, field.nits(trial))
            solved.index_copy_(2, active, judged[:3])
            if not len(left := judged[-1, 0].nonzero()[:, 0]):
                break
            light, nits, share = torch.split(judged[:-1].index_select(2, left), [3, 3, 1])
            active, wanted = active[left], wanted.index_select(2, left)
            field = FlatField(self.backend, self.curve, self.treatment, field.maps.index_select(2, left), self.planes)
        return _codes(solved)


@per_pixel(_LIGHT, _NITS, _NITS, _SHARE, Pixels((3, 3), 500))
def _newton_trial(light: Tensor, nits: Tensor, wanted: Tensor, share: Tensor, nudged: Tensor) -> Tensor:
    """After that share of a step, by Cramer's rule, from the nits along grey, red and blue."""
    least = _DAMPING * (nits.amax(0) + 1e-6) / (light.amax(0) + 1e-8)
    grey, red, blue = (
        transform(TO_BT709, further - nits) / _nudge(light) + least * along
        for further, along in zip(nudged.unbind(), _DIRECTIONS, strict=True)
    )
    rows = torch.stack([_cross(red, blue), _cross(blue, grey), _cross(grey, red)])
    amounts = (rows * transform(TO_BT709, wanted - nits)).sum(1) / (rows[0] * grey).sum(0)
    step: Tensor = (amounts.nan_to_num(0).clamp(-1e9, 1e9)[:, None] * _DIRECTIONS).sum(0)
    step = step * (_LONGEST_STEP * (light.amax(0) + _TINY) / (step.abs().amax(0) + _TINY)).clamp_max(1)
    return (light + share * step).clamp(0, MOST_LIGHT)


@per_pixel(_LIGHT, _NITS, _NITS, _SHARE, _LIGHT, _NITS)
def _newton_verdict(
    light: Tensor, nits: Tensor, wanted: Tensor, share: Tensor, trial: Tensor, trial_nits: Tensor
) -> Tensor:
    """The better light and its nits; the next step's share, which falls unless this one helped; and 1 to go on."""
    helps = (wanted - trial_nits).square().sum(0, keepdim=True) < (wanted - nits).square().sum(0, keepdim=True)
    has_moved = _is_apart(trial, light)
    light, nits = torch.where(helps, trial, light), torch.where(helps, trial_nits, nits)
    gain = (light.amax(0) + _TINY) / (wanted.amax(0).clamp_min(0) + 200 * _TINY)
    is_unsettled = _is_apart((light + transform(TO_BT709, wanted - nits) * gain).clamp(0, MOST_LIGHT), light)
    return torch.cat([light, nits, torch.where(helps, 1, share / 3), (has_moved & is_unsettled).float()])


def _is_apart(light: Tensor, other: Tensor) -> Tensor:
    own, others = (signed_power(each, 1 / BT1886_GAMMA) for each in (light, other))
    return (own - others).abs().amax(0, keepdim=True) > TOLERANCE_CODES


def _nudge(light: Tensor) -> Tensor:
    return _NUDGE * light.amax(0) + _TINY


def _cross(first: Tensor, second: Tensor) -> Tensor:
    return torch.stack([first[i - 2] * second[i - 1] - first[i - 1] * second[i - 2] for i in range(3)])


@per_pixel(Pixels())
def _codes(light: Tensor) -> Tensor:
    return signed_power(light, 1 / BT1886_GAMMA)
