"""New scenes from few. Without them, the condition network knows each scene, and not how its SDR was made."""

from random import Random

import torch
from torch import Tensor
from torch.nn import functional

from nitlift.colour.primaries import luminance

_MOST_SHADING_STOPS = 0.7
_MOST_CONTRAST = 0.25
_KEY_COLUMNS = 44


def remixed(light: Tensor, other: Tensor | None, random: Random) -> Tensor:
    """A view of a scene beside part of another, lit unevenly and with another contrast. Both come with a key of 1."""
    if other is not None:
        seam = round(light.shape[-1] * random.uniform(0.25, 0.75))
        light = torch.cat([light[..., :seam], other[..., seam:]], dim=-1)
    shading = torch.randn(1, 1, 3, 4, generator=torch.Generator().manual_seed(random.getrandbits(32)))
    stops = functional.interpolate(shading, light.shape[-2:], mode="bilinear", align_corners=True)[0]
    light = light * (stops * max(0, random.uniform(-0.25, 1)) * _MOST_SHADING_STOPS).exp2()
    log_y = (luminance(light) / key_of(light) + 1e-6).log()
    return light * (log_y * random.triangular(-_MOST_CONTRAST, _MOST_CONTRAST)).exp()


def key_of(light: Tensor) -> Tensor:
    """The geometric mean of luminance, which is what an automatic exposure holds still."""
    step = max(1, light.shape[-1] // _KEY_COLUMNS)
    y = luminance(light[:, ::step, ::step].float()).clamp_min(0)
    return (y + 1e-3 * y.mean() + 1e-9).log().mean().exp()
