"""ICtCp (ITU-R BT.2100) and the colour difference built on it (ITU-R BT.2124)."""

import numpy as np
from torch import Tensor

from nitlift.colour.primaries import transform
from nitlift.colour.transfer import pq_decode, pq_encode

RGB_TO_LMS = np.array([[1688, 2146, 262], [683, 2951, 462], [99, 309, 3688]]) / 4096
LMS_TO_ICTCP = np.array([[2048, 2048, 0], [6610, -13613, 7003], [17933, -17390, -543]]) / 4096
LMS_TO_RGB = np.linalg.inv(RGB_TO_LMS)
ICTCP_TO_LMS = np.linalg.inv(LMS_TO_ICTCP)
ICTCP_TO_ITP = np.diag([1, 0.5, 1])


def to_ictcp(nits: Tensor) -> Tensor:
    return transform(LMS_TO_ICTCP, pq_encode(transform(RGB_TO_LMS, nits)))


def from_ictcp(ictcp: Tensor) -> Tensor:
    return transform(LMS_TO_RGB, pq_decode(transform(ICTCP_TO_LMS, ictcp)))


def delta_e_itp(nits: Tensor, other_nits: Tensor) -> Tensor:
    """The difference at each pixel of two BT.2020 pictures, where 1 is just visible."""
    difference = transform(ICTCP_TO_ITP, to_ictcp(nits) - to_ictcp(other_nits))
    return 720 * difference.square().sum(-3).sqrt()
