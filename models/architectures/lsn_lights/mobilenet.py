"""MobileNetV3-Large (Howard et al., ICCV 2019), without its classifier."""

from torch import Tensor, nn
from torch.nn import functional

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


class Unit(nn.Sequential):
    """A convolution, batch normalisation and an activation."""

    def __init__(
        self, inputs: int, outputs: int, activation: type[nn.Module], kernel: int = 1, stride: int = 1, groups: int = 1
    ) -> None:
        margin = (kernel - stride + 1) // 2
        convolution = nn.Conv2d(inputs, outputs, kernel, stride, margin, groups=groups, bias=False)
        super().__init__(convolution, nn.BatchNorm2d(outputs), activation(inplace=True))


class SqueezeExcite(nn.Module):
    def __init__(self, width: int, squeezed: int) -> None:
        super().__init__()
        self.reduce, self.expand = nn.Conv2d(width, squeezed, 1), nn.Conv2d(squeezed, width, 1)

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
