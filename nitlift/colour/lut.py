"""3D LUTs from SDR codes to BT.2020 light.

A table is (size, size, size, 3), indexed by red, green and blue. It holds nits^(1/2.4), in which a change of
gain is a straight line through black; PQ is too steep there to interpolate.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from nitlift.colour.transfer import BT1886_GAMMA, power


def grid_codes(size: int) -> Tensor:
    """The codes of a table's nodes, as a (3, size², size) picture."""
    axis = torch.linspace(0, 1, size)
    return torch.stack(torch.meshgrid(axis, axis, axis, indexing="ij")).flatten(1, 2)


def table_values(nits: Tensor) -> Tensor:
    """What a table holds for each pixel of a picture, as (pixels, 3)."""
    return power(nits.flatten(1).T.clamp_min(0), 1 / BT1886_GAMMA)


def table_of(grid_nits: Tensor) -> Tensor:
    """The table that maps `grid_codes` to this picture."""
    size = grid_nits.shape[-1]
    return table_values(grid_nits).reshape(size, size, size, 3)


def tetrahedra(codes: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """For each pixel, the flat indices of the four nodes around it and their weights, as (4, pixels).

    Greys draw only on the grey diagonal, so they stay neutral.
    """
    position = codes.flatten(1).clamp(0, 1) * (size - 1)
    cell = position.floor().clamp_max(size - 2)
    fractions, order = (position - cell).sort(0, descending=True)
    steps = torch.tensor([size * size, size, 1], device=codes.device)
    first = (cell.long() * steps[:, None]).sum(0, keepdim=True)
    bounds = torch.cat([torch.ones_like(fractions[:1]), fractions, torch.zeros_like(fractions[:1])])
    return torch.cat([first, steps[order]]).cumsum(0), bounds[:-1] - bounds[1:]


def interpolate(table: Tensor, signal: Tensor) -> Tensor:
    """A table's values for a (3, height, width) picture, by tetrahedral interpolation."""
    nodes, weights = tetrahedra(signal, len(table))
    return (table.reshape(-1, 3)[nodes] * weights[..., None]).sum(0).T.reshape(signal.shape)


def apply_lut(table: Tensor, codes: Tensor) -> Tensor:
    """SDR codes (3, height, width) to nits."""
    return interpolate(table, codes).clamp_min(0) ** BT1886_GAMMA


def conjugate_gradients(
    normal: Callable[[Tensor], Tensor], wanted: Tensor, start: Tensor, diagonal: Tensor, iterations: int
) -> Tensor:
    """Solve the normal equations of a table's fit, with Jacobi's preconditioner. Tables are (3, nodes) here."""
    table, residual = start, wanted - normal(start)
    direction = residual / diagonal
    progress = (residual * direction).sum(1, keepdim=True)
    for _ in range(iterations):
        pushed = normal(direction)
        step = progress / (direction * pushed).sum(1, keepdim=True).clamp_min(1e-30)
        table, residual = table + step * direction, residual - step * pushed
        scaled = residual / diagonal
        previous, progress = progress, (residual * scaled).sum(1, keepdim=True)
        direction = scaled + progress / previous.clamp_min(1e-30) * direction
    return table
