"""Fitting a look to a colourist's frames: a smooth change to the default curve, as a 3D LUT.

The change is a gain on each BT.2020 channel, and its logarithm is a sum of smooth functions of the SDR colour. A few
frames hold few colours, so most of those functions are of tone alone and carry over to every hue. Those of one hue
fade out away from the colours that were seen.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from nitlift.colour import lut
from nitlift.colour.ictcp import to_ictcp
from nitlift.colour.primaries import BT709_LUMA, luminance
from nitlift.colour.sdr import sdr_to_light
from nitlift.colour.transfer import BT1886_GAMMA

_SAMPLES = 4000
_CELLS = 24  # a side, of the cube in which common colours are counted
_ROUNDS = 5
_ITP_UNITS = torch.tensor([720.0, 360.0, 720.0])[:, None, None]
_DARKEST_NITS = 1e-6
_NUDGE = 0.01

# Where ramps rise, in SDR code. The inverse of a toe or a shoulder bends most at the ends.
_FINE_KNOTS = torch.tensor(
    [0.02, 0.04, 0.07, 0.11, 0.17, 0.25, 0.35, 0.45, 0.55, 0.65, 0.73, 0.8, 0.86, 0.91, 0.95, 0.98]
)
_COARSE_KNOTS = torch.tensor([0.08, 0.25, 0.5, 0.75, 0.92])
_BUMPS = 5  # a side
_NEUTRAL_FULLNESS = 0.3  # fuller colours say nothing of the tint of greys

# How far each kind of function is expected to stray, in natural logarithms.
_LEVEL, _TONE, _CHANNEL, _SATURATION, _TINT, _LOCAL = 2.0, 0.15, 0.06, 0.05, 0.01, 0.04
_EVIDENCE = 120.0  # the samples count as this many independent ones, each off by 1 ΔE_ITP


class _Basis(NamedTuple):
    """The functions at some pixels, each scaled by how far it is expected to stray."""

    shared: Tensor
    """(3, pixels, functions): the channels have one term for each."""
    apart: Tensor
    """(pixels, functions): each channel has terms of its own."""

    def log_gains(self, terms: Tensor) -> Tensor:
        count = self.shared.shape[-1]
        return self.shared @ terms[:count] + terms[count:].view(3, -1) @ self.apart.T

    def design(self, slopes: Tensor) -> Tensor:
        """How each term moves each of I, T and P, from their (3, 3, pixels) slopes with each channel's log gain."""
        shared = torch.einsum("cip,cpf->ipf", slopes, self.shared)
        return torch.cat([shared, *(slopes[..., None] * self.apart)], dim=-1).flatten(0, 1)


def fit_look(default_table: Tensor, codes: Tensor, nits: Tensor, weights: Tensor) -> Tensor:
    """The table that takes (3, pixels) SDR codes nearest to these nits, by mean ΔE_ITP."""
    chosen = _draw(codes, weights)
    codes, wanted = codes[:, None, chosen].clamp(0, 1), _itp(nits[:, None, chosen])
    basis, default = _basis(codes), lut.apply_lut(default_table, codes).clamp_min(_DARKEST_NITS)
    level = (luminance(nits[:, None, chosen]).clamp_min(_DARKEST_NITS) / luminance(default)).log().median()
    terms = torch.zeros(basis.shared.shape[-1] + 3 * basis.apart.shape[-1])
    terms[0] = level / _LEVEL
    for _ in range(_ROUNDS):  # Gauss-Newton, reweighted so that it is the mean error that falls and not its square
        fitted = default * basis.log_gains(terms).exp()[:, None]
        itp = _itp(fitted)
        slopes = torch.stack(
            [(_itp(fitted * (1 + _NUDGE * one[:, None, None])) - itp) / _NUDGE for one in torch.eye(3)]
        )
        root_weight = (_EVIDENCE / len(chosen) / (wanted - itp).norm(dim=0).clamp_min(1)).sqrt()
        rows, errors = basis.design((slopes * root_weight)[:, :, 0]), ((wanted - itp) * root_weight).flatten()
        normal = (rows.T @ rows).double() + torch.eye(len(terms))
        terms += torch.linalg.solve(normal, (rows.T @ errors - terms).double()).float()

    gains = _basis(lut.grid_codes(len(default_table))).log_gains(terms).T.reshape(default_table.shape)
    return _in_order(default_table * (gains / BT1886_GAMMA).exp())


def _draw(codes: Tensor, weights: Tensor) -> Tensor:
    """A colour counts by the square root of its area, so that a sky does not outvote a face."""
    cells = ((codes.clamp(0, 1) * (_CELLS - 1)).round().long() * torch.tensor([[_CELLS**2], [_CELLS], [1]])).sum(0)
    chances = weights * torch.bincount(cells)[cells].float().rsqrt()
    return torch.multinomial(chances, _SAMPLES, replacement=True, generator=torch.Generator().manual_seed(0))


def _basis(codes: Tensor) -> _Basis:
    light = sdr_to_light(codes).clamp_min(_DARKEST_NITS)
    own = light.flatten(1) ** (1 / BT1886_GAMMA)
    grey = luminance(light).flatten(1) ** (1 / BT1886_GAMMA)
    top, luma, codes = codes.amax(0).flatten()[None], luminance(codes, BT709_LUMA).flatten(1), codes.flatten(1)
    chroma = BT1886_GAMMA * ((own + 0.02) / (grey + 0.02)).log()
    by_tone = torch.cat([torch.ones_like(grey)[..., None], _ramps(top, _COARSE_KNOTS)], dim=-1)
    fullness = (top - codes.amin(0)) / (top + 0.05)
    shared = [
        _LEVEL * torch.ones_like(grey)[..., None],
        *(_TONE * _ramps(level, _FINE_KNOTS) for level in (top, luma)),
        *(_CHANNEL * _ramps(channel, _FINE_KNOTS) for channel in (own, codes)),
        _SATURATION * chroma[..., None] * by_tone,
        _SATURATION * (chroma * fullness)[..., None] * by_tone,
        _SATURATION * fullness[..., None] * by_tone,
    ]
    red, green, blue = (-(((codes[..., None] * (_BUMPS - 1)) - torch.arange(_BUMPS)) ** 2) / 1.2).exp()
    bumps = (red[:, :, None, None] * green[:, None, :, None] * blue[:, None, None]).flatten(1)
    neutral = (-((fullness.T / _NEUTRAL_FULLNESS) ** 2)).exp()
    apart = torch.cat([_TINT * neutral * by_tone[0], _LOCAL * fullness.T * bumps], dim=-1)
    return _Basis(torch.cat([part.expand(3, -1, -1) for part in shared], dim=-1), apart)


def _ramps(level: Tensor, knots: Tensor) -> Tensor:
    """Each rises from 0 to 1 about its knot, so past the tones that were seen the gain stays level."""
    (spacing,) = torch.gradient(knots)
    return ((level[..., None] - knots) / (0.4 * spacing)).sigmoid()


def _itp(nits: Tensor) -> Tensor:
    return to_ictcp(nits) * _ITP_UNITS


def _in_order(table: Tensor) -> Tensor:
    """No colour is darker than the one a step of grey below it."""
    table = table.clone()
    for red in range(1, len(table)):
        below, here = table[red - 1, :-1, :-1], table[red, 1:, 1:]
        least, level = (luminance(nodes.permute(2, 0, 1) ** BT1886_GAMMA)[0] for nodes in (below, here))
        here *= ((1.01 * least / level).clamp_min(1) ** (1 / BT1886_GAMMA))[..., None]
    return table
