"""A look from pairs of an SDR frame and its HDR grade."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from nitlift.backends.cpu import CpuBackend
from nitlift.backends.reference import Treatment
from nitlift.colour.primaries import luminance
from nitlift.colour.ramps import smoothstep
from nitlift.errors import InputError
from nitlift.models.architectures.lsn_origin.network import MatchedLsn
from nitlift.models.architectures.lsn_origin.origin_model import OriginModel
from nitlift.models.catalogue import load_model
from nitlift.models.look_fit import fit_look

_PIXELS_A_FRAME = 1 << 17
_CLIPPED_CODES, _CLIPPED_WEIGHT = (0.98, 0.998), 0.05  # a clipped code stands for many levels
_EDGE_CODES = 0.06  # scaling and chroma subsampling spoil the pixels of an edge
_BLACK_CODE = 0.01
_HEADROOM_STEPS = 51
_LEAST_EVIDENCE = 1e-4  # of the pixels: with fewer highlights, the headroom mostly follows from the curve's white


class Pair(NamedTuple):
    name: str
    codes: Tensor
    nits: Tensor


def starting_model(name: str | Path) -> OriginModel:
    if not isinstance(model := load_model(name), OriginModel):
        raise InputError(f"a look starts from `lsn`, another lsn-origin checkpoint or a look, and not from {name}")
    return model


def matched(start: OriginModel, pairs: Sequence[Pair]) -> MatchedLsn:
    """`start` gives the default curve, and the bright branch."""
    codes, nits, added, weights = torch.split(torch.cat([_samples(start, pair) for pair in pairs], 1), [3, 3, 1, 1])
    table = fit_look(start.curve_table, codes, nits, weights[0])
    curve = replace(start, curve_table=table).apply(codes[:, None].clamp(0, 1), {})
    missing = _stops_between(curve, nits[:, None])[0]
    # The share of the bright branch's stops with the least absolute error, drawn a little to what the curve leaves.
    shares, least = torch.linspace(0, 1, _HEADROOM_STEPS), _LEAST_EVIDENCE * added.numel()
    lit = added[0] > 0.01
    errors = (missing[0, lit] - shares[:, None] * added[0, lit]).abs().sum(1)
    errors += least * (shares - start.with_table(table).headroom).abs()
    return MatchedLsn.of(start.network, table, float(shares[errors.argmin()]))


def _samples(start: OriginModel, pair: Pair) -> Tensor:
    """(8, pixels): codes, nits, the stops that the bright branch adds, and a weight."""
    codes = pair.codes
    with_light, without = (
        CpuBackend(model).render(codes, Treatment({}, False, None)) for model in (start, replace(start, headroom=0))
    )
    top_code = codes.amax(0, keepdim=True)
    contrast = functional.max_pool2d(top_code, 3, 1, 1) + functional.max_pool2d(-top_code, 3, 1, 1)
    weights = (1 - (1 - _CLIPPED_WEIGHT) * smoothstep(top_code, *_CLIPPED_CODES)) / (1 + (contrast / _EDGE_CODES) ** 2)
    planes = torch.cat([codes, pair.nits, _stops_between(without, with_light), weights * (top_code > _BLACK_CODE)])
    chosen = torch.randint(top_code.numel(), (_PIXELS_A_FRAME,), generator=torch.Generator().manual_seed(0))
    return planes.flatten(1)[:, chosen]


def _stops_between(nits: Tensor, other_nits: Tensor) -> Tensor:
    return ((luminance(other_nits).clamp_min(0) + 1) / (luminance(nits) + 1)).log2()
