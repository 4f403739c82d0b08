"""Shots and time. A frame's look is a pure function of the source frames near it in its own shot, so any chunking
and any order of rendering give the same pixels. All state here is cache.
"""

from collections.abc import Callable, Collection, Container
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from nitlift.models.lights import POOLED_FRAMES, Sight, pooled
from nitlift.models.model import Context, Model
from nitlift.pipeline.converter import Converter, Look
from nitlift.pipeline.lift import lift_reach
from nitlift.pipeline.surveyor import ANCHOR_SPACING_FRAMES, CodeReader, OrderedSurveyor, Surveyor, within
from nitlift.shots.cuts import CUT_REACH_FRAMES, is_cut

CONTEXT_REACH_FRAMES = 5 * ANCHOR_SPACING_FRAMES
REACH_FRAMES = CONTEXT_REACH_FRAMES + CUT_REACH_FRAMES
"""No frame further away has a bearing on a look."""
_FULL_WEIGHT_CONTRAST = 0.05  # flatter anchors, such as the end of a fade, say little of their shot


class Anchor(NamedTuple):
    """One analysed frame."""

    context: Context
    weight: float


class TimelineCache(NamedTuple):
    """What a timeline has worked out from its surveys, by frame number."""

    cuts: dict[int, bool]
    anchors: dict[int, Anchor]
    votes: dict[int, Tensor]

    def within(self, numbers: range) -> "TimelineCache":
        return TimelineCache(within(numbers, self.cuts), within(numbers, self.anchors), within(numbers, self.votes))


class Timeline:
    """The looks of a surveyor's frames. `cuts` are the frames that start a shot, in place of those it would find."""

    def __init__(
        self,
        converter: Converter,
        surveyor: Surveyor,
        cuts: Collection[int] | None = None,
        cache: TimelineCache | None = None,
    ) -> None:
        self._converter, self._surveyor, self.cache = converter, surveyor, cache or TimelineCache({}, {}, {})
        self._given_cuts = None if cuts is None else frozenset(cuts)
        self._reach = reach_frames(converter.model)
        self._sights: dict[int, Sight] = {}  # of frames that have voted before their own turn

    @classmethod
    def of(
        cls, converter: Converter, reader: CodeReader, cuts: Collection[int] | None = None, wanted: Container[int] = ()
    ) -> "Timeline":
        """It is quicker if told the frames whose looks will be `wanted`."""
        return cls(converter, OrderedSurveyor(converter, reader, wanted), cuts)

    def look(self, number: int) -> Look:
        look = self._converter.look(*self.surroundings(number))
        if not self._converter.model.finds_lights or len(self._surveyor.numbers) == 1:
            return look
        return replace(look, lights=self.lights(number), sight=self._sights.pop(number, None))

    def lights(self, number: int) -> Tensor:
        """The record of a frame's lights. It pools the frames up to this one, so nothing later can dim it.

        The first frames of a shot have too few before them, and share one window.
        """
        shot = self.shot_around(number)
        start = max(number - POOLED_FRAMES + 1, shot.start)
        window = range(start, min(start + POOLED_FRAMES, shot.stop))
        votes = {other: self.votes_at(other) for other in window}
        self._sights = {other: sight for other, sight in self._sights.items() if number <= other < window.stop}
        return pooled([each for each in votes.values() if each.shape == votes[number].shape])

    def surroundings(self, number: int) -> tuple[Context, Tensor, int]:
        """What `Converter.look` takes: the steady context, the histograms nearby, and this frame's place among them."""
        shot = self.shot_around(number)
        near = frames_near(number, shot, *lift_reach(self._converter.model.finish_limits))
        histograms = torch.stack([self._surveyor.survey(other).histogram for other in near])
        context = steady_context(number, shot, self.anchor) if self._converter.model.has_context else {}
        return context, histograms, number - near.start

    def thumbnail(self, number: int) -> Tensor:
        """Of a frame near the one last asked about, as is the next."""
        return self._surveyor.survey(number).thumbnail

    def starts_shot(self, number: int) -> bool:
        return number == self._surveyor.numbers.start or self._starts_shot(number)

    def anchor(self, number: int) -> Anchor:
        anchors = self.cache.anchors
        if number not in anchors:
            contrast = float(self.thumbnail(number).std((1, 2)).mean())
            weight = min(1, max(0.01, contrast / _FULL_WEIGHT_CONTRAST))
            anchors[number] = Anchor(self._converter.analyse(self._surveyor.anchor_codes(number)), weight)
        return anchors[number]

    def shot_around(self, number: int) -> range:
        """The frames of this one's shot, as far as they bear on it."""
        reach = frames_near(number, self._surveyor.numbers, *self._reach)
        self.cache = self.cache.within(reach)
        self._surveyor.move_to(reach)
        near = frames_near(number, self._surveyor.numbers, *(side - CUT_REACH_FRAMES for side in self._reach))
        start = next((n for n in range(number, near.start, -1) if self._starts_shot(n)), near.start)
        stop = next((n for n in range(number + 1, near.stop) if self._starts_shot(n)), near.stop)
        return range(start, stop)

    def votes_at(self, number: int) -> Tensor:
        votes = self.cache.votes
        if number not in votes:
            converter, surveyor = self._converter, self._surveyor
            sight = surveyor.take_sight(number) or converter.sight(converter.overview(surveyor.codes(number)))
            self._sights[number], votes[number] = sight, sight.votes
        return votes[number]

    def _starts_shot(self, number: int) -> bool:
        if self._given_cuts is not None:
            return number in self._given_cuts
        cuts = self.cache.cuts
        if number not in cuts:
            before, after = (
                [self.thumbnail(n) for n in range(start, start + CUT_REACH_FRAMES) if n in self._surveyor.numbers]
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
    near = frames_near(number, shot, CONTEXT_REACH_FRAMES - 1, CONTEXT_REACH_FRAMES - 1)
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


def frames_near(number: int, numbers: range, before: int, after: int) -> range:
    return range(max(number - before, numbers.start), min(number + after + 1, numbers.stop))
