"""Pictures made small enough to be part of the page."""

import base64
import io
import math

from PIL import Image
from torch import Tensor
from torch.nn import functional

_JPEG_QUALITIES = (80, 50, 25, 10)


def fitted_size(picture: Tensor, pixel_aspect: float, most: tuple[int, int]) -> tuple[int, int]:
    """The height and width that fill a box, in square pixels."""
    height, width = picture.shape[1], picture.shape[2] * pixel_aspect
    scale = min(most[0] / height, most[1] / width)
    return max(1, round(height * scale)), max(1, round(width * scale))


def resized(planes: Tensor, size: tuple[int, int]) -> Tensor:
    mode = "area" if math.prod(size) < planes[0].numel() else "nearest-exact"
    return functional.interpolate(planes[None], size, mode=mode)[0]


def data_uri(codes: Tensor, most_bytes: int) -> str:
    pixels = (255 * codes.clamp(0, 1)).round().byte().permute(1, 2, 0).contiguous().numpy()
    for quality in _JPEG_QUALITIES:
        Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=quality, optimize=True)
        if file.tell() <= most_bytes:
            break
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
