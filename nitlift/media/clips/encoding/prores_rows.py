"""A ProRes frame by its rows of slices (SMPTE RDD 36), so that only some of them need be decoded."""

from __future__ import annotations

import struct
from functools import cache
from typing import Any

import numpy as np
from av.packet import Packet
from numpy.typing import NDArray
from torch.nn import functional

from nitlift.colour.ycbcr import YCbCrFormat
from nitlift.kernels.block_light import BLOCK_PIXELS, BlockLight
from nitlift.media.clips.container import packet_of

ROW_PIXELS = 16
_FRAME_HEADER, _HEIGHT, _MATRICES = 8, 18, 28  # offsets in bytes
_LAST_PLAIN_INDEX = 128
_UNITS_A_CODE = 4  # of the coefficients, at 10 bits
_ROUNDING_UNITS, _ROUNDING_CODES = 1, 1  # of the encoder's transform, and of the decoder's


class ProResRows:
    """Of a progressive frame that states both its matrices, as FFmpeg's encoders do."""

    def __init__(self, packet: Packet[Any]) -> None:
        self._data = data = memoryview(packet)
        header_bytes, _, self._width, self._height = struct.unpack_from(">H6sHH", data, _FRAME_HEADER)
        self._picture = _FRAME_HEADER + header_bytes
        assert self._picture >= _MATRICES + 128
        picture_header_bits, _, count, factors = struct.unpack_from(">BIHB", data, self._picture)
        self._table, self._slice_pixels = self._picture + picture_header_bits // 8, ROW_PIXELS << (factors >> 4)
        self._sizes = np.frombuffer(data, ">u2", count, self._table).reshape(-(-self._height // ROW_PIXELS), -1)
        ends = self._table + self._sizes.nbytes + self._sizes.cumsum(dtype=np.int64).reshape(self._sizes.shape)
        self._starts = ends - self._sizes

    def ceilings(self, going_in: BlockLight) -> NDArray[np.float64]:
        """For each row, a signal that no decoded channel can pass.

        No coefficient is off by more than its step, so no sample is off by more than all those errors together.
        """
        blocks = ROW_PIXELS // BLOCK_PIXELS, self._slice_pixels // BLOCK_PIXELS
        tops = functional.max_pool2d(going_in.largest_pq[None], blocks, ceil_mode=True)[0].numpy()
        indices = np.frombuffer(self._data, np.uint8)[self._starts + 1].astype(np.int64)
        scales = np.where(indices > _LAST_PLAIN_INDEX, 4 * indices - 3 * _LAST_PLAIN_INDEX, indices)
        scales[:, :-1] = np.maximum(scales[:, :-1], scales[:, 1:])  # the last pixel draws on the next slice's chroma
        scales = np.maximum.reduceat(scales, np.arange(tops.shape[1]), axis=1)  # a row may end in narrow slices
        per_scale, least = _worst_errors(bytes(self._data[_MATRICES : _MATRICES + 128]), going_in.picture.layout)
        ceilings: NDArray[np.float64] = (tops + per_scale * scales + least).max(1)
        return ceilings

    def only(self, rows: NDArray[np.intp]) -> Packet[Any]:
        """A frame of just those rows, which rise."""
        table = self._sizes[rows].astype(">u2").tobytes()
        slices = [self._data[self._starts[row, 0] : self._starts[row, -1] + self._sizes[row, -1]] for row in rows]
        frame = bytearray().join([self._data[: self._table], table, *slices])
        height = int(np.minimum(self._height - rows * ROW_PIXELS, ROW_PIXELS).sum())
        struct.pack_into(">I", frame, 0, len(frame))
        struct.pack_into(">H", frame, _HEIGHT, height)
        struct.pack_into(">IH", frame, self._picture + 1, len(frame) - self._picture, len(table) // 2)
        return packet_of(bytes(frame))


@cache
def _worst_errors(matrices: bytes, layout: YCbCrFormat) -> tuple[float, float]:
    """In the signal of any of R', G' and B': for each unit of a slice's scale, and from rounding."""
    frequency, place = np.ogrid[:8, :8]
    basis = np.abs(np.cos((2 * place + 1) * frequency * np.pi / 16)) * np.where(frequency, 1 / 2, 8**-0.5)
    luma, chroma = np.frombuffer(matrices, np.uint8).reshape(2, 8, 8)
    worst = [(basis.T @ steps @ basis).max() / _UNITS_A_CODE for steps in (luma, chroma, chroma, np.ones((8, 8)))]
    gains = np.abs(np.linalg.inv(layout.rgb_to_codes))
    return float((gains @ worst[:3]).max()), float(gains.sum(1).max() * (_ROUNDING_UNITS * worst[3] + _ROUNDING_CODES))
