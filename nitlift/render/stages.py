"""What a job does to each frame: SDR to HDR, or HDR to SDR."""

from collections.abc import Callable

from torch import Tensor

from nitlift.colour.sdr import MAX_CODE
from nitlift.errors import InputError
from nitlift.media.frame import Frame, Note, Source
from nitlift.media.hdr import hdr_space_of
from nitlift.pipeline.converter import Converter, Look
from nitlift.pipeline.repair import repair
from nitlift.pipeline.shots import ShotFile
from nitlift.pipeline.timeline import ReadCodes, Timeline
from nitlift.render.inputs import file_of
from nitlift.render.matte import Matte

_MAX_SHARE_FAR_ABOVE_WHITE = 0.01

Stage = Callable[[Frame, list[Tensor]], list[Tensor]]
"""Given each frame in turn, and the repaired signals of its views. Returns their nits, or their SDR codes."""
Looks = Callable[[int, Tensor], tuple[Converter, Look]]
"""Given a frame's number and its codes. Returns the converter with its trims, and its look."""


def up_conversion(look_of: Looks, matte: Matte | None, source: Source, numbers: range) -> Stage:
    matte_frames = matte.frames(source, numbers) if matte else iter(())

    def stage(frame: Frame, views: list[Tensor]) -> list[Tensor]:
        held = matte.plane(next(matte_frames), frame) if matte else None
        codes = [_sdr_codes(source, frame, view) for view in views]
        trimmed, look = look_of(frame.number, codes[0])
        return [trimmed.render(view, look, held) for view in codes]

    return stage


def code_reader(source: Source) -> ReadCodes:
    return lambda numbers: (_sdr_codes(source, frame, repair(frame.signal)[0]) for frame in source.read(numbers))


def shot_file_shift(shots: ShotFile, source: Source) -> int:
    """From the source's frame numbers to the file's: a clip and its sequence match by position, all else by number."""
    return shots.source_frames.start - source.numbers.start if len(shots.source_frames) == len(source.numbers) else 0


def found_looks(converter: Converter, source: Source) -> Looks:
    timeline = Timeline(converter, source.numbers, code_reader(source))
    return lambda number, codes: (converter, timeline.look(number))


def stored_looks(converter: Converter, shots: ShotFile, source: Source, numbers: range, note: Note) -> Looks:
    shift, base = shot_file_shift(shots, source), converter.settings
    shots.check(base)
    for shot in shots.shots_within(range(numbers[0] + shift, numbers[-1] + shift + 1)):
        shots.settings(shot.frames.start, base)  # a trim that does not fit is refused before any work
    timeline = Timeline(converter, source.numbers, code_reader(source), [cut - shift for cut in shots.cuts])

    def look_of(number: int, codes: Tensor) -> tuple[Converter, Look]:
        if not shots.shows(number + shift, codes):
            raise InputError(
                f"frame {number} is not the picture that {shots.path} was made from; "
                "if it should be, run `nitlift analyse` with --update"
            )
        if reason := shots.lacks_look(number + shift, base.quality):
            note(f"{reason}, so the missing looks were found now; `nitlift analyse --update` stores them")
        look = timeline.look(number) if reason else shots.look(number + shift, converter)
        return converter.with_settings(shots.settings(number + shift, base)), look

    return look_of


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


def check_levels_are_sdr(source: Source) -> None:
    """A float file needs no tag to be HDR, so the values of its first frame have to tell."""
    frame = next(source.read(source.numbers[:1]))
    codes = _sdr_codes(source, frame, repair(frame.signal)[0])
    share = float((codes.amax(0) >= MAX_CODE).float().mean())
    if share > _MAX_SHARE_FAR_ABOVE_WHITE:
        raise InputError(
            f"{file_of(source, frame.number)} is already HDR: {share:.0%} of it is over five times white; "
            "to convert it anyway, name its space with --input-space"
        )
