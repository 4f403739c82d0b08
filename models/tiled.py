"""Any `Network` as analyse + apply, on pictures of any size and in bounded memory."""

from dataclasses import dataclass

import torch
from torch import Tensor

from nitlift.kernels.transfer import pq_decode
from nitlift.models.draft import BakedDraft, FittedDraft
from nitlift.models.model import Context, Latitude, Model
from nitlift.models.network import Network
from nitlift.models.tiles import read_tile, tiles_of, write_tile


def run_in_tiles(network: Network, codes: Tensor, context: Context) -> Tensor:
    """The network's own output for one picture, as if it had run on the whole."""
    out, (height, width) = codes.new_empty(codes.shape), codes.shape[-2:]
    for rows, columns in tiles_of(
        height,
        width,
        align=network.alignment_pixels,
        halo=network.reach_pixels,
        halo_outside=False,
        max_pixels=network.tile_pixels,
    ):
        tile = read_tile(codes, (rows, columns))[None].contiguous(memory_format=torch.channels_last)
        write_tile(out, (rows, columns), network(tile, context)[0, :, rows.within(), columns.within()])
    return out


@dataclass(frozen=True)
class TiledModel:
    network: Network
    light_scale: float = 1.0
    latitude = Latitude()

    @property
    def has_context(self) -> bool:
        return self.network.overview_size is not None

    def analyse(self, codes: Tensor) -> Context:
        return self.network.context_of(codes[None])

    def apply(self, codes: Tensor, context: Context) -> Tensor:
        return pq_decode(run_in_tiles(self.network, codes, context)).mul_(self.light_scale)

    def draft(self) -> Model:
        return FittedDraft(self) if self.network.reach_pixels else BakedDraft(self)
