"""LSN on the CPU kernels: `Lsn.forward`, a tile at a time."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from nitlift.kernels import lsn as kernels
from nitlift.kernels.arena import Arena
from nitlift.kernels.lsn import Arithmetic
from nitlift.models.architectures.lsn.branch_run import ARENA_FLOATS_A_PIXEL, BranchRun, strips_of
from nitlift.models.architectures.lsn.folding import FoldedBranch
from nitlift.models.architectures.lsn.highlights import SPREAD_PIXELS
from nitlift.models.architectures.lsn.network import ALIGNMENT_PIXELS, CONDITION, Lsn
from nitlift.models.architectures.lsn.perceptron import Layers
from nitlift.models.model import Context
from nitlift.models.tiles import Tile, read_tile

_CELL_PIXELS = ALIGNMENT_PIXELS
_SPREAD_CELLS = math.ceil(SPREAD_PIXELS / _CELL_PIXELS)


class _Term(NamedTuple):
    """How a branch joins the PQ codes so far."""

    branch: FoldedBranch
    added: Callable[[Tensor, Tensor, Tensor], Tensor]
    """The new PQ codes, from the old, the branch's output and the SDR codes."""
    spread_cells: int
    """How far along a row `added` looks at the branch's output."""


class FusedLsn:
    """The network with its context. With `fast`, it multiplies in int16."""

    def __init__(self, network: Lsn, context: Context, tiles: list[Tile], *, fast: bool) -> None:
        self._network, self._context, self._arena = network, context, _arena_for(tiles)
        self._arithmetic = kernels.fastest_arithmetic() if fast else Arithmetic.FLOAT32
        bright, dark = (FoldedBranch(*branch) for branch in network.branches())
        run = partial(_perceptron, arithmetic=self._arithmetic)
        self._terms = (
            _Term(
                bright,
                lambda pq_code, out, codes: network.add_bright(pq_code, out, codes, context, run),
                _SPREAD_CELLS,
            ),
            _Term(
                dark,
                lambda pq_code, out, codes: pq_code + out * network.dark_share(codes),
                0,
            ),
        )

    @torch.no_grad()
    def apply(self, picture: Tensor, tile: Tile) -> Tensor:
        """The PQ codes that the tile gives."""
        codes, margin = read_tile(picture, tile), _SPREAD_CELLS * _CELL_PIXELS
        rows, columns = (span.within() for span in tile)
        wider = slice(max(0, columns.start - margin), min(codes.shape[2], columns.stop + margin))
        pq_code = apply_mid(self._network, codes[:, rows, wider], self._context, self._arithmetic)
        for term in self._terms:
            self._add(term, pq_code[None], codes, _cells_of(tile), rows, wider)
        return pq_code[..., columns.start - wider.start : columns.stop - wider.start]

    def _add(self, term: _Term, pq_code: Tensor, read: Tensor, cells: Tensor, rows: slice, columns: slice) -> None:
        """`pq_code` is for those rows and columns of the SDR codes that were `read`."""
        codes, strips = read[None, :, rows, columns], strips_of(pq_code)
        cells = functional.pad(cells, [term.spread_cells] * 2).unfold(1, 2 * term.spread_cells + 1, 1).amax(2)
        run = BranchRun(term.branch, read, cells, self._arithmetic, self._arena)
        out = run.output(self._context)[None, :, rows, columns]
        for strip in strips:
            pq_code[strip] = term.added(pq_code[strip], out[strip], codes[strip])


def apply_mid(network: Lsn, codes: Tensor, context: Context, arithmetic: Arithmetic = Arithmetic.FLOAT32) -> Tensor:
    return _perceptron(codes[None], network.mid_branch.layers(context[CONDITION]), arithmetic)[0]


def _perceptron(planes: Tensor, layers: Layers, arithmetic: Arithmetic) -> Tensor:
    with_biases = [torch.cat([weight[0], bias.T], dim=1) for weight, bias in layers]
    return kernels.perceptron(planes[0], with_biases, arithmetic)[None]


@torch.no_grad()
def measure_attention(network: Lsn, codes: Tensor, tiles: list[Tile]) -> Context:
    """The ten attention matrices of a picture. They are always exact, so that both precisions share a shot file.

    Each needs the one before it, from all tiles. A picture of several tiles is therefore run again for each
    block, which takes twice the time of keeping its features, and no more memory than one tile.
    """
    context: Context = {}
    arena = _arena_for(tiles)
    for branch, input_of in network.branches():
        folded, run = FoldedBranch(branch, input_of), None
        for stage, block in enumerate(folded.blocks):
            attention, sums = block.block.attn, []
            for tile in tiles:
                if run is None or len(tiles) > 1:
                    del run
                    run = BranchRun(folded, read_tile(codes, tile), _cells_of(tile), Arithmetic.FLOAT32, arena)
                run.advance_to(stage, context)
                sums.append(kernels.attention_sums(run.source, block.query_key(), attention.heads, run.cells))
            context |= attention.context_of_tiles(sums)
    return context


def _size_read(tile: Tile) -> list[int]:
    return [span.reads.stop - span.reads.start for span in tile]


def _arena_for(tiles: list[Tile]) -> Arena:
    return Arena(ARENA_FLOATS_A_PIXEL * max(math.prod(_size_read(tile)) for tile in tiles))


def _cells_of(tile: Tile) -> Tensor:
    """Of the picture that a tile reads, those that it gives."""
    cells = torch.zeros([side // _CELL_PIXELS for side in _size_read(tile)], dtype=torch.int32)
    cells[tuple(span.within(_CELL_PIXELS) for span in tile)] = 1
    return cells
