"""Which channel of a picture is its matte. That is decided for a whole clip, so that a fade does not change it."""

from collections.abc import Callable

from torch import Tensor

SAMPLED_FRAMES = 16


def is_opaque(alpha: Tensor) -> bool:
    return not bool((alpha < 1).any())


def uses_alpha(numbers: range, alpha_of: Callable[[int], Tensor | None]) -> bool:
    """Whether a clip's alpha is a matte, and not the opaque filler of an RGB picture.

    The frames that decide are spread over the whole clip, ends included, so every part of a job agrees.
    """
    places = {index * (len(numbers) - 1) // (SAMPLED_FRAMES - 1) for index in range(SAMPLED_FRAMES)}
    alphas = (alpha_of(numbers[place]) for place in sorted(places))
    return any(alpha is not None and not is_opaque(alpha) for alpha in alphas)


def matte_plane(colour: Tensor, alpha: Tensor | None, solid_alpha_counts: Callable[[], bool]) -> Tensor:
    """A frame's alpha or else its brightest channel, within 0 and 1."""
    if alpha is None or (is_opaque(alpha) and not solid_alpha_counts()):
        alpha = colour.amax(0)
    return alpha.nan_to_num(0).clamp(0, 1)
