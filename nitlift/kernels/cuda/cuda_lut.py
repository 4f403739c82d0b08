"""3D LUTs, as `nitlift.colour.lut` defines them."""

from torch import Tensor

from nitlift.colour import lut
from nitlift.colour.transfer import BT1886_GAMMA
from nitlift.kernels.cuda import runtime
from nitlift.kernels.cuda.checks import PROBE_SIZE, probe, require_agreement

_THREADS = 256


def apply_lut(table: Tensor, codes: Tensor) -> Tensor:
    if not (codes.is_cuda and runtime.started.is_set()):
        return lut.apply_lut(table, codes)
    nits, pixels = codes.new_empty(codes.shape), codes[0].numel()
    arguments = codes.contiguous(), table.contiguous(), len(table), BT1886_GAMMA, nits, pixels
    blocks = (runtime.blocks_for(pixels, _THREADS),)
    runtime.launch(runtime.source_of("lut.cu"), "apply_lut", blocks, _THREADS, *arguments)
    return nits


def check_lut_kernel() -> None:
    table, codes = 18 * probe(5, 5, 5, 3), 1.2 * probe(3, *PROBE_SIZE) - 0.1
    require_agreement("LUTs", apply_lut(table, codes), lut.apply_lut(table, codes))
