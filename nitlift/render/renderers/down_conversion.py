"""What `nitlift degrade` does to each frame: a degradation model, or the inverse of a conversion."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import torch
from torch import Tensor

from nitlift.colour.hdr import HDR_SPACES, HdrSpace
from nitlift.colour.transfer import pq_encode
from nitlift.errors import InputError
from nitlift.kernels.bands import in_bands
from nitlift.kernels.transfer_kernels import fastest
from nitlift.media.frame import Frame, Note
from nitlift.media.frame_source import Source
from nitlift.media.hdr_light import ABSURD_NITS, MAX_ABSURD_SHARE, hdr_space_of
from nitlift.models.catalogue import EARLIER_LSNS, LSN
from nitlift.models.degradations import master_pq
from nitlift.pipeline.converter import Converter, Look
from nitlift.pipeline.degrader import Degrader, JpegStage
from nitlift.pipeline.inverter import inverted, rough_sample
from nitlift.pipeline.looks import Looks
from nitlift.pipeline.repair import repair
from nitlift.pipeline.surveyor import CodeReader, Glance
from nitlift.pipeline.timeline import Timeline
from nitlift.render.overlap import in_lanes, lanes_for
from nitlift.render.renderers.renderer import Renderer, Task
from nitlift.render.renderers.still_look import stated_look
from nitlift.render.sinks.sink import Sink
from nitlift.render.sources.inputs import Inputs
from nitlift.render.sources.source_codes import sample_of
from nitlift.tonemap.tabulated import WORTHWHILE_PIXELS

T = TypeVar("T")


def check_is_hdr(source: Source, numbers: range, note: Note) -> None:
    """A deep still without tags is taken for PQ, unless its light is absurd, as that of SDR's bright codes would be."""
    for number in sorted({numbers[0], numbers[len(numbers) // 2], numbers[-1]}):
        frame = source.frame(number)
        if hdr_space_of(frame, source.path(number)) is not HDR_SPACES["pq"] or not frame.readings.sdr:
            return
        if (frame.signal.amax(0) > pq_encode(torch.tensor(ABSURD_NITS))).float().mean() > MAX_ABSURD_SHARE:
            raise InputError(
                f"{source.path(number)} has no colour tags, and looks like SDR: as PQ it would pass "
                f"{ABSURD_NITS:.0f} nits; if it is HDR, name its space with --input-space"
            )
    note("stills without colour tags are read as PQ; if they are not, name their space with --input-space")


class DegradingRenderer(Renderer):
    def __init__(self, degrader: Degrader, sink: Sink) -> None:
        super().__init__(sink)
        self._degrader, self._is_lossy = degrader, bool(sink.codec and sink.codec.ringing_pq)
        reader = CodeReader(sink.source.numbers, partial(_masters, sink.source))
        self._timeline = Timeline.of(degrader.converter, reader) if degrader.converter else None
        self.runs_in_lanes = degrader.device == "cpu" and not degrader.converter

    def _prepare_field(self, frame: Frame, *, is_second: bool) -> Task:
        space = hdr_space_of(frame, self._source.path(frame.number))
        is_long = len(self._source.numbers) * math.prod(frame.shape) >= WORTHWHILE_PIXELS
        # A lossy codec changes the codes by more than a LUT does.
        if self._is_lossy and is_long and (by_table := self._degrader.tabulated(space)):
            return lambda: self._encoded(frame, map(by_table, self._views(frame)))
        to_sdr = partial(self._degrader.to_sdr, look=self._timeline.look(frame.number) if self._timeline else None)
        return lambda: self._encoded(frame, [to_sdr(_nits(space, view)) for view in self._views(frame)])


def _masters(source: Source, numbers: range) -> Iterator[Tensor]:
    for frame in source.read(numbers):
        yield master_pq(_nits(hdr_space_of(frame, source.path(frame.number)), repair(frame.signal)[0]))


def _nits(space: HdrSpace, signal: Tensor) -> Tensor:
    return in_bands(fastest(space.decode), signal, overwrites=True)


class InverseRenderer(Renderer):
    """`converter` and `inputs` have the settings, shot file and matte of the conversion."""

    def __init__(self, converter: Converter, jpeg: JpegStage, inputs: Inputs, note: Note, sink: Sink) -> None:
        super().__init__(sink, inputs.matte)
        source, first = sink.source, sink.needed[0]
        space = hdr_space_of(source.frame(first), path := source.path(first))
        has_line = source.is_lone_still and not inputs.shots and converter.model.has_highlights
        self._own_look, self._jpeg = stated_look(path) if has_line else None, jpeg
        converter = _maker_of(self._own_look, converter, path, note) if self._own_look else converter
        converter = converter.with_settings(converter.settings.within_reach(space.transfer))
        self._looks = Looks.of_source(converter, _SeemingSdr(source, converter), inputs.shots, note, sink.needed)
        self._looks.check_trims(sink.needed)
        self.runs_in_lanes = converter.has_one_pass

    def _prepare_field(self, frame: Frame, *, is_second: bool) -> Task:
        space, looks, matte = hdr_space_of(frame, self._source.path(frame.number)), self._looks, self._matte_of(frame)
        is_still = len(self._source.numbers) == 1 and not looks.shots
        trimmed, look = looks.trimmed(frame.number), self._own_look if is_still else looks.look(frame.number)

        def render() -> Frame:
            held = matte()
            views = [inverted(trimmed, _nits(space, view), look, held) for view in self._views(frame)]
            if not is_second:
                looks.check_picture(frame.number, lambda: views[0])
            return self._encoded(frame, map(self._jpeg, views))

        return render


class _SeemingSdr(CodeReader):
    """A guess at a sample of each frame's SDR."""

    def __init__(self, hdr: Source, converter: Converter) -> None:
        super().__init__(hdr.numbers, lambda numbers: map(self._guess, hdr.read(numbers)))
        self._hdr, self._converter = hdr, converter

    def each(self, numbers: range, work: Callable[[int, Glance], T], needs_whole: Callable[[int], bool]) -> Iterator[T]:
        def on_frame(frame: Frame) -> T:
            return work(frame.number, Glance(self._guess(frame)))

        return in_lanes((partial(on_frame, frame) for frame in self._hdr.read(numbers)), lanes_for(self._hdr))

    def _guess(self, frame: Frame) -> Tensor:
        return rough_sample(self._converter, _nits(hdr_space_of(frame, self._hdr.path(frame.number)), sample_of(frame)))


def _maker_of(look: Look, converter: Converter, path: Path, note: Note) -> Converter:
    """A still's look says which release's model made it."""
    assert look.lights is not None
    if (look.lights.ndim == 3) == converter.model.finds_lights:
        return converter
    if converter.settings.model != LSN:
        raise InputError(f"{path} was not made with {converter.settings.model}, by the look in its header")
    note(f"a still of release 0.2.0 was taken back with {EARLIER_LSNS[1]}, that release's default")
    return Converter(replace(converter.settings, model=EARLIER_LSNS[1]))
