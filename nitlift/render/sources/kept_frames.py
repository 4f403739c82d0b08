"""Decoding a clip once: the frames that were read for their looks wait here for the render."""

import math
from collections.abc import Iterator, Sequence

from nitlift.media.cadence import Cadence, OutputFrame
from nitlift.media.frame import Frame

_MAX_BYTES, _MAX_BYTES_A_LANE = 180_000_000, 20_000_000  # 10-bit HD, as far as the default model looks ahead
_FRAMES_IN_HAND = 4  # between threads


class KeptFrames:
    """For one source. `frames_ahead` is how far the looks read beyond the frame that is being rendered."""

    def __init__(self, frames_ahead: int, lanes: int) -> None:
        self._count, self._max_bytes = frames_ahead + lanes + _FRAMES_IN_HAND, _MAX_BYTES + lanes * _MAX_BYTES_A_LANE
        self._frames: dict[int, Frame] = {}

    def keep(self, frame: Frame) -> Frame:
        """Only a frame as it was decoded, and only if so many frames like it fit in memory."""
        is_plain = frame.alpha is None and not frame.metadata.is_deinterlaced
        size_bytes = sum(each.nbytes for each in frame.planes.planes) if frame.planes else math.inf
        if is_plain and self._count * size_bytes <= self._max_bytes:
            self._frames[frame.number] = frame
            for number in list(self._frames)[: -self._count]:
                self._frames.pop(number, None)
        return frame

    def read(self, cadence: Cadence, written: Sequence[int]) -> Iterator[OutputFrame]:
        """Each frame from those that were kept, or else from the source."""
        decoded = None
        for position, number in enumerate(written):
            if kept := self._frames.pop(number, None):
                decoded = None
                yield OutputFrame(number, (kept,))
            else:
                yield next(decoded := decoded or cadence.output_frames(written[position:]))
