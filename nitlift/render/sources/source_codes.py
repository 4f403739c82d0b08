"""A source's frames as SDR codes."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import TypeVar

from torch import Tensor

from nitlift.colour.sdr import MAX_CODE, REC709
from nitlift.errors import InputError
from nitlift.kernels.bands import in_bands
from nitlift.kernels.ycbcr_kernels import planes_to_rgb
from nitlift.media.frame import Frame
from nitlift.media.frame_source import Source
from nitlift.pipeline.repair import repair
from nitlift.pipeline.survey import sampling_step
from nitlift.pipeline.surveyor import CodeReader, Glance
from nitlift.render.overlap import in_lanes, lanes_for, read_ahead
from nitlift.render.sources.kept_frames import KeptFrames

T = TypeVar("T")

_MAX_SHARE_FAR_ABOVE_WHITE = 0.01


class SourceReader(CodeReader):
    """It works on several frames at once. Each frame of a clip that it glances at is offered to `kept`."""

    def __init__(self, source: Source, kept: KeptFrames | None = None) -> None:
        super().__init__(source.numbers, partial(_read_codes, source))
        self._source, self._kept = source, kept

    def each(self, numbers: range, work: Callable[[int, Glance], T], needs_whole: Callable[[int], bool]) -> Iterator[T]:
        source = self._source

        def on_still(number: int) -> T:
            if needs_whole(number):
                return work(number, glance_at(source, source.frame(number)))
            return work(number, self._first if len(self.numbers) == 1 else self._sampled(number))

        def on_decoded(frame: Frame) -> T:
            return work(frame.number, glance_at(source, frame))

        if source.has_random_access:
            yield from in_lanes((partial(on_still, number) for number in numbers), lanes_for(source))
            return
        decoded = source.read_progressive(numbers)
        frames = map(self._kept.keep, decoded) if self._kept else decoded
        with read_ahead(frames, is_threaded=not source.is_tiny) as ready:
            yield from in_lanes((partial(on_decoded, frame) for frame in ready), lanes_for(source))

    def check_levels_are_sdr(self) -> None:
        """A float file needs no tag to be HDR, so the values of its first frame have to tell."""
        share = float((self._first.sample.amax(0) >= MAX_CODE).float().mean())
        if share > _MAX_SHARE_FAR_ABOVE_WHITE:
            raise InputError(
                f"{self._source.path(self.numbers[0])} is already HDR: {share:.0%} of it is over five times "
                "white; to convert it anyway, name its space with --input-space"
            )

    @cached_property
    def _first(self) -> Glance:
        return self._sampled(self.numbers[0])

    def _sampled(self, number: int) -> Glance:
        """A still is read in part where it can be, and is not held."""
        alone = range(number, number + 1)
        sample = glance_at(self._source, next(self._source.read_progressive(alone, sampling_step))).sample
        return Glance(sample, partial(next, self.read(alone)), is_whole=False)


def glance_at(source: Source, frame: Frame) -> Glance:
    sample, rec709 = sdr_codes(source, frame, sample_of(frame)), frame.planes if frame.readings.sdr == REC709 else None
    return Glance(sample, partial(_whole_codes, source, frame), is_small=bool(frame.planes), rec709=rec709)


def sample_of(frame: Frame) -> Tensor:
    """A copy of the signal that a survey reads."""
    step = sampling_step(math.prod(frame.shape))
    if frame.planes:
        return planes_to_rgb(*frame.planes, step=step)
    return repair(frame.signal)[0][:, ::step, ::step].clone()


def _read_codes(source: Source, numbers: range) -> Iterator[Tensor]:
    return map(partial(_whole_codes, source), source.read_progressive(numbers))


def _whole_codes(source: Source, frame: Frame) -> Tensor:
    if frame.planes:  # integers need no repair
        return sdr_codes(source, frame, frame.signal)
    return sdr_codes(source, frame, repair(frame.signal)[0], overwrites=False)


def sdr_codes(source: Source, frame: Frame, signal: Tensor, *, overwrites: bool = True) -> Tensor:
    if frame.readings.sdr is None:
        raise InputError(
            f"{source.path(frame.number)} is already HDR, by its tags; "
            "if they are wrong, name its real space with --input-space"
        )
    if frame.readings.sdr == REC709 and overwrites:
        return signal.clamp_(0, MAX_CODE)
    return in_bands(frame.readings.sdr.to_codes, signal, overwrites=overwrites)


def check_levels_are_sdr(source: Source) -> None:
    SourceReader(source).check_levels_are_sdr()
