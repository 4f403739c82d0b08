"""Adding to a studio's config, and changing nothing else in it."""

import os
from collections.abc import Callable
from pathlib import Path

import PyOpenColorIO as ocio

from nitlift.colour.ocio import FAULTS, load_config
from nitlift.errors import InputError
from nitlift.media.frame import Note
from nitlift.ocio_configs import LUT_FOLDER
from nitlift.ocio_configs.generator.added_spaces import add_spaces
from nitlift.ocio_configs.generator.splice import splice
from nitlift.ocio_configs.text_files import write_texts

Edit = Callable[[ocio.Config], dict[str, str]]
"""Adds to a config, and returns the text of the LUTs that the additions read, by file name."""


def merge_config(source: str, output: Path, note: Note, *, overwrite: bool = False) -> None:
    """Write the config `source`, a file or an ocio:// name, with nitlift's spaces; and their LUTs beside it."""
    write_texts(edited_copy(source, output, add_spaces, note), config_paths(source), overwrite=overwrite)


def config_paths(source: str | None) -> list[Path]:
    return [Path(source)] if source and Path(source).is_file() else []


def edited_copy(source: str, output: Path, edit: Edit, note: Note) -> dict[Path, str]:
    """The files of a config at `output`, which is `source` after an edit."""
    if output.suffix.lower() != ".ocio":
        raise InputError(f"a config's name must end in .ocio, and {output} does not")
    original = load_config(source)
    try:
        if original.getMajorVersion() < 2:
            raise InputError("it is an OCIO 1 config, which cannot hold our transforms")
        if Path(source).suffix.lower() == ".ocioz":
            raise InputError("it is an archive; unpack it with ocioarchive --extract")
        is_file = Path(source).is_file()
        text = Path(source).read_bytes().decode("utf-8-sig") if is_file else original.serialize()
        config = ocio.Config.CreateFromStream(text)
        before = config.serialize()
        if is_file:
            _keep_search_paths(config, Path(source).absolute().parent, output.absolute().parent, note)
        if LUT_FOLDER not in config.getSearchPaths():
            config.addSearchPath(LUT_FOLDER)
        luts = edit(config)
        config.validate()
        edited = splice(text, before, config.serialize())
        if _as_ocio_writes_it(edited) != _as_ocio_writes_it(config.serialize()):
            raise InputError("its YAML is in an unusual layout; write it anew with ociocheck --oconfig")
    except (InputError, UnicodeDecodeError, *FAULTS) as error:
        raise InputError(f"cannot add to the OCIO config {source}: {error}") from error
    return config_files(output, edited, luts)


def config_files(path: Path, text: str, luts: dict[str, str]) -> dict[Path, str]:
    return {path: text} | {path.parent / LUT_FOLDER / name: lut for name, lut in luts.items()}


def _as_ocio_writes_it(text: str) -> str | None:
    try:
        return str(ocio.Config.CreateFromStream(text).serialize())
    except FAULTS:
        return None


def _keep_search_paths(config: ocio.Config, old_folder: Path, new_folder: Path, note: Note) -> None:
    """Search paths are relative to the config, and without any, its own folder is searched."""
    paths, is_moved = list(config.getSearchPaths()) or ["."], old_folder.resolve() != new_folder.resolve()
    way_back = Path(os.path.relpath(old_folder.resolve(), new_folder.resolve()))
    config.clearSearchPaths()
    for path in paths:
        if is_moved and path.startswith(("$", "%")):
            note(f"the search path {path} is kept; if it is relative, it now starts from {new_folder}")
        elif is_moved and not Path(path).is_absolute():
            note(f"relative search paths now lead back to {old_folder}")
            path = (way_back / path).as_posix()
        config.addSearchPath(path)
