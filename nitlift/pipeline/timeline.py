"""Shots and time. A frame's look is a pure function of the source frames near it in its own shot, so any chunking
and any order of rendering give the same pixels. All state here is cache.
"""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from nitlift.models.model import Context
from nitlift.pipeline.converter import Converter, Look
from nitlift.pipeline.cuts import CUT_REACH_FRAMES, is_cut
from nitlift.pipeline.lift import LIFT_REACH_FRAMES
from nitlift.pipeline.survey import Survey, survey

ANCHOR_SPACING_FRAMES = 24
CONTEXT_REACH_FRAMES = 5 * ANCHOR_SPACING_FRAMES
_FULL_WEIGHT_CONTRAST = 0.05  # flatter anchors, such as the end of a fade, say little of their shot

ReadCodes = Callable[[range], Iterator[Tensor]]


class _Cursor:
    """Reads single frames, and keeps its reader open for the one that is likely next: seeking is slow."""

    def __init__(self, read: ReadCodes, stop: int, step: int) -> None:
        self._read, self._stop, self._step = read, stop, step
        self._frames: Iterator[Tensor] = iter(())
        self._next: int | None = None

    def __call__(self, number: int) -> Tensor:
        if number != self._next:
            self._frames = self._read(range(number, self._stop, self._step))
        self._next = None  # until the read has succeeded
        codes = next(self._frames)
        self._next = number + self._step
        return codes


class Timeline:
    """The looks of the frames `numbers`, whose SDR codes `read` supplies."""

    def __init__(self, converter: Converter, numbers: range, read: ReadCodes) -> None:
        self._converter, self._numbers = converter, numbers
        self._reach = CONTEXT_REACH_FRAMES if converter.model.has_context else LIFT_REACH_FRAMES
        self._read_next = _Cursor(read, numbers.stop, 1)
        self._read_anchor = _Cursor(read, numbers.stop, ANCHOR_SPACING_FRAMES)
        self._surveys: dict[int, Survey] = {}
        self._cuts: dict[int, bool] = {}
        self._contexts: dict[int, Context] = {}

    def look(self, number: int) -> Look:
        shot = self.shot_around(number)
        near = _near(number, LIFT_REACH_FRAMES, shot)
        histograms = torch.stack([self._surveys[other].histogram for other in near])
        context = self._steady_context(number, shot) if self._converter.model.has_context else {}
        return self._converter.look(context, histograms, number - near.start)

    def shot_around(self, number: int) -> range:
        """The frames of this one's shot, as far as they bear on it."""
        self._survey(_near(number, self._reach + CUT_REACH_FRAMES, self._numbers))
        near = _near(number, self._reach, self._numbers)
        start = next((n for n in range(number, near.start, -1) if self._starts_shot(n)), near.start)
        stop = next((n for n in range(number + 1, near.stop) if self._starts_shot(n)), near.stop)
        return range(start, stop)

    def _survey(self, numbers: range) -> None:
        self._surveys = {n: self._surveys.get(n) or survey(self._read_next(n)) for n in numbers}
        self._cuts = {n: cut for n, cut in self._cuts.items() if n in numbers}
        self._contexts = {n: context for n, context in self._contexts.items() if n in numbers}

    def _starts_shot(self, number: int) -> bool:
        if number not in self._cuts:
            before, after = (
                [self._surveys[n].thumbnail for n in range(start, start + CUT_REACH_FRAMES) if n in self._numbers]
                for start in (number - CUT_REACH_FRAMES, number)
            )
            self._cuts[number] = is_cut(before, after)
        return self._cuts[number]

    def _steady_context(self, number: int, shot: range) -> Context:
        """A weighted mean over the shot's anchors. Each fades in and out over one spacing at the limit of reach."""
        if len(shot) < 2 * ANCHOR_SPACING_FRAMES:
            return self._context(shot[len(shot) // 2])
        anchors = [n for n in shot if n % ANCHOR_SPACING_FRAMES == 0 and abs(n - number) < CONTEXT_REACH_FRAMES]
        weights = [
            min(1, (CONTEXT_REACH_FRAMES - abs(anchor - number)) / ANCHOR_SPACING_FRAMES) * self._weight(anchor)
            for anchor in anchors
        ]
        contexts, total = [self._context(anchor) for anchor in anchors], sum(weights)
        return {
            key: torch.stack([c[key] * (w / total) for c, w in zip(contexts, weights, strict=True)]).sum(0)
            for key in contexts[0]
        }

    def _weight(self, anchor: int) -> float:
        contrast = float(self._surveys[anchor].thumbnail.std((1, 2)).mean())
        return min(1, max(0.01, contrast / _FULL_WEIGHT_CONTRAST))

    def _context(self, anchor: int) -> Context:
        if anchor not in self._contexts:
            self._contexts[anchor] = self._converter.analyse(self._read_anchor(anchor))
        return self._contexts[anchor]


def _near(number: int, reach: int, within: range) -> range:
    return range(max(number - reach, within.start), min(number + reach + 1, within.stop))
