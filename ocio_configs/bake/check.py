"""How far a baked table is from the render that it stands in for."""

from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from nitlift.colour.hdr import HdrSpace
from nitlift.ocio_configs.bake.table import Table
from nitlift.quality.quick_fidelity import delta_e_itp
from nitlift.quality.windows import row_bands


@dataclass(frozen=True)
class Accuracy:
    """The ΔE_ITP figures are those of the frame whose mean is highest."""

    frames: int
    worst_frame: int
    mean_delta_e_itp: float
    p99_delta_e_itp: float
    returned_share: float | None
    """The share of pixels that the inverse brings back within one 8-bit code, in the frame where it is lowest."""


@dataclass
class Checker:
    table: Table
    inverse: Table | None
    output: HdrSpace
    _frames: list[Accuracy] = field(default_factory=list)

    def add(self, number: int, signal: Tensor, rendered_nits: Tensor) -> None:
        """`signal` is what the table takes."""
        differences, returned = [], 0
        baked = self.table.apply(signal)
        back = self.inverse.apply(baked) if self.inverse else None
        for rows in row_bands(signal):
            differences.append(delta_e_itp(self.output.decode(baked[:, rows]), rendered_nits[:, rows]).flatten())
            if back is not None:
                codes, source_codes = ((255 * each[:, rows].clamp(0, 1)).round() for each in (back, signal))
                returned += int(((codes - source_codes).abs().amax(0) <= 1).sum())
        delta_e = torch.cat(differences)
        share = returned / len(delta_e) if self.inverse else None
        self._frames.append(
            Accuracy(1, number, float(delta_e.mean()), float(np.percentile(delta_e.numpy(), 99)), share)
        )

    def result(self) -> Accuracy | None:
        if not self._frames:
            return None
        worst = max(self._frames, key=lambda frame: frame.mean_delta_e_itp)
        share = min((f.returned_share for f in self._frames if f.returned_share is not None), default=None)
        return Accuracy(len(self._frames), worst.worst_frame, worst.mean_delta_e_itp, worst.p99_delta_e_itp, share)
