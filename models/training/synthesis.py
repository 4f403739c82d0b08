"""Making an SDR picture and its HDR target from one source picture, by a random choice of grade and degradation."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

import torch
from torch import Tensor
from torch.nn import functional

from nitlift.colour.hdr import LINEAR_UNIT_NITS
from nitlift.colour.primaries import BT709, BT2020, between, luminance, transform
from nitlift.colour.transfer import BT1886_GAMMA, pq_decode, signed_power, srgb_encode
from nitlift.errors import InputError
from nitlift.models.degradations import is_learned, load_sdr_model
from nitlift.models.training import baked_transforms
from nitlift.models.training.recipe import Synthesis
from nitlift.tonemap.bt2446 import MASTER_PEAK_NITS, TINY
from nitlift.tonemap.degrade import DEGRADATIONS, to_bt709

ACES_RENDERING = "aces rendering"


@dataclass(frozen=True)
class Synthesiser:
    """Every choice comes from `seed`, so a picture and patches of it can be treated alike in separate calls."""

    recipe: Synthesis
    baked: dict[str, Tensor]
    degradation: str
    seed: float
    _learned: list[Callable[[Tensor], Tensor]] = field(default_factory=list, compare=False)
    """A synthesis network's curve for the first picture that it is called on, the overview, and so for its patches."""

    def __call__(self, light: Tensor, scene_referred: bool) -> tuple[Tensor, Tensor]:
        """Unquantised SDR codes, and the nits of the master that they were made from."""
        random = Random(self.seed)
        nits = self._master(light, scene_referred, random)
        name = self.degradation
        if name in RANDOM_DEGRADATIONS:
            return RANDOM_DEGRADATIONS[name](nits, random), nits
        if is_learned(name):
            if not self._learned:
                self._learned.append(load_sdr_model(name, str(nits.device)).curve_of(nits))
            return self._learned[0](nits), nits
        if Path(name).name in self.baked:
            return baked_transforms.look_up(self.baked[Path(name).name], nits), nits
        if name not in DEGRADATIONS or DEGRADATIONS[name].needs_ocio:
            raise InputError(f"the data was packed for a recipe without {name}; pack it again")
        return DEGRADATIONS[name].to_sdr(nits), nits

    def _master(self, light: Tensor, scene_referred: bool, random: Random) -> Tensor:
        exposure = random.triangular(-1, 1) * self.recipe.exposure_stops
        balance = [random.uniform(-1, 1) * self.recipe.white_balance_stops * weight for weight in (1, 0.4, 1)]
        light = light * 2 ** (exposure + torch.tensor(balance, device=light.device).view(3, 1, 1))
        if self.recipe.vary_scene:
            light = _vary_scene(light, random)
        if not scene_referred:
            return light.clamp_max(MASTER_PEAK_NITS)
        if self.recipe.vary_rendering and random.random() < 0.4:
            return _random_rendering(light, random)
        return pq_decode(baked_transforms.look_up(self.baked[ACES_RENDERING], light * LINEAR_UNIT_NITS)).clamp_max(
            MASTER_PEAK_NITS
        )


def _vary_scene(light: Tensor, random: Random) -> Tensor:
    """Other colours in the same light. With few scenes, a model would otherwise know each by its palette."""
    rgb, y = transform(between(BT2020, BT709), light), luminance(light)
    if random.random() < 0.3:
        rgb = rgb[..., random.sample(range(3), 3), :, :]
    # Saturation as a power, which leaves no channel negative that was not.
    rgb = signed_power(rgb / (y + TINY), 2 ** random.uniform(-0.6, 0.6))
    recoloured = transform(between(BT709, BT2020), rgb).clamp_min(0)
    return recoloured * y / (luminance(recoloured) + TINY)


def _random_rendering(scene_light: Tensor, random: Random) -> Tensor:
    """A sigmoid from scene light to a 1000-nit display."""
    grey_nits, contrast = 10 * 2.6 ** random.random(), random.uniform(1.0, 1.4)

    def curve(light: Tensor) -> Tensor:
        nits: Tensor = grey_nits * (light / 0.18) ** contrast
        return nits / torch.sqrt(1 + (nits / MASTER_PEAK_NITS) ** 2)

    return _between_channels_and_largest(curve, scene_light, random.random())


def _between_channels_and_largest(curve: Callable[[Tensor], Tensor], light: Tensor, share: float) -> Tensor:
    """A curve on each channel bends hue and saturation, and on the largest keeps them. Real ones lie between."""
    largest = light.amax(-3, keepdim=True) + TINY
    return torch.lerp(curve(light), light * curve(largest) / largest, share)


def _random_curve(nits: Tensor, random: Random) -> Tensor:
    """A grader's trim pass: some contrast, a knee from soft to hard, and a gamut clipped or compressed."""
    white_nits, contrast, hardness = 90 * 3.5 ** random.random(), random.uniform(0.85, 1.25), 8 ** random.random()
    clips_at = random.uniform(1.5, 6)

    def curve(light: Tensor) -> Tensor:
        light = 0.18 * (light / 0.18) ** contrast
        top: float = clips_at / (1 + clips_at**hardness) ** (1 / hardness)
        return light / torch.pow(1 + light.clamp_max(50) ** hardness, 1 / hardness) / top

    light = _between_channels_and_largest(curve, nits / white_nits, random.random())
    rgb, grey = transform(between(BT2020, BT709), light), luminance(light)
    fits = grey / (grey - rgb.amin(-3, keepdim=True).clamp_max(0) + TINY)
    return torch.lerp(rgb, grey + (rgb - grey) * fits, random.random()).clamp(0, 1) ** (1 / BT1886_GAMMA)


def _random_camera(nits: Tensor, random: Random) -> Tensor:
    """A phone's local tone mapping: a gain that follows each pixel and its surroundings, then the sRGB curve."""
    light = nits / (130 * 2.3 ** random.random())
    log_y = (luminance(light) + 1e-3).log()
    planes = log_y.reshape(-1, 1, *log_y.shape[-2:])
    coarse = functional.avg_pool2d(planes, min(random.choice((8, 16, 32)), *planes.shape[-2:]), ceil_mode=True)
    around = functional.interpolate(coarse, planes.shape[-2:], mode="bilinear").reshape(log_y.shape)
    y = (log_y + random.uniform(0, 0.6) * (around - log_y).tanh()).exp()  # tanh keeps halos off strong edges
    hardness = random.uniform(0.8, 2)
    gain = random.uniform(1, 1.25) / (1 + y**hardness) ** (1 / hardness)
    return srgb_encode(to_bt709(light * gain))


RANDOM_DEGRADATIONS = {"random-curve": _random_curve, "random-camera": _random_camera}
