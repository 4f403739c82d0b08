"""The pipeline's timeline, over frames that a host supplies and may change without a word."""

import zlib
from collections.abc import Callable, Iterator

from torch import Tensor

from nitlift.nodes.node import MissingFrame
from nitlift.pipeline.converter import Converter, Look
from nitlift.pipeline.timeline import CONTEXT_REACH_FRAMES, Timeline
from nitlift.shots.cuts import CUT_REACH_FRAMES

REACH_FRAMES = CONTEXT_REACH_FRAMES + CUT_REACH_FRAMES
SIZE_BYTES = 4 << 20  # a thumbnail and a histogram for each frame within reach, and a few contexts
_SAMPLE_STEP = 5


class HostTimeline:
    _timeline: Timeline
    _checksums: dict[int, int]
    _read: Callable[[int], Tensor]

    def __init__(self, converter: Converter, frames: range) -> None:
        self._converter, self._claimed = converter, frames
        self._start_over(frames)

    def look(self, number: int, codes: Tensor, read: Callable[[int], Tensor]) -> Look:
        """`codes` are this frame's, and `read` gives another's."""
        self._read = lambda other: codes if other == number else read(other)
        try:
            self._checksums = {n: sum_ for n, sum_ in self._checksums.items() if abs(n - number) <= REACH_FRAMES}
            if number not in self._frames or self._source_changed(number):
                self._start_over(self._claimed)
            while True:
                try:
                    return self._timeline.look(number)
                except MissingFrame as missing:  # a range can take in media that was trimmed away
                    start, stop = self._frames.start, self._frames.stop
                    gap = missing.number
                    self._start_over(range(gap + 1, stop) if gap < number else range(start, gap))
        finally:
            del self._read  # it holds this frame

    def _start_over(self, frames: range) -> None:
        self._frames = frames
        self._checksums = {}
        self._timeline = Timeline(self._converter, frames, self._read_each)

    def _source_changed(self, number: int) -> bool:
        """Whether the nearest frame that was read before, usually this one, is now another picture."""
        if not self._checksums:
            self._start_over(self._frames)  # nothing near can vouch for what the timeline holds
            return False
        nearest = min(self._checksums, key=lambda other: abs(other - number))
        try:
            return _checksum(self._read(nearest)) != self._checksums[nearest]
        except MissingFrame:
            return True

    def _read_each(self, numbers: range) -> Iterator[Tensor]:
        return map(self._read_and_note, numbers)

    def _read_and_note(self, number: int) -> Tensor:
        codes = self._read(number)
        self._checksums[number] = _checksum(codes)
        return codes


def _checksum(codes: Tensor) -> int:
    return zlib.crc32(codes[:, ::_SAMPLE_STEP, ::_SAMPLE_STEP].contiguous().cpu().numpy().data)
