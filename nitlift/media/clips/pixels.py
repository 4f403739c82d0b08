"""From a decoded picture, in any pixel format, to samples and alpha."""

from collections.abc import Callable

import numpy as np
import torch
from av.video.format import VideoFormat
from av.video.frame import VideoFrame
from av.video.plane import VideoPlane
from av.video.reformatter import ColorRange
from numpy.typing import DTypeLike, NDArray
from torch import Tensor

from nitlift.colour.ycbcr import YCbCrFormat, YCbCrPicture

SUBSAMPLING_NAMES = {(1, 1): "444", (1, 2): "422", (2, 2): "420", (2, 1): "440", (1, 4): "411", (4, 4): "410"}


def is_ycbcr(pixel_format: VideoFormat) -> bool:
    return len(pixel_format.components) >= 3 and not _is_rgb(pixel_format)


def _is_rgb(pixel_format: VideoFormat) -> bool:
    return pixel_format.is_rgb or pixel_format.has_palette or pixel_format.name.startswith("xyz")


def _has_alpha(pixel_format: VideoFormat) -> bool:
    return not pixel_format.has_palette and len(pixel_format.components) in (2, 4)


def _subsampling(pixel_format: VideoFormat) -> tuple[int, int]:
    return 4 // pixel_format.chroma_height(4), 4 // pixel_format.chroma_width(4)


def to_planar(picture: VideoFrame) -> VideoFrame:
    """The same samples, one component a plane, little-endian and in the low bits."""
    source = picture.format
    if source.name.startswith("yuvj"):
        return picture
    bits = max(component.bits for component in source.components)
    alpha = "a" if _has_alpha(source) else ""
    depths = (10, 12, 16) if alpha else (9, 10, 12, 14, 16)
    depth = "" if bits <= 8 else f"{next((depth for depth in depths if depth >= bits), 16)}le"
    if is_ycbcr(source):
        name = f"yuv{alpha}{SUBSAMPLING_NAMES[_subsampling(source)]}p{depth}"
    elif _is_rgb(source) or alpha:
        name = f"gbr{alpha}p{'f32le' if 'f16' in source.name or 'f32' in source.name else depth}"
    else:
        name = f"gray{depth}"
    return picture if name == source.name else picture.reformat(format=name)


def sample_type(pixel_format: VideoFormat) -> DTypeLike:
    bits = pixel_format.components[0].bits
    return np.uint8 if bits == 8 else np.int16 if bits < 16 else np.uint16 if bits == 16 else np.float32


def samples(plane: VideoPlane, dtype: DTypeLike) -> NDArray[np.generic]:
    """A view of a plane, top row first and without the padding of its rows."""
    rows = np.frombuffer(memoryview(plane), dtype).reshape(plane.height, -1)
    return rows[:: -1 if plane.line_size < 0 else 1, : plane.width]


def split_alpha(
    picture: VideoFrame,
    colour_range: int,
    siting: tuple[float, float],
    luma_weights: Callable[[], tuple[float, float, float]],
) -> tuple[Tensor | YCbCrPicture, Tensor | None]:
    """The Y'CbCr planes of a planar picture, or else its unclipped R'G'B'; and its straight alpha."""
    pixel_format = picture.format
    bits = pixel_format.components[0].bits
    dtype = sample_type(pixel_format)
    planes = [samples(plane, dtype) for plane in picture.planes]
    top_code = 1 if dtype is np.float32 else 2**bits - 1
    alpha = torch.from_numpy(planes.pop().astype(np.float32)) / top_code if _has_alpha(pixel_format) else None

    if not is_ycbcr(pixel_format):
        green, blue, red = planes if len(planes) == 3 else planes * 3
        signal = torch.from_numpy(np.stack([red, green, blue], dtype=np.float32))
        if colour_range == ColorRange.MPEG and dtype is not np.float32:
            return (signal - (16 << bits - 8)) / (219 << bits - 8), alpha
        return signal / top_code, alpha

    if bits == 16:  # the kernels take int16
        planes, bits = [(plane.astype(np.uint16) >> 1).view(np.int16) for plane in planes], 15
    down, across = _subsampling(pixel_format)
    layout = YCbCrFormat(
        luma_weights(),
        bits,
        full_range=colour_range == ColorRange.JPEG or pixel_format.name.startswith("yuvj"),
        subsampling=(down, across),
        siting=(siting[0] * (down - 1), siting[1] * (across - 1)),
    )
    luma, cb, cr = (torch.from_numpy(plane if plane.strides[0] > 0 else plane.copy()) for plane in planes)
    return YCbCrPicture((luma, cb, cr), layout), alpha
