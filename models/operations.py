"""What the bright branch is made of. These are the definitions: a device overrides those that it has kernels for."""

import torch
from torch import Tensor, nn
from torch.nn import functional

LEAK = 0.1
HALVING_TAPS = (1, 5, 10, 10, 5, 1)
DIFFUSION_LEVELS = 7


class Operations:
    """Feature maps are (batch, channels, height, width), and zero beyond their edges."""

    def constant(self, values: tuple[float, ...], like: Tensor) -> Tensor:
        return like.new_tensor(values)

    def convolved(self, maps: Tensor, layer: nn.Module, *, activates: bool = True, adds_input: bool = False) -> Tensor:
        """A 3x3 convolution, and then a leaky ReLU."""
        out: Tensor = functional.leaky_relu(layer(maps), LEAK, inplace=True) if activates else layer(maps)
        return maps + out if adds_input else out

    def filtered(self, maps: Tensor, taps: tuple[int, ...], stride: int = 1) -> Tensor:
        """A separable filter, with the same taps down and across, scaled to a sum of 1."""
        margin, kernel = (len(taps) - stride) // 2, self.filter_kernel(taps, int(maps.shape[1]), maps)
        return functional.conv2d(maps, kernel, stride=stride, padding=margin, groups=len(kernel))

    def halved(self, maps: Tensor) -> Tensor:
        """Half size, with a low-pass filter: a plain stride would make a lamp flicker as it moves."""
        return self.filtered(maps, HALVING_TAPS, 2)

    def filter_kernel(self, taps: tuple[int, ...], channels: int, like: Tensor) -> Tensor:
        line = self.constant(taps, like) / sum(taps)
        return (line[:, None] * line).expand(channels, 1, -1, -1).contiguous()

    def merged(self, coarse: Tensor, fine: Tensor) -> Tensor:
        """The sum of two maps, of which the first has half the size."""
        return enlarged(coarse, 2) + fine

    def diffused(self, maps: Tensor, conductance: Tensor, rounds: int) -> Tensor:
        """Averaged over halving distances, each way in turn, wherever all the pixels between conduct."""
        paths = {axis: [torch.minimum(conductance, _moved(conductance, axis, -1)) / 4] for axis in (2, 3)}
        for axis, links in paths.items():
            for level in range(DIFFUSION_LEVELS - 1):
                links.append(torch.minimum(links[-1], _moved(links[-1], axis, -(2**level))))
        for level in [*reversed(range(DIFFUSION_LEVELS))] * rounds:
            for axis, links in paths.items():
                flow = (_moved(maps, axis, -(2**level)) - maps) * links[level]
                maps = maps + flow - _moved(flow, axis, 2**level)
        return maps

    def joined(self, parts: list[Tensor], axis: int) -> Tensor:
        return torch.cat(parts, axis)

    def room_like(self, maps: Tensor) -> Tensor | None:
        """Memory for the `out` of a torch function. None leaves the memory to torch."""
        return None

    def laid_out(self, maps: Tensor) -> Tensor:
        """The maps in the memory format that the convolutions are quickest on."""
        return maps.contiguous(memory_format=torch.channels_last)


DEFINED = Operations()


def enlarged(maps: Tensor, factor: int) -> Tensor:
    return functional.interpolate(maps, scale_factor=float(factor), mode="bilinear")


def _moved(maps: Tensor, axis: int, by: int) -> Tensor:
    """Shifted along the axis, and filled with zeros."""
    padded = functional.pad(maps, [0, 0] * (3 - axis) + [max(by, 0), max(-by, 0)])
    return padded.narrow(axis, max(-by, 0), maps.shape[axis])
