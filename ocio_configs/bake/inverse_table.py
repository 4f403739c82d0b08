"""A table and its inverse, fitted as a pair.

Near a face of the SDR cube, many codes give almost the same HDR colour, and no table of the true inverse is fine
enough to tell them apart. So the inverse is a smooth fit, and the forward table is then moved to where that fit
gives the right codes. The move is many codes' worth to the inverse, and hardly visible in HDR.

Here a colour is a row of (count, 3), and a place is a position in the inverse table's unit cube.
"""

from collections.abc import Callable
from itertools import combinations

import torch
from torch import Tensor

from nitlift.colour import lut

PlacesToItp = Callable[[Tensor], Tensor]

_ROUNDS = 3
_NEWTON_STEPS = 3
_CODES_PER_DELTA_E = 0.7  # the error in 8-bit codes that is as bad as moving a colour by 1 ΔE_ITP
_MAX_MOVE_DELTA_E = 4.0
_GREY_STIFFNESS = 8.0  # against a tint
_SMOOTHNESS = 0.005  # the weight of a second difference, in samples
_ITERATIONS = 60
_NUDGE = 1e-3


def fit_pair(codes: Tensor, places: Tensor, guess: Tensor, to_itp: PlacesToItp) -> tuple[Tensor, Tensor]:
    """Where the forward table's nodes should lie, and the inverse table.

    The look takes `codes` to `places`. `guess` is a rough inverse, which stands where no SDR colour goes.
    """
    itp = to_itp(places)
    metric = torch.stack([(to_itp(places + nudge) - itp) / _NUDGE for nudge in _NUDGE * torch.eye(3)], dim=-1)
    metric[codes.amax(1) == codes.amin(1), 1:] *= _GREY_STIFFNESS
    inverse, moved = guess, places
    for _ in range(_ROUNDS):
        inverse = guess + _fit(moved, codes - _look_up(guess, moved)[0], inverse - guess)
        moved = _move(inverse, codes, places, moved, metric)
        moved[0] = places[0]  # black stays black
    return moved, inverse


def _tetrahedra(places: Tensor, size: int) -> tuple[Tensor, Tensor]:
    return lut.tetrahedra(places.T[:, None], size)


def _look_up(table: Tensor, places: Tensor) -> tuple[Tensor, Tensor]:
    """The table's values, and their (count, 3, 3) derivatives."""
    size = len(table)
    nodes, shares = _tetrahedra(places, size)
    corners = table.reshape(-1, 3)[nodes]
    strides = nodes.diff(dim=0)
    axes = ((strides < size * size).long() + (strides < size)).T[:, None].expand(-1, 3, -1)
    slopes = corners.diff(dim=0).permute(1, 2, 0) * (size - 1)
    return (corners * shares[..., None]).sum(0), torch.empty(slopes.shape).scatter_(2, axes, slopes)


def _move(inverse: Tensor, codes: Tensor, home: Tensor, places: Tensor, metric: Tensor) -> Tensor:
    """Gauss-Newton on each colour's error in codes and its distance from home. Steps that do not help are halved."""
    places, active, scale = places.clone(), torch.arange(len(places)), torch.ones(len(places), 1)
    leash, peak = _CODES_PER_DELTA_E / 255 * metric, float(home.max())

    def residuals(at: Tensor, which: Tensor) -> tuple[Tensor, Tensor]:
        values, slopes = _look_up(inverse, at)
        away = (leash[which] * (at - home[which])[:, None]).sum(-1)
        return torch.cat([values - codes[which], away], dim=1), torch.cat([slopes, leash[which]], dim=1)

    errors, slopes = residuals(places, active)
    for _ in range(_NEWTON_STEPS):
        normal = slopes.mT @ slopes
        normal += 1e-5 * (1 + normal.abs().amax((1, 2), keepdim=True)) * torch.eye(3)
        step = torch.linalg.solve(normal, (slopes * errors[..., None]).sum(1))
        away = places[active] - scale * step - home[active]
        distance = (metric[active] * away[:, None]).sum(-1).norm(dim=1, keepdim=True)
        trial = (home[active] + away / (distance / _MAX_MOVE_DELTA_E).clamp_min(1)).clamp(0, peak)
        new_errors, new_slopes = residuals(trial, active)
        helps = new_errors.square().sum(1) < errors.square().sum(1)
        places[active[helps]], errors[helps], slopes[helps] = trial[helps], new_errors[helps], new_slopes[helps]
        scale = torch.where(helps[:, None], 1, scale / 2)
        off = errors[:, :3].abs().amax(1) > 0.25 / 255
        active, errors, slopes, scale = active[off], errors[off], slopes[off], scale[off]
    return places


def _fit(places: Tensor, values: Tensor, start: Tensor) -> Tensor:
    """The smooth table nearest to these samples, by conjugate gradients from `start`."""
    size = len(start)
    count, (nodes, shares) = size**3, _tetrahedra(places, size)
    # A node is coupled only with those of its tetrahedra, which lie at seven distances in memory.
    offsets = sorted(sum(strides) for n in (1, 2, 3) for strides in combinations((1, size, size * size), n))
    diagonal, bands = torch.zeros(count).index_add_(0, nodes.flatten(), shares.flatten() ** 2), torch.zeros(7 * count)
    for a, b in combinations(range(4), 2):
        band = torch.bucketize(nodes[b] - nodes[a], torch.tensor(offsets))
        bands.index_add_(0, band * count + nodes[a], shares[a] * shares[b])
    second_difference = torch.eye(size).diff(n=2, dim=0)
    bending = _SMOOTHNESS * second_difference.T @ second_difference

    def normal(table: Tensor) -> Tensor:
        total = diagonal * table
        for offset, band in zip(offsets, bands.view(7, count), strict=True):
            total[:, :-offset].addcmul_(band[:-offset], table[:, offset:])
            total[:, offset:].addcmul_(band[:-offset], table[:, :-offset])
        total += (table.view(-1, size) @ bending).view(3, -1)
        for inner in (size, size * size):
            total += (bending @ table.view(-1, size, inner)).view(3, -1)
        return total

    wanted = torch.zeros(3, count).index_add_(1, nodes.flatten(), (values.T[:, None] * shares).flatten(1))
    table = lut.conjugate_gradients(
        normal, wanted, start.reshape(-1, 3).T.contiguous(), diagonal + 18 * _SMOOTHNESS, _ITERATIONS
    )
    return table.T.reshape(start.shape)
