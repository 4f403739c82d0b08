"""LSN's layers. Feature maps are contiguous float32 (channels, height, width); `half` rounds what is multiplied."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from nitlift.kernels.cuda.runtime import KernelArgument, blocks_for, launch, source_of

_COLUMNS, _MAX_ROWS = 16, 16
_SHARED_WORDS = 48 << 8  # what a block may have on every GPU
_HIDDEN_CHUNK, _MAX_OUTPUT_CHUNK = 16, 32
_MID_THREADS = 128


def _padded(channels: int) -> int:
    return 8 * blocks_for(channels, 8)


def _row_words(channels: int, half: bool = False) -> int:
    """The room of one pixel in shared memory. An odd multiple of four spreads a warp's reads over all banks."""
    return channels // (1 + half) + 4


def _packed(weight: Tensor, chunk: int, half: bool) -> Tensor:
    """An (outputs, inputs, ...) weight as `products.cuh` reads it, for each chunk of outputs and each tap in turn."""
    outputs, inputs = weight.shape[:2]
    padding = 0, 0, 0, _padded(inputs) - inputs, 0, _padded(outputs) - outputs
    by_tap = functional.pad(weight.reshape(outputs, inputs, -1), padding).mT
    steps = by_tap.reshape(_padded(outputs) // chunk, chunk, -1, 16 if half else 4).transpose(1, 2).flatten()
    return steps.half().view(torch.float32) if half else steps


class _OnPatches:
    """A kernel of `patch.cuh`, with as many rows as fit in shared memory."""

    def __init__(self, file: str, pixel_words: int, border: int, **constants: int) -> None:
        rows = min(_MAX_ROWS, _SHARED_WORDS // (pixel_words * _COLUMNS) // 2 * 2)  # a warp has two
        self._threads, self._written = rows * _COLUMNS, (_COLUMNS - 2 * border, rows - 2 * border)
        self._source = source_of(
            "products.cuh", "patch.cuh", file, ROWS=rows, COLUMNS=_COLUMNS, BORDER=border, **constants
        )

    def __call__(self, name: str, x: Tensor, out: Tensor, *arguments: KernelArgument) -> Tensor:
        _, height, width = x.shape
        blocks = blocks_for(width, self._written[0]), blocks_for(height, self._written[1])
        launch(self._source, name, blocks, self._threads, x.contiguous(), out, height, width, *arguments)
        return out


class Convolution:
    """3x3 or 1x1, and then a pixel shuffle if `shuffle` is 1, or an unshuffle if it is -1."""

    def __init__(self, weight: Tensor, *, half: bool, shuffle: int = 0) -> None:
        self._outputs, inputs, side, _ = weight.shape
        chunk, row_words = min(_MAX_OUTPUT_CHUNK, _padded(self._outputs)), _row_words(_padded(inputs), half)
        self._weights, self._scale = _packed(weight, chunk, half), 2.0**shuffle
        sizes = {"INPUTS": inputs, "PADDED_INPUTS": _padded(inputs), "OUTPUTS": self._outputs, "CHUNK": chunk}
        self._kernel = _OnPatches(
            "lsn_conv.cu", row_words, side // 2, HALF=half, SHUFFLE=shuffle, ROW_WORDS=row_words, **sizes
        )

    def __call__(self, x: Tensor, out: Tensor | None = None) -> Tensor:
        if out is None:
            out = x.new_empty(int(self._outputs / self._scale**2), *(int(side * self._scale) for side in x.shape[1:]))
        return self._kernel("convolve", x, out, self._weights)


class Term:
    """A layer norm, a 1x1 convolution and a depthwise 3x3: how both terms of a block start."""

    def __init__(self, norm: nn.LayerNorm, expand: Tensor, depthwise: Tensor, *, half: bool) -> None:
        self._hidden, self._width, self._half = len(expand), len(norm.weight), half
        self._weights = (
            torch.cat([norm.weight, norm.bias, norm.bias.new_tensor([norm.eps])]),
            _packed(expand, _HIDDEN_CHUNK, half),
            depthwise.reshape(-1, _HIDDEN_CHUNK, 9).mT.contiguous(),
        )
        words = {"ROW_WORDS": _row_words(self._width, half), "HIDDEN_ROW_WORDS": _row_words(_HIDDEN_CHUNK)}
        self._kernel = _OnPatches(
            "lsn_block.cu", sum(words.values()), 1, HALF=half, WIDTH=self._width, CHUNK=_HIDDEN_CHUNK, **words
        )

    def project(self, x: Tensor) -> Tensor:
        out = x.new_empty(self._hidden, *x.shape[1:])
        return self._kernel("project", x, out, *self._weights, self._hidden // _HIDDEN_CHUNK)

    def added_to(self, x: Tensor, contract: Tensor, out: Tensor | None = None) -> Tensor:
        """Through the 1x1 convolution `contract`; and first through the gate, if that takes half the channels."""
        inputs = contract.shape[1]
        rest = _packed(contract, self._width, self._half), inputs // _HIDDEN_CHUNK, int(inputs < self._hidden)
        return self._kernel("add_term", x, torch.empty_like(x) if out is None else out, *self._weights, *rest)


def mid(codes: Tensor, layers: list[tuple[Tensor, Tensor]], leak: float) -> Tensor:
    """Five (outputs, inputs) weights and their biases. Always float32: this branch carries the picture itself."""
    widths = [_padded(len(codes)), *(_padded(len(bias)) for _, bias in layers)]
    parts = []
    for (weight, bias), width in zip(layers, widths[1:], strict=True):
        parts += [_packed(weight, width, half=False), functional.pad(bias, (0, width - len(bias)))]
    sizes = {f"WIDTH{layer}": width for layer, width in enumerate(widths)}
    source = source_of(
        "products.cuh", "lsn_mid.cu", HALF=0, THREADS=_MID_THREADS, ROW_WORDS=_row_words(max(widths)), **sizes
    )
    out, pixels = codes.new_empty(codes.shape), codes[0].numel()
    arguments = codes.contiguous(), out, pixels, torch.cat(parts), leak
    launch(source, "mid", (blocks_for(pixels, _MID_THREADS),), _MID_THREADS, *arguments)
    return out
