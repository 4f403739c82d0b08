"""What IN means: a still, a clip, a sequence or a folder."""

from dataclasses import dataclass
from pathlib import Path

from nitlift.errors import InputError
from nitlift.media import stills
from nitlift.media.clips import ClipSource
from nitlift.media.frame import Note, Source, Space
from nitlift.render.frame_range import format_frames, parse_frames


@dataclass(frozen=True)
class Inputs:
    path: Path
    sources: list[Source]
    wanted: range | None

    def numbers(self, source: Source) -> range:
        """The frames of one source that are asked for."""
        wanted = self.wanted
        if wanted is None:
            return source.numbers
        if not wanted or wanted.step < 1:
            raise InputError(f"frames must be a rising range that is not empty, not {wanted}")
        if wanted[0] not in source.numbers or wanted[-1] not in source.numbers:
            raise InputError(f"{self.path} has frames {format_frames(source.numbers)}, not {format_frames(wanted)}")
        return wanted


def open_inputs(source: str | Path, frames: str | range | None, space: Space | None, note: Note) -> Inputs:
    wanted = parse_frames(frames) if isinstance(frames, str) else frames
    sources = open_sources(Path(source), note, space, wanted)
    if wanted is not None and len(sources) > 1:
        raise InputError(f"--frames is for a clip or a sequence, and {source} holds separate stills")
    return Inputs(Path(source), sources, wanted)


def open_sources(path: Path, note: Note, space: Space | None = None, wanted: range | None = None) -> list[Source]:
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


def file_of(source: Source, number: int) -> Path:
    return source.path(number) if isinstance(source, stills.StillSource) else source.paths[0]
