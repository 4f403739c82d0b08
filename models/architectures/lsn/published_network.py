"""The definition of LSN. Parameter names are the authors', so that their checkpoints load.

Only the condition vector and the ten attention matrices depend on the whole picture. Every layer that
needs such a value looks for it in a `Context`, and measures and stores it if it is not there. So a pass with an empty
context analyses the picture, and a pass with a full one is local.
"""

from collections import OrderedDict
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from nitlift.colour.primaries import luminance
from nitlift.models.architectures.lsn.condition import CONDITION_WIDTH, PictureCondition
from nitlift.models.architectures.lsn.perceptron import Layers, perceptron
from nitlift.models.layers import CONDITION
from nitlift.models.model import Context, Model
from nitlift.models.network import Network
from nitlift.models.tiles import as_one_tile

PUBLISHED_LSN = "lsn"
_SPLIT_LUMA = 0.7611


def _conv3x3(inputs: int, outputs: int, groups: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1, groups=groups, bias=False)


def _conv1x1(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 1, bias=False)


class ChannelNorm(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = nn.LayerNorm(width)

    def forward(self, x: Tensor) -> Tensor:
        normed: Tensor = self.body(x.movedim(1, -1))
        return normed.movedim(-1, 1)


class Attention(nn.Module):
    """Attention between channels (Restormer's), in heads of consecutive channels."""

    def __init__(self, width: int, heads: int, context_key: str) -> None:
        super().__init__()
        self.heads, self.context_key = heads, context_key
        self.temperature = nn.Parameter(torch.ones(heads, 1, 1))
        self.qkv = _conv1x1(width, 3 * width)
        self.qkv_dwconv = _conv3x3(3 * width, 3 * width, groups=3 * width)
        self.project_out = _conv1x1(width, width)

    def matrix(self, products: Tensor, query_squares: Tensor, key_squares: Tensor) -> Tensor:
        """The attention matrices, from sums over all pixels: q kᵀ, q² and k², by head."""
        query_length, key_length = (s.clamp_min(1e-24).sqrt() for s in (query_squares, key_squares))
        cosines = products / (query_length[..., :, None] * key_length[..., None, :])
        return (cosines * self.temperature).softmax(-1)

    def forward(self, x: Tensor, context: Context) -> Tensor:
        batch, width = x.shape[:2]
        if self.context_key not in context:
            query_key = self.project(x, slice(2 * width)).reshape(batch, 2, self.heads, width // self.heads, -1)
            query, key = query_key.unbind(1)
            context[self.context_key] = self.matrix(query @ key.mT, query.square().sum(-1), key.square().sum(-1))
        value = self.project(x, slice(2 * width, None)).reshape(batch, self.heads, width // self.heads, -1)
        out: Tensor = self.project_out((context[self.context_key] @ value).reshape(x.shape))
        return out

    def project(self, x: Tensor, channels: slice) -> Tensor:
        x = functional.conv2d(x, self.qkv.weight[channels])
        return functional.conv2d(x, self.qkv_dwconv.weight[channels], padding=1, groups=x.shape[1])


class FeedForward(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.project_in = _conv1x1(width, 4 * width)
        self.dwconv = _conv3x3(4 * width, 4 * width, groups=4 * width)
        self.project_out = _conv1x1(2 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        gate, value = self.dwconv(self.project_in(x)).chunk(2, dim=1)
        out: Tensor = self.project_out(functional.gelu(gate) * value)
        return out


class Block(nn.Module):
    def __init__(self, width: int, heads: int, context_key: str) -> None:
        super().__init__()
        self.norm1, self.norm2 = ChannelNorm(width), ChannelNorm(width)
        self.attn = Attention(width, heads, context_key)
        self.ffn = FeedForward(width)

    def forward(self, x: Tensor, context: Context) -> Tensor:
        x = x + self.attn(self.norm1(x), context)
        out: Tensor = x + self.ffn(self.norm2(x))
        return out


def _resample(conv: nn.Conv2d, shuffle: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(body=nn.Sequential(conv, shuffle)))


class Branch(nn.Module):
    """The small U-Net that works on the bright or on the dark part of the picture."""

    def __init__(self, name: str, inputs: int = 3) -> None:
        super().__init__()
        self.patch_embed = nn.ModuleDict({"proj": _conv3x3(inputs, 16)})
        self.encoder_level1 = nn.ModuleList([Block(16, 1, f"{name}.encoder1")])
        self.down1_2 = _resample(_conv3x3(16, 8), nn.PixelUnshuffle(2))
        self.encoder_level2 = nn.ModuleList([Block(32, 2, f"{name}.encoder2")])
        self.down2_3 = _resample(_conv3x3(32, 16), nn.PixelUnshuffle(2))
        self.latent = nn.ModuleList([Block(64, 4, f"{name}.latent")])
        self.up3_2 = _resample(_conv3x3(64, 128), nn.PixelShuffle(2))
        self.reduce_chan_level2 = _conv1x1(64, 32)
        self.decoder_level2 = nn.ModuleList([Block(32, 2, f"{name}.decoder2")])
        self.up2_1 = _resample(_conv3x3(32, 64), nn.PixelShuffle(2))
        self.decoder_level1 = nn.ModuleList([Block(32, 1, f"{name}.decoder1")])
        self.output = _conv3x3(32, 3)

    def blocks(self) -> list[Block]:
        """In the order they run."""
        return [module for module in self.modules() if isinstance(module, Block)]

    def forward(self, x: Tensor, context: Context) -> Tensor:
        *_, out = self.steps(x, context)
        return out

    def steps(self, x: Tensor, context: Context) -> Iterator[Tensor]:
        """Yields each block's input before that block reads its attention, and then the output."""
        yield (x := self.patch_embed["proj"](x))
        yield (x := self.down1_2(skip1 := self.encoder_level1[0](x, context)))
        yield (x := self.down2_3(skip2 := self.encoder_level2[0](x, context)))
        yield (x := self.reduce_chan_level2(torch.cat([self.up3_2(self.latent[0](x, context)), skip2], 1)))
        yield (x := torch.cat([self.up2_1(self.decoder_level2[0](x, context)), skip1], 1))
        yield self.output(self.decoder_level1[0](x, context))


class MidBranch(Network):
    """A function of the pixel, modulated by the picture's condition vector."""

    WIDTHS = (3, 32, 64, 64, 32, 3)

    def __init__(self, cond_net: nn.Module) -> None:
        super().__init__("lsn-mid")
        self.cond_net = cond_net
        for layer in range(1, len(self.WIDTHS)):
            inputs, outputs = self.WIDTHS[layer - 1 : layer + 1]
            self.add_module(f"conv{layer}", nn.Conv2d(inputs, outputs, 1))
            self.add_module(f"cond_scale{layer}", nn.Linear(CONDITION_WIDTH, outputs))
            self.add_module(f"cond_shift{layer}", nn.Linear(CONDITION_WIDTH, outputs))

    def layers(self, condition: Tensor) -> Layers:
        """Weights and biases with the modulation multiplied in."""
        modulated = []
        for layer in range(1, len(self.WIDTHS)):
            weight, bias = (self.get_parameter(f"conv{layer}.{name}") for name in ("weight", "bias"))
            gain = 1 + self.get_submodule(f"cond_scale{layer}")(condition)
            shift = self.get_submodule(f"cond_shift{layer}")(condition)
            modulated.append((gain[..., None] * weight.flatten(1), gain * bias + shift))
        return modulated

    def context_of(self, codes: Tensor) -> Context:
        return {CONDITION: self.cond_net(codes)}

    def forward(self, codes: Tensor, context: Context) -> Tensor:
        if CONDITION not in context:
            context |= self.context_of(codes)
        return perceptron(codes, self.layers(context[CONDITION]))


class Lsn(Network):
    reach_pixels = 36
    alignment_pixels = 4  # two halvings
    tile_pixels = 2048 * 1088  # a 2K frame is one tile
    pads_with_zeros = True

    def __init__(self, architecture: str = PUBLISHED_LSN) -> None:
        super().__init__(architecture)
        self.mid_branch = MidBranch(PictureCondition())
        self.bright_branch, self.dark_branch = Branch("bright"), Branch("dark")

    def model(self, **usage: Any) -> Model:
        from nitlift.models.architectures.lsn.cpu_runner import LsnModel  # it imports this module

        return LsnModel(self, **usage)

    def bright_input(self, codes: Tensor) -> Tensor:
        """The authors weigh BT.709 codes as BT.2020 ones, here and in `dark_input`."""
        return codes * (luminance(codes) / _SPLIT_LUMA).clamp(0, 1)

    def dark_input(self, codes: Tensor) -> Tensor:
        return codes * ((1 - luminance(codes)) / (1 - _SPLIT_LUMA)).clamp(0, 1)

    def branches(self) -> list[tuple[Branch, Callable[[Tensor], Tensor]]]:
        """The bright and the dark branch, each with what makes its input from SDR codes."""
        return [(self.bright_branch, self.bright_input), (self.dark_branch, self.dark_input)]

    def context_of(self, codes: Tensor) -> Context:
        context = self.mid_branch.context_of(codes)
        self(as_one_tile(codes, self.alignment_pixels), context)
        return context

    def forward(self, codes: Tensor, context: Context | None = None) -> Tensor:
        context = {} if context is None else context
        mid_pq = self.mid_branch(codes, context)
        bright, dark = (branch(input_of(codes), context) for branch, input_of in self.branches())
        pq_code: Tensor = mid_pq + bright + dark
        return pq_code
