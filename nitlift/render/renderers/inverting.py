"""What `nitlift degrade --method inverse` does to each frame."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from torch import Tensor

from nitlift.errors import InputError
from nitlift.media.frame import Frame, Note
from nitlift.media.frame_source import Source
from nitlift.media.hdr_light import hdr_space_of
from nitlift.models.catalogue import EARLIER_LSNS, LSN
from nitlift.pipeline.converter import Converter, Look
from nitlift.pipeline.degrader import JpegStage
from nitlift.pipeline.inverter import inverse_converter, inverted, rough_sample
from nitlift.pipeline.looks import Looks
from nitlift.pipeline.repair import repair
from nitlift.pipeline.settings import Settings
from nitlift.pipeline.shots import read_shot_file
from nitlift.pipeline.surveyor import CodeReader
from nitlift.render.renderers.renderer import Renderer, Task
from nitlift.render.renderers.still_look import stated_look
from nitlift.render.result import Result
from nitlift.render.sinks.sink import Sink
from nitlift.render.sources.inputs import Inputs
from nitlift.render.sources.matte import Matte


class Inverting:
    """The settings, shot file and matte of a conversion, opened and checked."""

    def __init__(
        self,
        settings: Settings,
        inputs: Inputs,
        shots: str | Path | None,
        matte: str | Path | None,
        jpeg: JpegStage,
        note: Note,
    ) -> None:
        self._shots = read_shot_file(Path(shots)) if shots else None
        self._matte = Matte(Path(matte), note) if matte else None
        if self._shots and len(inputs.sources) > 1:
            raise InputError(f"--shots is for one still, clip or sequence, and {inputs.path} holds separate stills")
        origin = self._shots.origin_for(settings.origin) if self._shots else settings.origin
        self._converter, self._jpeg, self._note = inverse_converter(replace(settings, origin=origin)), jpeg, note

    @property
    def other_sources(self) -> list[Source]:
        return [self._matte.source] if self._matte else []

    def _maker_of(self, look: Look, path: Path) -> Converter:
        """A still's look says which release's model made it."""
        assert look.lights is not None
        settings = self._converter.settings
        if (look.lights.ndim == 3) == self._converter.model.finds_lights:
            return self._converter
        if settings.model != LSN:
            raise InputError(f"{path} was not made with {settings.model}, by the look in its header")
        self._note(f"a still of release 0.2.0 was taken back with {EARLIER_LSNS[1]}, that release's default")
        return Converter(replace(settings, model=EARLIER_LSNS[1]))

    def renderer(self, sink: Sink, result: Result) -> Renderer:
        source, numbers = sink.source, sink.needed
        space = hdr_space_of(source.frame(numbers[0]), path := source.path(numbers[0]))
        has_line = source.is_lone_still and not self._shots and self._converter.model.has_highlights
        own_look = stated_look(path) if has_line else None
        converter = self._maker_of(own_look, path) if own_look else self._converter
        converter = converter.with_settings(converter.settings.within_reach(space.transfer))

        def read(wanted: range) -> Iterator[Tensor]:
            for frame in source.read(wanted):
                yield rough_sample(converter, _nits(source, frame, repair(frame.signal)[0]))

        looks = Looks.of_source(converter, CodeReader(source.numbers, read), self._shots, self._note)
        looks.check_trims(numbers)
        return InverseRenderer(sink, result, looks, self._matte, self._jpeg, own_look)


class InverseRenderer(Renderer):
    """`own_look` is a lone still's, from its header. Without one, a still's look is sought with its codes."""

    def __init__(
        self, sink: Sink, result: Result, looks: Looks, matte: Matte | None, jpeg: JpegStage, own_look: Look | None
    ) -> None:
        super().__init__(sink, result)
        self._looks, self._jpeg, self._own_look = looks, jpeg, own_look
        self._matte_of = matte and matte.reader(sink.source, sink.needed)

    def _prepare_field(self, frame: Frame, *, is_second: bool) -> Task:
        views, looks = [_nits(self._source, frame, view) for view in self._views(frame)], self._looks
        is_still = len(self._source.numbers) == 1 and not looks.shots
        trimmed, look = looks.trimmed(frame.number), self._own_look if is_still else looks.look(frame.number)
        held = self._matte_of(frame) if self._matte_of else None
        if not is_second:
            looks.check_picture(frame.number, lambda: rough_sample(trimmed, views[0], look))
        return lambda: self._encoded(frame, [self._jpeg(inverted(trimmed, nits, look, held)) for nits in views])


def _nits(source: Source, frame: Frame, signal: Tensor) -> Tensor:
    return hdr_space_of(frame, source.path(frame.number)).decode(signal)
