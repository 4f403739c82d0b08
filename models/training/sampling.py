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
from nitlift.colour.transfer import pq_encode
from nitlift.models.architectures.lsn.tones import GRID
from nitlift.models.architectures.lsn_origin.curve import midtone_gain
from nitlift.models.training.corpus import Corpus, Master
from nitlift.models.training.graphics import Canvas
from nitlift.models.training.lamps import lit
from nitlift.models.training.recipe import Stage, Synthesis
from nitlift.models.training.remix import beside, key_of, regraded, remixed
from nitlift.models.training.synthesis import Synthesiser
from nitlift.tonemap.bt2446 import MASTER_PEAK_NITS
from nitlift.tonemap.jpeg import jpeg, to_8_bits
from nitlift.tonemap.upconvert import direct_mapping

_MAX_TARGET_NITS = 1400.0  # the finish stage rolls this off to just under its default peak
_CLIPPED_CODE = 0.98
_SUBTITLED_SHARE = 0.15
_OVERVIEWS_KEPT = 512
SCATTERS_KEPT = 32768
SCATTER_PIXELS = 320


@dataclass(frozen=True)
class Overview:
    """Most of one picture, sampled on a coarse grid."""

    codes: Tensor
    target_pq: Tensor
    summary: Tensor
    """What the stage keeps of the whole picture."""
    clips: bool
    picture: Master
    rows: Tensor
    columns: Tensor
    synthesiser: Synthesiser | None
    gain: Tensor | float


@dataclass(frozen=True)
class Scatter:
    """The little that a curve or a classifier needs of an overview, so that thousands can be kept."""

    codes: Tensor
    """(3, SCATTER_PIXELS), from all over the picture."""
    target_pq: Tensor
    degradation: str | None
    """None for a real pair."""
    summary: Tensor


@dataclass(frozen=True)
class Patch:
    codes: Tensor
    target_pq: Tensor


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
        self.corpus, self._synthesis, self._stage, self._seed, self.device = corpus, synthesis, stage, seed, device
        self._baked = {name: table.to(device) for name, table in corpus.tables.items()}
        self._pairs = _by_scene([picture for picture in corpus.pictures if picture.sdr is not None])
        unpaired = [picture for picture in corpus.pictures if picture.scene not in corpus.paired_scenes]
        # A stage without pairs sees nothing of their scenes, so that a later one can be cross-validated on them.
        self._masters = _by_scene(list(corpus.pictures) if stage.pair_share else unpaired)
        self._pair_share = (stage.pair_share if unpaired else 1) if self._pairs else 0
        self.overview = lru_cache(_OVERVIEWS_KEPT)(self._overview)
        self.scatter = lru_cache(SCATTERS_KEPT)(self._scatter)

    def random(self, *key: object) -> Random:
        return Random(repr((self._seed, self._stage.name, *key)))

    def _overview(self, index: int, remix: bool = False) -> Overview:
        random = self.random("overview", index)
        is_pair = random.random() < self._pair_share
        picture = random.choice(random.choice(self._pairs if is_pair else self._masters))
        rows, columns = _view(picture, random)
        weights = self._synthesis.degradations
        (kind,) = random.choices(range(len(weights)), list(weights.values()))
        synthesiser = (
            None if is_pair else Synthesiser(self._synthesis, self._baked, list(weights)[kind], random.random())
        )

        def cut(planes: Tensor) -> Tensor:
            view = planes[:, rows][:, :, columns].float()
            return self._remixed(view, picture, random) if remix and synthesiser else view

        codes, nits = self.develop(picture, synthesiser, cut)
        if remix and is_pair:
            codes, nits = self._remixed_pair(torch.stack([codes, nits]), random)
        few = ..., slice(None, None, 2), slice(None, None, 2)
        gain = midtone_gain(codes[few], nits[few]) if self._synthesis.anchor_midtones else 1.0
        codes = to_8_bits(codes)
        summary = self._summarise(self._as_delivered(codes, random)[None])[0]
        clips = bool(codes.amax() > _CLIPPED_CODE)
        return Overview(codes, target_pq_of(nits * gain), summary, clips, picture, rows, columns, synthesiser, gain)

    def _scatter(self, index: int, remix: bool) -> Scatter:
        whole, random = self._overview(index, remix and self._synthesis.vary_scene), self.random("scatter", index)
        chosen = torch.randint(whole.codes[0].numel(), (SCATTER_PIXELS,), generator=seeded_generator(random))
        codes, target = (planes.flatten(1)[:, chosen] for planes in (whole.codes, whole.target_pq))
        degradation = whole.synthesiser.degradation if whole.synthesiser else None
        return Scatter(codes, target, degradation, whole.summary.clone())

    def _remixed(self, view: Tensor, picture: Master, random: Random) -> Tensor:
        key, other, second = key_of(picture.light), random.choice(random.choice(self._masters)), None
        if other.scene_referred == picture.scene_referred and random.random() < 0.5:
            rows, columns = _view(other, random)
            second = other.light[:, rows][:, :, columns].float() / key_of(other.light)
        light = remixed(view / key, second, random)
        # A camera would expose this view afresh, and a grade less so.
        exposed: Tensor = light * key / key_of(light) ** random.uniform(0.7 * picture.scene_referred, 1)
        return exposed

    def _remixed_pair(self, pair: Tensor, random: Random) -> Tensor:
        if random.random() < 0.5:
            other = random.choice(random.choice(self._pairs))
            rows, columns = _view(other, random)
            second = self.develop(other, None, lambda planes: planes[:, rows][:, :, columns].float())
            pair = beside(pair, torch.stack(second), random)
        return regraded(pair, random)

    def _as_delivered(self, codes: Tensor, random: Random) -> Tensor:
        """With what subtitles and compression do to the statistics. JPEG itself would be wrong on so coarse a grid."""
        if random.random() < _SUBTITLED_SHARE:
            codes, lines = codes.clone(), random.randint(2, 8)
            strokes = torch.rand(lines, codes.shape[-1], generator=seeded_generator(random)) < random.uniform(0.03, 0.3)
            codes[:, -lines - 2 : -2].masked_fill_(strokes.to(codes.device), 1)
        if random.random() >= self._synthesis.jpeg_share:
            return codes
        noise = torch.rand(codes.shape, generator=seeded_generator(random)) - 0.5
        return (codes + noise.to(codes.device) * random.uniform(1, 6) / 255).clamp(0, 1)

    def patch(self, overview: Overview, random: Random) -> Patch:
        """Part of an overview's picture in detail."""
        stage = self._stage
        has_title = bool(self.corpus.titles) and random.random() < stage.title_share
        lamp_share = stage.lamp_share if overview.clips else math.ceil(stage.lamp_share)
        has_lamps = not has_title and overview.synthesiser is not None and random.random() < lamp_share
        cut = self.square(overview, random, stage.patch_pixels)

        def cut_and_light(planes: Tensor) -> Tensor:
            unit_nits = LINEAR_UNIT_NITS if overview.picture.scene_referred else 1
            return lit(cut(planes) * unit_nits, 1.0, random) / unit_nits

        clean, nits = self.develop(overview.picture, overview.synthesiser, cut_and_light if has_lamps else cut)
        nits = nits * overview.gain
        if has_title:
            canvas = Canvas(clean.cpu(), 1.0, self.corpus.titles, random)
            canvas.add_titles()
            titled = canvas.codes.to(self.device)
            clean, nits = titled, torch.where((titled == clean).all(0), nits, direct_mapping(titled))
        compressed = random.random() < self._synthesis.jpeg_share
        codes = jpeg(clean, random.randint(*self._synthesis.jpeg_quality)) if compressed else to_8_bits(clean)
        return Patch(codes, target_pq_of(nits))

    def square(
        self, overview: Overview, random: Random, pixels: int, *, near_clipping: bool = False
    ) -> Callable[[Tensor], Tensor]:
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

    def develop(
        self, picture: Master, synthesiser: Synthesiser | None, cut: Callable[[Tensor], Tensor]
    ) -> tuple[Tensor, Tensor]:
        light = cut(picture.light).to(self.device)
        if synthesiser:
            return synthesiser(light, picture.scene_referred)
        assert picture.sdr is not None
        return cut(picture.sdr).to(self.device), light.clamp_max(MASTER_PEAK_NITS)


def _by_scene(pictures: list[Master]) -> list[list[Master]]:
    """Scenes are drawn evenly, however many frames each has."""
    scenes = defaultdict(list)
    for picture in pictures:
        scenes[picture.scene].append(picture)
    return list(scenes.values())


def _grid(size: int, share: float, count: int, random: Random) -> Tensor:
    first = random.uniform(0, 1 - share) * (size - 1)
    return torch.linspace(first, first + share * (size - 1), count).round().long()


def _view(picture: Master, random: Random) -> tuple[Tensor, Tensor]:
    """The rows and columns of a grid over part of the picture, at times mirrored."""
    share = min(1, 0.3 ** random.uniform(-0.4, 1))
    rows, columns = (
        _grid(size, share * random.uniform(0.85, 1), count, random)
        for size, count in zip(picture.light.shape[1:], GRID, strict=True)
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
