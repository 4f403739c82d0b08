"""A lone still's look, as a line of text in its file. With it, the way back to SDR needs no shot file."""

import re
from base64 import b64decode, b64encode
from pathlib import Path

import torch
from torch import Tensor

from nitlift.backends.devices import download
from nitlift.backends.highlight_record import CELLS, record_of
from nitlift.pipeline.converter import Converter, Look

_LINE = re.compile(rb"nitlift look 1 lift=([01]\.\d{6}) stops=([A-Za-z0-9+/]{%d})" % (CELLS[0] * CELLS[1] * 4 // 3))


def look_line(converter: Converter, look: Look, codes: Tensor) -> str:
    record = record_of(converter.cpu, download(codes))
    return f"nitlift look 1 lift={look.lift:.6f} stops={b64encode(record.numpy().tobytes()).decode()}"


def stated_look(path: Path) -> Look | None:
    if not (match := _LINE.search(path.read_bytes())):
        return None
    return Look({}, min(1.0, float(match[1])), torch.tensor(list(b64decode(match[2])), dtype=torch.uint8).view(CELLS))
