"""The base of every network. It declares what it reads, and so trains, converts and exports with no other code."""

from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from nitlift.kernels.transfer_kernels import pq_decode
from nitlift.models.lut_models import BakedDraft, FittedDraft
from nitlift.models.model import Context, Model
from nitlift.models.tiles import Tile, as_one_tile, read_tile, tiles_of, write_tile
from nitlift.models.tones import GRID


class Network(nn.Module):
    """Codes (batch, 3, height, width) to unclamped codes: SDR to BT.2020 PQ or, for the synthesis network, back."""

    overview_size: tuple[int, int] | None = GRID
    """The grid on which `analyse` sees a picture of any size, in training and in use. None if it has no context."""
    reach_pixels = 0
    """How far one pixel bears on others, given the context. A multiple of `alignment_pixels`."""
    alignment_pixels = 1
    tile_pixels = 1 << 16
    pads_with_zeros = False
    """Zeros darken and tint a border, so such a network is given the picture mirrored past its edges."""

    def __init__(self, architecture: str) -> None:
        super().__init__()
        self.architecture = architecture

    def model(self, **usage: Any) -> Model:
        """What runs the network. One with a fast path returns its own subclass of `NetworkModel`."""
        return NetworkModel(self, **usage)

    def initialise(self) -> None:
        """Set the weights that training starts from, where torch's defaults will not do."""

    def analyse(self, overview: Tensor) -> Context:
        return {}

    def forward(self, codes: Tensor, context: Context) -> Tensor:
        raise NotImplementedError

    def loss(self, out: Tensor, target: Tensor) -> Tensor:
        return functional.l1_loss(out, target)

    def context_of(self, codes: Tensor) -> Context:
        """Pixels are picked and not averaged, so a proxy has the tones of the full picture, and its look."""
        if self.overview_size is None:
            return {}
        return self.analyse(functional.interpolate(codes, self.overview_size, mode="nearest-exact"))

    def tiles(self, codes: Tensor, max_pixels: int, *, halo_outside: bool = False) -> list[Tile]:
        layout = {"align": self.alignment_pixels, "halo": self.reach_pixels, "max_pixels": max_pixels}
        return tiles_of(*codes.shape[-2:], halo_outside=halo_outside, **layout)


@dataclass(frozen=True)
class NetworkModel(Model):
    """Any network in torch, a tile at a time, which bounds the memory that it needs."""

    network: Network
    light_scale: float = 1.0
    mirror_edges: bool = True
    fast: bool = False
    """`--precision fast`. It changes neither the analysis nor the draft."""
    mid_is_draft: bool = False
    """Whether LSN's mid branch was trained to stand alone."""

    @cached_property
    def has_context(self) -> bool:  # type: ignore[override]
        return self.network.overview_size is not None

    def analyse(self, codes: Tensor) -> Context:
        return self.network.context_of(codes[None])

    def out_codes(self, codes: Tensor, context: Context) -> Tensor:
        """The network's own output, as if it had run on the whole picture: unclamped, and before `light_scale`."""
        network, out = self.network, codes.new_empty(codes.shape)
        for rows, columns in network.tiles(codes, network.tile_pixels, halo_outside=self.is_mirrored):
            tile = read_tile(codes, (rows, columns))[None].contiguous(memory_format=torch.channels_last)
            write_tile(out, (rows, columns), network(tile, context)[0, :, rows.within(), columns.within()])
        return out

    def apply(self, codes: Tensor, context: Context) -> Tensor:
        return self.nits_of(self.out_codes(codes, context))

    def nits_of(self, out_codes: Tensor) -> Tensor:
        return pq_decode(out_codes).mul_(self.light_scale)

    def draft(self) -> Model:
        return FittedDraft(self) if self.network.reach_pixels else BakedDraft(self)

    def on_gpu(self, *, for_draft: bool) -> Self:
        return replace(self, network=deepcopy(self.network).to("cuda"))

    def traceable(self) -> Model:
        return _Untiled(self.network, self.light_scale, self.mirror_edges)

    @property
    def is_mirrored(self) -> bool:
        return self.mirror_edges and self.network.pads_with_zeros


class _Untiled(NetworkModel):
    def out_codes(self, codes: Tensor, context: Context) -> Tensor:
        halo, (height, width) = self.network.reach_pixels * self.is_mirrored, codes.shape[-2:]
        if context:  # so that ONNX stores none of the network's layers for the lift's constant ramp of greys
            codes = codes + 0 * next(iter(context.values())).flatten()[0]
        out: Tensor = self.network(as_one_tile(codes, self.network.alignment_pixels, halo)[None], context)
        return out[0, :, halo : halo + height, halo : halo + width]
