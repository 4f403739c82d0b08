"""From a source's frames to the pictures that are written: fields kept or doubled, and pulldown undone."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

from torch import Tensor

from nitlift.colour.ycbcr import YCbCrPicture
from nitlift.errors import InputError
from nitlift.media.clips.container import blaming
from nitlift.media.clips.decoding.clip_source import ClipSource
from nitlift.media.clips.decoding.decode import Decoder
from nitlift.media.clips.interlace import Neighbourhood, flagged_order
from nitlift.media.clips.pixels import to_planar
from nitlift.media.clips.tracks.captions import share
from nitlift.media.frame import FieldOrder, Frame, Note, Source

_CYCLE_FRAMES, _FILM_FRAMES = 5, 4
_RATIOS = {"double": Fraction(2), "film": Fraction(_FILM_FRAMES, _CYCLE_FRAMES)}
_SAMPLED_FRAMES = 32
_MAX_KEPT_BYTES = 200_000_000  # 8-bit HD, as far as the default model looks ahead
_FRAMES_IN_HAND = 3  # between threads


class Showing(NamedTuple):
    """One picture to be written."""

    number: int
    """In the output."""
    moments: tuple[Frame, ...]
    """What is converted, under its number in the source: one frame, or two fields in turn, each filled in."""

    def joined(self, converted: Sequence[Frame]) -> Frame:
        """Given each of its moments, converted or not."""
        frame = converted[0]
        if len(converted) == 2:
            top, bottom = converted if frame.field_order == "top" else reversed(converted)
            alpha = None if top.alpha is None or bottom.alpha is None else _woven(top.alpha, bottom.alpha)
            if top.stored and bottom.stored:
                luma, cb, cr = map(_woven, top.stored.planes, bottom.stored.planes)
                frame = replace(frame, stored=YCbCrPicture((luma, cb, cr), top.stored.layout), alpha=alpha)
            else:
                frame = replace(frame, signal=_woven(top.signal, bottom.signal), alpha=alpha)
        return replace(frame, number=self.number)


class Cadence:
    """A picture for each frame, as stills have it. It is a `Source` itself, numbered as the output is."""

    mode = "progressive"
    has_fields = False

    def __init__(self, source: Source) -> None:
        self.source = source

    @property
    def ratio(self) -> Fraction:
        """Pictures to a frame of the source."""
        return _RATIOS.get(self.mode, Fraction(1))

    @property
    def numbers(self) -> range:
        return self.span(self.source.numbers)

    @property
    def rate(self) -> Fraction | None:
        return self.source.rate and self.source.rate * self.ratio

    @property
    def paths(self) -> list[Path]:
        return self.source.paths

    @property
    def as_written(self) -> Source:
        """What the output's pictures are compared with."""
        return self if self.has_fields or self.ratio != 1 else self.source

    def span(self, numbers: range) -> range:
        """The pictures of the source's frames from the first of these to the last."""
        return range(math.ceil(numbers[0] * self.ratio), math.ceil((numbers[-1] + 1) * self.ratio))

    def written(self, numbers: range) -> Sequence[int]:
        """The pictures of just these frames."""
        if self.ratio == 1:
            return numbers
        return self.span(numbers) if numbers.step == 1 else [at for n in numbers for at in self.span(range(n, n + 1))]

    def needed(self, written: Sequence[int]) -> range:
        """The source's frames that these pictures may be."""
        if self.ratio == 1 and isinstance(written, range):
            return written
        last = (
            min(math.floor(written[-1] / self.ratio) + 1, self.source.numbers[-1])
            if self.ratio < 1
            else written[-1] // 2
        )
        return range(math.floor(written[0] / self.ratio), last + 1)

    def is_second_field(self, showing: Showing) -> bool:
        return self.mode == "double" and showing.number % 2 == 1

    def times(self, number: int) -> tuple[Fraction | None, Fraction | None]:
        """When a picture is shown, and for how long."""
        return None, None

    def showings(self, written: Sequence[int]) -> Iterator[Showing]:
        """Their frames have `stored` planes, where the source has any."""
        return (Showing(frame.number, (frame,)) for frame in self.source.read(self.needed(written)))

    def read(self, numbers: range) -> Iterator[Frame]:
        for showing in self.showings(numbers):
            yield showing.joined([moment.with_signal() for moment in showing.moments])


class ClipCadence(Cadence):
    source: ClipSource

    def __init__(
        self,
        source: ClipSource,
        mode: str = "progressive",
        order: FieldOrder | None = None,
        note: Note = lambda line: None,
        keeps_frames: int = 0,
    ) -> None:
        """Left to its defaults, it gives one progressive picture for each frame.

        It leaves the last `keeps_frames` with the source for another cadence to take, if they fit in memory.
        """
        self._note, self._keeps_frames = note, keeps_frames
        self.source, self.mode, self._order = source, mode, order or source.field_order
        self.has_fields = self._order is not None
        self._timecode = source.timecode and source.timecode.scaled(self.ratio)

    def times(self, number: int) -> tuple[Fraction, Fraction]:
        if self.mode == "film":
            duration = 1 / (self.source.rate * self.ratio)
            return self.source.seconds(0) + number * duration, duration
        own, field = divmod(number, int(self.ratio))
        seconds, duration = self.source.index.timing.times(own)
        return seconds + field * duration / self.ratio, duration / self.ratio

    def showings(self, written: Sequence[int]) -> Iterator[Showing]:
        """A group is the pictures that are made together: of one frame, or of one cycle of pulldown."""
        group, made, size = None, [], self.ratio.numerator
        with closing(self.source.decoder()) as decoder, blaming(self.paths[0]):
            for number in written:
                if group != number // size:
                    group = number // size
                    made = self._of_cycle(decoder, group) if self.mode == "film" else self._of_frame(decoder, group)
                if size == 1:  # the frames have their own times
                    yield Showing(number, made[0])
                    continue
                seconds, duration = self.times(number)
                timecode = self._timecode.after(number) if self._timecode else None
                timed = (
                    replace(f, seconds=seconds, duration_seconds=duration, timecode=timecode)
                    for f in made[number % size]
                )
                yield Showing(number, tuple(timed))

    def _of_frame(self, decoder: Decoder, number: int) -> list[tuple[Frame, ...]]:
        if not (self._order or self._keeps_frames) and (kept := self.source.kept.pop(number, None)):
            return [(kept,)]
        near = _around(self.source, decoder, number) if self._order else None
        decoded = decoder.picture(number)
        order = self._order or flagged_order(decoded)
        near = near or (_around(self.source, decoder, number) if order else None)
        if order and near and near.is_interlaced():
            if self.mode == "progressive":
                self._note(
                    f"{self.paths[0]} has interlaced frames, each of which is deinterlaced to its first field; "
                    "--fields keep or double would keep both"
                )
            fields = near.fields(order, 1 if self.mode == "progressive" else 2)
            frames = [self.source.frame(number, decoded, field) for field in fields]
        else:
            frames = [self.source.frame(number, decoded)]
            if self._keeps_frames and not order:
                self._keep(frames[0])
        if self.mode == "double":
            halves = zip((frames[0], frames[-1]), share(frames[0].captions, 2), strict=True)
            return [(replace(frame, captions=captions),) for frame, captions in halves]
        if self.mode == "keep":
            return [tuple(replace(frame, field_order=order) for frame in frames)]
        return [(frames[0],)]

    def _keep(self, frame: Frame) -> None:
        count, kept = self._keeps_frames + _FRAMES_IN_HAND, self.source.kept
        if not frame.stored or frame.alpha is not None:
            return
        if count * sum(plane.nbytes for plane in frame.stored.planes) <= _MAX_KEPT_BYTES:
            kept[frame.number] = frame
            for number in list(kept)[:-count]:
                kept.pop(number, None)

    def _of_cycle(self, decoder: Decoder, cycle: int) -> list[tuple[Frame, ...]]:
        order, frames, novelties = self._order or "top", [], []
        for number in self.source.numbers[cycle * _CYCLE_FRAMES :][:_CYCLE_FRAMES]:
            near = _around(self.source, decoder, number)
            frames.append(self.source.frame(number, decoder.picture(number), near.matched(order)))
            novelties.append(near.novelty(order))
        captions = b"".join(frame.captions for frame in frames)
        if len(frames) == _CYCLE_FRAMES:
            del frames[novelties.index(min(novelties))]
        return [
            (replace(frame, captions=own),) for frame, own in zip(frames, share(captions, len(frames)), strict=True)
        ]


def choose_cadence(source: Source, numbers: range, asked: str, note: Note, *, holds_fields: bool) -> Cadence:
    """What `--fields` comes to for these frames. Only if it is given are a clip's flags doubted."""
    if not isinstance(source, ClipSource):
        if asked != "auto":
            note("--fields is for clips, and stills are converted as they are")
        return Cadence(source)
    path = source.paths[0]
    order = source.field_order or (None if asked == "auto" else _order_in_fact(source))
    if asked == "film":
        if round(source.rate) == 30 and source.is_evenly_timed:
            return ClipCadence(source, "film", order)
        if order:
            raise InputError(f"--fields film is for a constant 29.97 or 30 frames a second, which {path} does not have")
        note(f"{path} has no pulldown to undo")
    if order is None:
        return ClipCadence(source, note=note)
    can_keep = holds_fields and source.is_upright
    if asked == "keep" and not can_keep:
        cause = "the output's codec holds none" if source.is_upright else "it is rotated"
        raise InputError(f"the fields of {path} cannot be kept, as {cause}; choose --fields double or progressive")
    if asked == "auto":
        asked = "keep" if can_keep else "double" if _is_interlaced(source, numbers) else "progressive"
        if asked == "double":
            note(f"{path} is interlaced, and the output cannot be: each field becomes a frame")
    return ClipCadence(source, asked, order, note)


def cadence_giving(source: ClipSource, count: int) -> ClipCadence | None:
    """The one that makes that many pictures of an interlaced clip, if that is not its count of frames."""
    cadences = (ClipCadence(source, mode) for mode in _RATIOS if count != len(source.numbers) and source.field_order)
    return next((cadence for cadence in cadences if len(cadence.numbers) == count), None)


def _around(source: ClipSource, decoder: Decoder, number: int) -> Neighbourhood:
    before, picture, after = (
        to_planar(decoder.picture(near)) if near in source.numbers else None for near in range(number - 1, number + 2)
    )
    assert picture
    return Neighbourhood.of(before, picture, after)


def _is_interlaced(source: ClipSource, numbers: range) -> bool:
    """Two interlaced frames within a cycle of pulldown tell. One alone may be a cut between fields."""
    last = None
    with closing(source.decoder()) as decoder, blaming(source.paths[0]):
        for number in numbers:
            if _around(source, decoder, number).is_interlaced():
                if len(numbers) == 1 or (last is not None and number - last <= _CYCLE_FRAMES):
                    return True
                last = number
    return False


def _order_in_fact(source: ClipSource) -> FieldOrder | None:
    """Of a clip without flags. All of it counts, whichever frames a job renders."""
    step = len(source.numbers) // _SAMPLED_FRAMES | 1
    sampled = source.numbers[:: step + 2 * (step % _CYCLE_FRAMES == 0)]  # so that it meets every phase of a pulldown
    with closing(source.decoder()) as decoder, blaming(source.paths[0]):
        nears = (_around(source, decoder, number) for number in sampled)
        votes = Counter(near.order_in_fact() for near in nears if near.is_combed())
    return None if not votes else "bottom" if votes["bottom"] > votes["top"] else "top"


def _woven(top: Tensor, bottom: Tensor) -> Tensor:
    both = top.clone()
    both[..., 1::2, :] = bottom[..., 1::2, :]
    return both
