"""A look as a table between two signals."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from nitlift.colour import lut
from nitlift.colour.hdr import HdrSpace
from nitlift.colour.ictcp import to_ictcp
from nitlift.colour.primaries import BT709, BT2020, between, luminance, transform
from nitlift.colour.transfer import BT1886_GAMMA
from nitlift.errors import InputError
from nitlift.kernels.lut_kernels import interpolate, lut_struct
from nitlift.ocio_configs.bake.inverse_table import fit_pair

_TOE_SHAPER = 1.6  # puts the first 8-bit code two nodes from black
_SHADOW_CELLS = 6
_TANGENT_BELOW = 0.05  # of the largest channel
_ITP_UNITS = torch.tensor([720, 360, 720])


@dataclass(frozen=True)
class Table:
    values: Tensor
    """(size, size, size, 3), indexed by red, green and blue."""
    shaper: float = 1.0
    """The input is raised to one over this, ahead of the table."""
    clips: bool = False
    """Whether the values run past 0 and 1 only for the sake of interpolation, and the result is to be clipped."""

    def apply(self, signal: Tensor) -> Tensor:
        result = interpolate(lut_struct(self.values), signal.clamp(0, 1).pow_(1 / self.shaper))
        return result.clamp_(0, 1) if self.clips else result


def bake_tables(
    to_nits: Callable[[Tensor], Tensor], output: HdrSpace, size: int, *, has_toe: bool, inverse: bool
) -> tuple[Table, Table | None]:
    """The table from a signal to `output`, and its inverse if that is asked for.

    A signal `has_toe` if it is linear near black, as sRGB is. Its first codes then need a shaper.
    """
    shaper = _TOE_SHAPER if has_toe else 1.0
    signal, shape = lut.grid_codes(size) ** shaper, (size, size, size, 3)
    nits = to_nits(signal)
    places = _rows(output.encode(nits))
    _fit_shadows(places.view(shape), lambda at: output.encode(to_nits(at**shaper)))
    if not inverse:
        return Table(places.view(shape), shaper), None
    if places.min() < -1e-3 or places.max() > 1 + 1e-3:
        raise InputError(f"in {output.name} the look leaves 0 to 1, which is all that an inverse LUT takes")

    def to_itp(at: Tensor) -> Tensor:
        return _rows(to_ictcp(output.decode(at.T[:, None]))) * _ITP_UNITS

    greys = torch.arange(size) * (size * size + size + 1)
    grey_signal, grey_nits = signal[0].flatten()[greys], luminance(nits).flatten()[greys]
    guess = _rough_inverse(output.decode(lut.grid_codes(size)), grey_signal, grey_nits)
    places, back = fit_pair(_rows(signal), places.clamp(0, 1), _rows(guess).view(shape), to_itp)
    return Table(places.view(shape), shaper), Table(back, clips=True)


def _fit_shadows(values: Tensor, exact: Callable[[Tensor], Tensor]) -> None:
    """Move the nodes next to black so that the table is right on average between them, where PQ bends most.

    Black itself stays, and greys stay neutral.
    """
    size = len(values)
    if size <= _SHADOW_CELLS + 1:
        return
    samples = lut.grid_codes(4 * _SHADOW_CELLS + 1) * (_SHADOW_CELLS / (size - 1))
    errors = _rows(exact(samples) - lut.interpolate(values, samples))
    nodes, shares = lut.tetrahedra(samples, size)
    free = torch.arange(size**3).view(size, size, size)[:_SHADOW_CELLS, :_SHADOW_CELLS, :_SHADOW_CELLS].flatten()[1:]
    column = torch.full((size**3,), len(free)).index_put_((free,), torch.arange(len(free)))
    design = torch.zeros(len(errors), len(free) + 1).scatter_add_(1, column[nodes].T, shares.T)[:, :-1]
    # Real shadows are nearly neutral, and the darkest are the commonest.
    steps = _rows(samples) * (size - 1)
    weighted = design / (0.5 + steps.amax(1, keepdim=True) + steps.std(1, keepdim=True)) ** 2
    change = torch.linalg.solve(weighted.T @ design, weighted.T @ errors)
    is_grey = free % (size * size + size + 1) == 0
    change[is_grey] = change[is_grey].mean(1, keepdim=True)
    rows = values.view(-1, 3)
    rows[free] = (rows[free] + change).clamp_min(float(rows.min()))


def _rough_inverse(nits: Tensor, grey_signal: Tensor, grey_nits: Tensor) -> Tensor:
    """The look's grey curve undone on the largest channel. It runs on smoothly past white and past BT.709."""
    light = transform(between(BT2020, BT709), nits)
    largest = light.amax(0, keepdim=True).clamp_min(1e-9)
    levels = grey_nits.cummax(0).values.clamp_min(0) ** (1 / BT1886_GAMMA)
    top = np.interp(largest ** (1 / BT1886_GAMMA), [*levels, 2 * levels[-1]], [*grey_signal, 2])
    share = light / largest
    bent = share.clamp_min(_TANGENT_BELOW)
    return torch.from_numpy(top).float() * bent ** (1 / BT1886_GAMMA) * (1 + (share / bent - 1) / BT1886_GAMMA)


def _rows(picture: Tensor) -> Tensor:
    return picture.flatten(1).T.contiguous()
