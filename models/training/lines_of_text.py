"""Lines of text, from which titles are made."""

import string
from pathlib import Path
from random import Random

import matplotlib
import numpy as np
import OpenImageIO as oiio
import torch
from torch import Tensor

from nitlift.media.fonts import font_path

_DROID = ("DroidSans", "DroidSans", "DroidSans-Bold", "DroidSansMono", "DroidSerif", "DroidSerif-Italic")
_MATPLOTLIB = ("DejaVuSans", "DejaVuSans-Bold", "DejaVuSans-Oblique", "STIXGeneralBol", "cmss10")
_LETTERS = 4 * "etaoiinshr" + 2 * string.ascii_lowercase
_ENDINGS = (*6 * [""], *3 * ["."], ",", ",", "...", "!", "?", ":", "'s", " -")


def lines_of_text(count: int = 440) -> tuple[Tensor, ...]:
    """Uint8 coverage, in sizes from small print to a UHD subtitle."""
    random, lines = Random(0), []
    folder = Path(matplotlib.get_data_path(), "fonts", "ttf")
    fonts = [*map(font_path, _DROID), *(str(folder / f"{name}.ttf") for name in _MATPLOTLIB)]
    for index in range(count):
        size = round(13 * 9 ** random.betavariate(1.5, 1.5))
        text = " ".join(_word(random) for _ in range(random.randint(1, 3)))
        line = oiio.ImageBuf(oiio.ImageSpec(len(text) * size * 3 // 4 + size, round(1.25 * size), 1, "uint8"))
        text = text.upper() if random.random() < 0.2 else text
        oiio.ImageBufAlgo.render_text(line, size // 4, round(0.95 * size), text, size, fonts[index % len(fonts)])
        lines.append(torch.from_numpy(np.asarray(line.get_pixels("uint8"))[..., 0].copy()))
    return tuple(lines)


def _word(random: Random) -> str:
    letters = "".join(random.choices(string.digits if random.random() < 0.05 else _LETTERS, k=random.randint(1, 5)))
    return (letters.capitalize() if random.random() < 0.3 else letters) + random.choice(_ENDINGS)
