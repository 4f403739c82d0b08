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
from nitlift.models.architectures.lsn_lights.lights_network import LightsLsn
from nitlift.models.catalogue import LSN, checkpoint_path, load_model
from nitlift.models.checkpoint import load_checkpoint
from nitlift.models.look_fit import fit_look
from nitlift.models.model import Model

_PIXELS_A_FRAME = 1 << 17
_CLIPPED_CODES, _CLIPPED_WEIGHT = (0.98, 0.998), 0.05  # a clipped code stands for many levels
_EDGE_CODES = 0.06  # scaling and chroma subsampling spoil the pixels of an edge
_BLACK_CODE = 0.01
_LIT_STOPS = 0.1
_HEADROOM_STEPS, _ROUNDS = 51, 2
_LEAST_EVIDENCE = 1e-4  # of the pixels: with fewer highlights, the headroom mostly follows from the curve's white


class Pair(NamedTuple):
    name: str
    codes: Tensor
    nits: Tensor


def starting_network(name: str | Path) -> LightsLsn:
    """A checkpoint of release 0.2.0 gives its curve, and the default gives the lights."""
    if not load_model(name).has_highlights:
        raise InputError(f"a look starts from `lsn`, another lsn-lights checkpoint or a look, and not from {name}")
    network, default = (load_checkpoint(checkpoint_path(each)).network for each in (name, LSN))
    assert isinstance(default, LightsLsn)
    return network if isinstance(network, LightsLsn) else default.take_curve(network)


def matched(network: LightsLsn, pairs: Sequence[Pair]) -> LightsLsn:
    """`network` gives the default curve, and the lights. The table and the share of the lights are fitted in turn."""
    start = replace(network.model(), headroom=1.0)
    codes, nits, added, weights = torch.split(torch.cat([_samples(start, pair) for pair in pairs], 1), [3, 3, 1, 1])
    shares, lit, headroom = torch.linspace(0, 1, _HEADROOM_STEPS), added[0] > 0.01, 0.0
    for round_number in range(_ROUNDS):
        # At first the table learns only from what is not lit, or it would take the lights' average gain for its own.
        trusted = weights[0] if round_number else weights[0] / (1 + (added[0] / _LIT_STOPS) ** 2)
        table = fit_look(start.curve_table, codes, nits / (headroom * added).exp2(), trusted)
        curve = replace(start, curve_table=table).apply(codes[:, None].clamp(0, 1), {})
        missing = _stops_between(curve, nits[:, None])[0]
        # The share with the least absolute error, drawn a little to what the curve leaves room for.
        errors = (missing[0, lit] - shares[:, None] * added[0, lit]).abs().sum(1)
        errors += _LEAST_EVIDENCE * added.numel() * (shares - start.with_table(table).headroom).abs()
        headroom = float(shares[errors.argmin()])
    return network.with_look(table, headroom)


def _samples(start: Model, pair: Pair) -> Tensor:
    """(8, pixels): codes, nits, the stops that the lights add, and a weight."""
    codes = pair.codes
    with_light, without = (
        CpuBackend(model).render(codes, Treatment({}, False, None)) for model in (start, start.draft())
    )
    top_code = codes.amax(0, keepdim=True)
    contrast = functional.max_pool2d(top_code, 3, 1, 1) + functional.max_pool2d(-top_code, 3, 1, 1)
    weights = (1 - (1 - _CLIPPED_WEIGHT) * smoothstep(top_code, *_CLIPPED_CODES)) / (1 + (contrast / _EDGE_CODES) ** 2)
    planes = torch.cat([codes, pair.nits, _stops_between(without, with_light), weights * (top_code > _BLACK_CODE)])
    chosen = torch.randint(top_code.numel(), (_PIXELS_A_FRAME,), generator=torch.Generator().manual_seed(0))
    return planes.flatten(1)[:, chosen]


def _stops_between(nits: Tensor, other_nits: Tensor) -> Tensor:
    return ((luminance(other_nits).clamp_min(0) + 1) / (luminance(nits) + 1)).log2()
