"""Repairing pixels that are NaN or infinite."""

import torch
from torch import Tensor
from torch.nn import functional


def repair(signal: Tensor) -> tuple[Tensor, int]:
    """The picture with each bad value replaced by the mean of its good neighbours, and the count of such pixels."""
    if signal.sum().isfinite():
        return signal, 0
    good = signal.isfinite()
    total, count = (
        functional.avg_pool2d(functional.pad(values, (1, 1, 1, 1)), 3, stride=1)
        for values in (torch.where(good, signal, 0), good.float())
    )
    return torch.where(good, signal, (total / count).nan_to_num(0)), int((~good).any(0).sum())
