"""LSN as analyse + apply, on the CPU and on pictures of any size."""

from dataclasses import dataclass, replace

from torch import Tensor

from nitlift.kernels import native
from nitlift.kernels.transfer import pq_decode
from nitlift.models.architectures.lsn import fused
from nitlift.models.architectures.lsn.network import ALIGNMENT_PIXELS, CONDITION, HALO_PIXELS, Lsn
from nitlift.models.draft import BakedDraft, FittedDraft
from nitlift.models.model import Context, Latitude, Model
from nitlift.models.tiles import MAX_TILE_PIXELS, Tile, tiles_of, write_tile


@dataclass(frozen=True)
class LsnModel:
    network: Lsn
    light_scale: float = 1.0
    mid_is_draft: bool = False
    """Whether the mid branch was trained to stand alone."""
    mirror_edges: bool = True
    """The network pads with zeros, which darkens and tints a border unless the picture is mirrored there."""
    mid_only: bool = False
    fast: bool = False
    """`--precision fast`. It changes neither the analysis nor the draft."""
    max_tile_pixels: int = MAX_TILE_PIXELS
    has_context = True
    latitude = Latitude()

    def analyse(self, codes: Tensor) -> Context:
        context = {CONDITION: self.network.mid_branch.cond_net(codes[None])}
        if self.mid_only:
            return context
        tiles = self._tiles(codes, self.max_tile_pixels, halo_outside=False)
        return context | fused.measure_attention(self.network, codes, tiles)

    def pq_codes(self, codes: Tensor, context: Context) -> Tensor:
        """The network's own output: unclamped, and before `light_scale`."""
        if self.mid_only:
            return fused.apply_mid(self.network, codes, context)
        # Smaller tiles cost `apply` only their halos, where `analyse` would have to run each again and again.
        tiles = self._tiles(codes, self.max_tile_pixels // 2, halo_outside=self.mirror_edges)
        network, pq_code = fused.FusedLsn(self.network, context, tiles, fast=self.fast), native.empty(*codes.shape)
        for tile in tiles:
            write_tile(pq_code, tile, network.apply(codes, tile))
        return pq_code

    def apply(self, codes: Tensor, context: Context) -> Tensor:
        return pq_decode(self.pq_codes(codes, context)).mul_(self.light_scale)

    def draft(self) -> Model:
        return BakedDraft(replace(self, mid_only=True)) if self.mid_is_draft else FittedDraft(self)

    def _tiles(self, codes: Tensor, max_pixels: int, *, halo_outside: bool) -> list[Tile]:
        height, width = codes.shape[-2:]
        return tiles_of(
            height,
            width,
            align=ALIGNMENT_PIXELS,
            halo=HALO_PIXELS,
            halo_outside=halo_outside,
            max_pixels=max_pixels,
        )
