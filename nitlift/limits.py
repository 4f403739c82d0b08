"""Sizes past which nitlift refuses a job, from the header and before allocating."""

from nitlift.errors import InputError

MAX_SIDE_PIXELS = 16384
MAX_PIXELS = 140_000_000
MAX_FRAMES = 10_000_000
MAX_CHECKPOINT_BYTES = 2 * 1024**3


def check_picture_size(name: object, width: int, height: int) -> None:
    if min(width, height) < 1:
        raise InputError(f"{name}: the picture is empty ({width}x{height})")
    if max(width, height) > MAX_SIDE_PIXELS or width * height > MAX_PIXELS:
        raise InputError(
            f"{name}: {width}x{height} is past the limit of {MAX_SIDE_PIXELS} pixels a side "
            f"and {MAX_PIXELS // 10**6} megapixels"
        )
