"""Fitting a 3D LUT to samples."""

import torch
from torch import Tensor

from nitlift.colour import lut
from nitlift.tonemap.upconvert import direct_mapping

_SMOOTHNESS = 2.0  # the weight of a second difference, in samples
_ITERATIONS = 60


def fit_table(codes: Tensor, nits: Tensor, weights: Tensor, size: int) -> Tensor:
    """The table nearest to (3, samples) pairs by weighted least squares.

    What is fitted is a smooth change to direct mapping, so nodes that no sample reaches follow their neighbours.
    """
    base = lut.table_of(direct_mapping(lut.grid_codes(size).to(codes))).reshape(-1, 3)
    nodes, shares = lut.tetrahedra(codes, size)

    def sample(table: Tensor) -> Tensor:
        return (table[nodes] * shares[..., None]).sum(0)

    def spread(values: Tensor) -> Tensor:
        weighted = (shares * weights)[..., None] * values
        return torch.zeros_like(base).index_add_(0, nodes.flatten(), weighted.flatten(0, 1))

    # The normal matrix couples a node only with those of its tetrahedra, so it is short to list.
    pairs, slot = torch.unique((nodes[:, None] * size**3 + nodes).flatten(), return_inverse=True)
    coupling = base.new_zeros(len(pairs)).index_add_(0, slot, (shares[:, None] * shares * weights).flatten())
    row, column = pairs // size**3, pairs % size**3
    second_difference = torch.eye(size).to(base).diff(n=2, dim=0)
    bending = _SMOOTHNESS * second_difference.T @ second_difference

    def normal(change: Tensor) -> Tensor:
        total = torch.zeros_like(base).index_add_(0, row, coupling[:, None] * change[column])
        cube = change.reshape(size, size, size, 3)
        for axis in range(3):
            total += (cube.movedim(axis, -1) @ bending).movedim(-1, axis).reshape(-1, 3)
        return total

    diagonal = spread(base.new_ones(1, 3)) / 2 + 18 * _SMOOTHNESS
    wanted = spread(lut.table_values(nits) - sample(base)).T
    change = lut.conjugate_gradients(lambda x: normal(x.T).T, wanted, torch.zeros_like(wanted), diagonal.T, _ITERATIONS)
    return (base + change.T).view(size, size, size, 3)
