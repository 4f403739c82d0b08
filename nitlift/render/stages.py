"""What a job does to each frame: SDR to HDR, or HDR to SDR."""

from collections.abc import Callable, Iterator

from torch import Tensor

from nitlift.colour.sdr import MAX_CODE
from nitlift.errors import InputError
from nitlift.media.frame import Frame, Source
from nitlift.media.hdr import hdr_space_of
from nitlift.pipeline.converter import Converter
from nitlift.pipeline.repair import repair
from nitlift.pipeline.timeline import Timeline
from nitlift.render.inputs import file_of
from nitlift.render.matte import Matte

_MAX_SHARE_FAR_ABOVE_WHITE = 0.01

Stage = Callable[[Frame, list[Tensor]], list[Tensor]]
"""Given each frame in turn, and the repaired signals of its views. Returns their nits, or their SDR codes."""


def up_conversion(
    converter: Converter, matte: Matte | None, source: Source, numbers: range, *, check_levels: bool
) -> Stage:
    if check_levels:
        _check_levels_are_sdr(source, next(source.read(source.numbers[:1])))

    def read_codes(numbers: range) -> Iterator[Tensor]:
        return (_sdr_codes(source, frame, repair(frame.signal)[0]) for frame in source.read(numbers))

    timeline = Timeline(converter, source.numbers, read_codes)
    matte_frames = matte.frames(source, numbers) if matte else iter(())

    def stage(frame: Frame, views: list[Tensor]) -> list[Tensor]:
        held = matte.plane(next(matte_frames), frame) if matte else None
        look = timeline.look(frame.number)
        return [converter.render(_sdr_codes(source, frame, view), look, held) for view in views]

    return stage


def degradation(to_sdr: Callable[[Tensor], Tensor], source: Source, numbers: range) -> Stage:
    hdr_space_of(next(source.read(numbers[:1])), file_of(source, numbers[0]))  # before any folder is made

    def stage(frame: Frame, views: list[Tensor]) -> list[Tensor]:
        space = hdr_space_of(frame, file_of(source, frame.number))
        return [to_sdr(space.decode(view)) for view in views]

    return stage


def _sdr_codes(source: Source, frame: Frame, signal: Tensor) -> Tensor:
    if frame.space is None:
        raise InputError(
            f"{file_of(source, frame.number)} is already HDR, by its tags; "
            "if they are wrong, name its real space with --input-space"
        )
    return frame.space.to_codes(signal)


def _check_levels_are_sdr(source: Source, frame: Frame) -> None:
    """A float file needs no tag to be HDR, so its values have to tell."""
    codes = _sdr_codes(source, frame, repair(frame.signal)[0])
    share = float((codes.amax(0) >= MAX_CODE).float().mean())
    if share > _MAX_SHARE_FAR_ABOVE_WHITE:
        raise InputError(
            f"{file_of(source, frame.number)} is already HDR: {share:.0%} of it is over five times white; "
            "to convert it anyway, name its space with --input-space"
        )
