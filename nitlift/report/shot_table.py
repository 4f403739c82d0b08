"""Finding a programme's shots while it is read, each with a timecode and a small picture."""

from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor

from nitlift.media.frame import Frame
from nitlift.quality.scopes.overlays import preview
from nitlift.report import evidence
from nitlift.report.embedding import data_uri, fitted_size, resized
from nitlift.shots.cuts import CUT_REACH_FRAMES, is_cut

_PICTURE_SIZE = (72, 128)
_MAX_PICTURE_BYTES = 2500
_MAX_ALL_PICTURES_BYTES = 3_000_000
_BRIGHTER = 1.2  # a shot is shown by its first frame, unless it fades in


@dataclass
class FoundShot:
    first: int
    """A position in the footage."""
    first_timecode: str | None
    last_timecode: str | None = None
    picture: str | None = None
    """A data URI, for as many shots as the page has room for."""


class _Seen(NamedTuple):
    thumbnail: Tensor
    nits: Tensor
    timecode: str | None
    aspect: float


class ShotFinder:
    """Takes frames in order. A cut is known only some frames later, so each frame waits that long for its shot."""

    def __init__(self) -> None:
        self._shots: list[FoundShot] = []
        self._recent: deque[_Seen] = deque(maxlen=2 * CUT_REACH_FRAMES)
        self._shown: _Seen | None = None
        self._count = self._picture_bytes = 0

    def add(self, frame: Frame, nits: Tensor, codes: Tensor) -> None:
        """Both pictures are small: the HDR, and the SDR codes that cuts are looked for in."""
        self._recent.append(
            _Seen(
                evidence.thumbnail(codes.clamp(0, 1)), nits, frame.metadata.timecode, float(frame.metadata.pixel_aspect)
            )
        )
        self._count += 1
        self._place(CUT_REACH_FRAMES)

    def end_run(self) -> None:
        for frames_back in range(CUT_REACH_FRAMES - 1, 0, -1):
            self._place(frames_back)
        self._recent.clear()

    def finish(self) -> list[FoundShot]:
        self.end_run()
        self._draw_last_shot()
        return self._shots

    def _place(self, frames_back: int) -> None:
        if frames_back > len(self._recent):
            return
        seen, thumbnails = self._recent[-frames_back], [each.thumbnail for each in self._recent]
        before, after = thumbnails[:-frames_back][-CUT_REACH_FRAMES:], thumbnails[-frames_back:]
        if not before or is_cut(before, after):
            self._draw_last_shot()
            self._shots.append(FoundShot(self._count - frames_back, seen.timecode))
        if self._shown is None or seen.thumbnail.mean() > _BRIGHTER * self._shown.thumbnail.mean():
            self._shown = seen
        self._shots[-1].last_timecode = seen.timecode

    def _draw_last_shot(self) -> None:
        shown, self._shown = self._shown, None
        if shown and self._picture_bytes < _MAX_ALL_PICTURES_BYTES:
            small = resized(shown.nits, fitted_size(shown.nits, shown.aspect, _PICTURE_SIZE))
            self._shots[-1].picture = picture = data_uri(preview(small), _MAX_PICTURE_BYTES)
            self._picture_bytes += len(picture)
