"""What OUT means: the files of each shot, and the config that makes OCIO looks of them."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

import PyOpenColorIO as ocio

from nitlift.errors import InputError
from nitlift.media.frame import Note
from nitlift.ocio_configs import LUT_FOLDER
from nitlift.ocio_configs.bake.check import Accuracy
from nitlift.ocio_configs.generator.added_spaces import LINEAR, PQ, SDR, add_spaces
from nitlift.ocio_configs.generator.configs import standalone_base
from nitlift.ocio_configs.generator.merge import config_files, edited_copy

CONFIG_SUFFIX = ".ocio"


@dataclass(frozen=True)
class BakedShot:
    frames: range
    file: Path
    inverse: Path | None
    look: str | None = None
    """Its name in the config."""
    check: Accuracy | None = None

    @property
    def paths(self) -> list[Path]:
        return [self.file, self.inverse] if self.inverse else [self.file]


def name_files(output: Path, shots: list[range], *, inverse: bool) -> list[BakedShot]:
    is_config = output.suffix.lower() == CONFIG_SUFFIX
    # OCIO expands $ and % in a file's name, and splits a list of looks at commas, colons and bars.
    first = output.parent / LUT_FOLDER / (re.sub(r"\W+", "_", output.stem) + ".clf") if is_config else output
    baked = []
    for number, frames in enumerate(shots, 1):
        file = first.with_stem(f"{first.stem}_{number:03}") if len(shots) > 1 else first
        back = file.with_stem(f"{file.stem}_inverse") if inverse else None
        baked.append(BakedShot(frames, file, back, file.stem if is_config else None))
    return baked


def config_with_looks(output: Path, shots: list[BakedShot], note: Note) -> dict[Path, str]:
    """A copy of `$OCIO` or else of our own config, with a look for each shot, which turns SDR light into HDR light."""

    def through(lut: Path, takes: str, gives: str) -> ocio.GroupTransform:
        file = ocio.FileTransform(lut.name, interpolation=ocio.INTERP_TETRAHEDRAL)
        before, after = ocio.ColorSpaceTransform(LINEAR, takes), ocio.ColorSpaceTransform(gives, LINEAR)
        return ocio.GroupTransform([before, file, after])

    def edit(config: ocio.Config) -> dict[str, str]:
        luts = {} if config.getColorSpace(LINEAR) else add_spaces(config)
        for shot in shots:
            if config.getLook(shot.look):
                raise InputError(f"it already has a look named {shot.look}; choose another name for OUT")
            back = through(shot.inverse, PQ, SDR) if shot.inverse else None
            description = f"SDR to HDR by nitlift, for frames {shot.frames[0]}-{shot.frames[-1]}"
            config.addLook(ocio.Look(shot.look, LINEAR, through(shot.file, SDR, PQ), back, description))
        return luts

    if source := os.environ.get("OCIO"):
        return edited_copy(source, output, edit, note)
    config = standalone_base()
    config.addSearchPath(LUT_FOLDER)
    luts = edit(config)
    config.validate()
    return config_files(output, config.serialize(), luts)
