"""Shots and time. A frame's look is a pure function of the source frames near it in its own shot, so any chunking
and any order of rendering give the same pixels. All state here is cache.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import Generic, NamedTuple, Protocol, TypeVar, runtime_checkable

import torch
from torch import Tensor

from nitlift.colour.ycbcr import YCbCrPicture
from nitlift.models.lights import POOLED_FRAMES, Sight, pooled
from nitlift.models.model import Context, Model
from nitlift.pipeline.converter import Converter, Look
from nitlift.pipeline.lift import lift_reach
from nitlift.pipeline.survey import Survey, survey
from nitlift.shots.cuts import CUT_REACH_FRAMES, is_cut

ANCHOR_SPACING_FRAMES = 24
CONTEXT_REACH_FRAMES = 5 * ANCHOR_SPACING_FRAMES
REACH_FRAMES = CONTEXT_REACH_FRAMES + CUT_REACH_FRAMES
"""No frame further away has a bearing on a look."""
_ANCHORS_AHEAD = REACH_FRAMES // ANCHOR_SPACING_FRAMES + 1
_FULL_WEIGHT_CONTRAST = 0.05  # flatter anchors, such as the end of a fade, say little of their shot

ReadCodes = Callable[[range], Iterator[Tensor]]
T = TypeVar("T")


class Glance(NamedTuple):
    sample: Tensor
    """The codes of a frame, or at least those that a survey reads."""
    whole: Callable[[], Tensor] | None = None
    """Makes all its codes, if the sample is not all."""
    is_small: bool = False
    """Whether `whole` holds so little that it may be kept."""
    rec709: YCbCrPicture | None = None
    """Its planes, if they hold the codes as they are."""
    is_whole: bool = True
    """False if `whole` must read the frame again."""

    def codes(self) -> Tensor:
        return self.whole() if self.whole else self.sample


@runtime_checkable
class Glancing(Protocol):
    """A `ReadCodes` that has a cheaper way for surveys."""

    def glance(self, numbers: range) -> Iterator[Glance]: ...


class Anchor(NamedTuple):
    """One analysed frame."""

    context: Context
    weight: float


class Findings(NamedTuple):
    """What a timeline has read and worked out, by frame number."""

    surveys: dict[int, Survey]
    cuts: dict[int, bool]
    anchors: dict[int, Anchor]
    votes: dict[int, Tensor]

    def within(self, numbers: range) -> "Findings":
        """A copy, without the other frames."""

        def kept(found: dict[int, T]) -> dict[int, T]:
            return {number: value for number, value in found.items() if number in numbers}

        return Findings(kept(self.surveys), kept(self.cuts), kept(self.anchors), kept(self.votes))


class _Cursor(Generic[T]):
    """Reads single frames, and keeps its reader open for the one that is likely next: seeking is slow."""

    def __init__(self, read: Callable[[range], Iterator[T]], stop: int, step: int) -> None:
        self._read, self._stop, self._step = read, stop, step
        self._frames: Iterator[T] = iter(())
        self._next: int | None = None

    def __call__(self, number: int) -> T:
        if number != self._next:
            self._frames = self._read(range(number, self._stop, self._step))
        self._next = None  # until the read has succeeded
        codes = next(self._frames)
        self._next = number + self._step
        return codes


class Timeline:
    """The looks of the frames `numbers`, whose SDR codes `read` supplies.

    `cuts` are the frames that start a shot, and stand in for those that would be found. `watch` is shown each
    frame as it is surveyed.
    """

    def __init__(
        self,
        converter: Converter,
        numbers: range,
        read: ReadCodes,
        cuts: Collection[int] | None = None,
        watch: Callable[[int, Glance], None] = lambda number, glance: None,
    ) -> None:
        self._converter, self._numbers, self._watch = converter, numbers, watch
        self._given_cuts = None if cuts is None else frozenset(cuts)
        self._reach = reach_frames(converter.model)
        glance = read.glance if isinstance(read, Glancing) else lambda wanted: map(Glance, read(wanted))
        self._glance_at = _Cursor(glance, numbers.stop, 1)
        self._read_anchor = _Cursor(read, numbers.stop, ANCHOR_SPACING_FRAMES)
        self._read_frame = _Cursor(read, numbers.stop, 1)
        self._findings = Findings({}, {}, {}, {})
        self._overviews: dict[int, Tensor] = {}  # made while a surveyed frame is at hand
        self._sights: dict[int, Sight] = {}  # of frames that have voted before their own turn
        self._likely_anchors: dict[int, Callable[[], Tensor]] = {}  # so that a clip is not decoded again for them

    def look(self, number: int, codes: Tensor | None = None) -> Look:
        """`codes` is the frame itself, if it is at hand."""
        look = self._converter.look(*self.surroundings(number))
        if not self._converter.model.finds_lights or len(self._numbers) == 1:
            return look
        return replace(look, lights=self.lights(number, codes), sight=self._sights.pop(number, None))

    def lights(self, number: int, codes: Tensor | None = None) -> Tensor:
        """The record of a frame's lights. It pools the frames up to this one, so nothing later can dim it.

        The first frames of a shot have too few before them, and share one window.
        """
        shot = self.shot_around(number)
        start = max(number - POOLED_FRAMES + 1, shot.start)
        window = range(start, min(start + POOLED_FRAMES, shot.stop))
        votes = {other: self._votes_at(other, codes if other == number else None) for other in window}
        self._sights = {other: sight for other, sight in self._sights.items() if number <= other < window.stop}
        return pooled([each for each in votes.values() if each.shape == votes[number].shape])

    def surroundings(self, number: int) -> tuple[Context, Tensor, int]:
        """What `Converter.look` takes: the steady context, the histograms nearby, and this frame's place among them."""
        shot = self.shot_around(number)
        near = _near(number, shot, *lift_reach(self._converter.model.finish_limits))
        histograms = torch.stack([self._survey_at(other).histogram for other in near])
        context = steady_context(number, shot, self.anchor) if self._converter.model.has_context else {}
        return context, histograms, number - near.start

    def thumbnail(self, number: int) -> Tensor:
        """Of a frame near the one last asked about, as is the next."""
        return self._survey_at(number).thumbnail

    def starts_shot(self, number: int) -> bool:
        return number == self._numbers.start or self._starts_shot(number)

    def anchor(self, number: int) -> Anchor:
        anchors = self._findings.anchors
        if number not in anchors:
            contrast = float(self.thumbnail(number).std((1, 2)).mean())
            weight = min(1, max(0.01, contrast / _FULL_WEIGHT_CONTRAST))
            whole = self._likely_anchors.pop(number, None)
            codes = whole() if whole else self._read_anchor(number)
            anchors[number] = Anchor(self._converter.analyse(codes), weight)
        return anchors[number]

    def shot_around(self, number: int) -> range:
        """The frames of this one's shot, as far as they bear on it."""
        self._findings = self._findings.within(self._in_reach(number))
        self._overviews = {other: kept for other, kept in self._overviews.items() if other in self._findings.surveys}
        self._prepare(self._in_reach(number))
        near = _near(number, self._numbers, *(side - CUT_REACH_FRAMES for side in self._reach))
        start = next((n for n in range(number, near.start, -1) if self._starts_shot(n)), near.start)
        stop = next((n for n in range(number + 1, near.stop) if self._starts_shot(n)), near.stop)
        return range(start, stop)

    def _in_reach(self, number: int) -> range:
        return _near(number, self._numbers, *self._reach)

    def _prepare(self, numbers: range) -> None:
        """Files are quickest to read in order."""
        for number in numbers:
            self._survey_at(number)

    def _survey_at(self, number: int) -> Survey:
        surveys = self._findings.surveys
        if number not in surveys:
            self._watch(number, glance := self._glance_at(number))
            surveys[number] = survey(glance.sample)
            if glance.is_whole and self._converter.model.finds_lights:
                self._overviews[number] = self._converter.overview(glance.rec709 or glance.codes())
            if glance.is_small and self._converter.model.has_context and number % ANCHOR_SPACING_FRAMES == 0:
                kept = [*self._likely_anchors.items(), (number, glance.codes)]
                self._likely_anchors = dict(kept[-_ANCHORS_AHEAD:])
        return surveys[number]

    def _votes_at(self, number: int, codes: Tensor | None = None) -> Tensor:
        votes = self._findings.votes
        if number not in votes:
            if (overview := self._overviews.pop(number, None)) is None:
                overview = self._converter.overview(self._read_frame(number) if codes is None else codes)
            self._sights[number] = self._converter.sight(overview)
            votes[number] = self._sights[number].votes
        return votes[number]

    def _starts_shot(self, number: int) -> bool:
        if self._given_cuts is not None:
            return number in self._given_cuts
        cuts = self._findings.cuts
        if number not in cuts:
            before, after = (
                [self.thumbnail(n) for n in range(start, start + CUT_REACH_FRAMES) if n in self._numbers]
                for start in (number - CUT_REACH_FRAMES, number)
            )
            cuts[number] = is_cut(before, after)
        return cuts[number]


def reach_frames(model: Model) -> tuple[int, int]:
    """How many frames before a frame, and how many after it, a timeline reads for its look."""
    if model.has_context:
        return REACH_FRAMES, REACH_FRAMES
    before, after = (max(side, POOLED_FRAMES - 1) + CUT_REACH_FRAMES for side in lift_reach(model.finish_limits))
    return before, after


def anchors_of(number: int, shot: range) -> range:
    """The frames whose contexts make up this one's."""
    if len(shot) < 2 * ANCHOR_SPACING_FRAMES:
        return shot[len(shot) // 2 :][:1]
    near = _near(number, shot, CONTEXT_REACH_FRAMES - 1, CONTEXT_REACH_FRAMES - 1)
    return near[-near.start % ANCHOR_SPACING_FRAMES :: ANCHOR_SPACING_FRAMES]


def steady_context(number: int, shot: range, anchor: Callable[[int], Anchor]) -> Context:
    """A weighted mean over the shot's anchors. Each fades in and out over one spacing at the limit of reach."""
    anchors = {at: anchor(at) for at in anchors_of(number, shot)}
    weighted = [
        (context, min(1, (CONTEXT_REACH_FRAMES - abs(at - number)) / ANCHOR_SPACING_FRAMES) * weight)
        for at, (context, weight) in anchors.items()
    ]
    total = sum(weight for _, weight in weighted)
    return {key: torch.stack([c[key] * (w / total) for c, w in weighted]).sum(0) for key in weighted[0][0]}


def _near(number: int, within: range, before: int, after: int) -> range:
    return range(max(number - before, within.start), min(number + after + 1, within.stop))
