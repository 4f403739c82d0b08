"""A lone still's look, as a line of text in its file. With it, the way back to SDR needs no shot file."""

import re
from base64 import b64decode, b64encode
from pathlib import Path

import numpy as np
import torch

from nitlift.pipeline.converter import Look

# Version 1 holds the record of `lsn-origin`, and version 2 that of `lsn-lights`.
_LINE = re.compile(
    rb"nitlift look (?:1|2 rows=([1-9]\d?) columns=([1-9]\d?)) lift=([01]\.\d{6}) stops=([A-Za-z0-9+/]+=*)"
)
_FIRST_CELLS = (9, 16)


def look_line(look: Look) -> str:
    assert look.lights is not None
    version = "1" if look.lights.ndim == 2 else "2 rows={} columns={}".format(*look.lights.shape[1:])
    return f"nitlift look {version} lift={look.lift:.6f} stops={b64encode(look.lights.numpy().tobytes()).decode()}"


def stated_look(path: Path) -> Look | None:
    """None if the file has no such line, or a damaged one."""
    if not (match := _LINE.search(path.read_bytes())):
        return None
    dtype, shape = ("<i2", (2, int(match[1]), int(match[2]))) if match[1] else ("u1", _FIRST_CELLS)
    length = -(-np.dtype(dtype).itemsize * int(np.prod(shape)) // 3) * 4  # the file's next bytes may look like base64
    try:
        record = np.frombuffer(b64decode(match[4][:length]), dtype).reshape(shape)
    except ValueError:
        return None
    return Look({}, min(1.0, float(match[3])), torch.tensor(record))
