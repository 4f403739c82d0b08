"""How far a baked table is from the render that it stands in for."""

from dataclasses import dataclass, field

import numpy as np
from torch import Tensor

from nitlift.colour.hdr import HdrSpace
from nitlift.kernels.bands import in_bands
from nitlift.kernels.transfer_kernels import fastest
from nitlift.ocio_configs.bake.table import Table
from nitlift.quality.fidelity import delta_e_map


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
        baked, share = self.table.apply(signal), None
        if self.inverse:
            codes, source_codes = (each.clamp(0, 1).mul_(255).round_() for each in (self.inverse.apply(baked), signal))
            share = int((codes.sub_(source_codes).abs_().amax(0) <= 1).sum()) / codes[0].numel()
        delta_e = delta_e_map(in_bands(fastest(self.output.decode), baked, overwrites=True), rendered_nits)
        self._frames.append(
            Accuracy(1, number, float(delta_e.mean()), float(np.percentile(delta_e.numpy(), 99)), share)
        )

    def result(self) -> Accuracy | None:
        if not self._frames:
            return None
        worst = max(self._frames, key=lambda frame: frame.mean_delta_e_itp)
        share = min((f.returned_share for f in self._frames if f.returned_share is not None), default=None)
        return Accuracy(len(self._frames), worst.worst_frame, worst.mean_delta_e_itp, worst.p99_delta_e_itp, share)
