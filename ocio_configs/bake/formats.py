"""A table as the text of a LUT file."""

from collections.abc import Callable
from urllib.parse import quote

import PyOpenColorIO as ocio
import torch
from torch import Tensor

from nitlift.ocio_configs.bake.table import Table

_SHAPER_POINTS = 16 * 255 + 1  # FFmpeg takes the point below, and does not interpolate


def lut_text(suffix: str, table: Table, title: str) -> str:
    """The title holds a user's file name. Percent-encoded, it means nothing to any reader or preprocessor."""
    return _WRITERS[suffix](table, quote(title, safe=" ,:", errors="surrogateescape"))


def _cube(table: Table, title: str) -> str:
    """Adobe's Cube 1.0, or Resolve's dialect if the table has a shaper.

    FFmpeg would take the shaper's rows for the table's. The last keyword makes it refuse the file.
    """
    if table.shaper == 1:
        return f"# {title}\n{_cube_body(table.values)}"
    shaper = "".join(f"{x:.7f} {x:.7f} {x:.7f}\n" for x in _shaper_points(table)[1])
    head = f"LUT_1D_SIZE {_SHAPER_POINTS}\nLUT_1D_INPUT_RANGE 0.0 1.0\n"
    head += f"LUT_3D_SIZE {len(table.values)}\nLUT_3D_INPUT_RANGE 0.0 1.0\n"
    return f"# {title}\n{head}{shaper}{_red_fastest(table.values)}"


def _cube_body(values: Tensor) -> str:
    return f"LUT_3D_SIZE {len(values)}\n{_red_fastest(values)}"


def _red_fastest(values: Tensor) -> str:
    return ("%.6f %.6f %.6f\n" * len(values) ** 3) % tuple(values.permute(2, 1, 0, 3).flatten().tolist())


def _shaper_points(table: Table) -> tuple[list[float], list[float]]:
    """The shaper's inputs and outputs."""
    inputs = torch.linspace(0, 1, 2 if table.shaper == 1 else _SHAPER_POINTS, dtype=torch.float64)
    return inputs.tolist(), (inputs ** (1 / table.shaper)).tolist()


def _cinespace(table: Table, title: str) -> str:
    points = _shaper_points(table)
    inputs, outputs = (" ".join(f"{x:.7f}" for x in row) for row in points)
    shapers, size = f"{len(points[0])}\n{inputs}\n{outputs}\n" * 3, len(table.values)
    head = f"CSPLUTV100\n3D\n\nBEGIN METADATA\n{title}\nEND METADATA\n\n"
    return f"{head}{shapers}\n{size} {size} {size}\n{_red_fastest(table.values)}"


def _clf(table: Table, title: str) -> str:
    cube = ocio.Lut3DTransform(len(table.values))
    cube.setData(table.values.flatten().numpy())
    cube.setInterpolation(ocio.INTERP_TETRAHEDRAL)
    cube.setFileOutputBitDepth(ocio.BIT_DEPTH_F32)
    steps = ocio.GroupTransform([cube])
    if table.shaper != 1:
        exponents = [*[table.shaper] * 3, 1]
        steps.prependTransform(ocio.ExponentTransform(exponents, direction=ocio.TRANSFORM_DIR_INVERSE))
    if table.clips:
        steps.appendTransform(ocio.RangeTransform(0, 1, 0, 1))
    steps.getFormatMetadata().addChildElement("Description", title)
    return str(steps.write("Academy/ASC Common LUT Format", ocio.Config.CreateRaw()))


def _dctl(table: Table, title: str) -> str:
    """The table is inline, so the file stands alone; it is too large for a __CONSTANT__ array."""
    shaped = "_saturatef(p_{})" if table.shaper == 1 else f"_powf(_saturatef(p_{{}}), {1 / table.shaper!r}f)"
    inputs = "".join(f"    const float {channel.lower()} = {shaped.format(channel)};\n" for channel in "RGB")
    result = "make_float3(_saturatef(rgb.x), _saturatef(rgb.y), _saturatef(rgb.z))" if table.clips else "rgb"
    return f"""// {title}

DEFINE_CUBE_LUT(NitliftLook) {{
{_cube_body(table.values)}}}

__DEVICE__ float3 transform(int p_Width, int p_Height, int p_X, int p_Y, float p_R, float p_G, float p_B)
{{
{inputs}    const float3 rgb = APPLY_LUT(r, g, b, NitliftLook);
    return {result};
}}
"""


_WRITERS: dict[str, Callable[[Table, str], str]] = {".cube": _cube, ".csp": _cinespace, ".clf": _clf, ".dctl": _dctl}
LUT_SUFFIXES = tuple(_WRITERS)
