"""Decoding a clip once: the frames that were read for their looks wait here for the render."""

from collections.abc import Iterator, Sequence

from nitlift.media.cadence import Cadence, OutputFrame
from nitlift.media.frame import Frame

_MAX_BYTES = 200_000_000  # 8-bit HD, as far as the default model looks ahead
_FRAMES_IN_HAND = 3  # between threads


class KeptFrames:
    """For one source. `frames_ahead` is how far the looks read beyond the frame that is being rendered."""

    def __init__(self, frames_ahead: int) -> None:
        self._count = frames_ahead + _FRAMES_IN_HAND
        self._frames: dict[int, Frame] = {}

    def keep(self, frame: Frame) -> Frame:
        """Only a frame as it was decoded, and only if so many frames like it fit in memory."""
        is_plain = frame.alpha is None and not frame.metadata.is_deinterlaced
        if is_plain and frame.planes and self._count * sum(each.nbytes for each in frame.planes.planes) <= _MAX_BYTES:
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
