"""The chart that `nitlift demo` writes and Check set-up reads: greys to show the curve, colours to show the gamut."""

import torch
from torch import Tensor

from nitlift.quality.scopes.lettering import burn_in, lettered

ASPECT = 16 / 9
GREY_CODES = (24, 48, 77, 105, 140, 178, 215, 255)
# Short of the gamut's edge, which the ACES views do not invert.
_COLOUR_CODES = (
    (180, 70, 70), (70, 170, 70), (70, 70, 180), (70, 170, 170),
    (170, 70, 170), (180, 180, 80), (194, 150, 130), (98, 122, 157),
)  # fmt: skip
PATCH_CODES = torch.tensor([[(grey,) * 3 for grey in GREY_CODES], _COLOUR_CODES]).permute(2, 0, 1) / 255
"""(3, rows, columns)."""
# As shares of the chart. The patches keep clear of the edges, which a timeline may crop.
_LEFT, _TOP, _PATCH_WIDTH, _PATCH_HEIGHT = 0.14, 0.26, 0.09, 0.16
_GROUND_CODE = 16 / 255


def draw_chart(width: int, height: int) -> Tensor:
    """SDR codes."""
    codes = torch.full((3, height, width), _GROUND_CODE)
    for row, column in torch.ones(PATCH_CODES.shape[1:]).nonzero().tolist():
        top, bottom = (round(height * (_TOP + edge * _PATCH_HEIGHT)) for edge in (row, row + 1))
        left, right = (round(width * (_LEFT + edge * _PATCH_WIDTH)) for edge in (column, column + 1))
        codes[:, top:bottom, left:right] = PATCH_CODES[:, row, column, None, None]
    title = lettered(["Add Nitlift SDR to HDR, and turn on Check set-up"], max(1, height // 26))
    burn_in(codes, title, height // 9, round(width * _LEFT), ink=0.8)
    return codes


def fitted(picture: Tensor, pixel_aspect: float) -> Tensor:
    """The part that the chart covers, if the host has fitted it into a frame of another shape."""
    height, width = picture.shape[1:]
    columns_a_row = ASPECT / pixel_aspect
    rows, columns = min(height, round(width / columns_a_row)), min(width, round(height * columns_a_row))
    top, left = (height - rows) // 2, (width - columns) // 2
    return picture[:, top : top + max(1, rows), left : left + max(1, columns)]


def read_patches(chart: Tensor) -> Tensor:
    """The median of the middle of each, laid out as `PATCH_CODES`."""

    def probes(count: int, start: float, size: float, pixels: int) -> Tensor:
        return (pixels * (start + size * (torch.arange(count)[:, None] + torch.linspace(0.3, 0.7, 5)))).long()

    rows = probes(PATCH_CODES.shape[1], _TOP, _PATCH_HEIGHT, chart.shape[1])
    columns = probes(PATCH_CODES.shape[2], _LEFT, _PATCH_WIDTH, chart.shape[2])
    return chart[:, rows[:, None, :, None], columns[None, :, None, :]].flatten(3).median(3).values.contiguous()
