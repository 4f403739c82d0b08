"""Lines of text, from which titles are made."""

import string
from random import Random

import numpy as np
import OpenImageIO as oiio
import torch
from torch import Tensor

from nitlift.media.fonts import font_path

_FONTS = (
    "DroidSans",
    "DroidSans",
    "DroidSans-Bold",
    "DroidSans-Bold",
    "DroidSansMono",
    "DroidSerif",
    "DroidSerif-Italic",
)
_LETTERS = (
    4 * "etaoinshr"
    + 2 * string.ascii_lowercase
    + string.ascii_uppercase
    + string.digits
    + "...,,'!?-:iij" * 2
    + 16 * " "
)


def lines_of_text(count: int = 210) -> tuple[Tensor, ...]:
    """Uint8 coverage, in sizes from small print to a UHD subtitle."""
    random, lines = Random(0), []
    for index in range(count):
        size = round(13 * 8 ** random.random())
        text = "".join(random.choices(_LETTERS, k=24))
        line = oiio.ImageBuf(oiio.ImageSpec(11 * size, round(1.25 * size), 1, "uint8"))
        text = text.upper() if random.random() < 0.2 else text
        oiio.ImageBufAlgo.render_text(line, 0, round(0.95 * size), text, size, font_path(_FONTS[index % len(_FONTS)]))
        lines.append(torch.from_numpy(np.asarray(line.get_pixels("uint8"))[..., 0].copy()))
    return tuple(lines)
