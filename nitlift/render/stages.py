"""What a job does to each frame: SDR to HDR, or HDR to SDR."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial

from torch import Tensor

from nitlift.colour.sdr import MAX_CODE, REC709
from nitlift.colour.ycbcr import YCbCrFormat
from nitlift.errors import InputError
from nitlift.kernels.cuda.transfers import upload
from nitlift.kernels.ycbcr import planes_to_rgb
from nitlift.media.clips import ClipSource
from nitlift.media.frame import Frame, Source
from nitlift.pipeline.converter import Converter, Look
from nitlift.pipeline.looks import Looks
from nitlift.pipeline.repair import repair
from nitlift.pipeline.survey import sampling_step
from nitlift.pipeline.timeline import Glance, ReadCodes
from nitlift.render.inputs import file_of, read_planes
from nitlift.render.matte import Matte
from nitlift.render.overlap import read_ahead

_MAX_SHARE_FAR_ABOVE_WHITE = 0.01

Stage = Callable[[Frame, list[Tensor]], list[Tensor]]
"""Given each frame in turn, and the repaired signals of its views. Returns their nits, or their SDR codes."""


class UpConversion:
    """A `Stage` that may also go straight from a clip's planes to a clip's planes."""

    def __init__(
        self, converter: Converter, look_of: Looks, matte: Matte | None, source: Source, numbers: range
    ) -> None:
        self.has_one_pass = converter.has_one_pass
        self._look_of, self._matte, self._source = look_of, matte, source
        self._matte_frames = zip(numbers, matte.frames(source, numbers), strict=False) if matte else iter(())
        self._last: tuple[int, Converter, Look, Tensor | None] | None = None

    def __call__(self, frame: Frame, views: list[Tensor]) -> list[Tensor]:
        codes = [_sdr_codes(self._source, frame, view) for view in views]
        trimmed, look, held = self._settings_of(frame, lambda: codes[0])
        return [trimmed.render(upload(view, trimmed.device), look, held) for view in codes]

    def in_one_pass(self, frame: Frame, layout: YCbCrFormat) -> Frame | None:
        """The frame as PQ planes, with the bits that the long way gives. None if it has to go that way."""
        if not frame.stored or frame.space != REC709:
            return None
        trimmed, look, held = self._settings_of(frame, lambda: _glance_at(self._source, frame).sample)
        return frame.with_planes(trimmed.pq_planes(frame.stored, layout, look, held))

    def _settings_of(self, frame: Frame, codes: Callable[[], Tensor]) -> tuple[Converter, Look, Tensor | None]:
        """A frame's second field has the look and the matte of its first."""
        if self._last is None or self._last[0] != frame.number:
            mattes = (matte for number, matte in self._matte_frames if number == frame.number)
            held = self._matte.plane(next(mattes), frame) if self._matte else None
            self._last = frame.number, *self._look_of(frame.number, codes), held
        return self._last[1:]


@dataclass(frozen=True)
class _CodeReader:
    source: Source

    def __call__(self, numbers: range) -> Iterator[Tensor]:
        return (_whole_codes(self.source, frame) for frame in read_planes(self.source, numbers))

    def glance(self, numbers: range) -> Iterator[Glance]:
        frames = read_planes(self.source, numbers)
        # Only a clip's planes are small enough to read ahead.
        with read_ahead(frames) if isinstance(self.source, ClipSource) else nullcontext(frames) as ready:
            yield from (_glance_at(self.source, frame) for frame in ready)


def code_reader(source: Source) -> ReadCodes:
    return _CodeReader(source)


def _glance_at(source: Source, frame: Frame) -> Glance:
    if not frame.stored:
        return Glance(_whole_codes(source, frame))
    sample = planes_to_rgb(*frame.stored, step=sampling_step(frame.stored.planes[0].numel()))
    return Glance(_sdr_codes(source, frame, sample), partial(_whole_codes, source, frame))


def _whole_codes(source: Source, frame: Frame) -> Tensor:
    return _sdr_codes(source, frame, repair(frame.with_signal().signal)[0])


def _sdr_codes(source: Source, frame: Frame, signal: Tensor) -> Tensor:
    if frame.space is None:
        raise InputError(
            f"{file_of(source, frame.number)} is already HDR, by its tags; "
            "if they are wrong, name its real space with --input-space"
        )
    return frame.space.to_codes(signal)


def check_levels_are_sdr(source: Source) -> None:
    """A float file needs no tag to be HDR, so the values of its first frame have to tell."""
    frame = next(source.read(source.numbers[:1]))
    codes = _whole_codes(source, frame)
    share = float((codes.amax(0) >= MAX_CODE).float().mean())
    if share > _MAX_SHARE_FAR_ABOVE_WHITE:
        raise InputError(
            f"{file_of(source, frame.number)} is already HDR: {share:.0%} of it is over five times white; "
            "to convert it anyway, name its space with --input-space"
        )
