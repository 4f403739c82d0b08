"""The critic, a 70x70 PatchGAN, and the least-squares losses."""

from torch import Tensor, nn

from nitlift.models.layers import LEAK


def patch_critic() -> nn.Sequential:
    layers = nn.Sequential(nn.Conv2d(3, 64, 4, stride=2, padding=1), nn.LeakyReLU(LEAK))
    for inputs, stride in ((64, 2), (128, 2), (256, 1)):
        layers.append(nn.Conv2d(inputs, 2 * inputs, 4, stride, padding=1))
        layers.append(nn.InstanceNorm2d(2 * inputs)).append(nn.LeakyReLU(LEAK))
    return layers.append(nn.Conv2d(512, 1, 4, padding=1))


def critic_loss(real_scores: Tensor, made_scores: Tensor) -> Tensor:
    """The critic wants 1 for real SDR, and 0 for the network's."""
    return ((real_scores - 1).square().mean() + made_scores.square().mean()) / 2


def adversarial_loss(made_scores: Tensor) -> Tensor:
    return (made_scores - 1).square().mean()
