"""The two pretrained networks that training downloads by name. Converting needs neither."""

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

from nitlift.errors import Error, InputError
from nitlift.models.architectures.lsn_lights.finder import standardised
from nitlift.models.architectures.lsn_lights.mobilenet import MobileNet
from nitlift.models.lights import CELL_PIXELS

TEACHER_WIDTH = 384
_TEACHER, _STUDENT = "facebook/dinov2-small", "timm/mobilenetv3_large_100.ra_in1k"
_PATCH_PIXELS, _HEADS, _LAYERS = 14, 6, 12
# In timm's names, the layers of a block in the order in which they run.
_BLOCK_LAYERS = ("conv_pw", "bn1", "conv_dw", "bn2", "se.conv_reduce", "se.conv_expand", "conv_pwl", "bn3")
_FIRST_BLOCK_LAYERS = ("conv_dw", "bn1", "conv_pw", "bn2")
_BLOCKS_BY_STAGE = (1, 2, 3, 4, 2, 3)


def downloaded(name: str) -> dict[str, Tensor]:
    try:
        from huggingface_hub import hf_hub_download
    except ImportError as error:
        raise InputError(
            "training lights needs huggingface_hub: in nitlift's clone, pip install '.[lights]'"
        ) from error
    try:
        return safetensors.torch.load_file(hf_hub_download(name, "model.safetensors"))
    except OSError as error:
        raise Error(f"cannot download the pretrained model {name}: {' '.join(str(error).split())}") from error


def load_imagenet_weights(encoder: MobileNet) -> None:
    weights, names = downloaded(_STUDENT), ["conv_stem", "bn1"]
    for stage, count in enumerate(_BLOCKS_BY_STAGE):
        layers = _BLOCK_LAYERS if stage else _FIRST_BLOCK_LAYERS
        names += [f"blocks.{stage}.{block}.{layer}" for block in range(count) for layer in layers]
    ours = (module for module in encoder.modules() if isinstance(module, nn.Conv2d | nn.BatchNorm2d))
    for module, name in zip(ours, (name for name in names if f"{name}.weight" in weights), strict=True):
        module.load_state_dict({key: weights[f"{name}.{key}"] for key in module.state_dict()})


class Teacher(nn.Module):
    """DINOv2 (Oquab et al., 2023), the small one. It gives features for each cell of an overview."""

    def __init__(self, device: torch.device) -> None:
        super().__init__()
        self._weights = {name: value.to(device) for name, value in downloaded(_TEACHER).items()}

    @torch.no_grad()
    def forward(self, codes: Tensor) -> Tensor:
        cells = [side // CELL_PIXELS for side in codes.shape[2:]]
        picture = functional.interpolate(codes, [_PATCH_PIXELS * side for side in cells], mode="bilinear")
        embedding = self._layer("embeddings.patch_embeddings.projection")
        places = self._weights["embeddings.position_embeddings"]
        grid = torch.unflatten(places[:, 1:].mT, 2, (round(places.shape[1] ** 0.5), -1))
        patches = functional.conv2d(standardised(picture), *embedding, stride=_PATCH_PIXELS)
        patches = patches + functional.interpolate(grid, cells, mode="bicubic")
        first = (self._weights["embeddings.cls_token"] + places[:, :1]).expand(len(codes), 1, -1)
        tokens = torch.cat([first, patches.flatten(2).mT], dim=1)
        for layer in range(_LAYERS):
            tokens = self._block(tokens, f"encoder.layer.{layer}")
        return torch.unflatten(self._normed(tokens, "layernorm")[:, 1:].mT, 2, cells)

    def _block(self, tokens: Tensor, name: str) -> Tensor:
        def linear(layer: str, values: Tensor) -> Tensor:
            return functional.linear(values, *self._layer(f"{name}.{layer}"))

        normed = self._normed(tokens, f"{name}.norm1")
        parts = (linear(f"attention.attention.{part}", normed) for part in ("query", "key", "value"))
        query, key, value = (torch.unflatten(part, 2, (_HEADS, -1)).transpose(1, 2) for part in parts)
        attended = functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        tokens = tokens + self._weights[f"{name}.layer_scale1.lambda1"] * linear("attention.output.dense", attended)
        hidden = functional.gelu(linear("mlp.fc1", self._normed(tokens, f"{name}.norm2")))
        return tokens + self._weights[f"{name}.layer_scale2.lambda1"] * linear("mlp.fc2", hidden)

    def _normed(self, tokens: Tensor, name: str) -> Tensor:
        return functional.layer_norm(tokens, [TEACHER_WIDTH], *self._layer(name), eps=1e-6)

    def _layer(self, name: str) -> tuple[Tensor, Tensor]:
        return self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
