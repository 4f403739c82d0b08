"""Files to be measured, as a row of pictures that are all HDR or all SDR."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, groupby, repeat
from pathlib import Path

from torch import Tensor

from nitlift.colour import transfer
from nitlift.colour.hdr import HDR_SPACES, HdrSpace
from nitlift.colour.ocio import hdr_space
from nitlift.colour.primaries import BT2020, between, transform
from nitlift.colour.sdr import SDR_SPACES, SdrSpace
from nitlift.errors import InputError
from nitlift.heap import release_freed_memory
from nitlift.kernels.bands import in_bands
from nitlift.kernels.transfer_kernels import fastest, pq_decode
from nitlift.kernels.ycbcr_kernels import planes_to_rgb
from nitlift.media.clips.encoding.clip_writer import placed
from nitlift.media.frame import Frame, InputSpace, Note
from nitlift.media.frame_source import FrameReader
from nitlift.media.hdr_light import hdr_space_of
from nitlift.pipeline.repair import repair
from nitlift.render.job_loop import Progress
from nitlift.render.overlap import read_ahead
from nitlift.render.sources.inputs import open_inputs

_FRAMES_A_RELEASE = 8  # taking memory again costs as much as most measurements
_MAX_NITS = 1e9  # still safe to square in float32


@dataclass(frozen=True)
class InspectedFrame:
    """A frame's display window, with every value finite."""

    frame: Frame
    space: InputSpace

    @cached_property
    def _repaired(self) -> tuple[Tensor, int]:
        signal, bad_pixels = (self.frame.signal, 0) if self.frame.planes else repair(self.frame.signal)
        return placed(signal, self.frame.window), bad_pixels

    @property
    def signal(self) -> Tensor:
        return self._repaired[0]

    @property
    def bad_pixels(self) -> int:
        return self._repaired[1]

    @property
    def size(self) -> str:
        return "{1}x{0}".format(*self.frame.display_shape)

    def thinned_signal(self, step: int) -> Tensor:
        if self.frame.planes and not self.frame.window:
            return planes_to_rgb(*self.frame.planes, step)
        return self.signal[:, ::step, ::step].contiguous()

    @cached_property
    def codes(self) -> Tensor:
        assert isinstance(self.space, SdrSpace)
        return self.space.to_codes(self.signal)

    @cached_property
    def nits(self) -> Tensor:
        assert isinstance(self.space, HdrSpace)
        if self.space.decode is transfer.pq_decode:
            return pq_decode(self.signal)
        return in_bands(fastest(self.space.decode), self.signal).nan_to_num_().clamp_(-_MAX_NITS, _MAX_NITS)

    def brightest_nits(self, in_bt2020: Tensor) -> Tensor:
        """Each pixel's largest channel, given that in BT.2020. A PQ or HLG signal is judged in its own primaries."""
        space = self.space
        if isinstance(space, HdrSpace) and space.transfer in ("pq", "hlg") and space.primaries not in (BT2020, None):
            return transform(between(BT2020, space.primaries), self.nits).amax(0)
        return in_bt2020


FrameRun = tuple[FrameReader, range]
"""Frames that follow each other in time."""


class Footage:
    """A still, clip or sequence, or a folder of separate stills. What can be read both ways is read as `prefer_hdr`."""

    def __init__(self, name: str, runs: list[FrameRun], *, prefer_hdr: bool = True) -> None:
        self.name, self.runs, self._prefer_hdr = name, runs, prefer_hdr
        self.is_of_separate_stills = len({id(source) for source, _ in runs}) > 1
        self._has_a_frame_a_run = self.is_of_separate_stills and all(len(numbers) == 1 for _, numbers in runs)
        source, numbers = runs[0]
        first = source.frame(numbers[0])
        self.space = self._space_of(first, source)
        self.is_hdr = isinstance(self.space, HdrSpace)
        self.is_untagged = all(first.readings)

    @classmethod
    def open(
        cls, path: str | Path, frames: str | range | None, space: InputSpace | None, note: Note, prefer_hdr: bool = True
    ) -> "Footage":
        inputs = open_inputs(path, frames, space, note, prefer_hdr=prefer_hdr)
        sources = inputs.sources
        if len(sources) > 1:  # so that two folders pair up whatever their suffixes
            sources = sorted(sources, key=lambda source: source.path(source.numbers[0]).stem)
        return cls(
            str(path), [(source, run) for source in sources for run in inputs.runs(source)], prefer_hdr=prefer_hdr
        )

    def __len__(self) -> int:
        return sum(len(numbers) for _, numbers in self.runs)

    def paths(self) -> Iterator[Path]:
        return (path for source, _ in self.runs for path in source.files())

    def locate(self, position: int) -> tuple[FrameReader, int]:
        if self._has_a_frame_a_run:
            return self.runs[position][0], self.runs[position][1][0]
        for source, numbers in self.runs:
            if position < len(numbers):
                return source, numbers[position]
            position -= len(numbers)
        raise IndexError(position)

    def label(self, position: int) -> str:
        """What the user calls a frame: its number, or a separate still's name."""
        source, number = self.locate(position)
        return source.path(number).name if self.is_of_separate_stills else str(number)

    def at(self, position: int) -> InspectedFrame:
        return next(self.at_each([position]))

    def at_each(self, positions: Iterable[int]) -> Iterator[InspectedFrame]:
        """In rising order, which decodes a group of pictures once."""
        for _, places in groupby(map(self.locate, positions), key=lambda place: id(place[0])):
            (source, *_), numbers = zip(*places, strict=True)
            for frame in source.read(numbers):
                yield self._picture(frame, source)

    def __iter__(self) -> Iterator[InspectedFrame]:
        with read_ahead(self._pictures()) as pictures:
            yield from pictures

    def _pictures(self) -> Iterator[InspectedFrame]:
        for source, numbers in self.runs:
            size = None
            for frame in source.read(numbers):
                picture = self._picture(frame, source)
                if picture.size != (size := size or picture.size):
                    raise InputError(f"{self.name}: frame {frame.number} is {picture.size}, but the first is {size}")
                yield picture

    def _picture(self, frame: Frame, source: FrameReader) -> InspectedFrame:
        space = (frame.readings.hdr if self.is_hdr else frame.readings.sdr) or self._space_of(frame, source)
        if isinstance(space, HdrSpace) != self.is_hdr:
            raise InputError(f"{self.name} mixes HDR and SDR, from {source.path(frame.number).name}")
        return InspectedFrame(frame, space)

    def _space_of(self, frame: Frame, source: FrameReader) -> InputSpace:
        if frame.readings.sdr and not (self._prefer_hdr and frame.readings.hdr):
            return frame.readings.sdr
        return hdr_space_of(frame, source.path(frame.number))


def named_space(name: str | None) -> InputSpace | None:
    """HDR, unless only SDR has that name."""
    if name and name.lower() in SDR_SPACES.keys() - HDR_SPACES.keys():
        return SDR_SPACES[name.lower()]
    return hdr_space(name, reading=True) if name else None


def open_to_measure(path: str | Path, frames: str | range | None, space: str | None, note: Note) -> Footage:
    footage = Footage.open(path, frames, named_space(space), note)
    if footage.is_untagged and isinstance(footage.space, HdrSpace):
        note(f"{path} could be HDR or SDR by its tags, and is read as HDR ({footage.space.name})")
    return footage


def counterpart(footage: Footage, other: Footage, *, same_positions: bool) -> Footage:
    """`other`, which must have a frame for each of `footage`; with `same_positions`, before either was cut down."""
    (source, numbers), count = other.runs[0], len(footage.runs[0][0].numbers) if same_positions else len(footage)
    if numbers == source.numbers and (cadence := source.cadence_giving(count)):
        other.runs = [(cadence, cadence.numbers)]
    if same_positions:
        whole = footage.runs[0][0].numbers
        _check_counts(footage.name, len(whole), other.name, len(other))
        spans = [slice(run[0] - whole.start, run[-1] + 1 - whole.start, run.step) for _, run in footage.runs]
        if other.is_of_separate_stills:
            other.runs = [run for span in spans for run in other.runs[span]]
        else:
            other.runs = [(other.runs[0][0], other.runs[0][1][span]) for span in spans]
    _check_counts(footage.name, len(footage), other.name, len(other))
    return other


def in_step(
    footage: Footage, other: Footage | None, start_run: Callable[[], None], progress: Progress | None
) -> Iterator[tuple[InspectedFrame, InspectedFrame | None]]:
    """Each picture with its counterpart. `start_run` is called before the first of each run."""
    starts, count = set(accumulate((len(numbers) for _, numbers in footage.runs), initial=0)), len(footage)
    for position, pair in enumerate(zip(footage, other or repeat(None), strict=False)):
        if position in starts:
            start_run()
        yield pair
        if position % _FRAMES_A_RELEASE == 0:
            release_freed_memory()
        if progress:
            progress(position + 1, count)


def _check_counts(name: str, count: int, other_name: str, other_count: int) -> None:
    if count != other_count:
        raise InputError(f"{name} has {count} frame{'s' * (count != 1)}, but {other_name} has {other_count}")
