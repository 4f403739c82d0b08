"""Writing a clip: encode, measure what was encoded if it is HDR, then remux it with its metadata and sound."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from fractions import Fraction
from pathlib import Path
from typing import TypeVar

import av
import torch
from torch import Tensor

from nitlift.colour.hdr import HdrSpace
from nitlift.errors import Error, InputError
from nitlift.files import CheckExisting, atomic_write, scratch_beside
from nitlift.kernels.ycbcr import planes_to_largest
from nitlift.limits import check_picture_size
from nitlift.media.clips.codecs import MUXERS, Codec, check_output
from nitlift.media.clips.container import open_clip, side_track_names
from nitlift.media.clips.encode import Encoder, coded_size, open_movie
from nitlift.media.clips.hdr_metadata import StaticMetadata
from nitlift.media.clips.overshoot import RETRIES, Overshoot, groups_holding, splice
from nitlift.media.clips.read import ClipSource
from nitlift.media.clips.remux import remux
from nitlift.media.clips.timecode import parse_timecode
from nitlift.media.clips.timeline import Timeline
from nitlift.media.frame import Frame, LightLevels, Mastering, Note, OutputSpace, Window
from nitlift.media.stamp import Stamp, seal

T = TypeVar("T")
Again = Callable[[range], Iterator[Frame]]
"""Makes the frames at these positions of a clip once more."""


class ClipWriter:
    """What `write_clip` yields. `write` may be called from another thread."""

    light_levels: LightLevels | None = None
    """Set for HDR when the block ends."""

    def __init__(
        self,
        path: Path,
        scratch: Path,
        codec: Codec,
        space: OutputSpace,
        mastering: Mastering | None,
        rate: Fraction,
        note: Note,
    ) -> None:
        self._mastering = mastering
        self.path, self._scratch, self._codec, self._space, self._note = path, scratch, codec, space, note
        self.timeline = Timeline(rate)
        self.timecode: str | None = None
        self._encoder: Encoder | None = None
        self._size = (0, 0)
        self._with_alpha = self._is_closed = False
        self._lock = threading.Lock()  # Ctrl-C must not close the encoder under a write

    def write(self, frame: Frame) -> None:
        with self._lock, _reporting(self.path):
            if self._is_closed:
                raise Error(f"cannot write {self.path}: it is already closed")
            height, width = frame.signal.shape[1:]
            size = (frame.window.display_width, frame.window.display_height) if frame.window else (width, height)
            self._encoder = self._encoder or self._start(frame, size)
            if size != self._size:
                raise InputError(
                    f"frame {frame.number} is {size[0]}x{size[1]}, but the clip is {self._size[0]}x{self._size[1]}"
                )
            self._name_losses(frame)
            self.timeline.add(frame)
            self._encode(self._encoder, frame)

    def close(self, finished: bool) -> None:
        with self._lock:
            encoder, self._encoder, self._is_closed = self._encoder, None, True
            if encoder is None:
                if finished:
                    raise InputError(f"{self.path}: there are no frames to write")
                return
            try:
                if finished:
                    encoder.finish()
            finally:
                encoder.close()

    def measured(self, measure: Callable[[Iterator[Tensor]], T], again: Again | None) -> T:
        """Once it is closed: `measure` of the largest channel of each frame as a player gets it, (height, width).

        Given the frames `again`, those that decode above the peak are mended first.
        """
        if not (again and self._mastering and self._space.transfer == "pq"):
            return measure(self._decoded(self._scratch))
        peak, over = Overshoot(self._mastering.peak_nits), []

        def watched() -> Iterator[Tensor]:
            for position, largest_pq in enumerate(self._decoded(self._scratch)):
                if peak.is_passed_by(largest_pq):
                    over.append(position)
                yield largest_pq

        found = measure(watched())
        if not over:
            return found
        with ExitStack() as stack, _reporting(self.path):
            patches, encoded = {}, self._read_back(self._scratch)
            for group in groups_holding(self._scratch, over):
                patches[group.start] = stack.enter_context(scratch_beside(self.path))
                self._mend(encoded, group, again, patches[group.start])
            spliced = stack.enter_context(scratch_beside(self.path))
            with open_movie(spliced, self.timeline.rate) as movie:
                splice(self._scratch, patches, movie)
            spliced.replace(self._scratch)
        return measure(self._decoded(self._scratch))

    def _mend(self, encoded: ClipSource, group: range, again: Again, patch: Path) -> None:
        assert self._mastering
        overshoot, decoded = Overshoot(self._mastering.peak_nits), _largest(encoded, group)
        for retry in range(RETRIES):
            overshoot.learn(decoded, retry)
            numbers = []
            with closing(self._open_encoder(patch)) as encoder:
                for frame in again(group):
                    numbers.append(frame.number)
                    self._encode(encoder, frame, overshoot)
                encoder.finish()
            passes = map(overshoot.is_passed_by, self._decoded(patch))
            if not (over := [str(number) for number, is_over in zip(numbers, passes, strict=True) if is_over]):
                return
            decoded = self._decoded(patch)
        raise InputError(
            f"cannot write {self.path}: {self._codec.name} takes frame{'s' * (len(over) > 1)} {', '.join(over)} "
            f"past the peak of {self._mastering.peak_nits:g} nits, even when lowered; give it more bits"
        )

    def _decoded(self, movie: Path) -> Iterator[Tensor]:
        try:
            encoded = self._read_back(movie)
            yield from _largest(encoded, encoded.numbers)
        except InputError as error:  # the fault is the disk's, so a retry may succeed
            raise Error(f"cannot write {self.path}: it does not read back; is the disk full?") from error

    def _read_back(self, movie: Path) -> ClipSource:
        return ClipSource(movie, self._note, self._space if isinstance(self._space, HdrSpace) else None)

    def _encode(self, encoder: Encoder, frame: Frame, overshoot: Overshoot | None = None) -> None:
        alpha = placed(frame.alpha, frame.window) if self._with_alpha and frame.alpha is not None else None
        encoder.encode(frame.stored or placed(frame.signal, frame.window), alpha, overshoot)

    def _start(self, frame: Frame, size: tuple[int, int]) -> Encoder:
        check_picture_size(self.path, *size)
        codec, rate = self._codec, self.timeline.rate
        self._size, self._with_alpha = size, codec.keeps_alpha and frame.alpha is not None
        if (coded := coded_size(codec, *size)) != size:
            self._note(
                f"{codec.name} cannot hold {size[0]}x{size[1]}: "
                f"the last column or row is repeated to make {coded[0]}x{coded[1]}"
            )
        if frame.timecode and parse_timecode(frame.timecode, rate):
            self.timecode = frame.timecode
        elif frame.timecode:
            self._note(f"timecode {frame.timecode} does not fit {rate} frames a second, and is dropped")
        self._pixel_aspect = frame.pixel_aspect
        return self._open_encoder(self._scratch)

    def _open_encoder(self, path: Path) -> Encoder:
        rate, aspect = self.timeline.rate, self._pixel_aspect
        return Encoder(path, self._codec, self._space, self._mastering, rate, self._size, aspect, self._with_alpha)

    def _name_losses(self, frame: Frame) -> None:
        if frame.alpha is not None and not self._with_alpha:
            reason = "the first frame has none" if self._codec.keeps_alpha else "prores-4444 would keep it"
            self._note(f"alpha is dropped: {reason}")
        if frame.extra_names:
            self._note(f"dropped, as a clip cannot hold them: {', '.join(frame.extra_names)}")
        if frame.other_views:
            self._note("a clip holds one view: the others are dropped")
        if frame.window and min(_margins(frame.signal, frame.window)) < 0:
            self._note("pixels outside the display window are dropped")


def _largest(encoded: ClipSource, numbers: range) -> Iterator[Tensor]:
    for frame in encoded.read_planes(numbers):
        assert frame.stored
        yield planes_to_largest(*frame.stored)


def _margins(picture: Tensor, window: Window) -> tuple[int, int, int, int]:
    """Left, right, top and bottom. Negative where the pixels pass the display window."""
    height, width = picture.shape[-2:]
    return (
        window.left,
        window.display_width - window.left - width,
        window.top,
        window.display_height - window.top - height,
    )


def placed(picture: Tensor, window: Window | None) -> Tensor:
    """The display window, black and clear where it has no pixels."""
    if window is None:
        return picture
    left, right, top, bottom = _margins(picture, window)
    if min(left, right) <= -picture.shape[-1] or min(top, bottom) <= -picture.shape[-2]:
        return picture.new_zeros(*picture.shape[:-2], window.display_height, window.display_width)
    return torch.nn.functional.pad(picture, (left, right, top, bottom))


@contextmanager
def _reporting(path: Path) -> Iterator[None]:
    try:
        yield
    except av.FFmpegError as error:
        raise Error(f"cannot write {path}: {error.strerror}") from error


@contextmanager
def write_clip(
    path: Path,
    *,
    codec: str | None,
    space: OutputSpace,
    mastering: Mastering | None,
    rate: Fraction,
    audio_from: Path | None,
    measure: Callable[[Iterator[Tensor]], LightLevels],
    note: Note,
    stamp: Stamp | None = None,
    check_existing: CheckExisting | None = None,
    again: Again | None = None,
) -> Iterator[ClipWriter]:
    """Write frames encoded in `space`. The file appears under `path` only when the block has succeeded.

    `measure` and `again` are those of `ClipWriter.measured`. SDR has no `mastering`, and is not measured.
    `audio_from` is the clip whose clock the frames' `seconds` are on.
    """
    chosen = check_output(path.suffix, codec, space)
    with scratch_beside(path) as scratch:
        with encoding(ClipWriter(path, scratch, chosen, space, mastering, rate, note)) as writer:
            yield writer
        levels = writer.light_levels = writer.measured(measure, again) if mastering else None
        deliver(
            [scratch],
            path,
            writer.timeline,
            writer.timecode,
            space,
            mastering,
            levels,
            audio_from,
            stamp,
            note,
            check_existing,
        )


@contextmanager
def encoding(writer: ClipWriter) -> Iterator[ClipWriter]:
    with _reporting(writer.path):
        finished = False
        try:
            yield writer
            finished = True
        finally:
            writer.close(finished)


def deliver(
    encoded: Sequence[Path],
    path: Path,
    timeline: Timeline,
    timecode: str | None,
    space: OutputSpace,
    mastering: Mastering | None,
    levels: LightLevels | None,
    audio_from: Path | None,
    stamp: Stamp | None,
    note: Note,
    check_existing: CheckExisting | None,
) -> None:
    """Copy encoded movies, one after the other, into the final file."""
    if audio_from:
        with open_clip(audio_from) as source:
            if dropped := side_track_names(source):
                note(f"{audio_from}: dropped {', '.join(dropped)}")
    metadata = None
    if mastering and levels and space.transfer == "pq":
        metadata = StaticMetadata.of(mastering, levels)
    with atomic_write(path, check_existing) as final, _reporting(path):
        muxer, comment = MUXERS[path.suffix.lower()], stamp.text if stamp else None
        remux(encoded, final, muxer, timeline, timecode, metadata, audio_from, comment, note)
        if stamp:
            seal(final)
