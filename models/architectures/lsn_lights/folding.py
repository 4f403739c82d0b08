"""A network of convolutions made ready for inference."""

from collections.abc import Callable
from copy import deepcopy
from typing import TypeVar, cast

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from nitlift.models.architectures.lsn_lights.mobilenet import Unit

Module = TypeVar("Module", bound=nn.Module)
_HAS_ONEDNN = torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]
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
        self._calls: dict[tuple[torch.Size, int], Callable[[Tensor], Tensor]] = {}

    def forward(self, maps: Tensor) -> Tensor:
        if torch.jit.is_tracing() or not (maps.is_cpu and _HAS_ONEDNN):  # type: ignore[attr-defined,no-untyped-call]
            return cast(Tensor, self.activation(self.convolution(maps)))
        key = maps.shape, torch.get_num_threads()  # the best order of the weights depends on both
        if (call := self._calls.get(key)) is None:
            call = self._onednn_call(maps.shape)
            self._calls = {key: call}
        return call(maps)

    def _onednn_call(self, shape: torch.Size) -> Callable[[Tensor], Tensor]:
        onednn, convolution = torch.ops.mkldnn, self.convolution
        geometry = convolution.padding, convolution.stride, convolution.dilation, convolution.groups
        weight = onednn._reorder_convolution_weight(convolution.weight, *geometry, shape)
        bias, activation = convolution.bias, _ONEDNN_ACTIVATIONS[type(self.activation)]
        return lambda maps: onednn._convolution_pointwise.default(maps, weight, bias, *geometry, activation, [], "")
