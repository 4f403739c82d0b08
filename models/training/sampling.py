"""Training examples. Each is a pure function of its index, so a resumed run sees what an unbroken one would."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from random import Random

import torch
from torch import Tensor
from torch.nn import functional

from nitlift.colour.hdr import LINEAR_UNIT_NITS
from nitlift.colour.primaries import BT709_LUMA, luminance
from nitlift.colour.transfer import pq_encode
from nitlift.models.training.corpus import Corpus, Picture
from nitlift.models.training.lamps import lamps
from nitlift.models.training.recipe import Stage, Synthesis
from nitlift.models.training.synthesis import Synthesiser, midtone_gain
from nitlift.models.training.titles import add_title
from nitlift.tonemap.bt2446 import MASTER_PEAK_NITS
from nitlift.tonemap.jpeg import jpeg, to_8_bits

_OVERVIEW_SIZE = (84, 132)
_MAX_TARGET_NITS = 1400.0  # the finish stage rolls this off to just under its default peak
_CLIPPED_CODE = 0.98
OVERVIEWS_KEPT = 512


@dataclass(frozen=True)
class Overview:
    """Most of one picture, sampled on a coarse grid."""

    codes: Tensor
    target_pq: Tensor
    kind: int
    """0 for a real pair, and from 1 for the recipe's degradations."""
    summaries: Tensor
    """For the condition network: of this view, and of one that stands for a neighbouring frame."""
    clipped_pq: float | None
    """The mean level of the target's largest channel where the SDR clipped, if it did."""
    picture: Picture
    rows: Tensor
    columns: Tensor
    synthesiser: Synthesiser | None
    gain: Tensor | float


@dataclass(frozen=True)
class Patch:
    codes: Tensor
    clean_codes: Tensor
    """Before quantisation and compression."""
    target_pq: Tensor
    title: Tensor


class Sampler:
    def __init__(
        self,
        corpus: Corpus,
        synthesis: Synthesis,
        stage: Stage,
        seed: str,
        device: torch.device,
        summarise: Callable[[Tensor], Tensor],
    ) -> None:
        self._summarise = summarise
        self._corpus, self._synthesis, self._stage, self._seed, self._device = corpus, synthesis, stage, seed, device
        self._baked = {name: table.to(device) for name, table in corpus.tables.items()}
        self._pairs = _by_scene([picture for picture in corpus.pictures if picture.sdr is not None])
        unpaired = [picture for picture in corpus.pictures if picture.scene not in corpus.paired_scenes]
        # A stage without pairs sees nothing of their scenes, so that a later one can be cross-validated on them.
        self._masters = _by_scene(list(corpus.pictures) if stage.pair_share else unpaired)
        self._pair_share = (stage.pair_share if unpaired else 1) if self._pairs else 0
        self.overview = lru_cache(OVERVIEWS_KEPT)(self._overview)

    def random(self, *key: object) -> Random:
        return Random(repr((self._seed, self._stage.name, *key)))

    def _overview(self, index: int) -> Overview:
        random = self.random("overview", index)
        is_pair = random.random() < self._pair_share
        picture = random.choice(random.choice(self._pairs if is_pair else self._masters))
        share = 1 - 0.6 * random.random() ** 2
        rows, columns = (
            _grid(size, share * random.uniform(0.85, 1), count, random)
            for size, count in zip(picture.light.shape[1:], _OVERVIEW_SIZE, strict=True)
        )
        columns = columns.flip(0) if random.random() < 0.5 else columns
        weights = self._synthesis.degradations
        (kind,) = random.choices(range(len(weights)), list(weights.values()))
        synthesiser = (
            None if is_pair else Synthesiser(self._synthesis, self._baked, list(weights)[kind], random.random())
        )
        codes, nits = self._develop(picture, synthesiser, lambda planes: planes[:, rows][:, :, columns].float())
        gain = midtone_gain(codes, nits) if self._synthesis.anchor_midtones else 1.0
        codes, kind = to_8_bits(codes), 0 if is_pair else 1 + kind
        summaries = self._summarise(
            torch.stack([self._noisy(codes, random), self._noisy(_nearby(codes, random), random)])
        )
        target = _target_pq(nits * gain)
        clipped = target.amax(0)[codes.amax(0) > _CLIPPED_CODE]
        clipped_pq = float(clipped.mean()) if len(clipped) else None
        return Overview(codes, target, kind, summaries, clipped_pq, picture, rows, columns, synthesiser, gain)

    def _noisy(self, codes: Tensor, random: Random) -> Tensor:
        """What compression does to a picture's statistics. JPEG itself would be wrong on so coarse a grid."""
        if random.random() >= self._synthesis.jpeg_share:
            return codes
        noise = torch.rand(codes.shape, generator=torch.Generator().manual_seed(random.getrandbits(32))) - 0.5
        return (codes + noise.to(codes.device) * random.uniform(1, 6) / 255).clamp(0, 1)

    def patch(self, overview: Overview, random: Random) -> Patch:
        """Part of an overview's picture in detail, around a place where the stage's branch has work to do."""
        stage, (height, width) = self._stage, overview.picture.light.shape[1:]
        has_title = bool(self._corpus.titles) and random.random() < stage.title_share
        # Without them, a picture in which nothing clipped has nothing to teach the bright branch.
        lamp_share = math.ceil(stage.lamp_share) if overview.clipped_pq is None else stage.lamp_share
        has_lamps = not has_title and overview.synthesiser is not None and random.random() < lamp_share
        anywhere = has_lamps or (has_title and random.random() < 0.75)
        interest = _interest(overview.codes, "whole" if anywhere else stage.trains)
        totals = interest.flatten().cpu().double().cumsum(0)
        row, column = divmod(int(torch.searchsorted(totals, random.random() * totals[-1])), interest.shape[-1])
        zoom = math.exp(random.uniform(*map(math.log, stage.zoom)))
        side = max(1, min(round(stage.patch_pixels / zoom), height, width))
        top, left = (
            min(max(int(centre) - round(side * random.uniform(0.25, 0.75)), 0), size - side)
            for centre, size in ((overview.rows[row], height), (overview.columns[column], width))
        )
        flips = [axis for axis in (1, 2) if random.random() < 0.5]

        def cut(planes: Tensor) -> Tensor:
            square = planes[:, top : top + side, left : left + side].float().flip(flips)
            return functional.interpolate(square[None], stage.patch_pixels, mode="bilinear", antialias=True)[0]

        def cut_and_light(planes: Tensor) -> Tensor:
            unit_nits = LINEAR_UNIT_NITS if overview.picture.scene_referred else 1
            return cut(planes) + lamps(stage.patch_pixels, random) / unit_nits

        clean, nits = self._develop(overview.picture, overview.synthesiser, cut_and_light if has_lamps else cut)
        nits, title = nits * overview.gain, torch.zeros_like(clean[:1])
        if has_title:
            clean, nits, title = add_title(clean, nits, self._corpus.titles, random)
        compressed = random.random() < self._synthesis.jpeg_share
        codes = jpeg(clean, random.randint(*self._synthesis.jpeg_quality)) if compressed else to_8_bits(clean)
        return Patch(codes, clean, _target_pq(nits), title)

    def _develop(
        self, picture: Picture, synthesiser: Synthesiser | None, cut: Callable[[Tensor], Tensor]
    ) -> tuple[Tensor, Tensor]:
        light = cut(picture.light).to(self._device)
        if synthesiser:
            return synthesiser(light, picture.scene_referred)
        assert picture.sdr is not None
        return cut(picture.sdr).to(self._device), light.clamp_max(MASTER_PEAK_NITS)


def _by_scene(pictures: list[Picture]) -> list[list[Picture]]:
    """Scenes are drawn evenly, however many frames each has."""
    scenes = defaultdict(list)
    for picture in pictures:
        scenes[picture.scene].append(picture)
    return list(scenes.values())


def _grid(size: int, share: float, count: int, random: Random) -> Tensor:
    first = random.uniform(0, 1 - share) * (size - 1)
    return torch.linspace(first, first + share * (size - 1), count).round().long()


def _nearby(codes: Tensor, random: Random) -> Tensor:
    """Another crop, at times with as much white as a subtitle brings."""
    rows, columns = (_grid(size, random.uniform(0.75, 1), size, random) for size in codes.shape[1:])
    view = codes[:, rows][:, :, columns]
    if random.random() < 0.3:
        view[:, -2:, : random.randint(10, len(columns))] = 1
    return view


def _interest(codes: Tensor, part: str) -> Tensor:
    if part == "bright":
        clipped = (codes.amax(0, keepdim=True) > _CLIPPED_CODE).float()
        # By the block, or one blown sky would outweigh all the lamps.
        return functional.max_pool2d(clipped, 9, stride=1, padding=4)[0] * (1 + 3 * clipped[0]) + 0.003
    luma = luminance(codes, BT709_LUMA)[0]
    return (luma < 0.15) + 0.03 if part == "dark" else torch.ones_like(luma)


def _target_pq(nits: Tensor) -> Tensor:
    return pq_encode(nits.clamp_max(_MAX_TARGET_NITS))
