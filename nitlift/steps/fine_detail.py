"""Where a picture has detail finer than an 8-bit code, which debanding must leave.

It goes by the picture and not by the file's depth, since 8-bit masters often arrive in deeper files. A picture that
was rounded to 8 bits, as R'G'B' or as Y'CbCr, has no such detail.
"""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn import functional

from nitlift.colour.primaries import BT709_LUMA, luminance
from nitlift.colour.ramps import smoothstep
from nitlift.steps.smoothing import fade_out

BLOCK_PIXELS = 16
OFFSETS = (0, 1, 4, 8, 12)
"""The offsets of the pixels that `evidence` compares. A step spans four, as scaling or a codec may have spread it."""

_POOLED_BLOCKS = 5  # as far as debanding reaches
# These are in 8-bit codes.
_ROUNDING_ERROR = 0.001
_FINE_LIMITS, _STEP_FLOORS, _STEP_LIMITS, _LEVEL_LIMITS = (0.6, 0.7), (0.65, 0.85), (2.2, 2.6), (0.3, 0.45)
_FAINTEST_ENERGY, _STEP_ENERGY = 1e-7, 0.5
_FINE_SHARES = (0.5, 0.7)


def evidence(*pixels: Tensor) -> Tensor:
    """Two planes, from the codes at each of OFFSETS along a line: of fine detail, and of a step between two bands."""
    own, next_one, *further = pixels
    before, step, after = (_step(*pair) for pair in pairwise([own, *further]))
    is_step = (1 - fade_out(step, _STEP_FLOORS)) * fade_out(step, _STEP_LIMITS)
    is_step = is_step * fade_out(torch.maximum(before, after), _LEVEL_LIMITS)
    # Enlarged chroma has fractions of a code in any picture, and a clipped channel passes them on to luma.
    room = torch.minimum(torch.minimum(own, next_one), 1 - torch.maximum(own, next_one)).amin(-3, keepdim=True)
    fine = (255 * luminance(next_one - own, BT709_LUMA).abs() - _ROUNDING_ERROR).clamp_min(0)
    fine = fine**2 * fade_out(_step(own, next_one), _FINE_LIMITS) * (255 * room).clamp(0, 1)
    return torch.cat([fine, is_step], dim=-3)


def _step(first: Tensor, second: Tensor) -> Tensor:
    return 255 * (second - first).abs().amax(-3, keepdim=True)


def block_evidence(codes: Tensor, of_line: Callable[..., Tensor] = evidence) -> Tensor:
    """The mean in each block, along its rows and its columns together. The picture's last pixels repeat."""
    reach = OFFSETS[-1]
    height, width = ((side + BLOCK_PIXELS - 1) // BLOCK_PIXELS * BLOCK_PIXELS for side in codes.shape[-2:])
    margins = [0, width + reach - codes.shape[-1], 0, height + reach - codes.shape[-2]]
    padded = functional.pad(codes[None], margins, "replicate")[0]
    across = of_line(*(padded[:, :height, offset : offset + width] for offset in OFFSETS))
    down = of_line(*(padded[:, offset : offset + height, :width] for offset in OFFSETS))
    return functional.avg_pool2d(across, BLOCK_PIXELS) + functional.avg_pool2d(down, BLOCK_PIXELS)


def detail_share(blocks: Tensor) -> Tensor:
    """A coarse (1, height, width) map of how much of the picture to keep from debanding."""
    window = blocks.new_ones(2, 1, _POOLED_BLOCKS, _POOLED_BLOCKS) / _POOLED_BLOCKS**2
    fine, steps = functional.conv2d(blocks[None], window, padding=_POOLED_BLOCKS // 2, groups=2)[0].chunk(2)
    return smoothstep(fine / (fine + _STEP_ENERGY * steps + _FAINTEST_ENERGY), *_FINE_SHARES)


def with_detail(debanded: Tensor, codes: Tensor, share: Tensor) -> Tensor:
    """Exact at both ends, so that a kernel can skip either side."""
    return debanded * (1 - share) + codes.clamp(0, 1) * share
