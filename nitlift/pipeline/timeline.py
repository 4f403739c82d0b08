"""Shots and time. A frame's look is a pure function of the source frames near it in its own shot, so any chunking
and any order of rendering give the same pixels. All state here is cache.
"""

from collections.abc import Callable, Collection, Iterator
from typing import Generic, NamedTuple, Protocol, TypeVar, runtime_checkable

import torch
from torch import Tensor

from nitlift.colour.ycbcr import YCbCrPicture
from nitlift.models.model import Context
from nitlift.pipeline.converter import Converter, Look
from nitlift.pipeline.lift import LIFT_REACH_FRAMES
from nitlift.pipeline.survey import Survey, survey
from nitlift.shots.cuts import CUT_REACH_FRAMES, is_cut

ANCHOR_SPACING_FRAMES = 24
CONTEXT_REACH_FRAMES = 5 * ANCHOR_SPACING_FRAMES
REACH_FRAMES = CONTEXT_REACH_FRAMES + CUT_REACH_FRAMES
"""No frame further away has a bearing on a look."""
REACH_WITHOUT_CONTEXT_FRAMES = LIFT_REACH_FRAMES + CUT_REACH_FRAMES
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

    def within(self, numbers: range) -> "Findings":
        """A copy, without the other frames."""

        def kept(found: dict[int, T]) -> dict[int, T]:
            return {number: value for number, value in found.items() if number in numbers}

        return Findings(kept(self.surveys), kept(self.cuts), kept(self.anchors))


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
        self._reach = frames_ahead(converter)
        glance = read.glance if isinstance(read, Glancing) else lambda wanted: map(Glance, read(wanted))
        self._glance_at = _Cursor(glance, numbers.stop, 1)
        self._read_anchor = _Cursor(read, numbers.stop, ANCHOR_SPACING_FRAMES)
        self._findings = Findings({}, {}, {})
        self._likely_anchors: dict[int, Callable[[], Tensor]] = {}  # so that a clip is not decoded again for them

    def look(self, number: int) -> Look:
        return self._converter.look(*self.surroundings(number))

    def surroundings(self, number: int) -> tuple[Context, Tensor, int]:
        """What `Converter.look` takes: the steady context, the histograms nearby, and this frame's place among them."""
        shot = self.shot_around(number)
        near = _near(number, LIFT_REACH_FRAMES, shot)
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
        self._prepare(self._in_reach(number))
        near = _near(number, self._reach - CUT_REACH_FRAMES, self._numbers)
        start = next((n for n in range(number, near.start, -1) if self._starts_shot(n)), near.start)
        stop = next((n for n in range(number + 1, near.stop) if self._starts_shot(n)), near.stop)
        return range(start, stop)

    def _in_reach(self, number: int) -> range:
        return _near(number, self._reach, self._numbers)

    def _prepare(self, numbers: range) -> None:
        """Files are quickest to read in order."""
        for number in numbers:
            self._survey_at(number)

    def _survey_at(self, number: int) -> Survey:
        surveys = self._findings.surveys
        if number not in surveys:
            self._watch(number, glance := self._glance_at(number))
            surveys[number] = survey(glance.sample)
            if glance.is_small and self._converter.model.has_context and number % ANCHOR_SPACING_FRAMES == 0:
                kept = [*self._likely_anchors.items(), (number, glance.codes)]
                self._likely_anchors = dict(kept[-_ANCHORS_AHEAD:])
        return surveys[number]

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


def frames_ahead(converter: Converter) -> int:
    """How far past a frame a timeline reads for its look."""
    return REACH_FRAMES if converter.model.has_context else REACH_WITHOUT_CONTEXT_FRAMES


def anchors_of(number: int, shot: range) -> range:
    """The frames whose contexts make up this one's."""
    if len(shot) < 2 * ANCHOR_SPACING_FRAMES:
        return shot[len(shot) // 2 :][:1]
    near = _near(number, CONTEXT_REACH_FRAMES - 1, shot)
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


def _near(number: int, reach: int, within: range) -> range:
    return range(max(number - reach, within.start), min(number + reach + 1, within.stop))
