"""Drawn graphics: titles, boxes, cartoons and charts. However white they are, they are not lamps."""

import math
from random import Random

import torch
from torch import Tensor
from torch.nn import functional

_WHITES = 8 * [(1.0, 1.0, 1.0)] + [(0.92,) * 3, (0.97,) * 3, (1.0, 1.0, 0.0), (1.0, 0.98, 0.9), (0.0, 1.0, 1.0)]


class Canvas:
    """Square SDR codes to draw on. `scale` is its pixels to one of an overview.

    `drawn` is how much of each pixel is a graphic, and `clear` how much of the first picture still shows.
    """

    def __init__(self, codes: Tensor, scale: float, lines: tuple[Tensor, ...], random: Random) -> None:
        self.codes, self.drawn, self.clear = codes, torch.zeros_like(codes[:1]), torch.ones_like(codes[:1])
        self._side, self._scale, self._lines, self._random = codes.shape[-1], scale, lines, random
        self._y, self._x = torch.meshgrid(*[torch.arange(float(self._side))] * 2, indexing="ij")
        # Titles are often enlarged from a smaller master, and so are soft.
        self._edge_pixels = max(1.0, scale * random.choice((0, 0, 0.6, 1.3)))

    def add_titles(self) -> None:
        random = self._random
        for _ in range(random.choice((1, 1, 2))):
            if self._lines and random.random() < 0.6:
                self._subtitle()
            else:
                self._box()

    def add_broadcast_graphics(self) -> None:
        random = self._random
        kinds = self._subtitle, self._box, self._score_bar, self._logo
        for add in random.choices(kinds, (5, 2.5, 1, 1.5), k=random.choice((1, 2, 2, 3))):
            add()

    def cover(self) -> None:
        """Leaves nothing of the picture."""
        random = self._random
        self._paint(torch.ones_like(self.drawn), self._gradient() if random.random() < 0.5 else self._colour())
        for _ in range(random.choice((0, 0, 1, 3, 6, 12))):
            distance = self._shape()
            if random.random() < 0.5:
                self._paint(self._inside(distance - self._scale * random.uniform(0.5, 3)), self._colour() * 0.2)
            self._paint(self._inside(distance), self._gradient() if random.random() < 0.15 else self._colour())
        if self._lines and random.random() < 0.3:
            self._paint(self._text(), self._colour())

    def _subtitle(self) -> None:
        random, text = self._random, self._text()
        style, reach = random.random(), math.ceil(self._scale * random.uniform(0.3, 2.2))
        if style < 0.45:
            self._shade(functional.max_pool2d(text, 2 * reach + 1, stride=1, padding=reach))
        elif style < 0.57:
            self._shade(text.roll((reach, reach), (1, 2)) * random.uniform(0.5, 1))
        self._paint(text, self._white())

    def _score_bar(self) -> None:
        """A row of panels with lettering. The dark ones may let the picture through."""
        random, (x, y) = self._random, self._turned(1, turns=False)
        half_height, left = self._scale * random.uniform(4, 16), -self._side * random.uniform(0.1, 0.4)
        text = self._text(round(1.7 * half_height), int(y[:, 0].abs().argmin()))
        for _ in range(random.randint(2, 6)):
            half_width = half_height * 7 ** random.random()
            panel = self._inside(torch.maximum((x - left - half_width).abs() - half_width, y.abs() - half_height))
            left += 2 * half_width + random.choice((0, 0, 2))
            if random.random() < 0.25:
                self._shade(panel * random.uniform(0.5, 1))
                self._paint(panel * text, self._white())
            else:
                self._paint(panel, colour := self._white() if random.random() < 0.5 else self._colour())
                self._paint(panel * text, self._colour() * 0.3 if colour.mean() > 0.5 else self._white())

    def _logo(self) -> None:
        """A small ring, or a shape with letters cut out of it."""
        random, (x, y) = self._random, self._turned(1, turns=False)
        radius, power = self._scale * random.uniform(6, 26), random.choice((1, 2, 2, 4, 12))
        distance = (((x / 2 ** random.random()).abs() / radius) ** power + (y.abs() / radius) ** power) ** (1 / power)
        shape, letters = self._inside(radius * (distance - 1)), self._text(round(radius), int(y[:, 0].abs().argmin()))
        hole = self._inside(radius * (distance - random.uniform(0.5, 0.85)))
        cut_out = random.choice((letters, letters, hole, hole * (1 - letters)))
        self._paint(shape * (1 - cut_out), self._white() if random.random() < 0.8 else self._colour())

    def _box(self) -> None:
        random = self._random
        box = self._inside(self._shape(upright_share=0.8))
        self._paint(box, self._white() if random.random() < 0.85 else self._colour())
        if self._lines and random.random() < 0.6:
            self._paint(box * self._text(), self._colour() * random.random())

    def _paint(self, coverage: Tensor, colour: Tensor) -> None:
        self.drawn, self.clear = torch.maximum(self.drawn, coverage), self.clear * (1 - coverage)
        self.codes = self.codes + (colour - self.codes) * coverage

    def _shade(self, coverage: Tensor) -> None:
        self.codes, self.clear = self.codes * (1 - coverage), self.clear * (1 - coverage)

    def _white(self) -> Tensor:
        return torch.tensor(self._random.choice(_WHITES)).view(3, 1, 1)

    def _colour(self) -> Tensor:
        random = self._random
        if random.random() < 0.3:
            return self._white()
        channels = [random.uniform(-0.15, 1.25) for _ in range(random.choice((1, 3, 3)))]
        return torch.tensor(channels).clamp(0, 1).view(-1, 1, 1).expand(3, 1, 1)

    def _gradient(self) -> Tensor:
        """A straight ramp, from steep to flat, that runs into white."""
        random = self._random
        along, _ = self._turned(0.7)
        ramp = 1 + along / (self._scale * 12 * 250 ** random.random())
        return torch.clamp(ramp, 0, 1) * (self._white() if random.random() < 0.8 else self._colour())

    def _turned(self, upright_share: float, *, turns: bool = True) -> tuple[Tensor, Tensor]:
        """Coordinates about a random place."""
        random = self._random
        quarters = random.choice((0, 0, 0, 1, 2, 3)) if random.random() < upright_share else random.uniform(0, 4)
        angle = math.pi / 2 * quarters * turns
        x, y = (along - self._side * random.uniform(0.1, 0.9) for along in (self._x, self._y))
        return x * math.cos(angle) + y * math.sin(angle), y * math.cos(angle) - x * math.sin(angle)

    def _shape(self, upright_share: float = 0.4) -> Tensor:
        """How far each pixel is outside a box, a rounded box or a blob."""
        random = self._random
        x, y = self._turned(upright_share)
        half_height = self._scale * 3 * 16 ** random.betavariate(2, 1.5)
        if random.random() < upright_share:
            corner = half_height * random.choice((0, 0, 0, random.random()))
            across, down = x.abs() - half_height * 10 ** random.random() + corner, y.abs() - half_height + corner
            return torch.hypot(across.relu(), down.relu()) + torch.maximum(across, down).clamp_max(0) - corner
        bulges = (random.randint(1, 6) * torch.atan2(y, x)).sin() * random.choice((0, 0.1, 0.3))
        return torch.hypot(x / 2 ** random.random(), y) - half_height * (1 + bulges)

    def _inside(self, distance: Tensor) -> Tensor:
        return (0.5 - distance / self._edge_pixels).clamp(0, 1)[None]

    def _text(self, pixels: int = 0, row: int | None = None) -> Tensor:
        """A line or two, from small print to a main title; or one line of so many `pixels` that is centred on `row`."""
        random, side = self._random, self._side
        height = max(5, round((pixels or self._scale * 8 * 10 ** random.betavariate(1.3, 2.6)) / self._edge_pixels))
        words = [_trimmed(random.choice(self._lines)) for _ in range(12 if pixels else random.randint(1, 6))]
        sizes = [(height, max(1, round(word.shape[-1] * height / word.shape[-2]))) for word in words]
        scaled = (
            functional.interpolate(w, s, mode="bilinear", antialias=True) for w, s in zip(words, sizes, strict=True)
        )
        line = torch.cat(list(scaled), dim=-1)
        line = (line * random.uniform(1, 1.6)).clamp_max(1)  # hinted type keeps its thin strokes solid
        if not pixels and random.random() < 0.3:
            line = torch.cat([line, line.roll(line.shape[-1] // 3, -1)], dim=-2)
        line = functional.interpolate(line, scale_factor=self._edge_pixels, mode="bilinear")[0]
        top, left = (round(length * random.random() + side * random.uniform(0.25, 0.75)) for length in line.shape[1:])
        if row is not None:
            top, left = side + line.shape[1] // 2 - row, (side + line.shape[2]) // 2
        return functional.pad(line, (side,) * 4)[:, top : top + side, left : left + side]


def _trimmed(line: Tensor) -> Tensor:
    """As a batch of coverage, without the blank at its end."""
    last = int(line.any(0).cumsum(0).argmax())
    return line[None, None, :, : last + 2].float() / 255
