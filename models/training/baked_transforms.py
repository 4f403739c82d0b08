"""OpenColorIO transforms baked into tables, which run on any device and fast enough to train on."""

from collections.abc import Callable

from torch import Tensor
from torch.nn import functional

from nitlift.colour.lut import grid_codes
from nitlift.colour.transfer import pq_decode, pq_encode

_SIZE = 65


def bake(operation: Callable[[Tensor], Tensor]) -> Tensor:
    """An operation on light from 0 to 10000, as a (3, size, size, size) table indexed by PQ codes."""
    return operation(pq_decode(grid_codes(_SIZE))).reshape(3, _SIZE, _SIZE, _SIZE).contiguous()


def look_up(table: Tensor, light: Tensor) -> Tensor:
    where = (2 * pq_encode(light) - 1).movedim(-3, -1).flip(-1)
    values = functional.grid_sample(table[None].to(light.device), where.reshape(1, 1, 1, -1, 3), align_corners=True)
    return values.reshape(3, *where.shape[:-1]).movedim(0, -3)
