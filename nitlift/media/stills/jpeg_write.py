"""Encodes a JPEG in memory, by FFmpeg: OpenImageIO's writer ends the process when the disk is full."""

from fractions import Fraction

import av
import numpy as np
import torch
from av.video.frame import VideoFrame
from torch import Tensor

from nitlift.colour.ycbcr import BT601_LUMA, YCbCrFormat
from nitlift.kernels.ycbcr_kernels import rgb_to_planes

_JFIF = YCbCrFormat(BT601_LUMA, 8, full_range=True)
_PIXEL_FORMAT = "yuvj444p"
_QUANTISER = "2"  # 1 is the finest, 31 the coarsest


def jpeg_bytes(codes: Tensor, pixel_aspect: Fraction) -> bytes:
    encoder = av.CodecContext.create("mjpeg", "w")
    assert isinstance(encoder, av.VideoCodecContext)
    encoder.height, encoder.width = codes.shape[1:]
    encoder.pix_fmt, encoder.time_base, encoder.sample_aspect_ratio = _PIXEL_FORMAT, Fraction(1), pixel_aspect
    encoder.thread_count = 1  # threads cut the picture into slices, and so change the bytes
    encoder.options = {"qmin": _QUANTISER, "qmax": _QUANTISER, "flags": "+bitexact"}
    planes = torch.stack(rgb_to_planes(codes, _JFIF)).numpy().astype(np.uint8)
    picture = VideoFrame.from_ndarray(planes, format=_PIXEL_FORMAT)
    return b"".join(map(bytes, (*encoder.encode(picture), *encoder.encode(None))))
