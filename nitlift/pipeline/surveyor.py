"""How a timeline gets at the frames around the one whose look it is finding."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Generic, NamedTuple, TypeVar

from torch import Tensor

from nitlift.colour.ycbcr import YCbCrPicture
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

    def glance(self, numbers: range) -> Iterator[Glance]:
        return map(Glance, self.read(numbers))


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

    def take_overview(self, number: int) -> Tensor | None:
        """The frame's overview, if one was made while the frame was surveyed."""
        return None


class OrderedSurveyor(Surveyor):
    """Reads frames in order, as files are quickest to read. `watch` is shown each frame as it is surveyed."""

    def __init__(self, converter: Converter, reader: CodeReader, watch: Watch | None = None) -> None:
        super().__init__(reader.numbers)
        self._converter, self._watch = converter, watch
        self._glance_at = _Cursor(reader.glance, self.numbers.stop, 1)
        self._read_anchor = _Cursor(reader.read, self.numbers.stop, ANCHOR_SPACING_FRAMES)
        self._read_frame = _Cursor(reader.read, self.numbers.stop, 1)
        self._overviews: dict[int, Tensor] = {}
        self._likely_anchors: dict[int, Callable[[], Tensor]] = {}  # so that a clip is not decoded again for them

    def move_to(self, reach: range) -> None:
        self.surveys, self._overviews = within(reach, self.surveys), within(reach, self._overviews)
        for number in reach:
            self.survey(number)

    def survey(self, number: int) -> Survey:
        if number not in self.surveys:
            glance, model = self._glance_at(number), self._converter.model
            if self._watch:
                self._watch(number, glance)
            self.surveys[number] = survey(glance.sample)
            if glance.is_whole and model.finds_lights:
                self._overviews[number] = self._converter.overview(glance.rec709 or glance.codes())
            if glance.is_small and model.has_context and number % ANCHOR_SPACING_FRAMES == 0:
                self._likely_anchors = dict([*self._likely_anchors.items(), (number, glance.codes)][-_ANCHORS_AHEAD:])
        return self.surveys[number]

    def codes(self, number: int) -> Tensor:
        return self._read_frame(number)

    def anchor_codes(self, number: int) -> Tensor:
        whole = self._likely_anchors.pop(number, None)
        return whole() if whole else self._read_anchor(number)

    def take_overview(self, number: int) -> Tensor | None:
        return self._overviews.pop(number, None)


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
