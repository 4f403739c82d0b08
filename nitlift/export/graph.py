"""The conversion of a still, from the library's torch definitions, in a form that can be traced at any size."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import torch
from torch import Tensor

from nitlift.backends.reference import Backend, Treatment
from nitlift.colour import lut
from nitlift.colour.sdr import REC709
from nitlift.colour.transfer import pq_decode, pq_encode
from nitlift.errors import InputError
from nitlift.export.portable import Portable
from nitlift.export.whole_picture import lift_of_still, without_bars
from nitlift.models.architectures.lsn.model import LsnModel
from nitlift.models.architectures.lsn.network import ALIGNMENT_PIXELS, CONDITION, HALO_PIXELS
from nitlift.models.architectures.lsn_origin.model import OriginModel
from nitlift.models.catalogue import load_model
from nitlift.models.draft import BAKED_SIZE
from nitlift.models.model import Context, Latitude, Model
from nitlift.models.origins import for_origin
from nitlift.models.tiled import TiledModel
from nitlift.models.tiles import Span, read_tile
from nitlift.pipeline.lift import excess_by_grey
from nitlift.pipeline.settings import Settings
from nitlift.steps.finish import terms_of
from nitlift.steps.trims import TRIMS, UNDER_THE_PEAK, Trims


class Graph(torch.nn.Module):
    """SDR codes (1, 3, height, width) and the TRIMS, each of shape (1,), to BT.2020 PQ codes.

    A fourth channel is a matte.

    It owns no parameters, so the weights are constants of the trace, and stay float32 if a host casts the module.
    """

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        model = for_origin(load_model(settings.model, raw=settings.raw), settings.origin, settings.model)
        self._settings, self._latitude, is_draft = settings, model.latitude, settings.quality == "draft"
        if isinstance(model, OriginModel):
            self._backend, excess = Backend(model.draft() if is_draft else model), excess_by_grey(model, {}, "cpu")
            self._excess: Callable[[Context], Tensor] = lambda context: excess
            return
        if isinstance(model, TiledModel):
            raise InputError(
                f"{settings.model} is {model.network.architecture}, and only LSN exports; use `nitlift bake`"
            )
        if not isinstance(model, LsnModel):
            raise InputError(f"{settings.model} is a formula, not a network: use `nitlift bake` or the OCIO config")
        if is_draft and not model.mid_is_draft:
            raise InputError(f"the draft of {settings.model} is fitted to each shot, so only full quality exports")
        model.network.requires_grad_(False)
        self._backend = Backend(cast(Model, _Untiled(model, is_draft)))
        self._excess = lambda context: excess_by_grey(self._backend.model, context, "cpu")

    def example(self) -> tuple[Tensor, ...]:
        picture = torch.rand(1, 4, 19, 22, generator=torch.Generator().manual_seed(0))
        return picture, *(torch.tensor([float(getattr(self._settings, name))]) for name in TRIMS)

    def forward(self, sdr: Tensor, *trims: Tensor) -> Tensor:
        with Portable():
            codes = REC709.to_codes(sdr[0, :3].nan_to_num(0))
            matte = torch.cat([torch.zeros_like(codes[:1]), sdr[0, 3:].nan_to_num(0)]).sum(0).clamp(0, 1)
            settings, terms = self._settings, None
            debands = settings.deband and not settings.raw
            context = self._backend.analyse(without_bars(codes), debands=debands)
            if not settings.raw:
                lift = cast(float, lift_of_still(codes, self._excess(context), self._latitude.area_power))
                terms = terms_of(self._trimmed(trims), settings.gamut, lift, self._latitude)
            return pq_encode(self._backend.render(codes, Treatment(context, debands, terms, matte)))[None]

    def _trimmed(self, values: tuple[Tensor, ...]) -> Trims:
        """A graph cannot refuse a value, so each is held within its limits."""
        given = zip(TRIMS.items(), values, strict=True)
        held: dict[str, Any] = {name: value[0].clamp(*option.limits or ()) for (name, option), value in given}
        held.update({name: torch.minimum(held[name], held["peak"]) for name in UNDER_THE_PEAK})
        return Trims(**held)


@dataclass(frozen=True)
class _Untiled:
    """`LsnModel` or its draft, as one tile and without the fused kernels."""

    model: LsnModel
    is_draft: bool
    latitude = Latitude()

    def analyse(self, codes: Tensor) -> Context:
        network, picture = self.model.network, codes[None]
        context = {CONDITION: network.mid_branch.cond_net(picture)}
        if not self.is_draft:
            network(_mirrored(codes, 0), context)
            return context
        grid_pq = network.mid_branch(lut.grid_codes(BAKED_SIZE)[None], context)
        return {"table": lut.table_of(self._nits(grid_pq[0]))}

    def apply(self, codes: Tensor, context: Context) -> Tensor:
        if self.is_draft:
            return lut.apply_lut(context["table"], codes)
        halo, (height, width) = HALO_PIXELS * self.model.mirror_edges, codes.shape[-2:]
        codes = codes + 0 * context[CONDITION][0, 0]  # or ONNX would store the first layers of the lift's grey ramp
        pq_code = self.model.network(_mirrored(codes, halo), context)
        return self._nits(pq_code[0, :, halo : halo + height, halo : halo + width])

    def _nits(self, pq_code: Tensor) -> Tensor:
        return pq_decode(pq_code) * self.model.light_scale


def _mirrored(codes: Tensor, halo: int) -> Tensor:
    """As a batch of one, with sides rounded up to the network's alignment and a halo around."""
    aligned = ((size + ALIGNMENT_PIXELS - 1) // ALIGNMENT_PIXELS * ALIGNMENT_PIXELS for size in codes.shape[-2:])
    rows, columns = (Span(slice(0, size), slice(-halo, size + halo)) for size in aligned)
    return read_tile(codes, (rows, columns))[None]
