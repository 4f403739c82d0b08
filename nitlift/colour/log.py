"""The logarithmic encodings that grading systems work in."""

import torch
from torch import Tensor

from nitlift.colour.primaries import Primaries

DAVINCI_WIDE_GAMUT = Primaries((0.8000, 0.3130), (0.1682, 0.9877), (0.0790, -0.1155))

_DI_A, _DI_B, _DI_C, _DI_M = 0.0075, 7.0, 0.07329248, 10.44426855
_DI_LIGHT_CUT = 0.00262409
_CCT_SLOPE, _CCT_OFFSET = 10.5402377416545, 0.0729055341958355
_CCT_LIGHT_CUT = 0.0078125
_MAX_STOPS = 16.0  # half float's range, where ACEScct ends


def davinci_intermediate_encode(light: Tensor) -> Tensor:
    """Blackmagic's DaVinci Intermediate: linear light, up to 100, to a 0..1 signal.

    >>> round(float(davinci_intermediate_encode(torch.tensor(0.18))), 4)
    0.336
    """
    return torch.where(light > _DI_LIGHT_CUT, ((light.clamp_min(0) + _DI_A).log2() + _DI_B) * _DI_C, light * _DI_M)


def davinci_intermediate_decode(code: Tensor) -> Tensor:
    upper = (code / _DI_C - _DI_B).clamp_max(_MAX_STOPS).exp2() - _DI_A
    return torch.where(code > _DI_LIGHT_CUT * _DI_M, upper, code / _DI_M)


def acescct_encode(light: Tensor) -> Tensor:
    """Academy S-2016-001: linear AP1 to ACEScct.

    >>> round(float(acescct_encode(torch.tensor(0.18))), 4)
    0.4136
    """
    upper = (light.clamp_min(_CCT_LIGHT_CUT).log2() + 9.72) / 17.52
    return torch.where(light > _CCT_LIGHT_CUT, upper, _CCT_SLOPE * light + _CCT_OFFSET)


def acescct_decode(code: Tensor) -> Tensor:
    upper = (code * 17.52 - 9.72).clamp_max(_MAX_STOPS).exp2()
    return torch.where(code > _CCT_SLOPE * _CCT_LIGHT_CUT + _CCT_OFFSET, upper, (code - _CCT_OFFSET) / _CCT_SLOPE)
