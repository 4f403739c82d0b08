"""The library's closed-form curves as OCIO transforms. Here light is linear BT.2020, with 1 at 100 nits.

No 3D LUT is needed: each is matrices, clamps and at most one curve, which is sampled from the library.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import PyOpenColorIO as ocio
import torch

from nitlift.colour.hdr import LINEAR_UNIT_NITS
from nitlift.colour.primaries import BT709, BT2020, BT2020_LUMA, between, to_xyz
from nitlift.colour.sdr import MAX_CODE
from nitlift.colour.transfer import BT1886_GAMMA, PQ_PEAK_NITS, REFERENCE_WHITE_NITS
from nitlift.colour.ycbcr import ycbcr_matrix
from nitlift.ocio_configs.generator.steps import (
    CurveTable,
    SampledCurve,
    Steps,
    builtin,
    clamp,
    gamma,
    last_channel_curve,
    last_channel_light_curve,
    matrix,
    on_largest_channel,
    on_luminance,
    ramp,
    scale,
)
from nitlift.quality.scopes.overlays import heat_colour
from nitlift.tonemap import bt2446, degrade, upconvert

_MASTER_PEAK = bt2446.MASTER_PEAK_NITS / LINEAR_UNIT_NITS
_PQ_PEAK = PQ_PEAK_NITS / LINEAR_UNIT_NITS
_ACES_SDR = "ACES-OUTPUT - ACES2065-1_to_CIE-XYZ-D65 - SDR-VIDEO_1.0"
_ACES_HDR = "ACES-OUTPUT - ACES2065-1_to_CIE-XYZ-D65 - HDR-VIDEO-1000nit-15nit-REC2020lim_1.1"


def degradation(name: str) -> Steps:
    """From light to SDR codes."""
    encode = gamma(encode=True)
    if name == "mu-law":
        encode = ocio.LogAffineTransform([1 / math.log2(1 + degrade.MU)] * 3, [0] * 3, [degrade.MU] * 3, [1] * 3)
    return [clamp(), *_TO_SDR_LIGHT[name](), matrix(between(BT2020, BT709)), clamp(1), encode]


def up_converter(name: str) -> Steps:
    """From SDR codes, with their super-whites, to light."""
    return [clamp(MAX_CODE), gamma(encode=False), matrix(between(BT709, BT2020)), *_FROM_SDR_LIGHT[name]()]


def false_colour() -> Steps:
    """From light to the SDR codes of the luminance heat map."""
    y_nits = bt2446.MASTER_PEAK_NITS * ramp()[None] ** BT1886_GAMMA
    table = CurveTable("false_colour", heat_colour(y_nits, bt2446.SDR_WHITE_NITS)[:, 0].T)
    return [matrix(np.array([BT2020_LUMA] * 3) / _MASTER_PEAK), clamp(1), gamma(encode=True), table]


def _down(name: str, curve: SampledCurve) -> Steps:
    """`curve` takes nits, and gives SDR light."""
    return last_channel_light_curve(f"degrade_{name}", lambda light: curve(LINEAR_UNIT_NITS * light), _PQ_PEAK)


def _up(name: str, gain: SampledCurve) -> Steps:
    """`gain` takes SDR light, and scales it to nits."""
    top = MAX_CODE**BT1886_GAMMA
    return last_channel_light_curve(f"convert_{name}", lambda light: light * gain(light) / LINEAR_UNIT_NITS, top)


def _between_aces_views(source: str, target: str) -> Steps:
    xyz = to_xyz(BT2020)
    views = [builtin(source, inverted=True), builtin(target)]
    return [clamp(_PQ_PEAK), matrix(xyz), *views, matrix(np.linalg.inv(xyz))]


def _chroma_scale(factor: float) -> ocio.MatrixTransform:
    return matrix(factor * np.eye(3) + (1 - factor) * np.array([BT2020_LUMA] * 3))


def _darken_reds() -> Steps:
    """Take a share of Cr from luma where Cr is positive: double Cr there, shear by what that added, and undo it."""
    to_ycbcr, shear = ycbcr_matrix(BT2020_LUMA), np.eye(3)
    shear[0, 2] = bt2446.LUMA_PER_CR
    doubled = CurveTable("positive_cr_doubled", torch.tensor([[-4.0, -4, -4], [0, 0, 0], [4, 4, 8]]), domain=(-4, 4))
    return [
        matrix(shear @ to_ycbcr),
        doubled,
        matrix(np.linalg.inv(shear)),
        replace(doubled, is_inverted=True),
        matrix(np.linalg.inv(to_ycbcr)),
    ]


def _bt2446a_down() -> Steps:
    luma = on_luminance(BT2020_LUMA, last_channel_curve("degrade_bt2446a", degrade.bt2446a_curve))
    to_codes = [scale(1 / _MASTER_PEAK), clamp(1), gamma(encode=True)]
    return [*to_codes, *luma, _chroma_scale(bt2446.DOWN_CHROMA_SCALE), *_darken_reds(), clamp(1), gamma(encode=False)]


def _bt2446a_up() -> Steps:
    luma = on_luminance(BT2020_LUMA, last_channel_curve("convert_bt2446a", upconvert.inverse_bt2446a_curve, MAX_CODE))
    to_light = [clamp(1), gamma(encode=False), scale(_MASTER_PEAK)]
    return [gamma(encode=True), *luma, _chroma_scale(bt2446.UP_CHROMA_SCALE), *to_light]


def _bt2446c_up() -> Steps:
    return [*on_luminance(bt2446.CROSSTALK_LUMA, _up("bt2446c", upconvert.inverse_bt2446c_gain)), clamp(_MASTER_PEAK)]


_TO_SDR_LIGHT: dict[str, Callable[[], Steps]] = {
    "ocio2": lambda: _between_aces_views(_ACES_HDR, _ACES_SDR),
    "bt2446c": lambda: on_luminance(bt2446.CROSSTALK_LUMA, _down("bt2446c", degrade.bt2446c_curve)),
    "clip": lambda: [clamp(1)],
    "bt2446a": _bt2446a_down,
    "reinhard": lambda: on_luminance(BT2020_LUMA, _down("reinhard", lambda y: y * degrade.reinhard_gain(y))),
    "hable": lambda: on_largest_channel(_down("hable", lambda top: top * degrade.hable_gain(top))),
    "linear": lambda: [scale(1 / _MASTER_PEAK)],
    "mu-law": lambda: [scale(1 / _MASTER_PEAK)],
}
_FROM_SDR_LIGHT: dict[str, Callable[[], Steps]] = {
    "bt2408": lambda: [scale(REFERENCE_WHITE_NITS / LINEAR_UNIT_NITS)],
    "bt2446a": _bt2446a_up,
    "bt2446b": lambda: on_luminance(BT2020_LUMA, _up("bt2446b", upconvert.bt2446b_gain)),
    "bt2446c": _bt2446c_up,
    "aces": lambda: [*_between_aces_views(_ACES_SDR, _ACES_HDR), clamp(_PQ_PEAK)],
}
