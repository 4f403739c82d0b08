"""The bright or the dark branch on the CPU kernels: the layers of `Branch.forward`, in its order."""

from collections.abc import Callable
from types import EllipsisType

from torch import Tensor

from nitlift.kernels import lsn as kernels
from nitlift.kernels.arena import Arena
from nitlift.kernels.lsn import Arithmetic, BlockInput, Need
from nitlift.models.architectures.lsn.folding import FoldedBranch
from nitlift.models.model import Context

ARENA_FLOATS_A_PIXEL = 41  # the maps alive at one time come to 40 at most
_STRIP_PIXELS = 1 << 16
# How far beyond the branch's output each block is needed, and the convolution after it, in their own pixels.
_BLOCK_REACH = (31, 13, 4, 3, 0)
_RESAMPLE_REACH = (30, 12, 3, 2)


def strips_of(picture: Tensor) -> list[tuple[EllipsisType, slice, slice]]:
    """A few rows each, so that torch's temporaries stay in the cache."""
    height, width = picture.shape[-2:]
    step = max(1, _STRIP_PIXELS // width)
    return [(..., slice(top, top + step), slice(None)) for top in range(0, height, step)]


class BranchRun:
    """A branch part-way through one tile. It stops before each block, whose attention may not be known yet.

    It computes only what the marked `cells` of its output depend on.
    """

    def __init__(
        self, branch: FoldedBranch, codes: Tensor, cells: Tensor, arithmetic: Arithmetic, arena: Arena
    ) -> None:
        self._branch, self.cells, self._arithmetic, self._arena = branch, cells, arithmetic, arena
        first_skip = arena.empty(
            len(branch.embed), *codes.shape[1:]
        )  # it lives longest, so keep the first place for it
        picture = arena.empty(len(branch.input_of(codes[:, :1, :1])), *codes.shape[1:])
        del first_skip
        for strip in strips_of(codes):
            picture[strip] = branch.input_of(codes[strip])
        self._skips: list[Tensor] = []
        self._stage = 0
        self.source = BlockInput(None, picture, branch.embed)

    def advance_to(self, stage: int, context: Context) -> None:
        """Run on until `source` is the input of that block."""
        while self._stage < stage:
            x = self._run_block(kernels.block, context)
            need = Need(self.cells, _RESAMPLE_REACH[self._stage])
            if self._stage < 2:
                self._skips.append(x)
                self.source = BlockInput(None, kernels.down(x, self._branch.downs[self._stage], need, self._arena))
            else:
                x = kernels.up(x, self._branch.ups[self._stage - 2], need, self._arena)
                self.source = BlockInput(x, self._skips.pop(), self._branch.reduce_skip if self._stage == 2 else None)
            del x
            self._stage += 1

    def output(self, context: Context) -> Tensor:
        self.advance_to(len(self._branch.blocks) - 1, context)
        return self._run_block(kernels.last_block, context)

    def _run_block(self, kernel: Callable[..., Tensor], context: Context) -> Tensor:
        folded, source = self._branch.blocks[self._stage], self.source
        del self.source  # so that it is freed before the next is made
        weights = folded.weights(context[folded.block.attn.context_key][0])
        return kernel(source, weights, self._arithmetic, Need(self.cells, _BLOCK_REACH[self._stage]), self._arena)
