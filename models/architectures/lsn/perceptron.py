"""A few layers that work on each pixel alone, with weights that may differ from picture to picture."""

from torch import Tensor
from torch.nn import functional

from nitlift.models.architectures.lsn.condition import LEAK

Layers = list[tuple[Tensor, Tensor]]
"""For each picture, every layer's (outputs, inputs) weight and its bias."""


def perceptron(planes: Tensor, layers: Layers) -> Tensor:
    """From (batch, inputs, height, width) to three planes. A leaky ReLU follows every layer."""
    pixels = planes.flatten(2)
    for weight, bias in layers:
        pixels = functional.leaky_relu(weight @ pixels + bias[..., None], LEAK)
    return pixels.reshape(planes[:, :3].shape)
