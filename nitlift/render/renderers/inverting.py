"""What `nitlift degrade --method inverse` does to each frame."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from torch import Tensor

from nitlift.errors import InputError
from nitlift.media.frame import Frame, Note, Source
from nitlift.media.hdr_light import hdr_space_of
from nitlift.media.stills import StillSource
from nitlift.models.catalogue import EARLIER_LSNS, LSN
from nitlift.pipeline.converter import Converter, Look
from nitlift.pipeline.degrader import JpegStage
from nitlift.pipeline.inverter import inverse_converter, inverted, rough_sample
from nitlift.pipeline.looks import Looks
from nitlift.pipeline.repair import repair
from nitlift.pipeline.settings import Settings
from nitlift.pipeline.shots import read_shot_file
from nitlift.render.renderers.still_look import stated_look
from nitlift.render.sources.inputs import Inputs, file_of
from nitlift.render.sources.matte import Matte
from nitlift.render.sources.source_codes import Stage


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

    def stage(self, source: Source, numbers: range) -> Stage:
        space = hdr_space_of(next(source.read(numbers[:1])), file_of(source, numbers[0]))
        is_still = len(source.numbers) == 1 and not self._shots
        has_line = is_still and isinstance(source, StillSource) and self._converter.model.has_highlights
        own_look = stated_look(source.paths[0]) if has_line else None
        converter = self._maker_of(own_look, source.paths[0]) if own_look else self._converter
        converter = converter.with_settings(converter.settings.within_reach(space.transfer))

        def nits_of(frame: Frame, signal: Tensor) -> Tensor:
            return hdr_space_of(frame, file_of(source, frame.number)).decode(signal)

        def read(wanted: range) -> Iterator[Tensor]:
            for frame in source.read(wanted):
                yield rough_sample(converter, nits_of(frame, repair(frame.signal)[0]))

        looks = Looks.of_source(converter, source.numbers, read, self._shots, self._note)
        looks.check_trims(numbers)
        mattes = zip(numbers, self._matte.frames(source, numbers), strict=False) if self._matte else iter(())
        last: tuple[int, Converter, Look | None, Tensor | None] | None = None

        def stage(frame: Frame, views: list[Tensor]) -> list[Tensor]:
            nonlocal last
            lights = [nits_of(frame, view) for view in views]
            if last is None or last[0] != frame.number:  # a second field has the look and the matte of the first
                trimmed, look = looks.trimmed(frame.number), own_look if is_still else looks.look(frame.number)
                own = (matte for number, matte in mattes if number == frame.number)
                held = self._matte.plane(next(own), frame) if self._matte else None
                looks.check_picture(frame.number, lambda: rough_sample(trimmed, lights[0], look))
                last = frame.number, trimmed, look, held
            return [self._jpeg(inverted(last[1], nits, *last[2:])) for nits in lights]

        return stage
