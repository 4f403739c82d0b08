"""Between premultiplied and straight colour.

Where alpha is not positive the colour is left alone both ways, so light that hides nothing survives.
"""

from torch import Tensor


def unpremultiply(colour: Tensor, alpha: Tensor | None) -> Tensor:
    """In place."""
    return colour if alpha is None else colour.div_(_weight(alpha))


def premultiply(colour: Tensor, alpha: Tensor | None) -> Tensor:
    return colour if alpha is None else colour * _weight(alpha)


def _weight(alpha: Tensor) -> Tensor:
    weight = alpha.nan_to_num(0, 0, 0)
    return weight.masked_fill_(weight <= 0, 1)
