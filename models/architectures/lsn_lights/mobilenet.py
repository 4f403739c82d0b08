"""MobileNetV3-Large (Howard et al., ICCV 2019), without its classifier."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

WIDTHS = (24, 40, 112, 160)
"""The channels of the maps at a quarter, an eighth, a sixteenth and a thirty-second of the picture's size."""

_STEM_WIDTH = 16
# Table 1 of the paper: kernel, expanded width, output width, squeeze-and-excite width and stride.
_BLOCKS = (
    *((3, 16, 16, 0, 1), (3, 64, 24, 0, 2), (3, 72, 24, 0, 1)),
    *((5, 72, 40, 24, 2), (5, 120, 40, 32, 1), (5, 120, 40, 32, 1)),
    *((3, 240, 80, 0, 2), (3, 200, 80, 0, 1), (3, 184, 80, 0, 1), (3, 184, 80, 0, 1)),
    *((3, 480, 112, 120, 1), (3, 672, 112, 168, 1)),
    *((5, 672, 160, 168, 2), (5, 960, 160, 240, 1), (5, 960, 160, 240, 1)),
)
_FIRST_WITH_HARD_SWISH = 6
_LAST_OF_EACH_SIZE = (2, 5, 11, 14)


class Pointwise(nn.Conv2d):
    """A 1x1 convolution. On a CPU, torch's own picks a method by the number of threads, which changes the last bit."""

    def __init__(self, inputs: int, outputs: int, bias: bool = True) -> None:
        super().__init__(inputs, outputs, 1, bias=bias)

    def forward(self, input: Tensor) -> Tensor:
        is_traced = torch.jit.is_tracing()  # type: ignore[attr-defined,no-untyped-call]
        has_onednn = input.is_cpu and torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]
        if self.weight.requires_grad or is_traced or not has_onednn:
            return super().forward(input)
        return torch.mkldnn_convolution(input, self.weight, self.bias, (0, 0), (1, 1), (1, 1), 1)


class Unit(nn.Sequential):
    """A convolution, batch normalisation and an activation."""

    def __init__(
        self, inputs: int, outputs: int, activation: type[nn.Module], kernel: int = 1, stride: int = 1, groups: int = 1
    ) -> None:
        margin = (kernel - stride + 1) // 2
        wider = partial(nn.Conv2d, kernel_size=kernel, stride=stride, padding=margin, groups=groups)
        convolution = (Pointwise if kernel == 1 else wider)(inputs, outputs, bias=False)
        super().__init__(convolution, nn.BatchNorm2d(outputs), activation(inplace=True))

    def fold(self) -> None:
        """Multiplies the normalisation into the convolution, for inference."""
        self[0] = fuse_conv_bn_eval(self[0], self[1])  # type: ignore[type-var,arg-type]
        del self[1]


class SqueezeExcite(nn.Module):
    def __init__(self, width: int, squeezed: int) -> None:
        super().__init__()
        self.reduce, self.expand = Pointwise(width, squeezed), Pointwise(squeezed, width)

    def forward(self, maps: Tensor) -> Tensor:
        return maps * functional.hardsigmoid(self.expand(self.reduce(maps.mean((2, 3), keepdim=True)).relu()))


class InvertedResidual(nn.Sequential):
    def __init__(
        self,
        inputs: int,
        kernel: int,
        width: int,
        outputs: int,
        squeezed: int,
        stride: int,
        activation: type[nn.Module],
    ) -> None:
        super().__init__(
            *([Unit(inputs, width, activation)] if width != inputs else []),
            Unit(width, width, activation, kernel, stride, groups=width),
            *([SqueezeExcite(width, squeezed)] if squeezed else []),
            Unit(width, outputs, nn.Identity),
        )
        self.adds_input = stride == 1 and inputs == outputs

    def forward(self, input: Tensor) -> Tensor:
        out: Tensor = super().forward(input)  # type: ignore[no-untyped-call]
        return out + input if self.adds_input else out


class MobileNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = Unit(3, _STEM_WIDTH, nn.Hardswish, 3, 2)
        self.blocks, inputs = nn.ModuleList(), _STEM_WIDTH
        for index, block in enumerate(_BLOCKS):
            activation = nn.Hardswish if index >= _FIRST_WITH_HARD_SWISH else nn.ReLU
            self.blocks.append(InvertedResidual(inputs, *block, activation))
            inputs = block[2]

    def forward(self, picture: Tensor) -> list[Tensor]:
        """The maps of WIDTHS."""
        maps, kept = self.stem(picture), []
        for index, block in enumerate(self.blocks):
            maps = block(maps)
            kept += [maps] * (index in _LAST_OF_EACH_SIZE)
        return kept
