"""OpenColorIO processors on tensors, and the spaces of the active config."""

import codecs
import math
import os
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

import numpy as np
import PyOpenColorIO as ocio
import torch
from torch import Tensor

from nitlift.colour.cube import tidy_cube
from nitlift.colour.hdr import HDR_SPACES, LINEAR_UNIT_NITS, HdrSpace
from nitlift.colour.primaries import ACES_AP0, BT709, BT2020, Matrix, between, to_xyz, transform
from nitlift.colour.sdr import SDR_SPACES, SdrSpace
from nitlift.errors import InputError

STUDIO_CONFIG = "studio-config-v2.2.0_aces-v1.3_ocio-v2.4"
ACES_SDR_VIEW = ("Rec.1886 Rec.709 - Display", "ACES 1.0 - SDR Video")
ACES_HDR_VIEW = ("Rec.2100-PQ - Display", "ACES 1.1 - HDR Video (1000 nits & Rec.2020 lim)")
ACES2_CONFIG = "studio-config-v4.0.0_aces-v2.0_ocio-v2.5"
ACES2_SDR_VIEW = ("Rec.1886 Rec.709 - Display", "ACES 2.0 - SDR 100 nits (Rec.709)")
ACES2_HDR_VIEW = ("Rec.2100-PQ - Display", "ACES 2.0 - HDR 1000 nits (Rec.2020)")

INTERCHANGE_MATRICES = {
    ocio.ROLE_INTERCHANGE_DISPLAY: to_xyz(BT2020),
    ocio.ROLE_INTERCHANGE_SCENE: between(BT2020, ACES_AP0),
}
"""From linear BT.2020 to each role by which a config says what its colours are."""
FAULTS = (ocio.Exception, ocio.ExceptionMissingFile)

_MAX_REASON_CHARACTERS = 120

Operation = Callable[[Tensor], Tensor]


def on_tensors(processor: ocio.Processor) -> Operation:
    cpu = processor.getOptimizedCPUProcessor(ocio.OPTIMIZATION_LOSSLESS)  # the default approximates powers

    def run(picture: Tensor) -> Tensor:
        if hasattr(picture, "through_ocio"):  # a GPU kernel is being derived, and takes in the processor's shader
            return cast(Tensor, picture.through_ocio(processor))
        pixels = np.array(picture.detach().movedim(-3, -1).cpu().numpy(), np.float32, order="C")
        pieces = np.array_split(pixels.reshape(-1, 3), min(torch.get_num_threads(), pixels.size // 3))
        with ThreadPoolExecutor(len(pieces)) as pool:
            list(pool.map(cpu.applyRGB, pieces))
        return torch.from_numpy(pixels).movedim(-1, -3).contiguous().to(picture.device)

    return run


@cache
def between_aces_views(
    source: tuple[str, str] | None, target: tuple[str, str], config: str = STUDIO_CONFIG
) -> Operation:
    """From one (display, view)'s codes back to ACES, or from ACES2065-1 itself, and out through another."""
    steps = [ocio.DisplayViewTransform("ACES2065-1", *target)]
    if source:
        steps.insert(0, ocio.DisplayViewTransform("ACES2065-1", *source, direction=ocio.TRANSFORM_DIR_INVERSE))
    return on_tensors(ocio.Config.CreateFromBuiltinConfig(config).getProcessor(ocio.GroupTransform(steps)))


def lut_file(path: Path) -> Operation:
    """OCIO expands $ and % in a file's name, and caches by name, so it is given a copy under a new one."""
    suffixes = sorted({f".{extension}" for _, extension in ocio.FileTransform.getFormats()})
    if (suffix := path.suffix.lower()) not in suffixes:
        raise InputError(f"{path} is not a LUT: use {', '.join(suffixes)}")
    try:
        data = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    except OSError as error:
        raise InputError(f"cannot read the LUT {path}: {error.strerror}") from error
    with TemporaryDirectory(prefix="nitlift-") as folder:
        copy = Path(folder, f"lut{suffix}")
        try:
            copy.write_bytes(tidy_cube(data).encode() if suffix == ".cube" else data)
            lut = ocio.FileTransform(str(copy), interpolation=ocio.INTERP_BEST)
            return on_tensors(ocio.Config.CreateRaw().getProcessor(lut))
        except (InputError, *FAULTS) as error:
            reason = _lut_fault(str(error).replace(str(copy), path.name))
            raise InputError(f"cannot read the LUT {path}: {reason}") from error
        except UnicodeDecodeError as error:  # from the binding, when OCIO's message quotes the file
            raise InputError(f"cannot read the LUT {path}: it is damaged, or is not UTF-8 text") from error
        finally:
            ocio.ClearAllCaches()


def _lut_fault(message: str) -> str:
    """OCIO quotes every parser of the suffix. The one that read furthest is the file's own."""

    def line_reached(reason: str) -> float:
        return int(match[1]) if (match := re.search(r"At line \((\d+)\)", reason)) else math.inf

    reason = max(re.split(r"    '[^']*' failed with: ", message)[1:] or [message], key=line_reached)
    words = re.sub(r"^Error parsing .*? file( \(.*?\))?\. ", "", reason).split()
    return "".join(filter(str.isprintable, " ".join(words)))[:_MAX_REASON_CHARACTERS]


def active_source() -> str:
    return os.environ.get("OCIO") or f"ocio://{STUDIO_CONFIG}"


def load_config(source: str) -> ocio.Config:
    """A config that is shared, and so must not be edited. It is read again when its file changes."""
    path = Path(source)
    return _load_config(source, (path.resolve(), path.stat().st_mtime_ns) if path.is_file() else None)


@lru_cache(maxsize=4)
def _load_config(source: str, stamp: object) -> ocio.Config:
    try:
        return ocio.Config.CreateFromFile(source)
    except FAULTS as error:
        raise InputError(f"the OCIO config {source}: {error}") from error


def sdr_space(name: str) -> SdrSpace:
    """One of our input spaces or, failing that, a space of the active config whose white is 1."""
    if name.lower() in SDR_SPACES:
        return SDR_SPACES[name.lower()]
    if name.lower() in ("pq", "hlg", "p3-pq"):
        raise InputError(f"the input space {name} is already HDR")
    return config_sdr_space(name)


def config_sdr_space(name: str) -> SdrSpace:
    to_interchange, from_bt2020 = _config_space(name, list(SDR_SPACES), reading=True, is_sdr=True)
    matrix = between(BT2020, BT709) @ np.linalg.inv(from_bt2020)
    return SdrSpace(lambda signal: transform(matrix, to_interchange(signal)))


def hdr_space(name: str, *, reading: bool = False) -> HdrSpace:
    """One of our HDR spaces or, failing that, a space of the active config, where linear 1 is 100 nits."""
    if name.lower() in HDR_SPACES:
        return HDR_SPACES[name.lower()]
    if reading and name.lower() in SDR_SPACES:
        raise InputError(f"the input space {name} is SDR; use {', '.join(HDR_SPACES)} or an OCIO space")
    return config_hdr_space(name, reading=reading)


def config_hdr_space(name: str, *, reading: bool) -> HdrSpace:
    # The other direction is built only if it is used, as inverting a LUT is slow and can fail.
    way = cache(partial(_config_space, name, list(HDR_SPACES)))
    from_nits = way(reading=reading)[1] / LINEAR_UNIT_NITS
    return HdrSpace(
        name,
        None,
        None,
        lambda nits: way(reading=False)[0](transform(from_nits, nits)),
        lambda signal: transform(np.linalg.inv(from_nits), way(reading=True)[0](signal)),
    )


def _config_space(name: str, our_names: list[str], *, reading: bool, is_sdr: bool = False) -> tuple[Operation, Matrix]:
    """The way between a space and its interchange role, and the matrix from BT.2020 to that role.

    Scene spaces are met at ACES2065-1 and display spaces at XYZ, so no view transform changes the levels.
    """
    source = active_source()
    config = load_config(source)
    try:
        space = config.getColorSpace(name)
        if space is None or space.isData():
            raise InputError(f"no colour space {name!r}: use {', '.join(our_names)} or a space of {source}")
        if is_sdr and space.getEncoding() == "hdr-video":
            raise InputError(f"the input space {name} is already HDR")
        is_display = space.getReferenceSpaceType() == ocio.REFERENCE_SPACE_DISPLAY
        role = ocio.ROLE_INTERCHANGE_DISPLAY if is_display else ocio.ROLE_INTERCHANGE_SCENE
        if not config.hasRole(role):
            raise InputError(f"the OCIO config {source} needs the role {role} for {name!r} to be used")
        return on_tensors(config.getProcessor(*((name, role) if reading else (role, name)))), INTERCHANGE_MATRICES[role]
    except FAULTS as error:
        raise InputError(f"the OCIO config {source}: {error}") from error
