"""A few numbers for each frame, kept on disk so that memory does not grow with a clip's length."""

import math
import tempfile
from array import array
from collections.abc import Mapping

import numpy as np

from nitlift.quality.flicker import Series


class FrameLog:
    """Every row has the first row's names. None is stored as NaN."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it has no name, so goes with this object)
        self._names: list[str] = []

    def append(self, row: Mapping[str, float | None]) -> None:
        self._names = self._names or list(row)
        array("d", [math.nan if (value := row[name]) is None else value for name in self._names]).tofile(self._file)

    def finish(self) -> dict[str, Series]:
        """The columns, mapped from the file, and writable."""
        with self._file as file:
            file.flush()
            table = np.asarray(np.memmap(file, np.float64, "r+")).reshape(-1, len(self._names))
        return dict(zip(self._names, table.T, strict=True))
