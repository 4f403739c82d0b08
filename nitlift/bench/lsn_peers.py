"""LSN as a careful user of PyTorch would run it within a shot, to compare the kernels with.

Each peer is given the context, and runs the network alone: no mirrored border, debanding or finish stage.
"""

import io
import warnings
from collections.abc import Callable
from copy import deepcopy

import torch
from torch import Tensor, nn

from nitlift.errors import Error
from nitlift.models.architectures.lsn.condition import LEAK
from nitlift.models.architectures.lsn.published_network import Attention, Lsn
from nitlift.models.layers import CONDITION
from nitlift.models.model import Context

Peer = Callable[[Tensor], Tensor]
"""From a batch of one picture to its PQ codes."""


class Unavailable(Error):
    """This machine cannot run the peer."""


class _Convolutions(nn.Sequential):
    """Stands in for a layer that takes the context."""

    def forward(self, x: Tensor, _context: Context | None = None) -> Tensor:
        for layer in self:
            x = layer(x)
        return x


class _Norm(nn.Module):
    """`ChannelNorm` by `permute`, since ONNX export mistranslates `movedim`."""

    def __init__(self, body: nn.Module) -> None:
        super().__init__()
        self.body = body

    def forward(self, x: Tensor) -> Tensor:
        normed: Tensor = self.body(x.permute(0, 2, 3, 1))
        return normed.permute(0, 3, 1, 2)


def _convolution(weight: Tensor, bias: Tensor | None = None, groups: int = 1) -> nn.Conv2d:
    side = weight.shape[-1]
    conv = nn.Conv2d(weight.shape[1] * groups, len(weight), side, padding=side // 2, groups=groups, bias=False)
    conv.weight = nn.Parameter(weight.clone())
    conv.bias = None if bias is None else nn.Parameter(bias.clone())
    return conv


def _folded(attention: Attention, context: Context) -> _Convolutions:
    width = len(attention.project_out.weight)
    matrix = torch.block_diag(*context[attention.context_key][0])  # type: ignore[no-untyped-call]
    return _Convolutions(
        _convolution(attention.qkv.weight[-width:]),
        _convolution(attention.qkv_dwconv.weight[-width:], groups=width),
        _convolution((attention.project_out.weight.flatten(1) @ matrix)[..., None, None]),
    )


class Folded(nn.Module):
    """The network with its context multiplied into its weights, channels last: 148 kFLOP a pixel."""

    def __init__(self, network: Lsn, context: Context) -> None:
        super().__init__()
        self.network, self.context = deepcopy(network), context
        mid = _Convolutions()
        for weight, bias in network.mid_branch.layers(context[CONDITION]):
            mid.extend([_convolution(weight[0, ..., None, None], bias[0]), nn.LeakyReLU(LEAK, inplace=True)])
        self.network.add_module("mid_branch", mid)
        for branch, _ in self.network.branches():
            for block in branch.blocks():
                block.add_module("attn", _folded(block.attn, context))
                block.add_module("norm1", _Norm(block.norm1.body))
                block.add_module("norm2", _Norm(block.norm2.body))
        self.requires_grad_(False).eval().to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, codes: Tensor) -> Tensor:
        return self.network.forward(codes.contiguous(memory_format=torch.channels_last), self.context)


def compiled(folded: Folded, example: Tensor) -> Peer:
    """Compiled for this size, with the weights frozen, and run once."""
    try:
        peer = torch.compile(folded, dynamic=False, options={"freezing": True})
        with warnings.catch_warnings(action="ignore"):
            peer(example)
    except RuntimeError as error:  # it needs a C++ compiler, and a Python that it supports
        raise Unavailable(f"does not compile here ({str(error).strip().splitlines()[0]})") from error
    return peer


def onnx_runtime(folded: Folded, example: Tensor) -> Peer:
    """With all graph optimisations and torch's number of threads, and run once."""
    try:
        import onnx  # noqa: F401  # torch's exporter needs it
        import onnxruntime  # type: ignore[import-untyped]
    except ImportError as error:
        raise Unavailable(f"{error.name} is not installed") from error
    saved, sides = io.BytesIO(), {"sdr": {2: "height", 3: "width"}}
    with warnings.catch_warnings(action="ignore"):
        small = example[..., :64, :64]  # tracing runs the network eagerly
        torch.onnx.export(folded, (small,), saved, input_names=["sdr"], dynamic_axes=sides, dynamo=False)  # type: ignore[arg-type]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.enable_mem_pattern = False  # or its second run takes a second, cold block of memory: 17 GB at 1080p
    for name, size in zip(("height", "width"), example.shape[2:], strict=True):
        options.add_free_dimension_override_by_name(name, size)
    session = onnxruntime.InferenceSession(saved.getvalue(), options, providers=["CPUExecutionProvider"])

    def peer(codes: Tensor) -> Tensor:
        return torch.from_numpy(session.run(None, {"sdr": codes.contiguous().numpy()})[0])

    peer(example)
    return peer
