"""New scenes from few. Without them, the classifier learns each scene, and not how its SDR was made."""

from random import Random

import torch
from torch import Tensor
from torch.nn import functional

from nitlift.colour.primaries import BT709, BT709_LUMA, BT2020, between, luminance, transform
from nitlift.colour.transfer import srgb_decode
from nitlift.models.training.corpus import Master
from nitlift.models.training.sampling import Sampler, random_view
from nitlift.models.training.synthesis import Synthesiser

_MOST_SHADING_STOPS = 0.7
_MOST_CONTRAST = 0.25
_KEY_COLUMNS = 44


class RemixingSampler(Sampler):
    def _developed_view(
        self, picture: Master, synthesiser: Synthesiser | None, rows: Tensor, columns: Tensor, random: Random
    ) -> tuple[Tensor, Tensor]:
        if synthesiser:
            view = self._remixed(picture.light[:, rows][:, :, columns].float(), picture, random)
            return synthesiser(view.to(self.device), picture.scene_referred)
        pair = torch.stack(super()._developed_view(picture, None, rows, columns, random))
        if random.random() < 0.5:
            other = random.choice(random.choice(self._pairs))
            second = super()._developed_view(other, None, *random_view(other, random), random)
            pair = _beside(pair, torch.stack(second), random)
        return _regraded(pair, random)

    def _remixed(self, view: Tensor, picture: Master, random: Random) -> Tensor:
        key, other, second = _key_of(picture.light), random.choice(random.choice(self._masters)), None
        if other.scene_referred == picture.scene_referred and random.random() < 0.5:
            rows, columns = random_view(other, random)
            second = other.light[:, rows][:, :, columns].float() / _key_of(other.light)
        light = _relit(view / key, second, random)
        # A camera would expose this view afresh, and a grade less so.
        exposed: Tensor = light * key / _key_of(light) ** random.uniform(0.7 * picture.scene_referred, 1)
        return exposed


def _relit(light: Tensor, other: Tensor | None, random: Random) -> Tensor:
    """A view of a scene beside part of another, lit unevenly and with another contrast. Both come with a key of 1."""
    light = light if other is None else _beside(light, other, random)
    shading = torch.randn(1, 1, 3, 4, generator=torch.Generator().manual_seed(random.getrandbits(32)))
    stops = functional.interpolate(shading, light.shape[-2:], mode="bilinear", align_corners=True)[0]
    light = light * (stops * max(0, random.uniform(-0.25, 1)) * _MOST_SHADING_STOPS).exp2()
    log_y = (luminance(light) / _key_of(light) + 1e-6).log()
    return light * (log_y * random.triangular(-_MOST_CONTRAST, _MOST_CONTRAST)).exp()


def _regraded(pair: Tensor, random: Random) -> tuple[Tensor, Tensor]:
    """A real pair, as SDR codes stacked on nits, with other colours and tones under the same gain from SDR to HDR."""
    codes, nits = pair[0], transform(between(BT2020, BT709), pair[1])
    if random.random() < 0.4:
        order = random.sample(range(3), 3)
        codes, nits = codes[order], nits[order]
    graded = torch.lerp(luminance(codes, BT709_LUMA), codes, 2 ** random.uniform(-0.6, 0.3)).clamp(0, 1)
    graded = graded**2 ** random.triangular(-0.5, 0.5)
    nits = nits * (srgb_decode(graded) + 1e-4) / (srgb_decode(codes) + 1e-4)
    return graded, transform(between(BT709, BT2020), nits).clamp_min(0)


def _beside(first: Tensor, second: Tensor, random: Random) -> Tensor:
    seam = round(first.shape[-1] * random.uniform(0.25, 0.75))
    return torch.cat([first[..., :seam], second[..., seam:]], dim=-1)


def _key_of(light: Tensor) -> Tensor:
    """The geometric mean of luminance, which is what an automatic exposure holds still."""
    step = max(1, light.shape[-1] // _KEY_COLUMNS)
    y = luminance(light[:, ::step, ::step].float()).clamp_min(0)
    return (y + 1e-3 * y.mean() + 1e-9).log().mean().exp()
