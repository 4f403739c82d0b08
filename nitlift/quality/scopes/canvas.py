"""The look that all plots share. They are drawn without pyplot, so need no display and keep no state."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
import torch
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from nitlift.colour.transfer import pq_encode

_STYLE = {
    "figure.facecolor": "#16181c",
    "savefig.facecolor": "#16181c",
    "font.size": 9,
    "grid.color": "#555555",
    "legend.framealpha": 0.7,
    "text.parse_math": False,  # titles hold file names
    "svg.fonttype": "none",
    "svg.hashsalt": "nitlift",
}


@contextmanager
def canvas(width_inches: float, height_inches: float) -> Iterator[Figure]:
    with matplotlib.style.context(["default", "dark_background", _STYLE]):
        yield Figure((width_inches, height_inches), dpi=100, layout="constrained")


def saved(figure: Figure, kind: str, **options: Any) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format=kind, **options)
    return file.getvalue()


def label_in_nits(axis: Axis, levels_nits: tuple[float, ...] = (0, 0.1, 1, 10, 100, 1000, 10000)) -> None:
    """For an axis whose values are PQ codes."""
    axis.set_ticks(pq_encode(torch.tensor(levels_nits).float()).tolist(), [f"{nits:g}" for nits in levels_nits])
