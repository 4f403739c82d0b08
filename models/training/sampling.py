"""Training examples. Each is a pure function of its index, so a resumed run sees what an unbroken one would."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from random import Random
from typing import TypeVar

import torch
from torch import Tensor
from torch.nn import functional

from nitlift.colour.hdr import LINEAR_UNIT_NITS
from nitlift.colour.transfer import pq_encode
from nitlift.models.origin_curves import midtone_gain
from nitlift.models.tones import GRID
from nitlift.models.training.corpus import Corpus, Master, RealSdr
from nitlift.models.training.drawn_graphics import Canvas
from nitlift.models.training.lamps import lit
from nitlift.models.training.recipe import Stage, Synthesis
from nitlift.models.training.synthesis import Synthesiser
from nitlift.tonemap.bt2446 import MASTER_PEAK_NITS
from nitlift.tonemap.jpeg_damage import jpeg, to_8_bits
from nitlift.tonemap.upconvert import direct_mapping

_MAX_TARGET_NITS = 1400.0  # the finish stage rolls this off to just under its default peak
_CLIPPED_CODE = 0.98
_OVERVIEWS_KEPT = 512

Shown = TypeVar("Shown", Master, RealSdr)
Cut = Callable[[Tensor], Tensor]
"""Takes one part from any planes of a picture."""


@dataclass(frozen=True)
class Overview:
    """Most of one picture, sampled on a coarse grid."""

    codes: Tensor
    target_pq: Tensor
    clips: bool
    picture: Master
    rows: Tensor
    columns: Tensor
    synthesiser: Synthesiser | None
    gain: Tensor | float


@dataclass(frozen=True)
class Patch:
    codes: Tensor
    target_pq: Tensor


class Sampler:
    def __init__(self, corpus: Corpus, synthesis: Synthesis, stage: Stage, seed: str, device: torch.device) -> None:
        self.corpus, self.synthesis, self._stage, self._seed, self.device = corpus, synthesis, stage, seed, device
        self._baked = {name: table.to(device) for name, table in corpus.tables.items()}
        self._pairs = by_scene([picture for picture in corpus.pictures if picture.sdr is not None])
        unpaired = [picture for picture in corpus.pictures if picture.scene not in corpus.paired_scenes]
        # A stage without pairs sees nothing of their scenes, so that a later one can be cross-validated on them.
        self._masters = by_scene(list(corpus.pictures) if stage.pair_share else unpaired)
        self._pair_share = (stage.pair_share if unpaired else 1) if self._pairs else 0
        self.overview = lru_cache(_OVERVIEWS_KEPT)(lambda index: self.new_overview(self.random("overview", index)))

    def random(self, *key: object) -> Random:
        return Random(repr((self._seed, self._stage.name, *key)))

    def new_overview(self, random: Random) -> Overview:
        is_pair = random.random() < self._pair_share
        picture = random.choice(random.choice(self._pairs if is_pair else self._masters))
        rows, columns = random_view(picture, random)
        weights = self.synthesis.degradations
        (kind,) = random.choices(range(len(weights)), list(weights.values()))
        synthesiser = (
            None if is_pair else Synthesiser(self.synthesis, self._baked, list(weights)[kind], random.random())
        )
        codes, nits = self._developed_view(picture, synthesiser, rows, columns, random)
        few = ..., slice(None, None, 2), slice(None, None, 2)
        gain = midtone_gain(codes[few], nits[few]) if self.synthesis.anchor_midtones else 1.0
        codes = to_8_bits(codes)
        clips = bool(codes.amax() > _CLIPPED_CODE)
        return Overview(codes, target_pq_of(nits * gain), clips, picture, rows, columns, synthesiser, gain)

    def _developed_view(
        self, picture: Master, synthesiser: Synthesiser | None, rows: Tensor, columns: Tensor, random: Random
    ) -> tuple[Tensor, Tensor]:
        return self.develop(picture, synthesiser, lambda planes: planes[:, rows][:, :, columns].float())

    def patch(self, overview: Overview, random: Random) -> Patch:
        """Part of an overview's picture in detail."""
        stage = self._stage
        has_title = bool(self.corpus.titles) and random.random() < stage.title_share
        lamp_share = stage.lamp_share if overview.clips else math.ceil(stage.lamp_share)
        has_lamps = not has_title and overview.synthesiser is not None and random.random() < lamp_share
        cut = self.square(overview, random, stage.patch_pixels)
        clean, nits = self.develop_square(overview, cut, random, lamp_scale=1.0 if has_lamps else None)
        if has_title:
            canvas = Canvas(clean.cpu(), 1.0, self.corpus.titles, random)
            canvas.add_titles()
            titled = canvas.codes.to(self.device)
            clean, nits = titled, torch.where((titled == clean).all(0), nits, direct_mapping(titled))
        compressed = random.random() < self.synthesis.jpeg_share
        codes = jpeg(clean, random.randint(*self.synthesis.jpeg_quality)) if compressed else to_8_bits(clean)
        return Patch(codes, target_pq_of(nits))

    def square(self, overview: Overview, random: Random, pixels: int, *, near_clipping: bool = False) -> Cut:
        """Cuts one square from any planes of the overview's picture, at the stage's zoom and with so many pixels."""
        stage, (height, width) = self._stage, overview.picture.light.shape[1:]
        interest = _near_clipping(overview.codes) if near_clipping else torch.ones_like(overview.codes[0])
        totals = interest.flatten().cpu().double().cumsum(0)
        row, column = divmod(int(torch.searchsorted(totals, random.random() * totals[-1])), interest.shape[-1])
        zoom = math.exp(random.uniform(*map(math.log, stage.zoom)))
        side = max(1, min(round(stage.patch_pixels / zoom), height, width))
        top, left = (
            min(max(int(centre) - round(side * random.uniform(0.25, 0.75)), 0), size - side)
            for centre, size in ((overview.rows[row], height), (overview.columns[column], width))
        )
        flips = [axis for axis in (1, 2) if random.random() < 0.5]
        turns = random.randrange(2)

        def cut(planes: Tensor) -> Tensor:
            square = planes[:, top : top + side, left : left + side].float().flip(flips).rot90(turns, (1, 2))
            return functional.interpolate(square[None], pixels, mode="bilinear", antialias=True)[0]

        return cut

    def develop_square(
        self, overview: Overview, cut: Cut, random: Random, lamp_scale: float | None
    ) -> tuple[Tensor, Tensor]:
        """Its SDR codes and its master's nits. With a `lamp_scale`, lights are added first."""
        unit_nits = LINEAR_UNIT_NITS if overview.picture.scene_referred else 1

        def cut_and_light(planes: Tensor) -> Tensor:
            return lit(cut(planes) * unit_nits, lamp_scale, random) / unit_nits if lamp_scale else cut(planes)

        codes, nits = self.develop(overview.picture, overview.synthesiser, cut_and_light)
        return codes, nits * overview.gain

    def develop(self, picture: Master, synthesiser: Synthesiser | None, cut: Cut) -> tuple[Tensor, Tensor]:
        light = cut(picture.light).to(self.device)
        if synthesiser:
            return synthesiser(light, picture.scene_referred)
        assert picture.sdr is not None
        return cut(picture.sdr).to(self.device), light.clamp_max(MASTER_PEAK_NITS)


def by_scene(pictures: Iterable[Shown]) -> list[list[Shown]]:
    """Scenes are drawn evenly, however many frames each has."""
    scenes = defaultdict(list)
    for picture in pictures:
        scenes[picture.scene].append(picture)
    return list(scenes.values())


def _grid(size: int, share: float, count: int, random: Random) -> Tensor:
    first = random.uniform(0, 1 - share) * (size - 1)
    return torch.linspace(first, first + share * (size - 1), count).round().long()


def random_view(picture: Master, random: Random) -> tuple[Tensor, Tensor]:
    return random_grid(picture.light, random)


def random_grid(planes: Tensor, random: Random) -> tuple[Tensor, Tensor]:
    """The rows and columns of a grid over part of the picture, at times mirrored."""
    share = min(1, 0.3 ** random.uniform(-0.4, 1))
    rows, columns = (
        _grid(size, share * random.uniform(0.85, 1), count, random)
        for size, count in zip(planes.shape[1:], GRID, strict=True)
    )
    return rows, columns.flip(0) if random.random() < 0.5 else columns


def seeded_generator(random: Random) -> torch.Generator:
    return torch.Generator().manual_seed(random.getrandbits(32))


def _near_clipping(codes: Tensor) -> Tensor:
    clipped = (codes.amax(0, keepdim=True) > _CLIPPED_CODE).float()
    # By the block, or one blown sky would outweigh all the lamps.
    return functional.max_pool2d(clipped, 9, stride=1, padding=4)[0] * (1 + 3 * clipped[0]) + 0.003


def target_pq_of(nits: Tensor) -> Tensor:
    return pq_encode(nits.clamp_max(_MAX_TARGET_NITS))
