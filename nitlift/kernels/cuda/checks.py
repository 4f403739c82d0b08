"""No kernel is trusted until, on this GPU, it has agreed with its definition."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch
from torch import Tensor

from nitlift.errors import Error, is_out_of_memory

PROBE_SIZE = (19, 273)  # odd, and wider than a block of threads


class KernelFault(Error):
    """A kernel disagrees with its definition."""


def probe(*shape: int, seed: int = 0) -> Tensor:
    """Noise in 0..1, on the GPU."""
    return torch.rand(shape, generator=torch.Generator().manual_seed(seed)).to("cuda")


def require_agreement(name: str, got: Tensor, defined: Tensor, tolerance: float = 1e-4, *, flips: float = 0) -> None:
    """Compares planes of pixels. `flips` is the share of values that rounding may tip over a threshold.

    Large values are light, where a part in 2000 is less than 1e-4 in PQ code.
    """
    allowed = tolerance * (1 + 4 * defined.abs().reshape(-1, *defined.shape[-2:]).amax(0))
    wrong = 1 - int(((got - defined).abs() <= allowed).sum()) / got.numel()  # NaN is wrong too
    if wrong > flips:
        raise KernelFault(f"the kernel for {name} differs from its definition in {wrong:.1%} of its values")


@contextmanager
def unless_out_of_memory() -> Iterator[None]:
    """Leaves the block, as `suppress` does, when any allocation fails."""
    try:
        yield
    except Exception as error:
        if not is_out_of_memory(error):
            raise


def reason_of(error: Exception) -> str:
    """The first line: a compiler's log, and torch's advice, run to many."""
    line = str(error).strip().partition("\n")[0]
    return line if isinstance(error, Error) else f"{type(error).__name__}: {line}"


@cache
def note(message: str) -> None:
    """Logs each message once in a process. It goes to standard error, unless the program has set up logging."""
    logging.getLogger("nitlift").warning("nitlift: %s", message)
