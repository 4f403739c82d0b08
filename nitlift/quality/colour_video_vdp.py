"""ColorVideoVDP (Mantiuk et al., SIGGRAPH 2024), through its authors' package: the optional extra `cvvdp`."""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from nitlift.errors import InputError

_HDR_DISPLAY, _SDR_DISPLAY = "standard_hdr_pq", "standard_4k"
_MIN_SIDE = 16


def load_metric(is_hdr: bool) -> Any:
    try:
        import pycvvdp
    except (ImportError, RuntimeError) as error:  # the second is a torchvision built for another torch
        raise InputError(
            f"ColorVideoVDP needs its extra: in nitlift's clone, pip install '.[cvvdp]' ({error})"
        ) from error
    return pycvvdp.cvvdp(display_name=_HDR_DISPLAY if is_hdr else _SDR_DISPLAY, quiet=True, device=torch.device("cpu"))


def quality_jod(
    metric: Any, codes: Iterator[Tensor], reference_codes: Iterator[Tensor], size: tuple[int, int, int], rate: float
) -> float | None:
    """10 is no visible difference. `size` is height, width and frames; codes are those of the metric's display."""
    if min(size[:2]) < _MIN_SIDE:
        return None

    def reader(frames: Iterator[Tensor]) -> Any:
        # The metric asks for each frame once, in order.
        return lambda _, device, colorspace: metric.display_photometry.source_2_target_colorspace(
            next(frames).clamp(0, 1)[None, :, None].to(device), colorspace
        )

    video = SimpleNamespace(
        get_video_size=lambda: size,
        get_batch_size=lambda: 1,
        get_frames_per_second=lambda: rate,
        get_test_frame=reader(codes),
        get_reference_frame=reader(reference_codes),
    )
    with torch.no_grad():
        return float(metric.predict_video_source(video)[0])
