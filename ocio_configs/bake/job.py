"""`bake_files`: from a source to its LUTs."""

import json
import os
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from nitlift.colour.hdr import HdrSpace
from nitlift.colour.ocio import hdr_space, sdr_space
from nitlift.colour.sdr import REC709, SdrSpace
from nitlift.errors import InputError
from nitlift.files import check_destinations
from nitlift.media.frame import Note
from nitlift.media.frame_source import Source
from nitlift.models.origins import origin_files
from nitlift.ocio_configs.bake.baker import Baker, is_linear
from nitlift.ocio_configs.bake.destinations import CONFIG_SUFFIX, BakedShot, config_with_looks, name_files
from nitlift.ocio_configs.bake.formats import LUT_SUFFIXES
from nitlift.ocio_configs.bake.shots_to_bake import found_shots, stored_shots
from nitlift.ocio_configs.generator.merge import config_paths
from nitlift.ocio_configs.text_files import check_texts, write_texts
from nitlift.pipeline.converter import Converter
from nitlift.pipeline.settings import Settings
from nitlift.pipeline.shots import read_shot_file
from nitlift.render.sources.inputs import open_inputs
from nitlift.render.sources.job_origin import with_origin
from nitlift.render.sources.source_codes import check_levels_are_sdr

LIST_FORMAT_VERSION = 1
_SIZES = range(2, 130)


@dataclass
class Baked:
    input_space: str = "rec709"
    """What the LUTs take: "rec709", or "source" for the source's own R'G'B' where that is something else."""
    output_space: str = "pq"
    shots: list[BakedShot] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def note(self, line: str) -> None:
        self.notes += [line] * (line not in self.notes)

    def listing(self, folder: Path | None = None) -> str:
        """As JSON, with paths that are relative to `folder`, or else absolute."""

        def name(path: Path | None) -> str | None:
            if path is None:
                return None
            return path.relative_to(folder).as_posix() if folder else str(path.absolute())

        shots = [
            {"first": s.frames[0], "last": s.frames[-1], "file": name(s.file), "inverse": name(s.inverse)}
            | {"look": s.look, "check": s.check and asdict(s.check)}
            for s in self.shots
        ]
        spaces = {"input_space": self.input_space, "output_space": self.output_space}
        return json.dumps(
            {"format": "nitlift-luts", "version": LIST_FORMAT_VERSION, **spaces, "shots": shots}, indent=2
        )


def bake_files(
    source: str | Path,
    output: str | Path,
    *,
    frames: str | range | None = None,
    shots: str | Path | None = None,
    one_shot: bool = False,
    input_space: str | None = None,
    lut_input: str = "source",
    output_space: str | None = None,
    size: int = 65,
    inverse: bool = False,
    check: int | None = None,
    overwrite: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
    **options: Any,
) -> Baked:
    """Bake a still, clip or sequence, as `nitlift bake` does. The other keywords are those of `nitlift.Settings`."""
    settings, output, result = Settings(**options), Path(output), Baked()
    is_config = output.suffix.lower() == CONFIG_SUFFIX
    hdr = _output_space(output, output_space)
    settings = settings.within_reach(hdr.transfer, result.note)
    if size not in _SIZES or (check or 0) < 0:
        raise InputError(f"--size must be from {_SIZES[0]} to {_SIZES[-1]}, and --check 0 or more")
    inputs = open_inputs(source, frames, sdr_space(input_space) if input_space else None, result.note)
    clip, *others = inputs.sources
    if others:
        raise InputError(f"{source} holds separate stills; bake one at a time")
    numbers = inputs.numbers(clip)
    read = [*clip.files(), *config_paths(os.environ.get("OCIO")), *([Path(shots)] if shots else [])]
    lists = [output.with_name(f"{output.name}.json")] * (len(clip.numbers) > 1)
    check_destinations(lists, read, overwrite)
    if input_space is None:
        check_levels_are_sdr(clip)
    own_space = _own_space(clip, numbers, result.note) if lut_input == "source" and not is_config else None
    result.input_space, result.output_space = "source" if own_space else "rec709", hdr.name

    def passed(number: int) -> None:
        """The frames are passed twice, to analyse and to check. The second pass counts on from the first."""
        progress(number + 1 - numbers.start, 2 * len(numbers))

    shot_file = read_shot_file(Path(shots)) if shots else None
    settings = with_origin(settings, [clip], shot_file, result.note)
    read += origin_files(settings.origin)
    if shot_file:
        found = stored_shots(settings, clip, numbers, shot_file, passed, result.note)
    else:
        found = found_shots(settings, clip, numbers, (numbers.start, numbers.stop) if one_shot else None, passed)
    named = name_files(output, [shot.frames for shot in found], inverse=inverse)
    closing = config_with_looks(output, named, result.note) if is_config else {}
    check_destinations([path for shot in named for path in shot.paths], read, overwrite)
    check_texts(closing, read, overwrite=overwrite)

    draft = Converter(replace(settings, quality="draft", deband=False))
    baker = Baker(clip, Path(source).name, Converter(settings), draft, own_space, hdr, size, check, result.note)
    for shot, files in zip(found, named, strict=True):
        baked, texts = baker.bake(shot, files, lambda number: passed(len(numbers) + number))
        write_texts(texts, read, overwrite=overwrite)
        result.shots.append(baked)
    write_texts(closing | dict.fromkeys(lists, result.listing(output.parent) + "\n"), read, overwrite=overwrite)
    return result


def _output_space(output: Path, name: str | None) -> HdrSpace:
    if output.suffix.lower() not in (suffixes := (*LUT_SUFFIXES, CONFIG_SUFFIX)):
        raise InputError(f"cannot bake to {output}: use {', '.join(suffixes)}")
    if name and output.suffix.lower() == CONFIG_SUFFIX:
        raise InputError("an OCIO look takes no --output-space: the config converts to any of its spaces")
    space = hdr_space(name or "pq")
    if is_linear(space.encode, 50.0):
        raise InputError(f"{space.name} is linear, which a LUT holds badly; bake to pq, or to an OCIO look")
    return space


def _own_space(source: Source, numbers: range, note: Note) -> SdrSpace | None:
    space = source.frame(numbers[0]).readings.sdr
    if space and is_linear(space.to_linear, 0.4):
        note("the source is linear, which a LUT takes badly, so this one takes BT.709 codes")
        return None
    return None if space == REC709 else space
