"""The pipeline's timeline, over frames that a host supplies and may change without a word."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import torch
from torch import Tensor

from nitlift.models.lights import POOLED_FRAMES
from nitlift.nodes.cache import Cache
from nitlift.nodes.node import MissingFrame
from nitlift.pipeline.converter import Converter, Look
from nitlift.pipeline.survey import Survey, survey
from nitlift.pipeline.surveyor import Surveyor, within
from nitlift.pipeline.timeline import Timeline, TimelineCache, frames_near, reach_frames

_SIZE_BYTES = 4 << 20  # a thumbnail, a histogram and votes for each frame within reach, and a few contexts
_SHARED_READINGS = 4
_RUN_FRAMES = 16  # fetched in one go and in order, since a host decodes forwards
_AHEAD_FRAMES = 2  # more than playback uses up, so that it does not stall at a cut


class HostFrames(NamedTuple):
    """A clip's SDR codes, as one render can reach them."""

    claimed: range
    """The host's range, which can take in media that was trimmed away."""
    number: int
    """The frame to render."""
    own_sample: Tensor
    read: Callable[[int], Tensor]
    samples: Callable[[Sequence[int]], Iterator[Tensor | None]]
    """What a survey reads of each frame. None where the host has no picture."""


class _Reading(NamedTuple):
    """What an instance knew after a render. It is never changed, so other instances can start from it."""

    frames: range
    number: int
    surveys: dict[int, Survey]
    cache: TimelineCache


def steady_look(
    converter: Converter,
    host: HostFrames,
    cache: Cache,
    key: tuple[Hashable, ...],
    shared_key: tuple[Hashable, ...] | None,
) -> Look:
    """`key` names the instance's reading, and `shared_key` those of any instance that may have the same clip."""
    own: list[_Reading] = cache.get(key, list, _SIZE_BYTES)
    shared: dict[Hashable, _Reading] = {}
    if shared_key:
        shared = cache.get(shared_key, dict, _SHARED_READINGS * _SIZE_BYTES)
    shared.pop(key, None)
    surveyor = _HostSurveyor(host, frames_near(host.number, host.claimed, *reach_frames(converter.model)))
    candidates = [*((reading, True) for reading in own), *((reading, False) for reading in reversed(shared.values()))]
    earlier = next((reading for reading, is_own in candidates if surveyor.resume(reading, is_own=is_own)), None)
    known = earlier.cache.within(surveyor.numbers) if earlier else TimelineCache({}, {}, {})
    known.votes.pop(host.number, None)  # as the survey is, they are made from the frame that the host gave
    timeline = Timeline(converter, surveyor, cache=known)
    # A shot's first frame needs the votes of those after it. Playback gathers them one by one before the cut.
    ahead, votes_ahead = host.number + POOLED_FRAMES - 1, surveyor.is_playing and converter.model.finds_lights
    try:
        while True:
            try:
                if votes_ahead and ahead in surveyor.numbers and ahead not in timeline.shot_around(host.number):
                    timeline.votes_at(ahead)
                return timeline.look(host.number)
            except MissingFrame as missing:
                surveyor.stop_short_of(missing.number)
    finally:  # an aborted render keeps what it has read
        own[:] = [_Reading(surveyor.numbers, host.number, surveyor.surveys, timeline.cache)]
        shared[key] = own[0]
        for oldest in [*shared][:-_SHARED_READINGS]:
            del shared[oldest]


class _HostSurveyor(Surveyor):
    """For one render. It reads outwards from the frame, and only on demand: each frame costs the host a decode."""

    def __init__(self, host: HostFrames, reach: range) -> None:
        super().__init__(host.claimed)
        self._host, self._reach, self.is_playing = host, reach, False
        self.surveys[host.number] = survey(host.own_sample)

    def resume(self, reading: _Reading, *, is_own: bool) -> bool:
        """Takes up an earlier reading, if the host still has its pictures.

        The nearest frame vouches for an instance's own, and is usually the one at hand. Two clips can share a
        frame, so another instance's reading must match at both ends too.
        """
        number, known = self._host.number, within(self._reach, reading.surveys)
        if number not in reading.frames or not known:
            return False
        nearest = min(known, key=lambda other: abs(other - number))
        for witness in dict.fromkeys([nearest] if is_own else [nearest, min(known), max(known)]):
            (found,) = [self.surveys[number]] if witness == number else self._surveys_of([witness])
            if not (found and _are_alike(found, known[witness])):
                return False
        self.numbers, self.surveys, self.is_playing = reading.frames, known | self.surveys, number > reading.number
        return True

    def stop_short_of(self, gap: int) -> None:
        start, stop = self.numbers.start, self.numbers.stop
        self.numbers = range(gap + 1, stop) if gap < self._host.number else range(start, gap)

    def move_to(self, reach: range) -> None:
        self._reach, self.surveys = reach, within(reach, self.surveys)
        if self.is_playing:
            self._fetch([*islice(self._unread(range(self._host.number, reach.stop)), _AHEAD_FRAMES)])

    def survey(self, number: int) -> Survey:
        while number not in self.surveys:
            own, reach = self._host.number, self._reach
            outwards = range(own, reach.stop) if number > own else range(own, reach.start - 1, -1)
            self._fetch(sorted(islice(self._unread(outwards), _RUN_FRAMES)))
        return self.surveys[number]

    def codes(self, number: int) -> Tensor:
        return self._host.read(number)

    def _unread(self, numbers: range) -> Iterable[int]:
        return (number for number in numbers if number not in self.surveys)

    def _fetch(self, numbers: Sequence[int]) -> None:
        gaps = []
        for number, found in zip(numbers, self._surveys_of(numbers), strict=True):
            if found:
                self.surveys[number] = found
            else:
                gaps.append(number)
        if gaps:
            raise MissingFrame(min(gaps, key=lambda gap: abs(gap - self._host.number)))

    def _surveys_of(self, numbers: Sequence[int]) -> Iterator[Survey | None]:
        return (None if sample is None else survey(sample) for sample in self._host.samples(numbers))


def _are_alike(first: Survey, second: Survey) -> bool:
    return torch.equal(first.thumbnail, second.thumbnail) and torch.equal(first.histogram, second.histogram)
