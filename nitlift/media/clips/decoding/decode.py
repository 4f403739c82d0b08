"""Decoded pictures by frame number."""

from collections import deque
from collections.abc import Generator, Iterator
from itertools import chain, dropwhile, islice
from pathlib import Path

import numpy as np
from av.packet import Packet
from av.video.frame import VideoFrame
from av.video.stream import VideoStream
from numpy.typing import NDArray

from nitlift.errors import InputError
from nitlift.media.clips.container import damaged, open_video
from nitlift.media.clips.decoding.framing import blanking_rows
from nitlift.media.clips.decoding.index import ClipIndex
from nitlift.media.clips.interlace import filtered
from nitlift.media.clips.packets import decode_labelled, video_packets

_FRAMES_A_SEEK_COSTS = 4
_MOST_REORDERED_PACKETS = 64


class Decoder:
    """Decodes onwards while that is cheaper than seeking. Each thread needs its own."""

    def __init__(
        self, path: Path, index: ClipIndex, *, works_ahead: bool = False, first: VideoFrame | None = None
    ) -> None:
        """`first` is frame 0, if it has been decoded already."""
        self._path, self._index, self._works_ahead, self._first = path, index, works_ahead, first
        self._entry_numbers = np.ascontiguousarray(index.entries["number"])
        self._run: Generator[tuple[int, VideoFrame], None, None] | None = None
        self._recent: deque[tuple[int, VideoFrame]] = deque(maxlen=3)  # a frame and its two neighbours

    def picture(self, number: int) -> VideoFrame:
        if number == 0 and self._first:
            return self._first
        for recent_number, picture in self._recent:
            if recent_number == number:
                return picture
        entry = int(np.searchsorted(self._entry_numbers, number, side="right")) - 1
        entry_number = self._entry_numbers[entry] if entry >= 0 else 0
        if self._recent and entry_number - _FRAMES_A_SEEK_COSTS <= self._recent[-1][0] < number:
            return self._advance_to(number)
        # A seek can overshoot, and an intra-refresh "keyframe" takes a while to give whole pictures.
        step = 1
        while entry >= 0:
            try:
                return self._restart(entry, number)
            except InputError:
                entry, step = entry - step, step * 2
        return self._restart(None, number)

    def close(self) -> None:
        self._recent.clear()
        if self._run:
            self._run.close()

    def _restart(self, entry: int | None, number: int) -> VideoFrame:
        self.close()
        self._run = self._pictures_from(entry)
        return self._advance_to(number)

    def _advance_to(self, number: int) -> VideoFrame:
        for decoded_number, picture in self._run or ():
            skipped = self._recent and decoded_number != self._recent[-1][0] + 1
            if picture.is_corrupt or skipped or decoded_number > number:
                break
            self._recent.append((decoded_number, picture))
            if decoded_number == number:
                return picture
        failed = self._recent[-1][0] + 1 if self._recent else number
        raise damaged(self._path, f"frame {failed} does not decode")

    def _pictures_from(self, entry: int | None) -> Generator[tuple[int, VideoFrame], None, None]:
        with open_video(self._path) as (container, video):
            if entry is None:
                first_number, first_ordinal = 0, self._index.first_ordinal
                packets: Iterator[Packet[VideoStream]] = islice(video_packets(container, video), first_ordinal, None)
            else:
                first_number, first_ordinal, _, position, size = self._index.entries[entry].item()
                # Reading from a keyframe earlier lets an MPEG parser find its feet.
                container.seek(int(self._index.entries["timestamp"][max(entry - 1, 0)]), stream=video)
                packets = dropwhile(lambda packet: (packet.pos or 0) < position, video_packets(container, video))
                key = next(packets, None)
                if key is None or (key.pos, key.size) != (position, size):
                    return
                packets = chain([key], packets)
            numbers, codec = self._index.number_of_packet, video.codec_context.name
            decoded = decode_labelled(video, packets, first_ordinal, works_ahead=self._works_ahead)
            # The leading pictures of an open GOP lean on the GOP before, and are passed over.
            shown = ((at, picture) for at, picture in decoded if at < len(numbers) and numbers[at] >= first_number)
            for ordinal, picture in _after_references(shown, numbers) if codec == "h264" else shown:
                yield int(numbers[ordinal]), _without_blanking(codec, picture)


def _after_references(
    pictures: Iterator[tuple[int, VideoFrame]], numbers: NDArray[np.int32]
) -> Iterator[tuple[int, VideoFrame]]:
    """Each waits for all that were decoded before it. H.264 does not mark a B-frame whose later reference is damaged.

    They stop short of any damage.
    """
    held: deque[tuple[int, VideoFrame]] = deque()
    for ordinal, picture in pictures:
        if picture.is_corrupt or (held and numbers[ordinal] != numbers[held[-1][0]] + 1):
            return
        held.append((ordinal, picture))
        while held and numbers[: held[0][0] + 1][-_MOST_REORDERED_PACKETS:].max() <= numbers[ordinal]:
            yield held.popleft()


def _without_blanking(codec: str, picture: VideoFrame) -> VideoFrame:
    rows = blanking_rows(codec, picture)
    return next(filtered([picture], "crop", h=f"ih-{rows}", y=str(rows))) if rows else picture
