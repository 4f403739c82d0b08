"""What the bright and the dark branch do alike on the kernels of every device."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import islice
from typing import Any

import torch
from torch import Tensor

from nitlift.models.architectures.lsn.published_network import Branch
from nitlift.models.model import Context
from nitlift.models.tiles import Tile, read_tile

TileArea = tuple[slice, slice]
"""The rows and columns of a tile whose output is wanted."""
REDUCTIONS = (1, 2, 4, 2, 1)
"""How many times smaller than the picture each block's map is."""


class BranchRunner(ABC):
    def __init__(self, branch: Branch) -> None:
        self.attentions = [block.attn for block in branch.blocks()]

    @abstractmethod
    def steps(self, codes: Tensor, area: TileArea, context: Context) -> Iterator[Any]:
        """`Branch.forward`. It yields each block's input before reading that block's attention, and then the output."""

    @abstractmethod
    def sums(self, stage: int, block_input: Any, area: TileArea) -> Tensor:
        """For each head of that block: q kᵀ, then q² and k² as two more columns, in float64."""

    def sums_of(self, stage: int, query_key: Tensor, area: TileArea) -> Tensor:
        """`sums`, from the block's q and k. Each row is a product of its own, which fills a GPU."""
        rows, columns = (slice(span.start // REDUCTIONS[stage], span.stop // REDUCTIONS[stage]) for span in area)
        by_row = query_key[:, rows, columns].transpose(0, 1)
        query, key = torch.unflatten(by_row, 1, (2, self.attentions[stage].heads, -1)).unbind(1)
        squares = (torch.linalg.vector_norm(part, dim=-1, keepdim=True).square() for part in (query, key))
        return torch.cat([query @ key.mT, *squares], dim=-1).double().sum(0)

    def __call__(self, codes: Tensor, area: TileArea, context: Context) -> Tensor:
        out: Tensor = next(islice(self.steps(codes, area, context), len(self.attentions), None))
        return out[:, area[0], area[1]]

    def attention(self, codes: Tensor, tiles: list[Tile]) -> Context:
        return self.attention_and_rest(codes, tiles)[0]

    def attention_and_rest(self, codes: Tensor, tiles: list[Tile]) -> tuple[Context, Iterator[Any] | None]:
        """The matrices; and for a picture of one tile, the step that is left, which gives its output.

        Each matrix needs the one before it, from all tiles. So a picture of several tiles is run again for each block,
        which takes twice the time of keeping its features, and no more memory than one tile.
        """
        context: Context = {}
        areas = [(rows.within(), columns.within()) for rows, columns in tiles]
        whole = self.steps(read_tile(codes, tiles[0]), areas[0], context) if len(tiles) == 1 else None
        for stage, attention in enumerate(self.attentions):
            sums = []
            for tile, area in zip(tiles, areas, strict=True):
                steps = whole or islice(self.steps(read_tile(codes, tile), area, context), stage, None)
                sums.append(self.sums(stage, next(steps), area))
            total = sum(sums[1:], sums[0])
            context[attention.context_key] = attention.matrix(total[..., :-2], total[..., -2], total[..., -1]).float()[
                None
            ]
        return context, whole
