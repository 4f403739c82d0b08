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
from nitlift.pipeline.timeline import Findings, Timeline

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
    findings: Findings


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
    timeline = _HostTimeline(converter, host)
    if not (own and timeline.resume(own[0], is_own=True)):
        any(timeline.resume(other, is_own=False) for other in [*shared.values()][::-1])
    try:
        return timeline.own_look()
    finally:  # an aborted render keeps what it has read
        own[:] = [timeline.reading()]
        shared[key] = own[0]
        for oldest in [*shared][:-_SHARED_READINGS]:
            del shared[oldest]


class _HostTimeline(Timeline):
    """For one render. It reads outwards from the frame and stops at cuts: each frame costs the host a decode."""

    def __init__(self, converter: Converter, host: HostFrames) -> None:
        super().__init__(converter, host.claimed, lambda numbers: map(host.read, numbers))
        self._host, self._own_survey = host, survey(host.own_sample)
        self._is_playing = False

    def resume(self, reading: _Reading, *, is_own: bool) -> bool:
        """Takes up an earlier reading, if the host still has its pictures.

        The nearest frame vouches for an instance's own, and is usually the one at hand. Two clips can share a
        frame, so another instance's reading must match at both ends too.
        """
        number = self._host.number
        findings = reading.findings.within(self._in_reach(number))
        if number not in reading.frames or not findings.surveys:
            return False
        known = findings.surveys
        nearest = min(known, key=lambda other: abs(other - number))
        for witness in dict.fromkeys([nearest] if is_own else [nearest, min(known), max(known)]):
            (found,) = self._surveys_of([witness])
            if not (found and _are_alike(found, known[witness])):
                return False
        self._numbers, self._findings, self._is_playing = reading.frames, findings, number > reading.number
        return True

    def reading(self) -> _Reading:
        return _Reading(self._numbers, self._host.number, self._findings)

    def own_look(self) -> Look:
        number = self._host.number
        self._findings.surveys[number] = self._own_survey
        self._findings.votes.pop(number, None)  # as the survey is, they are made from the frame that the host gave
        while True:
            try:
                self._vote_ahead()
                return self.look(number)
            except MissingFrame as missing:
                start, stop, gap = self._numbers.start, self._numbers.stop, missing.number
                self._numbers = range(gap + 1, stop) if gap < number else range(start, gap)

    def _vote_ahead(self) -> None:
        """A shot's first frame needs the votes of those after it. Playback gathers them one by one before the cut."""
        ahead = self._host.number + POOLED_FRAMES - 1
        is_wanted = self._is_playing and self._converter.model.finds_lights and ahead in self._numbers
        if is_wanted and ahead not in self.shot_around(self._host.number):
            self._votes_at(ahead)

    def _prepare(self, numbers: range) -> None:
        if self._is_playing:
            self._fetch([*islice(self._unread(range(self._host.number, numbers.stop)), _AHEAD_FRAMES)])

    def _survey_at(self, number: int) -> Survey:
        while number not in self._findings.surveys:
            own, reach = self._host.number, self._in_reach(self._host.number)
            outwards = range(own, reach.stop) if number > own else range(own, reach.start - 1, -1)
            self._fetch(sorted(islice(self._unread(outwards), _RUN_FRAMES)))
        return self._findings.surveys[number]

    def _unread(self, numbers: range) -> Iterable[int]:
        return (number for number in numbers if number not in self._findings.surveys)

    def _fetch(self, numbers: Sequence[int]) -> None:
        gaps = []
        for number, found in zip(numbers, self._surveys_of(numbers), strict=True):
            if found:
                self._findings.surveys[number] = found
            else:
                gaps.append(number)
        if gaps:
            raise MissingFrame(min(gaps, key=lambda gap: abs(gap - self._host.number)))

    def _surveys_of(self, numbers: Sequence[int]) -> Iterator[Survey | None]:
        if numbers == [self._host.number]:
            return iter([self._own_survey])
        return (None if sample is None else survey(sample) for sample in self._host.samples(numbers))


def _are_alike(first: Survey, second: Survey) -> bool:
    return torch.equal(first.thumbnail, second.thumbnail) and torch.equal(first.histogram, second.histogram)
