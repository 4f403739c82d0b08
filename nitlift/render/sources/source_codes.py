"""A source's frames as SDR codes."""

import math
from collections.abc import Iterator
from functools import cached_property, partial
from operator import attrgetter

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
from nitlift.render.overlap import read_ahead
from nitlift.render.sources.kept_frames import KeptFrames

_MAX_SHARE_FAR_ABOVE_WHITE = 0.01


class SourceReader(CodeReader):
    """Each frame that it glances at is offered to `kept`.

    Set `reads_sampled_rows` if a glance's whole frame is seldom wanted. A still is then read in part, and not held.
    """

    def __init__(self, source: Source, kept: KeptFrames | None = None, *, reads_sampled_rows: bool = False) -> None:
        super().__init__(source.numbers, partial(_read_codes, source))
        self._source, self._kept, self._reads_sampled_rows = source, kept, reads_sampled_rows

    def glance(self, numbers: range) -> Iterator[Glance]:
        is_still = self._reads_sampled_rows and len(self.numbers) == 1
        glances = iter([self._first]) if is_still else self._glances(numbers)
        with read_ahead(glances, is_threaded=not self._source.is_tiny) as ready:
            yield from ready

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
        return next(self._glances(self.numbers[:1]))

    def _glances(self, numbers: range) -> Iterator[Glance]:
        source, read, glance = self._source, self.read, partial(glance_at, self._source)
        if not (self._reads_sampled_rows and source.has_random_access):
            frames = source.read_progressive(numbers)
            return map(glance, map(self._kept.keep, frames) if self._kept else frames)
        # Unlike a generator, `map` does not hold the last frame.
        samples = map(attrgetter("sample"), map(glance, source.read_progressive(numbers, sampling_step)))
        return map(partial(Glance, is_whole=False), samples, (partial(next, read(range(n, n + 1))) for n in numbers))


def glance_at(source: Source, frame: Frame) -> Glance:
    step, whole = sampling_step(math.prod(frame.shape)), partial(_whole_codes, source, frame)
    if not (planes := frame.planes):
        return Glance(sdr_codes(source, frame, repair(frame.signal)[0][:, ::step, ::step].clone()), whole)
    sample = sdr_codes(source, frame, planes_to_rgb(*planes, step=step))
    return Glance(sample, whole, is_small=True, rec709=planes if frame.readings.sdr == REC709 else None)


def _read_codes(source: Source, numbers: range) -> Iterator[Tensor]:
    return map(partial(_whole_codes, source), source.read_progressive(numbers))


def _whole_codes(source: Source, frame: Frame) -> Tensor:
    return sdr_codes(source, frame, repair(frame.signal)[0], overwrites=bool(frame.planes))


def sdr_codes(source: Source, frame: Frame, signal: Tensor, *, overwrites: bool = True) -> Tensor:
    if frame.readings.sdr is None:
        raise InputError(
            f"{source.path(frame.number)} is already HDR, by its tags; "
            "if they are wrong, name its real space with --input-space"
        )
    return in_bands(frame.readings.sdr.to_codes, signal, overwrites=overwrites)


def check_levels_are_sdr(source: Source) -> None:
    SourceReader(source, reads_sampled_rows=True).check_levels_are_sdr()
