"""`nitlift.convert` and `nitlift.degrade`: one picture in memory."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from nitlift.colour.ocio import sdr_space
from nitlift.colour.sdr import MAX_CODE, REC709
from nitlift.errors import InputError
from nitlift.limits import check_picture_size
from nitlift.models.origins import AUTO, origin_name
from nitlift.pipeline.converter import Converter
from nitlift.pipeline.degrader import Degrader, JpegStage
from nitlift.pipeline.finding import find_origin
from nitlift.pipeline.inverter import inverse_converter, inverted, is_inverse, refuse_inverse_options
from nitlift.pipeline.repair import repair
from nitlift.pipeline.settings import Settings


def convert(
    sdr: ArrayLike, *, matte: ArrayLike | None = None, input_space: str = "rec709", **options: Any
) -> NDArray[np.float32]:
    """Convert a (height, width, 3) array of SDR codes in 0..1 to linear BT.2020 RGB in nits.

    uint8 and uint16 arrays are taken at their full range. `matte` is (height, width), and holds a pixel at direct
    mapping where it is 1. The other keywords are the fields of `nitlift.Settings`.

    >>> convert([[[0.5, 0.5, 0.5]]], model="bt2408").round(1).tolist()
    [[[38.5, 38.5, 38.5]]]
    """
    settings, space = Settings(**options), sdr_space(input_space)
    signal = _repaired_planes(np.asarray(sdr))
    if space == REC709 and (signal > MAX_CODE).float().mean() > 0.5:
        raise InputError(f"the picture reaches {float(signal.max()):g}, but SDR codes run from 0 to 1")
    held = _matte_plane(matte, signal)

    codes = space.to_codes(signal)
    if origin_name(settings.origin) == AUTO:
        settings = replace(settings, origin=find_origin(settings.model, [codes]).origin)
    return _interleaved(Converter(settings).render_still(codes, held))


def degrade(
    nits: ArrayLike, *, method: str | Path, jpeg: int | None = None, matte: ArrayLike | None = None, **options: Any
) -> NDArray[np.float32]:
    """Turn a (height, width, 3) array of linear BT.2020 RGB in nits into SDR codes in 0..1.

    `method` is the name of a degradation model, a LUT file or a checkpoint. `jpeg` is a quality, for the JPEG stage.
    The method "inverse" undoes `convert`, and takes its `matte` and settings. The others take only `device`.

    >>> round(float(degrade([[[100, 100, 100]]], method="bt2446c")[0, 0, 0]), 4)
    0.8791
    """
    settings, picture = Settings(**options), np.asarray(nits)
    if _holds_codes(picture):
        raise InputError(f"the picture is {picture.dtype}, as codes are; decode it to nits first")
    planes = _repaired_planes(picture)
    if is_inverse(method):
        return _interleaved(
            JpegStage(jpeg)(inverted(inverse_converter(settings), planes, None, _matte_plane(matte, planes)))
        )
    refuse_inverse_options(settings, matte=matte)
    return _interleaved(Degrader(method, jpeg, settings.device).to_sdr(planes))


def _matte_plane(matte: ArrayLike | None, picture: Tensor) -> Tensor | None:
    held = None if matte is None else _unit_floats(np.asarray(matte)).nan_to_num(0).clamp(0, 1)
    if held is not None and held.shape != picture.shape[1:]:
        raise InputError(f"the matte must have the shape {tuple(picture.shape[1:])}, not {tuple(held.shape)}")
    return held


def _repaired_planes(picture: NDArray[Any]) -> Tensor:
    if picture.ndim != 3 or picture.shape[2] != 3:
        raise InputError(f"the picture must have the shape (height, width, 3), not {picture.shape}")
    check_picture_size("the picture", picture.shape[1], picture.shape[0])
    planes, repaired = repair(_unit_floats(picture.transpose(2, 0, 1)))
    if repaired:
        warnings.warn(f"repaired {repaired} pixels that were NaN or infinite", stacklevel=3)
    return planes


def _interleaved(planes: Tensor) -> NDArray[np.float32]:
    return np.ascontiguousarray(planes.permute(1, 2, 0).numpy())


def _holds_codes(array: NDArray[Any]) -> bool:
    return array.dtype.kind == "u" and array.itemsize <= 2


def _unit_floats(array: NDArray[Any]) -> Tensor:
    floats = torch.from_numpy(np.array(array, np.float32, order="C"))
    return floats / np.iinfo(array.dtype).max if _holds_codes(array) else floats
