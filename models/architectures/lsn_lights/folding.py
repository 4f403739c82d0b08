"""A network of convolutions made ready for inference."""

from copy import deepcopy
from typing import TypeVar, cast

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from nitlift.models.architectures.lsn_lights.mobilenet import Unit

Module = TypeVar("Module", bound=nn.Module)
_ONEDNN_ACTIVATIONS = {nn.Identity: "none", nn.ReLU: "relu", nn.Hardswish: "hardswish"}


def folded(network: Module) -> Module:
    """A copy with each batch normalisation multiplied into its convolution. It cannot be trained."""
    network = deepcopy(network).eval().requires_grad_(False)
    for parent in [module for module in network.modules() if not isinstance(module, Unit)]:
        for name, child in parent.named_children():
            if isinstance(child, Unit):
                convolution, normalisation, activation = child
                setattr(parent, name, _Fused(fuse_conv_bn_eval(convolution, normalisation), activation))  # type: ignore[type-var,arg-type]
            elif isinstance(child, nn.Conv2d):
                setattr(parent, name, _Fused(child, nn.Identity()))
    return network


class _Fused(nn.Module):
    """On a CPU it calls oneDNN as `torch.compile` would, with the weights reordered once.

    That also keeps the last bit the same on any number of threads. Torch's own 1x1 convolution does not.
    """

    def __init__(self, convolution: nn.Conv2d, activation: nn.Module) -> None:
        super().__init__()
        self.convolution, self.activation = convolution, activation
        self._geometry = convolution.padding, convolution.stride, convolution.dilation, convolution.groups
        self._reordered: dict[torch.Size, Tensor] = {}

    def forward(self, maps: Tensor) -> Tensor:
        is_traced = torch.jit.is_tracing()  # type: ignore[attr-defined,no-untyped-call]
        if is_traced or not (maps.is_cpu and torch.backends.mkldnn.is_available()):  # type: ignore[no-untyped-call]
            return cast(Tensor, self.activation(self.convolution(maps)))
        onednn, weight, bias = torch.ops.mkldnn, self.convolution.weight, self.convolution.bias
        if (reordered := self._reordered.get(maps.shape)) is None:
            reordered = onednn._reorder_convolution_weight(weight, *self._geometry, maps.shape)
            self._reordered = {maps.shape: reordered}
        activation = _ONEDNN_ACTIVATIONS[type(self.activation)]
        return cast(Tensor, onednn._convolution_pointwise(maps, reordered, bias, *self._geometry, activation, [], ""))
