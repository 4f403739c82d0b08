"""The overview: a picture reduced to the one working size at which its lights are found."""

import torch
from torch import Tensor

_OVERVIEW_PIXELS = 224 * 384
_ALIGNMENT_PIXELS = 32
_MOST_ASPECT = 3.0  # a thinner picture is stretched
_MOST_ENLARGEMENT = 2.0


def size_of(picture: Tensor) -> Tensor:
    """The height and width as a tensor, so that an export can trace what follows from them."""
    return torch.stack([torch.as_tensor(side) for side in picture.shape[-2:]])


def overview_size(size: Tensor) -> Tensor:
    """
    >>> overview_size(torch.tensor([1080, 1920])).tolist()
    [224, 384]
    """
    sides = torch.maximum(size.float(), size.float().amax() / _MOST_ASPECT)
    scale = (_OVERVIEW_PIXELS / (sides[0] * sides[1])).sqrt().clamp_max(_MOST_ENLARGEMENT)
    return (sides * scale / _ALIGNMENT_PIXELS + 0.5).floor().clamp_min(1).long() * _ALIGNMENT_PIXELS


def resampling(pixels: Tensor, new_pixels: Tensor, radius_pixels: float = 1.0) -> Tensor:
    """(new_pixels, pixels) weights: a triangle, integrated over each pixel, so that a proxy gives the same result."""
    step = pixels.double() / new_pixels.double()
    centres = (torch.arange(new_pixels).double()[:, None] + 0.5) * step  # type: ignore[call-overload]
    edges = torch.arange(pixels + 1).double()  # type: ignore[call-overload]
    reach = ((edges - centres) / (radius_pixels * step).clamp_min(1)).clamp(-1, 1)
    reach = torch.where(edges == 0, -1.0, torch.where(edges == pixels, 1.0, reach))  # the end pixels repeat
    area: Tensor = reach - reach * reach.abs() / 2
    return (area[:, 1:] - area[:, :-1]).float()


def resampled(planes: Tensor, new_size: Tensor, radius_pixels: float = 1.0) -> Tensor:
    size = size_of(planes)
    rows, columns = (resampling(size[axis], new_size[axis], radius_pixels).to(planes.device) for axis in (0, 1))
    return rows @ planes @ columns.T


def overview_of(codes: Tensor) -> Tensor:
    return resampled(codes.clamp(0, 1), overview_size(size_of(codes)))
