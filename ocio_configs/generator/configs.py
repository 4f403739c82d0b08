"""The two configs that nitlift ships."""

from functools import partial
from pathlib import Path

import PyOpenColorIO as ocio

from nitlift.colour.ocio import STUDIO_CONFIG
from nitlift.colour.primaries import ACES_AP0, BT709, between
from nitlift.ocio_configs import CONFIG_FILES, LUT_FOLDER
from nitlift.ocio_configs.generator.added_spaces import SDR, add_spaces
from nitlift.ocio_configs.generator.merge import config_files
from nitlift.ocio_configs.generator.steps import builtin, matrix

_XYZ = "CIE-XYZ-D65"


def generate() -> dict[Path, str]:
    """The text of both configs and of their LUTs, by relative path."""
    files: dict[Path, str] = {}
    for kind, config in (("standalone", standalone_base()), ("aces", _aces_base())):
        config.addSearchPath(LUT_FOLDER)
        luts = add_spaces(config)
        config.validate()
        files |= config_files(Path(CONFIG_FILES[kind].name), config.serialize(), luts)
    return files


def standalone_base() -> ocio.Config:
    config = ocio.Config()
    config.setVersion(2, 0)
    config.setName("nitlift")
    config.setDescription("SDR and HDR display spaces, with nitlift's closed-form conversions between them")
    space = partial(ocio.ColorSpace, categories=["file-io"])
    scene = {
        "ACES2065-1": ("scene-linear", None),
        "ACEScg": ("scene-linear", builtin("ACEScg_to_ACES2065-1")),
        "ACEScct": ("log", builtin("ACEScct_to_ACES2065-1")),
        "Linear Rec.709": ("scene-linear", matrix(between(BT709, ACES_AP0))),
    }
    for name, (encoding, to_reference) in scene.items():
        config.addColorSpace(space(name=name, encoding=encoding, toReference=to_reference))
    config.addColorSpace(space(name="Raw", encoding="data", isData=True))
    config.addColorSpace(space(ocio.REFERENCE_SPACE_DISPLAY, name=_XYZ, encoding="display-linear"))
    to_xyz = builtin("UTILITY - ACES-AP0_to_CIE-XYZ-D65_BFD")
    config.addViewTransform(ocio.ViewTransform(name="Un-tone-mapped", fromReference=to_xyz))
    roles = {
        ocio.ROLE_INTERCHANGE_SCENE: "ACES2065-1",
        ocio.ROLE_INTERCHANGE_DISPLAY: _XYZ,
        ocio.ROLE_SCENE_LINEAR: "ACEScg",
        ocio.ROLE_DATA: "Raw",
        **dict.fromkeys((ocio.ROLE_COLOR_TIMING, ocio.ROLE_COMPOSITING_LOG, ocio.ROLE_MATTE_PAINT), "ACEScct"),
        **dict.fromkeys((ocio.ROLE_DEFAULT, ocio.ROLE_COLOR_PICKING, ocio.ROLE_TEXTURE_PAINT), SDR),
    }
    for role, name in roles.items():
        config.setRole(role, name)
    return config


def _aces_base() -> ocio.Config:
    config = ocio.Config.CreateFromBuiltinConfig(STUDIO_CONFIG)
    config.setName(f"nitlift-{STUDIO_CONFIG}")
    credit = "Copyright Contributors to the OpenColorIO Project, BSD-3-Clause. The nitlift spaces are added to it."
    config.setDescription(f"{config.getDescription()}\n\n{credit}")
    return config
