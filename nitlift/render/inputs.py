"""What IN means: a still, a clip, a sequence or a folder."""

from pathlib import Path

from torch import Tensor

from nitlift.colour.sdr import MAX_CODE, SdrSpace
from nitlift.errors import InputError
from nitlift.media import stills
from nitlift.media.clips import ClipSource
from nitlift.media.frame import Frame, Note, Source
from nitlift.pipeline.repair import repair
from nitlift.render.frame_range import format_frames

_MAX_SHARE_FAR_ABOVE_WHITE = 0.01


def open_sources(path: Path, note: Note, space: SdrSpace | None = None, wanted: range | None = None) -> list[Source]:
    """One source; or for a folder of unrelated stills, one for each."""
    if path.is_dir():
        files = stills.folder_stills(path)
        if not files:
            raise InputError(f"{path} holds no stills ({', '.join(stills.READ_SUFFIXES)})")
        pattern = stills.pattern_of(files)
        if pattern is None:
            return [stills.StillSource.single(file, note, space) for file in files]
    else:
        pattern = None if path.exists() else stills.Pattern.parse(path)
    if pattern:
        return [stills.StillSource.sequence(pattern, note, space, wanted)]
    if path.suffix.lower() in stills.READ_SUFFIXES:
        return [stills.StillSource.single(path, note, space)]
    return [ClipSource(path, note, space)]


def select_frames(name: Path, source: Source, wanted: range | None) -> range:
    if wanted is None:
        return source.numbers
    if not wanted or wanted.step < 1:
        raise InputError(f"frames must be a rising range that is not empty, not {wanted}")
    if wanted[0] not in source.numbers or wanted[-1] not in source.numbers:
        raise InputError(f"{name} has frames {format_frames(source.numbers)}, not {format_frames(wanted)}")
    return wanted


def file_of(source: Source, number: int) -> Path:
    return source.path(number) if isinstance(source, stills.StillSource) else source.paths[0]


def sdr_codes(source: Source, frame: Frame, signal: Tensor) -> tuple[Tensor, int]:
    """One of a frame's views as SDR codes, and how many of its pixels had to be repaired."""
    if frame.space is None:
        raise InputError(
            f"{file_of(source, frame.number)} is already HDR, by its tags; "
            "if they are wrong, name its real space with --input-space"
        )
    repaired, count = repair(signal)
    return frame.space.to_codes(repaired), count


def check_levels_are_sdr(source: Source, frame: Frame) -> None:
    """A float file needs no tag to be HDR, so its values have to tell."""
    codes, _ = sdr_codes(source, frame, frame.signal)
    share = float((codes.amax(0) >= MAX_CODE).float().mean())
    if share > _MAX_SHARE_FAR_ABOVE_WHITE:
        raise InputError(
            f"{file_of(source, frame.number)} is already HDR: {share:.0%} of it is over five times white; "
            "to convert it anyway, name its space with --input-space"
        )
