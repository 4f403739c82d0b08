"""The CPU's transfer curves: minimax polynomials and their ratios, fitted to the definitions in `colour.transfer`.

Through a logarithm and an exponential, as the definitions are written, they would take most of a frame's time.
"""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import torch
from torch import Tensor

from nitlift.colour import transfer
from nitlift.colour.transfer import BT1886_GAMMA, PQ_PEAK_NITS

_NODES, _ROUNDS = 1024, 300
_PQ_BLACK = float(transfer.pq_encode(torch.zeros((), dtype=torch.float64)))
_FITTED_FROM_NITS, _DARKEST_NITS = 1e-12, 3e-13  # below its domain the fit falls under _PQ_BLACK, so black stays black

FittedFunction = Callable[[Tensor], tuple[Tensor, Tensor]]
"""Gives a function's values, and how much an error in each matters."""


def _signed_power(value: Any, exponent: float) -> Any:
    """Within 1e-5 of the result, and exact at 0 and 1."""
    whole = max(1, math.floor(exponent))
    octaves = _log2(value.abs(), terms=5) * (exponent - whole)
    rest = octaves - octaves.round()
    power = 1 + rest * _fitted(rest, lambda x: ((x.exp2() - 1) / x, x.abs() / x.exp2()), (-0.5, 0.5), 4)
    return math.prod([value.abs()] * (whole - 1), start=value) * power.add_octaves(octaves)


def _pq_encode(nits: Any) -> Any:
    """Within 1e-6. The fit is of the code's square root, over the logarithm of nits."""

    def target(octaves: Tensor) -> tuple[Tensor, Tensor]:
        root = transfer.pq_encode(octaves.exp2()).sqrt()
        return root, root

    octaves, domain = _log2(nits.clamp(_DARKEST_NITS, PQ_PEAK_NITS), terms=6), (_FITTED_FROM_NITS, PQ_PEAK_NITS)
    return _fitted(octaves, target, (math.log2(domain[0]), math.log2(domain[1])), 6, 5).square().clamp_max(1)


def _pq_decode(pq_code: Any) -> Any:
    """Within 5 parts in a million from 5 nits to 2000, and 20 elsewhere. The fit is of the 4th root of nits / code²."""

    def target(centred_root: Tensor) -> tuple[Tensor, Tensor]:
        code = (centred_root + 0.5).square()
        nits = transfer.pq_decode(code + _PQ_BLACK)
        ratio, allowed = (nits / code.square()) ** 0.25, nits * torch.where((nits > 5) & (nits < 2000), 4, 15) + 0.07
        return ratio, nits / ratio / allowed

    code = (pq_code - _PQ_BLACK).clamp(0, 1 - _PQ_BLACK)
    ratio = _fitted(code.sqrt() - 0.5, target, (-0.49, math.sqrt(1 - _PQ_BLACK) - 0.5), 6, 5)
    return (code * ratio.square()).square().clamp_max(PQ_PEAK_NITS)


def _log2(value: Any, terms: int) -> Any:
    rest, domain = value.mantissa() - 1, (math.sqrt(0.5) - 1, math.sqrt(2) - 1)
    return rest * _fitted(rest, lambda x: ((1 + x).log2() / x, x.abs()), domain, terms) + value.octave()


def _fitted(x: Any, target: FittedFunction, domain: tuple[float, float], above: int, below: int = 1) -> Any:
    """At `x`, the ratio of polynomials of so many terms with the least weighted error, by Lawson's iteration."""
    nodes = domain[0] + (domain[1] - domain[0]) * torch.linspace(0, math.pi / 2, _NODES, dtype=torch.float64).sin() ** 2
    (wanted, weights), powers = target(nodes), torch.linalg.vander(nodes, N=above)
    design = torch.cat([powers, -wanted[:, None] * powers[:, 1:below]], dim=1)
    emphasis = divisor = torch.ones_like(nodes)
    for _ in range(_ROUNDS):
        scale = (emphasis.sqrt() * weights / divisor)[:, None]
        terms = torch.linalg.lstsq(design * scale, wanted[:, None] * scale, driver="gels").solution[:, 0]
        divisor = 1 + powers[:, 1:below] @ terms[above:]
        errors = (weights * (powers @ terms[:above] / divisor - wanted)).abs()
        emphasis = emphasis * (errors / errors.amax()).sqrt() / emphasis.amax()
    dividend = _polynomial(x, terms[:above].tolist())
    return dividend / _polynomial(x, [1, *terms[above:].tolist()]) if below > 1 else dividend


def _polynomial(x: Any, terms: list[float]) -> Any:
    return reduce(lambda total, term: total * x + term, reversed(terms))


CURVES: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "pq_encode": ("PqEncode", _pq_encode),
    "pq_decode": ("PqDecode", _pq_decode),
    f"signed_power {BT1886_GAMMA}": ("SignedGamma", partial(_signed_power, exponent=BT1886_GAMMA)),
    f"signed_power {1 / BT1886_GAMMA}": ("SignedRoot", partial(_signed_power, exponent=1 / BT1886_GAMMA)),
}
"""By the operation that a trace holds: its name in C++, and its arithmetic."""
