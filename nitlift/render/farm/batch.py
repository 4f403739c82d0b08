"""What IN and OUT mean to `nitlift farm`: a folder, a list or one source, as jobs."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nitlift.errors import InputError
from nitlift.media import clips, stills
from nitlift.media.file_options import STANDARD_OUTPUT, FileOptions
from nitlift.media.frame import Note
from nitlift.media.pattern import Pattern
from nitlift.media.stills.read import PHOTO_SUFFIXES
from nitlift.media.stills.write import MASTER_SUFFIXES, write_suffixes
from nitlift.models.catalogue import EARLIER_LSNS, LSN
from nitlift.models.origins import origin_name
from nitlift.pipeline.settings import OPTIONS, Settings
from nitlift.render.farm.listing import LIST_SUFFIXES, read_list
from nitlift.render.farm.plan import DEFAULT_CHUNK_FRAMES, Job
from nitlift.tonemap.upconvert import UP_CONVERTERS

_CLIP_SUFFIXES = (
    *(".mov", ".mp4", ".m4v", ".mkv", ".webm", ".mxf", ".ts", ".m2ts", ".mts", ".mpg", ".mpeg", ".m2v", ".vob"),
    *(".avi", ".wmv", ".asf", ".flv", ".ogv", ".nut", ".dv", ".ivf", ".y4m", ".h264", ".hevc"),
)
_KEPT_CLIP_SUFFIXES = (".mov", ".mp4", ".mkv")  # MXF and transport streams hold less, so they must be asked for
_LAST_NUMBER = re.compile(r"(.*?)((?<=[._])-[0-9]{2,}|[0-9]{3,})([^0-9]*)", re.DOTALL)


def list_jobs(
    source: str,
    output: str,
    options: dict[str, Any],
    note: Note,
    file_format: str | None = None,
    chunk_frames: int = DEFAULT_CHUNK_FRAMES,
) -> list[Job]:
    """`options` are keywords of `convert_files`. A list's cells stand in for them."""
    if output == STANDARD_OUTPUT:
        raise InputError("a farm writes files, so OUT cannot be standard output")
    FileOptions.take(dict(options))
    path, out = Path(source).absolute(), Path(output).absolute()
    Settings(**{name: value for name, value in options.items() if name in OPTIONS})
    suffixes = (*write_suffixes(is_hdr=True), *clips.WRITE_SUFFIXES)
    suffix = f".{file_format.lower().lstrip('.')}" if file_format else None
    if suffix and suffix not in suffixes:
        raise InputError(f"--format must be one of {', '.join(suffixes)}, not {file_format}")
    options = _absolute(options, Path.cwd()) | {"rate": options.get("rate") and str(options["rate"])}
    is_file = out.suffix.lower() in suffixes and not out.is_dir() and not output.endswith(("/", "\\"))

    entries: list[tuple[Path, Path, dict[str, Any]]] = []
    if path.suffix.lower() in LIST_SUFFIXES and not path.is_dir():
        for row in read_list(path, note):
            name, named = path.parent / row.pop("source"), row.pop("output", "")
            entries += _entries(name, out / named, options | _absolute(row, path.parent), suffix, note)
    else:
        entries += _entries(path, out, options, suffix, note)
    if is_file and [target for _, target, _ in entries] != [out]:
        raise InputError(f"{source} is a batch, so the output must be a folder, not {output}")
    _check_apart([name for name, _, _ in entries], [target for _, target, _ in entries])
    config = os.environ.get("OCIO", "")
    config = str(Path(config).absolute()) if Path(config).is_file() else config
    return [Job(str(name), str(target), own, chunk_frames, config) for name, target, own in entries]


def _entries(
    source: Path, out: Path, options: dict[str, Any], suffix: str | None, note: Note
) -> list[tuple[Path, Path, dict[str, Any]]]:
    found = list(_sources_in(source, out, note)) if source.is_dir() else [source]
    if not found:
        raise InputError(f"{source} holds no clips or stills")
    if (
        out.suffix.lower() in (*stills.READ_SUFFIXES, *write_suffixes(is_hdr=True), *clips.WRITE_SUFFIXES)
        and not out.is_dir()
    ):
        return [(one, out, options) for one in found]
    root = source if source.is_dir() else source.parent
    return [(one, out / one.parent.relative_to(root) / _output_name(one, suffix), options) for one in found]


def _sources_in(folder: Path, out: Path, note: Note) -> Iterator[Path]:
    """The clips, sequences and lone stills at any depth, but for hidden files and the output folder."""
    found: list[Path] = []
    folders: list[Path] = []
    numbered: dict[tuple[str, str], tuple[str, int, int]] = {}  # one name, the fewest digits, and the count
    with os.scandir(folder) as listed:
        for entry in listed:
            name, suffix = entry.name, "." + entry.name.rpartition(".")[2].lower()
            if name.startswith("."):
                continue
            if entry.is_dir():
                folders.append(Path(entry))
            elif suffix not in (*_CLIP_SUFFIXES, *stills.READ_SUFFIXES):
                note(f"passed over the {suffix} files in {folder}")
            elif suffix not in (*_CLIP_SUFFIXES, *PHOTO_SUFFIXES) and (match := _LAST_NUMBER.fullmatch(name)):
                _, digits, count = numbered.get((match[1], match[3]), (name, len(match[2]), 0))
                numbered[match[1], match[3]] = name, min(digits, len(match[2])), count + 1
            else:
                found.append(Path(entry))
    for (prefix, suffix), (name, digits, count) in numbered.items():
        found.append(Path(str(Pattern(folder, prefix, digits, suffix))) if count > 1 else folder / name)
    yield from sorted(found)
    for inner in sorted(folders):
        if inner.resolve() != out.resolve() and not folder.resolve().is_relative_to(inner.resolve()):
            yield from _sources_in(inner, out, note)


def _output_name(source: Path, suffix: str | None) -> str:
    """Without a format, a source keeps its own if that can hold an HDR master."""
    own = source.suffix.lower()
    is_clip = own not in stills.READ_SUFFIXES
    keeps_own = own in (*_KEPT_CLIP_SUFFIXES, *MASTER_SUFFIXES)
    suffix = suffix or (own if keeps_own else ".mov" if is_clip else ".png")
    pattern = None if is_clip or source.exists() else Pattern.parse(source)
    if suffix not in clips.WRITE_SUFFIXES:
        return f"{source.stem}/{source.stem}.######{suffix}" if is_clip else source.stem + suffix
    if pattern:
        return ((pattern.prefix.rstrip("._- ") + pattern.suffix[: -len(own)]) or source.parent.name) + suffix
    return source.stem + suffix


def _absolute(options: dict[str, Any], folder: Path) -> dict[str, Any]:
    model = str(options.get("model", LSN)).lower()
    names = ["matte", "shots"] if model in (LSN, *EARLIER_LSNS, *UP_CONVERTERS) else ["matte", "shots", "model"]
    names += ["origin"] * (origin_name(options.get("origin", "")) is None)
    return options | {name: str(folder / options[name]) for name in names if options.get(name)}


def _check_apart(sources: list[Path], outputs: list[Path]) -> None:
    targets, read = Counter(path.resolve() for path in outputs), {path.resolve() for path in sources}
    for target, uses in targets.items():
        if uses > 1:
            raise InputError(f"two sources would both be written to {target}; give their outputs in a list")
        if target in read:
            raise InputError(f"{target} is also an input; choose another output")
