"""Batches for the lights: clean crops of photographs for the teacher, and roughly treated ones for the student.

The student must give the teacher's answer at any level, and whatever is drawn over the picture or passes in front.
"""

from collections.abc import Callable
from functools import cache, lru_cache
from random import Random
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from nitlift.colour.primaries import BT709_LUMA, luminance
from nitlift.colour.transfer import BT1886_GAMMA, REFERENCE_WHITE_NITS
from nitlift.models.lights import KINDS
from nitlift.models.training.drawn_graphics import Canvas
from nitlift.models.training.lamps import drawn_light
from nitlift.models.training.recipe import Stage
from nitlift.models.training.sampling import Sampler
from nitlift.tonemap.jpeg_damage import jpeg, to_8_bits

_SIZES = (*4 * [(224, 384)], (256, 352), (192, 448), (288, 288), (352, 256))
_LAYER_PIXELS, _LAYERS_KEPT, _FIRST_LAYERS = 448, 600, 40
_MOST_SIDE_PIXELS = 640
_SPLIT_SHARE, _DISSOLVE_SHARE, _TURNED_SHARE = 0.3, 0.1, 0.08
_CARTOON_SHARE, _RAMP_SHARE, _PLAIN_SHARE, _CUT_OUT_SHARE = 0.05, 0.015, 0.2, 0.12
_POST_SHARE, _BARS_SHARE = 0.5, 0.2
_LAMP, _FIRE, _SURFACE = map(KINDS.index, ("lamp", "fire", "surface"))


class Batch(NamedTuple):
    clean: Tensor
    """The photographs alone."""
    drawn_kinds: Tensor
    """Each of KINDS, where a drawn thing overrules the teacher."""
    codes: Tensor
    """Two treatments of each picture: all the first ones, and then all the second."""
    graphics: Tensor
    """For `codes`, the coverage of drawn graphics."""
    contrast: Tensor
    """How far those graphics changed the codes."""
    is_cartoon: Tensor


class Views:
    def __init__(self, sampler: Sampler, stage: Stage) -> None:
        self._sampler, self._stage, self._device = sampler, stage, sampler.device
        self._photographs = sampler.corpus.photographs
        # Lamps and fire are scarce, so the photographs that are known to have some are shown more often.
        shown = (
            1 + bool(len(each.points)) + 3 * bool((each.points[:, 2] <= _FIRE).any()) for each in self._photographs
        )
        self._indices = [index for index, times in enumerate(shown) for _ in range(times)]
        self._codes = cache(lambda index: self._photographs[index].codes(_MOST_SIDE_PIXELS).to(self._device))
        self._graphic, self._cartoon, self._light = (
            lru_cache(_LAYERS_KEPT)(make) for make in (self._new_graphic, self._new_cartoon, self._new_light)
        )

    def batch(self, step: int) -> Batch:
        random, stage = self._sampler.random("step", step), self._stage
        size, dice = random.choice(_SIZES), _Dice(stage.batch, random, self._device)

        def layers(make: Callable[[int], Tensor], share: float, planes: int) -> Tensor:
            """For that share of the batch, part of a drawn layer. Each layer serves about `uses` times."""
            made = min(_FIRST_LAYERS, stage.steps) + round(step * stage.batch * share / stage.uses)
            drawn = torch.zeros(stage.batch, planes, *size, device=self._device)
            for picture in (picture for picture in range(stage.batch) if random.random() < share):
                top, left = (round((_LAYER_PIXELS - side) * random.betavariate(2, 2)) for side in size)
                layer = make(random.randrange(max(0, made - _LAYERS_KEPT), made))
                drawn[picture] = layer[:, top : top + size[0], left : left + size[1]]
            return drawn

        clean = _graded(torch.stack([self._picture(size, random) for _ in range(stage.batch)]), dice)
        lights = layers(self._light, stage.lamp_share, 1)
        shown = _shown(lights, dice)
        scene, drawn_kinds = _with_lights(torch.lerp(_wall(clean, dice), clean, shown), lights, dice)
        drawn_kinds[:, _SURFACE : _SURFACE + 1] = (1 - drawn_kinds.sum(1, keepdim=True)) * (1 - shown)
        cartoon, is_cartoon = torch.split(layers(self._cartoon, _CARTOON_SHARE, 4) / 255, 3, dim=1)
        is_ramp = dice.chance(_RAMP_SHARE)
        cartoon, is_cartoon = torch.lerp(cartoon, _ramps(scene, dice), is_ramp), torch.maximum(is_cartoon, is_ramp)
        scene, drawn_kinds = torch.lerp(scene, cartoon, is_cartoon), drawn_kinds * (1 - is_cartoon)
        drawn_kinds[:, _SURFACE : _SURFACE + 1] += is_cartoon
        overlays = (layers(self._graphic, stage.title_share, 5) / 255 for _ in range(2))
        codes, graphics = zip(*(self._treated(scene, overlay, dice, random) for overlay in overlays), strict=True)
        coverage, contrast = torch.cat(graphics).chunk(2, dim=1)
        return Batch(clean, drawn_kinds, torch.cat(codes), coverage, contrast, is_cartoon[:, :, :1, :1])

    def _picture(self, size: tuple[int, int], random: Random) -> Tensor:
        """Two photographs side by side are reduced further than one, and so are as sharp as a frame's overview."""
        if random.random() < _SPLIT_SHARE:
            left = round(size[1] * random.uniform(0.35, 0.65))
            return torch.cat([self._crop((size[0], width), random) for width in (left, size[1] - left)], dim=2)
        if random.random() < _DISSOLVE_SHARE:
            return torch.lerp(self._crop(size, random), self._crop(size, random), random.uniform(0, 0.5))
        if random.random() < _TURNED_SHARE:
            return self._crop((size[1], size[0]), random).mT
        return self._crop(size, random)

    def _crop(self, size: tuple[int, int], random: Random) -> Tensor:
        codes, stretch = self._codes(random.choice(self._indices)), 1.3 ** random.uniform(-1, 1)
        scale = min(codes.shape[1] / size[0], codes.shape[2] / size[1] / stretch) * 0.5 ** random.random() ** 2
        height, width = max(1, int(size[0] * scale)), max(1, int(size[1] * scale * stretch))
        top, left = random.randint(0, codes.shape[1] - height), random.randint(0, codes.shape[2] - width)
        part = codes[None, :, top : top + height, left : left + width] / 255
        part = functional.interpolate(part, size, mode="bicubic", antialias=scale > 1)[0]
        return part.flip(2) if random.random() < 0.5 else part

    def _treated(self, scene: Tensor, overlay: Tensor, dice: "_Dice", random: Random) -> tuple[Tensor, Tensor]:
        ground = _occluded(_exposed(_nudged(scene, dice), dice), dice)
        colour, opacity, graphics = torch.split(_over_highlights(overlay, ground), [3, 1, 1], dim=1)
        showing = 1 - dice.chance(0.15) * dice.between(0, 0.45)
        codes = ground * (1 - showing * opacity) + showing * colour
        graphics = torch.cat([graphics, (codes - ground).abs().amax(1, keepdim=True)], dim=1)
        codes = codes * (1 - dice.chance(0.15) * dice.between(0, 0.4))
        codes = codes + dice.chance(0.4) * dice.between(0, 3 / 255) * dice.noise(1, *codes.shape[2:])
        synthesis = self._sampler.synthesis
        compressed = jpeg(codes, random.randint(*synthesis.jpeg_quality))
        return torch.lerp(to_8_bits(codes), compressed, dice.chance(synthesis.jpeg_share)), graphics

    def _canvas(self, kind: str, index: int) -> Canvas:
        random = self._sampler.random(kind, index)
        blank = torch.zeros(3, _LAYER_PIXELS, _LAYER_PIXELS)
        return Canvas(blank, random.uniform(0.7, 1.3), self._sampler.corpus.titles, random)

    def _new_graphic(self, index: int) -> Tensor:
        (canvas := self._canvas("graphic", index)).add_broadcast_graphics()
        return (255 * torch.cat([canvas.codes, 1 - canvas.clear, canvas.drawn])).round().byte().to(self._device)

    def _new_cartoon(self, index: int) -> Tensor:
        (canvas := self._canvas("cartoon", index)).cover()
        return (255 * torch.cat([canvas.codes, torch.ones_like(canvas.clear)])).round().byte().to(self._device)

    def _new_light(self, index: int) -> Tensor:
        nits = drawn_light(_LAYER_PIXELS, self._sampler.random("light", index))
        return (nits / REFERENCE_WHITE_NITS).half().to(self._device)


class _Dice:
    """Random numbers for each picture of a batch, shaped to multiply it."""

    def __init__(self, count: int, random: Random, device: torch.device) -> None:
        self._count, self._generator = count, torch.Generator(device).manual_seed(random.getrandbits(32))

    def between(self, low: float, high: float, planes: int = 1) -> Tensor:
        empty = torch.empty(self._count, planes, 1, 1, device=self._generator.device)
        return empty.uniform_(low, high, generator=self._generator)

    def chance(self, share: float) -> Tensor:
        return (self.between(0, 1) < share).float()

    def noise(self, *shape: int) -> Tensor:
        return torch.randn(self._count, *shape, generator=self._generator, device=self._generator.device)


def _places(codes: Tensor) -> tuple[Tensor, Tensor]:
    """How far down and across each pixel is, from -1 to 1."""
    down, across = (torch.linspace(-1, 1, side, device=codes.device) for side in codes.shape[2:])
    return down[:, None], across


def _graded(codes: Tensor, dice: _Dice) -> Tensor:
    """Another white balance, saturation and contrast, and at times none of its colour."""
    saturation = dice.between(0.7, 1.3) * dice.chance(0.94)
    codes = torch.lerp(luminance(codes, BT709_LUMA), codes, saturation)
    codes = codes * (1 + saturation * dice.chance(0.5) * dice.between(-0.1, 0.1, 3))
    return codes.clamp(0, 1) ** (dice.between(-0.25, 0.35) * dice.chance(0.7)).exp()


def _wall(like: Tensor, dice: _Dice) -> Tensor:
    down, across = _places(like)
    wall = dice.between(0.05, 0.45) * (1 + dice.between(-0.4, 0.4) * down + dice.between(-0.4, 0.4) * across)
    return (wall * (1 + dice.chance(0.5) * dice.between(-0.15, 0.15, 3))).expand_as(like)


def _ramps(like: Tensor, dice: _Dice) -> Tensor:
    """Test patterns: greys that rise to white across or down the whole picture."""
    down, across = _places(like)
    along = torch.where(dice.chance(0.5) > 0, down, across) * (2 * dice.chance(0.7) - 1)
    return ((along + 1) / 2 * dice.between(1, 1.15)).clamp(0, 1).expand_as(like)


def _shown(lights: Tensor, dice: _Dice) -> Tensor:
    """Where the photograph shows, and not a plain wall. Neither a lamp nor a white thing is known by being alone."""
    down, across = ((places - dice.between(-0.7, 0.7)) / dice.between(0.2, 0.7) for places in _places(lights))
    is_cut_off = (down.square() + across.square() > 1) * dice.chance(_CUT_OUT_SHARE)
    return (1 - is_cut_off) * (1 - (lights.amax((2, 3), keepdim=True) > 0) * dice.chance(_PLAIN_SHARE))


def _with_lights(codes: Tensor, lights: Tensor, dice: _Dice) -> tuple[Tensor, Tensor]:
    """The pictures with drawn lights of any colour, clipped channel by channel; and those lights' kinds."""
    has_light, is_coloured = (lights.amax((2, 3), keepdim=True) > 0).float(), dice.chance(0.5)
    hue = dice.between(0, 1, 3)
    hue = (hue - hue.amin(1, keepdim=True)) / (hue.amax(1, keepdim=True) - hue.amin(1, keepdim=True) + 1e-6)
    flame = torch.cat([dice.between(1, 1), green := dice.between(0.15, 0.5), green * dice.between(0.02, 0.4)], dim=1)
    strong = torch.lerp(torch.lerp(hue**3, torch.ones_like(hue), dice.between(0, 0.45) ** 3), flame, dice.chance(0.45))
    warmth = dice.between(-0.2, 0.4) * dice.chance(0.6)
    colour = torch.lerp(
        torch.cat([2**warmth, 0 * warmth + 1, 4**-warmth], dim=1) / 2 ** warmth.abs(), strong, is_coloured
    )
    ground = codes**BT1886_GAMMA * 10 ** (-has_light * dice.between(0, 1) ** 2)
    share = lights / (lights + ground.amax(1, keepdim=True) + 0.02)
    kinds = torch.zeros_like(share).repeat(1, len(KINDS), 1, 1)
    kinds[:, _LAMP : _LAMP + 1], kinds[:, _FIRE : _FIRE + 1] = share * (1 - is_coloured), share * is_coloured
    return (ground + lights * colour).clamp(0, 1) ** (1 / BT1886_GAMMA), kinds


def _over_highlights(overlay: Tensor, codes: Tensor) -> Tensor:
    """Moved up or down to where it covers more of what is bright, which is where a mistake shows."""
    moved, bright = overlay.roll(codes.shape[2] * 2 // 5, 2), codes.amax(1, keepdim=True) ** 12
    here, there = ((each[:, -1:] * bright).sum((2, 3), keepdim=True) for each in (overlay, moved))
    return torch.where(there > 2 * here, moved, overlay)


def _nudged(codes: Tensor, dice: _Dice) -> Tensor:
    """Moved by up to three pixels, and a little softer or sharper."""
    down, across = (
        places + dice.between(-6, 6)[:, 0] / side for places, side in zip(_places(codes), codes.shape[2:], strict=True)
    )
    grid = torch.stack(torch.broadcast_tensors(across, down), dim=-1)  # type: ignore[no-untyped-call]
    codes = functional.grid_sample(codes, grid, padding_mode="border", align_corners=True)
    return torch.lerp(functional.avg_pool2d(codes, 3, 1, 1, count_include_pad=False), codes, dice.between(0.5, 2.2))


def _exposed(codes: Tensor, dice: _Dice) -> Tensor:
    """As in a fade to black or to white, or overexposed."""
    codes = (codes * (dice.between(-0.55, 0.4) * dice.chance(0.7)).exp()).clamp(0, 1)
    return torch.lerp(codes, torch.ones_like(codes), dice.chance(0.1) * dice.between(0, 0.35))


def _occluded(codes: Tensor, dice: _Dice) -> Tensor:
    """With a dark post in front, and between black bars."""
    down, across = _places(codes)
    offset = across + dice.chance(0.4) * dice.between(-0.8, 0.8) * down - dice.between(-1, 1)
    post = (offset.abs() < dice.between(0.01, 0.09)) * dice.chance(_POST_SHARE)
    codes = torch.lerp(codes, dice.between(0, 0.3).expand_as(codes), post)
    bars = torch.where(dice.chance(0.75) > 0, down.abs(), across.abs()) > dice.between(0.7, 0.95)
    return codes * (1 - bars * dice.chance(_BARS_SHARE))
