"""JSI-Net at scale 1: Kim et al., AAAI 2020. It is local, so it has no context."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from nitlift.models.layers import conv3x3, sigmoid, softmax
from nitlift.models.model import Context
from nitlift.models.network import Network

_WIDTH = 64
_BOX, _GUIDE_EPSILON = 5, 0.01
_CONTRAST_TAPS, _DETAIL_TAPS = 9, 41


class _Trunk(nn.Module):
    """Four residual blocks. The second block may also read the output of another trunk's first block."""

    def __init__(self, reads_other: bool = False) -> None:
        super().__init__()
        self.stem = conv3x3(3, _WIDTH)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.ReLU(), conv3x3(inputs, _WIDTH), nn.ReLU(), conv3x3(_WIDTH, _WIDTH))
            for inputs in (_WIDTH, 2 * _WIDTH if reads_other else _WIDTH, _WIDTH, _WIDTH)
        )

    def forward(self, picture: Tensor, other: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The final features, and the features after the first block."""
        maps = self.stem(picture)
        early = maps + self.blocks[0](maps)
        maps = early + self.blocks[1](early if other is None else torch.cat([early, other], 1))
        for block in self.blocks[2:]:
            maps = maps + block(maps)
        return maps.relu(), early


class JsiNet(Network):
    overview_size = None
    reach_pixels = 4 + 10 + _DETAIL_TAPS // 2  # the guided filter, a trunk and its head, and the detail's kernels
    tile_pixels = 1 << 17

    def __init__(self, architecture: str) -> None:
        super().__init__(architecture)
        self.contrast, self.detail, self.image = _Trunk(), _Trunk(), _Trunk(reads_other=True)
        self.contrast_head = conv3x3(_WIDTH, _CONTRAST_TAPS**2)
        self.detail_head = conv3x3(_WIDTH, 2 * _DETAIL_TAPS)
        self.image_hidden, self.image_head = conv3x3(_WIDTH, _WIDTH), conv3x3(_WIDTH, 3)

    def initialise(self) -> None:
        """A grey picture with little added detail."""
        self.detail_head.weight.mul_(0.1)
        self.get_parameter("detail_head.bias").zero_()
        self.get_parameter("image_head.bias").fill_(0.3)

    def forward(self, codes: Tensor, context: Context) -> Tensor:
        base = guided_filter(codes)
        detail = codes / (base + 1e-6)
        kernels = softmax(self.contrast_head(self.contrast(base)[0]))
        contrast = 2 * sigmoid(filter_each_pixel(base, kernels, _CONTRAST_TAPS, _CONTRAST_TAPS))

        features, early = self.detail(detail)
        down, across = self.detail_head(features).chunk(2, dim=1)
        detail = filter_each_pixel(filter_each_pixel(detail, down, _DETAIL_TAPS, 1), across, 1, _DETAIL_TAPS)
        image: Tensor = self.image_head(self.image_hidden(self.image(codes, early)[0]).relu())
        return (image + detail) * contrast

    def loss(self, out: Tensor, target: Tensor) -> Tensor:
        return functional.mse_loss(out, target)


def guided_filter(picture: Tensor) -> Tensor:
    """An edge-preserving blur, with the picture as its own guide."""

    def box(values: Tensor) -> Tensor:
        return functional.avg_pool2d(functional.pad(values, [_BOX // 2] * 4, "replicate"), _BOX, stride=1)

    mean = box(picture)
    variance = (box(picture * picture) - mean * mean).clamp_min(0)
    gain = variance / (variance + _GUIDE_EPSILON)
    return box(gain) * picture + box(mean * (1 - gain))


def filter_each_pixel(picture: Tensor, kernels: Tensor, rows: int, columns: int) -> Tensor:
    """Each pixel has its own kernel in (batch, rows x columns, height, width), shared by the three channels."""
    padded = functional.pad(picture, [columns // 2] * 2 + [rows // 2] * 2, "replicate").contiguous()
    windows = padded.unfold(2, rows, 1).unfold(3, columns, 1).flatten(-2)
    return (windows * kernels.movedim(1, -1)[:, None]).sum(-1)
