"""Up-convolutions that are a 1x1 convolution and a bilinear enlargement. Ours are trained so, and run faster for it."""

import torch
from torch import Tensor

_TAPS = ((0.25, 0.75, 0.0), (0.0, 0.75, 0.25))


def _kernels(like: Tensor) -> Tensor:
    """Bilinear enlargement as a 3x3 kernel for each of the four pixels of a pixel-shuffle: (row, column, 1, 3, 3)."""
    taps = like.new_tensor(_TAPS)
    return torch.einsum("ay,bx->abyx", taps, taps)[:, :, None]


def pointwise_part(weight: Tensor) -> Tensor:
    """The (outputs, inputs) of the 1x1 convolution in `bilinear_part`."""
    kernels = _kernels(weight)
    return (torch.unflatten(weight, 0, (-1, 2, 2)) * kernels).sum((1, 2, 4, 5)) / kernels.square().sum()


def bilinear_part(weight: Tensor) -> Tensor:
    """The nearest weight that is a 1x1 convolution and a bilinear enlargement.

    With a free weight, the four pixels of a pixel-shuffle differ on a flat field: the published networks' ripple.
    """
    return (pointwise_part(weight)[:, None, None, :, None, None] * _kernels(weight)).reshape(weight.shape)
