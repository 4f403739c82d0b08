"""Text burnt into a picture of SDR codes."""

from functools import lru_cache

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from nitlift.media.fonts import font_path

_MIN_SIZE_PIXELS = 9
_LINES_IN_HEIGHT = 45


def text_size(height: int) -> int:
    return max(_MIN_SIZE_PIXELS, height // _LINES_IN_HEIGHT)


@lru_cache(maxsize=8)
def _glyphs(size: int) -> Tensor:
    """The coverage of each ASCII character, as (128, height, width)."""
    font = ImageFont.truetype(font_path("DroidSansMono"), size)
    cell = round(font.getlength("0")), sum(font.getmetrics())
    sheet = Image.new("L", (cell[0], 128 * cell[1]))
    for code in range(ord(" "), ord("~") + 1):
        ImageDraw.Draw(sheet).text((0, code * cell[1]), chr(code), 255, font)
    return torch.from_numpy(np.array(sheet)).view(128, cell[1], cell[0]) / 255


def lettered(lines: list[str], size: int) -> Tensor:
    """The coverage of a block of ASCII text."""
    length = max(map(len, lines))
    cells = _glyphs(size)[torch.tensor([list(line.ljust(length).encode("ascii")) for line in lines])]
    return cells.permute(0, 2, 1, 3).flatten(2).flatten(0, 1)


def lettered_to_fit(lines: list[str], size: int, height: int, width: int) -> Tensor:
    """`lettered`, at a legible size at least. To fit a small picture, its lines close up, and then it shrinks."""
    size = max(size, _MIN_SIZE_PIXELS)
    while True:
        text = lettered(lines, size)
        rows = text.reshape(len(lines), -1, text.shape[1])
        pitch = min(rows.shape[1], max(size, height // len(lines)))
        text = rows.narrow(1, (rows.shape[1] - pitch) // 2, pitch).flatten(0, 1)
        if size == 1 or (len(text) <= height and text.shape[1] <= width):
            return text
        size -= 1


def burn_in(codes: Tensor, coverage: Tensor, top: int, left: int, ink: float = 1.0, backing: float = 1.0) -> None:
    """Draw in place, as much as fits. What is behind the block is first multiplied by `backing`."""
    area = codes[:, max(0, top) :, max(0, left) :][:, : coverage.shape[0], : coverage.shape[1]]
    area.mul_(backing).lerp_(torch.tensor(ink), coverage[: area.shape[1], : area.shape[2]])
