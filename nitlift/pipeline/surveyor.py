"""How a timeline gets at the frames around the one whose look it is finding."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterator
from functools import partial
from typing import Generic, NamedTuple, TypeVar

from torch import Tensor

from nitlift.colour.ycbcr import YCbCrPicture
from nitlift.models.lights import POOLED_FRAMES, Sight
from nitlift.pipeline.converter import Converter
from nitlift.pipeline.survey import Survey, survey

ANCHOR_SPACING_FRAMES = 24
_ANCHORS_AHEAD = 6  # as many as lie within a look's reach on one side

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


Watch = Callable[[int, Glance], None]


class CodeReader:
    """The SDR codes of the frames `numbers`, which are all that a source has."""

    def __init__(self, numbers: range, read: Callable[[range], Iterator[Tensor]]) -> None:
        self.numbers, self.read = numbers, read

    def each(self, numbers: range, work: Callable[[int, Glance], T], needs_whole: Callable[[int], bool]) -> Iterator[T]:
        """What `work` makes of each frame. It may be called ahead, and on any thread."""
        return map(work, numbers, map(Glance, self.read(numbers)))


class Surveyor(ABC):
    """Keeps a survey of each frame that is in reach."""

    def __init__(self, numbers: range) -> None:
        self.numbers = numbers
        self.surveys: dict[int, Survey] = {}

    @abstractmethod
    def move_to(self, reach: range) -> None:
        """Forgets the frames outside `reach`, and may read ahead within it."""

    @abstractmethod
    def survey(self, number: int) -> Survey: ...

    @abstractmethod
    def codes(self, number: int) -> Tensor: ...

    def anchor_codes(self, number: int) -> Tensor:
        return self.codes(number)

    def take_sight(self, number: int) -> Sight | None:
        """The frame's sight, if surveying the frame has left enough to give it."""
        return None


class _Seen(NamedTuple):
    survey: Survey
    sight: Callable[[], Sight] | None
    anchor_codes: Callable[[], Tensor] | None


class OrderedSurveyor(Surveyor):
    """Reads frames in order, as files are quickest to read.

    The lights of the frames `wanted` are sought as they are read. `watch` is shown each frame, on any thread.
    """

    def __init__(
        self, converter: Converter, reader: CodeReader, wanted: Container[int] = (), watch: Watch | None = None
    ) -> None:
        super().__init__(reader.numbers)
        inspector = _Inspector(converter, wanted if len(self.numbers) > 1 else (), watch)
        each = partial(reader.each, work=inspector.inspect, needs_whole=inspector.needs_whole)
        self._see = _Cursor(each, self.numbers.stop, 1)
        self._read_anchor = _Cursor(reader.read, self.numbers.stop, ANCHOR_SPACING_FRAMES)
        self._read_frame = _Cursor(reader.read, self.numbers.stop, 1)
        self._sights: dict[int, Callable[[], Sight]] = {}
        self._likely_anchors: dict[int, Callable[[], Tensor]] = {}  # so that a clip is not decoded again for them

    def move_to(self, reach: range) -> None:
        self.surveys, self._sights = within(reach, self.surveys), within(reach, self._sights)
        for number in reach:
            self.survey(number)

    def survey(self, number: int) -> Survey:
        if number not in self.surveys:
            self.surveys[number], sight, codes = self._see(number)
            if sight:
                self._sights[number] = sight
            if codes:
                self._likely_anchors = dict([*self._likely_anchors.items(), (number, codes)][-_ANCHORS_AHEAD:])
        return self.surveys[number]

    def codes(self, number: int) -> Tensor:
        return self._read_frame(number)

    def anchor_codes(self, number: int) -> Tensor:
        whole = self._likely_anchors.pop(number, None)
        return whole() if whole else self._read_anchor(number)

    def take_sight(self, number: int) -> Sight | None:
        sight = self._sights.pop(number, None)
        return sight() if sight else None


class _Inspector(NamedTuple):
    """All of a survey that needs no other frame."""

    converter: Converter
    wanted: Container[int]
    watch: Watch | None

    def needs_whole(self, number: int) -> bool:
        return self.watch is not None or self._votes(number)

    def inspect(self, number: int, glance: Glance) -> _Seen:
        if self.watch:
            self.watch(number, glance)
        is_anchor = glance.is_small and self.converter.model.has_context and number % ANCHOR_SPACING_FRAMES == 0
        return _Seen(survey(glance.sample), self._sight(number, glance), glance.codes if is_anchor else None)

    def _sight(self, number: int, glance: Glance) -> Callable[[], Sight] | None:
        converter = self.converter
        if not (glance.is_whole and converter.model.finds_lights):
            return None
        overview = converter.overview(glance.rec709 or glance.codes())
        if converter.device != "cpu" or not self._votes(number):  # one thread drives a GPU
            return partial(converter.sight, overview)
        sight = converter.sight(overview)
        return lambda: sight

    def _votes(self, number: int) -> bool:
        pooling = range(number, number + POOLED_FRAMES)
        return self.converter.model.finds_lights and any(other in self.wanted for other in pooling)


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


def within(numbers: range, found: dict[int, T]) -> dict[int, T]:
    """A copy, without the other frames."""
    return {number: value for number, value in found.items() if number in numbers}
