"""The spatial-aware 3D LUT: Wang et al., ICCV 2021. The weight predictor is ours.

The picture weights come from the overview, and are the context. The pixel weights come from the picture at its own
size: a map kept in the context would stand still while the shot moved under it.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from nitlift.colour.lut import grid_codes
from nitlift.colour.transfer import pq_encode
from nitlift.models.layers import LEAK, conv3x3, softmax
from nitlift.models.model import Context
from nitlift.models.network import Network
from nitlift.tonemap.upconvert import direct_mapping

_PICTURE_KINDS, _PIXEL_KINDS, _SIZE = 3, 10, 33
_WIDTHS = (3, 16, 32, 64, 128)
_SMOOTHNESS, _MONOTONICITY = 1e-4, 10.0
_PICTURE_WEIGHTS = "picture weights"


class SpatialLut(Network):
    reach_pixels = 64
    alignment_pixels = 16
    tile_pixels = 1 << 19

    def __init__(self, architecture: str) -> None:
        super().__init__(architecture)
        self.tables = nn.Parameter(torch.empty(_PICTURE_KINDS, _PIXEL_KINDS, 3, _SIZE, _SIZE, _SIZE))
        self.encoder = nn.ModuleList(conv3x3(*widths, stride=2) for widths in pairwise(_WIDTHS))
        self.decoder = nn.ModuleList(conv3x3(wide + narrow, narrow) for wide, narrow in pairwise(_WIDTHS[:0:-1]))
        self.picture_head = nn.Linear(_WIDTHS[-1], _PICTURE_KINDS)
        self.pixel_head = conv3x3(_WIDTHS[1], _PIXEL_KINDS)

    def initialise(self) -> None:
        self.tables.copy_(pq_encode(direct_mapping(grid_codes(_SIZE))).reshape(self.tables.shape[2:]))

    def analyse(self, overview: Tensor) -> Context:
        return {_PICTURE_WEIGHTS: self.picture_head(self._encode(overview)[-1].mean((2, 3))).softmax(-1)}

    def forward(self, codes: Tensor, context: Context) -> Tensor:
        *skips, maps = self._encode(codes)
        for layer, skip in zip(self.decoder, reversed(skips), strict=True):
            maps = functional.leaky_relu(layer(torch.cat([_resized(maps, skip), skip], 1)), LEAK)
        pixel_weights = _resized(softmax(self.pixel_head(maps)), codes)

        tables = (context[_PICTURE_WEIGHTS] @ self.tables.flatten(1)).view(len(codes), -1, _SIZE, _SIZE, _SIZE)
        where = (2 * codes - 1).movedim(1, -1).flip(-1)[:, None]
        values = functional.grid_sample(tables, where, padding_mode="border", align_corners=True)
        return (values.view(len(codes), _PIXEL_KINDS, *codes.shape[1:]) * pixel_weights[:, :, None]).sum(1)

    def loss(self, out: Tensor, target: Tensor) -> Tensor:
        return functional.mse_loss(out, target) + table_penalty(self.tables)

    def _encode(self, codes: Tensor) -> list[Tensor]:
        levels = [codes]
        for layer in self.encoder:
            levels.append(functional.leaky_relu(layer(levels[-1]), LEAK))
        return levels[1:]


def table_penalty(tables: Tensor) -> Tensor:
    """Along each axis, the mean square of the steps between neighbouring entries, and the mean of their falls.

    Its gradient is written out, which autograd takes several times as long over for three million entries.
    """
    with torch.no_grad():
        penalty, gradient = tables.new_zeros(()), torch.zeros_like(tables)
        for axis in (-3, -2, -1):
            steps = tables.diff(dim=axis)
            falls, count = steps.clamp_max(0), steps.numel()
            penalty += (_SMOOTHNESS * steps.flatten().dot(steps.flatten()) - _MONOTONICITY * falls.sum()) / count
            slopes = falls.sign_().mul_(_MONOTONICITY / count).add_(steps, alpha=2 * _SMOOTHNESS / count)
            gradient.narrow(axis, 1, steps.shape[axis]).add_(slopes)
            gradient.narrow(axis, 0, steps.shape[axis]).sub_(slopes)
    linear = tables.flatten().dot(gradient.flatten())
    return penalty + (linear - linear.detach())


def _resized(maps: Tensor, like: Tensor) -> Tensor:
    resized: Tensor = functional.interpolate(maps, like.shape[-2:], mode="bilinear")
    return resized
