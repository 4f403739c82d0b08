"""The cadences of a clip: fields kept or doubled, and pulldown undone."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from fractions import Fraction
from typing import TYPE_CHECKING

from nitlift.errors import InputError
from nitlift.media.cadence import Cadence, OutputFrame
from nitlift.media.clips.container import blaming
from nitlift.media.clips.decoding.decode import Decoder
from nitlift.media.clips.interlace import Neighbourhood, flagged_order
from nitlift.media.clips.pixels import to_planar
from nitlift.media.clips.tracks.captions import share
from nitlift.media.frame import FieldOrder, Frame, Note

if TYPE_CHECKING:
    from nitlift.media.clips import ClipSource

_CYCLE_FRAMES, _FILM_FRAMES = 5, 4
RATIOS = {"double": Fraction(2), "film": Fraction(_FILM_FRAMES, _CYCLE_FRAMES)}
_SAMPLED_FRAMES = 32


class ClipCadence(Cadence):
    source: ClipSource

    def __init__(
        self,
        source: ClipSource,
        mode: str = "progressive",
        order: FieldOrder | None = None,
        note: Note = lambda line: None,
    ) -> None:
        """Left to its defaults, it gives one progressive frame for each of the source's."""
        super().__init__(source, RATIOS.get(mode, Fraction(1)))
        self.mode, self._order, self._note = mode, order or source.field_order, note
        self.has_fields = self._order is not None
        self._timecode = source.timecode and source.timecode.scaled(self.ratio)

    def times(self, number: int) -> tuple[Fraction, Fraction]:
        if self.mode == "film":
            duration = 1 / (self.source.rate * self.ratio)
            return self.source.seconds(0) + number * duration, duration
        own, field = divmod(number, int(self.ratio))
        seconds, duration = self.source.index.timing.times(own)
        return seconds + field * duration / self.ratio, duration / self.ratio

    def output_frames(self, written: Sequence[int]) -> Iterator[OutputFrame]:
        """A group is the output frames that are made together: of one frame, or of one cycle of pulldown."""
        group, made, size = None, [], self.ratio.numerator
        with closing(self.source.decoder(written)) as decoder, blaming(self.source.file):
            for number in written:
                if group != number // size:
                    group = number // size
                    made = self._of_cycle(decoder, group) if self.mode == "film" else self._of_frame(decoder, group)
                fields = made[number % size]
                if size > 1 and self._timecode:
                    fields = tuple(field.with_metadata(timecode=self._timecode.after(number)) for field in fields)
                yield OutputFrame(number, fields, number % 2 if self.mode == "double" else 0)

    def _of_frame(self, decoder: Decoder, number: int) -> list[tuple[Frame, ...]]:
        near = _around(self.source, decoder, number) if self._order else None
        decoded = decoder.picture(number)
        order = self._order or flagged_order(decoded)
        near = near or (_around(self.source, decoder, number) if order else None)
        if order and near and near.is_interlaced():
            if self.mode == "progressive":
                self._note(
                    f"{self.source.file} has interlaced frames, each of which is deinterlaced to its first field; "
                    "--fields keep or double would keep both"
                )
            fields = near.fields(order, 1 if self.mode == "progressive" else 2)
            frames = [
                self.source.frame_of(number, decoded, field).with_metadata(is_deinterlaced=True) for field in fields
            ]
        else:
            frames = [self.source.frame_of(number, decoded)]
        if self.mode == "double":
            halves = zip((frames[0], frames[-1]), share(frames[0].metadata.captions, 2), strict=True)
            return [(frame.with_metadata(captions=captions),) for frame, captions in halves]
        if self.mode == "keep":
            return [tuple(frame.with_metadata(field_order=order) for frame in frames)]
        return [(frames[0],)]

    def _of_cycle(self, decoder: Decoder, cycle: int) -> list[tuple[Frame, ...]]:
        order, frames, novelties = self._order or "top", [], []
        for number in self.source.numbers[cycle * _CYCLE_FRAMES :][:_CYCLE_FRAMES]:
            near = _around(self.source, decoder, number)
            frames.append(self.source.frame_of(number, decoder.picture(number), near.matched(order)))
            novelties.append(near.novelty(order))
        captions = b"".join(frame.metadata.captions for frame in frames)
        if len(frames) == _CYCLE_FRAMES:
            del frames[novelties.index(min(novelties))]
        return [
            (frame.with_metadata(captions=own),)
            for frame, own in zip(frames, share(captions, len(frames)), strict=True)
        ]


def choose_cadence(source: ClipSource, numbers: range, asked: str, note: Note, *, holds_fields: bool) -> Cadence:
    """Only if `--fields` is given are a clip's flags doubted."""
    path = source.file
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


def _around(source: ClipSource, decoder: Decoder, number: int) -> Neighbourhood:
    before, picture, after = (
        to_planar(decoder.picture(near)) if near in source.numbers else None for near in range(number - 1, number + 2)
    )
    assert picture
    return Neighbourhood.of(before, picture, after)


def _is_interlaced(source: ClipSource, numbers: range) -> bool:
    """Two interlaced frames within a cycle of pulldown tell. One alone may be a cut between fields."""
    last = None
    with closing(source.decoder()) as decoder, blaming(source.file):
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
    with closing(source.decoder()) as decoder, blaming(source.file):
        nears = (_around(source, decoder, number) for number in sampled)
        votes = Counter(near.order_in_fact() for near in nears if near.is_combed())
    return None if not votes else "bottom" if votes["bottom"] > votes["top"] else "top"
