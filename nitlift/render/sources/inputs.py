"""What IN means: a still, a clip, a sequence or a folder."""

import os
from collections import deque
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from nitlift.colour.sdr import REC709
from nitlift.errors import InputError, exit_code_of
from nitlift.media import stills
from nitlift.media.clips import ClipSource
from nitlift.media.clips.decoding.index import ClipIndex
from nitlift.media.file_options import STANDARD_OUTPUT
from nitlift.media.frame import InputSpace, Note
from nitlift.media.frame_source import Source
from nitlift.media.pattern import Pattern
from nitlift.pipeline.shots import ShotFile, read_shot_file
from nitlift.render.frame_range import format_frames, parse_frame_list
from nitlift.render.sources.matte import Matte

_FILM_SUFFIXES = (".dpx", ".exr")
_OTHER_MEDIA_SUFFIXES = (
    *(".avif", ".psd", ".cin", ".hdr", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf"),
    *(".mov", ".mp4", ".m4v", ".mkv", ".webm", ".mxf", ".avi", ".mts"),
)
_MAX_NAMED = 5


@dataclass(frozen=True)
class Inputs:
    path: Path
    sources: list[Source]
    wanted: list[range] | None
    failures: list[str] = field(default_factory=list)
    """Why each picture, clip or subfolder in a folder is not among its sources."""
    matte: Matte | None = None
    shots: ShotFile | None = None

    @property
    def all_sources(self) -> list[Source]:
        return [*self.sources, *([self.matte.source] if self.matte else [])]

    def runs(self, source: Source) -> list[range]:
        """The frames of one source that are asked for."""
        for run in self.wanted or ():
            if run[0] not in source.numbers or run[-1] not in source.numbers:
                raise InputError(f"{self.path} has frames {format_frames(source.numbers)}, not {format_frames(run)}")
        return self.wanted or [source.numbers]

    def numbers(self, source: Source) -> range:
        """The same, for work that takes one range."""
        first, *others = self.runs(source)
        if others:
            raise InputError("--frames must be one range here")
        return first


def open_inputs(
    source: str | Path,
    frames: str | range | None,
    space: InputSpace | None,
    note: Note,
    index: ClipIndex | None = None,
    *,
    prefer_hdr: bool = False,
) -> Inputs:
    """`index` is the source's own, if it is a clip that was opened before."""
    if isinstance(frames, range) and (not frames or frames.step < 1):
        raise InputError(f"frames must be a rising range that is not empty, not {frames}")
    wanted = parse_frame_list(frames) if isinstance(frames, str) else None if frames is None else [frames]
    span = range(wanted[0][0], wanted[-1][-1] + 1) if wanted else None
    opened = partial(open_sources, prefer_hdr=prefer_hdr)
    sources = [ClipSource(Path(source), note, space, index)] if index else opened(Path(source), note, space, span)
    if left := [folder.name for folder in _subfolders(Path(source))]:
        note(f"passed over the subfolders of {source}: {_some_of(left)}")
    if wanted and len(sources) > 1:
        raise InputError(f"--frames is for a clip or a sequence, and {source} holds separate stills")
    return Inputs(Path(source), list(sources), wanted)


def open_job_inputs(
    source: str | Path,
    output: str | Path,
    frames: str | range | None,
    space: InputSpace | None,
    note: Note,
    index: ClipIndex | None = None,
    *,
    matte: str | Path | None,
    shots: str | Path | None,
    prefer_hdr: bool = False,
) -> Inputs:
    """From a folder to a folder, its subfolders are sources too, unless an option is for one source."""
    top = Path(source)
    if shots or frames is not None or not (top.is_dir() and names_a_folder(os.fspath(output))):
        inputs = open_inputs(source, frames, space, note, index, prefer_hdr=prefer_hdr)
        inputs = replace(inputs, failures=passed_over(top, note))
    else:
        inputs = _open_tree(top, Path(output), space, note, prefer_hdr)
    # A matte's values are data, so its tags are ignored.
    held = Matte(Path(matte), open_sources(Path(matte), note, REC709)) if matte else None
    shot_file = read_shot_file(Path(shots)) if shots else None
    if shots and len(inputs.sources) > 1:
        raise InputError(f"--shots is for one still, clip or sequence, and {source} holds separate stills")
    return replace(inputs, matte=held, shots=shot_file)


def _open_tree(top: Path, output: Path, space: InputSpace | None, note: Note, prefer_hdr: bool) -> Inputs:
    sources, unread, faults, waiting = [], [], [], deque([top])
    seen = {top.resolve(), output.resolve()}  # so that OUT is left out, and links lead nowhere twice
    while waiting:
        folder = waiting.popleft()
        try:
            for inner in _subfolders(folder):
                waiting += [inner] * (inner.resolve() not in seen)
                seen.add(inner.resolve())
            unread += passed_over(folder, note)
            sources += open_sources(folder, note, space, prefer_hdr=prefer_hdr) if stills.folder_stills(folder) else []
        except InputError as error:
            if exit_code_of(error) != InputError.exit_code:
                raise
            faults.append(str(error))
    if not sources:
        raise InputError("; ".join(faults) or _no_stills(top))
    return Inputs(top, sources, None, faults + unread)


def names_a_folder(out: str) -> bool:
    return out != STANDARD_OUTPUT and (Path(out).is_dir() or out.endswith(("/", "\\")) or not Path(out).suffix)


def open_sources(
    path: Path, note: Note, space: InputSpace | None = None, wanted: range | None = None, *, prefer_hdr: bool = False
) -> list[Source]:
    """One source; or for a folder of unrelated stills, one for each. `prefer_hdr` is that of `StillSource`."""
    if path.is_dir():
        files = stills.folder_stills(path)
        if not files:
            raise InputError(_no_stills(path))
        pattern = stills.pattern_of(files)
        if pattern and wanted is None and _are_photos_with_gaps(pattern, files):
            note(f"{pattern} has gaps in its numbers, so its stills are converted apart")
            pattern = None
        if pattern is None:
            return [stills.StillSource.single(file, note, space, prefer_hdr=prefer_hdr) for file in files]
    else:
        pattern = None if path.exists() else Pattern.parse(path)
    if pattern:
        return [stills.StillSource.sequence(pattern, note, space, wanted, prefer_hdr=prefer_hdr)]
    if path.suffix.lower() in stills.READ_SUFFIXES:
        return [stills.StillSource.single(path, note, space, prefer_hdr=prefer_hdr)]
    return [ClipSource(path, note, space)]


def _are_photos_with_gaps(pattern: Pattern, files: list[Path]) -> bool:
    """In a film format, a gap is a lost frame."""
    numbers = [pattern.number(file.name) or 0 for file in files]
    return files[0].suffix.lower() not in _FILM_SUFFIXES and max(numbers) - min(numbers) >= len(numbers)


def _no_stills(folder: Path) -> str:
    return f"{folder} holds no stills ({', '.join(stills.READ_SUFFIXES)})"


def _visible(folder: Path) -> list[Path]:
    """Nothing, if it is no folder."""
    try:
        return sorted(path for path in folder.iterdir() if not path.name.startswith(".")) if folder.is_dir() else []
    except OSError as error:
        raise InputError(f"cannot list {folder}: {error.strerror}") from error


def _subfolders(folder: Path) -> list[Path]:
    return list(filter(Path.is_dir, _visible(folder)))


def passed_over(folder: Path, note: Note) -> list[str]:
    """Why each picture or clip in a folder is not among its sources. Files of other kinds are only noted."""
    others = [file for file in _visible(folder) if file.suffix.lower() not in stills.READ_SUFFIXES and file.is_file()]
    media = [file for file in others if file.suffix.lower() in _OTHER_MEDIA_SUFFIXES]
    if rest := [file.name for file in others if file.suffix.lower() not in _OTHER_MEDIA_SUFFIXES]:
        note(f"passed over what is no picture in {folder}: {_some_of(rest)}")
    return [f"{file} is not a still that nitlift reads" for file in media]


def _some_of(names: list[str]) -> str:
    return ", ".join(names[:_MAX_NAMED]) + ", and more" * (len(names) > _MAX_NAMED)
