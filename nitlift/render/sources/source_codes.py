"""What a job does to each frame: SDR to HDR, or HDR to SDR."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

from torch import Tensor

from nitlift.backends.devices import upload
from nitlift.colour.sdr import MAX_CODE, REC709
from nitlift.colour.ycbcr import YCbCrFormat
from nitlift.errors import InputError
from nitlift.kernels.bands import in_bands
from nitlift.kernels.ycbcr_kernels import planes_to_rgb
from nitlift.media.frame import Frame, Source
from nitlift.media.stills import StillSource
from nitlift.pipeline.converter import Converter, Look
from nitlift.pipeline.looks import Looks
from nitlift.pipeline.repair import repair
from nitlift.pipeline.survey import sampling_step
from nitlift.pipeline.timeline import Glance
from nitlift.render.overlap import read_ahead
from nitlift.render.renderers.still_look import look_line
from nitlift.render.sources.inputs import file_of, is_tiny, read_planes
from nitlift.render.sources.matte import Matte

_MAX_SHARE_FAR_ABOVE_WHITE = 0.01

Stage = Callable[[Frame, list[Tensor]], list[Tensor]]
"""Given each frame in turn, and the repaired signals of its views, which it may overwrite.

Returns their nits, or their SDR codes.
"""


class UpConversion:
    """A `Stage` that may also go straight from a clip's planes to a clip's planes."""

    look_line = ""
    """Set once a lone still has been converted."""

    def __init__(
        self, converter: Converter, look_of: Looks, matte: Matte | None, source: Source, numbers: range
    ) -> None:
        self.has_one_pass = converter.has_one_pass
        self._look_of, self._matte, self._source = look_of, matte, source
        self._matte_frames = zip(numbers, matte.frames(source, numbers), strict=False) if matte else iter(())
        self._last: tuple[int, Converter, Look, Tensor | None] | None = None

    def __call__(self, frame: Frame, views: list[Tensor]) -> list[Tensor]:
        codes = [_sdr_codes(self._source, frame, view) for view in views]
        trimmed, look, held = self._settings_of(frame, lambda: codes[0], codes[0])
        if len(self._source.numbers) == 1 and trimmed.model.has_highlights and not trimmed.settings.raw:
            self.look_line = look_line(look := trimmed.recorded(look, codes[0]))
        looks = look, *[replace(look, sight=None)] * len(codes[1:])
        return [trimmed.render(upload(view, trimmed.device), own, held) for view, own in zip(codes, looks, strict=True)]

    def in_one_pass(self, frame: Frame, layout: YCbCrFormat) -> Callable[[], Frame] | None:
        """Makes the frame as PQ planes, on any thread, with the bits of the long way. None if it must go that way."""
        if not (planes := frame.stored) or frame.space != REC709:
            return None
        trimmed, look, held = self._settings_of(frame, lambda: _glance_at(self._source, frame).sample)
        return lambda: frame.with_planes(trimmed.pq_planes(planes, layout, look, held))

    def _settings_of(
        self, frame: Frame, codes: Callable[[], Tensor], whole: Tensor | None = None
    ) -> tuple[Converter, Look, Tensor | None]:
        """A frame's second field has the look and the matte of its first."""
        if self._last is None or self._last[0] != frame.number:
            mattes = (matte for number, matte in self._matte_frames if number == frame.number)
            held = self._matte.plane(next(mattes), frame) if self._matte else None
            self._last = frame.number, *self._look_of(frame.number, codes, whole), held
            return self._last[1:]
        return self._last[1], replace(self._last[2], sight=None), self._last[3]


@dataclass(frozen=True)
class CodeReader:
    """A source's SDR codes, as a `Timeline` reads them."""

    source: Source
    keeps_frames: int = 0
    """How far its glances run ahead of a render, which then need not decode those frames again."""
    thins: bool = False
    """Set if a glance's whole frame is seldom wanted. A still is then read only in part, and is not held."""

    def __call__(self, numbers: range) -> Iterator[Tensor]:
        return (_whole_codes(self.source, frame) for frame in read_planes(self.source, numbers))

    def glance(self, numbers: range) -> Iterator[Glance]:
        is_still = self.thins and len(self.source.numbers) == 1
        glances = iter([self._first]) if is_still else self._glances(numbers)
        with read_ahead(glances, is_threaded=not is_tiny(self.source)) as ready:
            yield from ready

    def check_levels_are_sdr(self) -> None:
        """A float file needs no tag to be HDR, so the values of its first frame have to tell."""
        share = float((self._first.sample.amax(0) >= MAX_CODE).float().mean())
        if share > _MAX_SHARE_FAR_ABOVE_WHITE:
            raise InputError(
                f"{file_of(self.source, self.source.numbers[0])} is already HDR: {share:.0%} of it is over five times "
                "white; to convert it anyway, name its space with --input-space"
            )

    @cached_property
    def _first(self) -> Glance:
        return next(self._glances(self.source.numbers[:1]))

    def _glances(self, numbers: range) -> Iterator[Glance]:
        source = self.source
        if not (self.thins and isinstance(source, StillSource)):
            return map(partial(_glance_at, source), read_planes(source, numbers, self.keeps_frames))
        samples = (_glance_at(source, next(source.read(range(n, n + 1), sampling_step))).sample for n in numbers)
        return map(partial(Glance, is_whole=False), samples, (partial(next, self(range(n, n + 1))) for n in numbers))


def _glance_at(source: Source, frame: Frame) -> Glance:
    step, whole = sampling_step(frame.signal.numel() // 3), partial(_whole_codes, source, frame)
    if not (planes := frame.stored):
        return Glance(_sdr_codes(source, frame, repair(frame.signal)[0][:, ::step, ::step].clone()), whole)
    sample = _sdr_codes(source, frame, planes_to_rgb(*planes, step=step))
    return Glance(sample, whole, is_small=True, rec709=planes if frame.space == REC709 else None)


def _whole_codes(source: Source, frame: Frame) -> Tensor:
    return _sdr_codes(source, frame, repair(frame.with_signal().signal)[0], overwrites=bool(frame.stored))


def _sdr_codes(source: Source, frame: Frame, signal: Tensor, *, overwrites: bool = True) -> Tensor:
    if frame.space is None:
        raise InputError(
            f"{file_of(source, frame.number)} is already HDR, by its tags; "
            "if they are wrong, name its real space with --input-space"
        )
    return in_bands(frame.space.to_codes, signal, overwrites=overwrites)


def check_levels_are_sdr(source: Source) -> None:
    CodeReader(source, thins=True).check_levels_are_sdr()
