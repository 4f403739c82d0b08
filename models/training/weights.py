"""Starting weights, and the constraint that keeps a branch from rippling."""

import torch
from torch import nn

from nitlift.models.architectures import ARCHITECTURES
from nitlift.models.lsn.bilinear import bilinear_part
from nitlift.models.lsn.condition import LEAK
from nitlift.models.lsn.network import Branch, Lsn
from nitlift.models.network import Network


@torch.no_grad()
def new_network(architecture: str, seed: int, *, staged: bool) -> Lsn | Network:
    """For LSN in stages, the mid branch gets Kaiming initialisation, and the other two start from zero output."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        network = ARCHITECTURES[architecture].build(architecture)
        if isinstance(network, Network):
            network.initialise()
            return network
        if not staged:
            return network
        mid = network.mid_branch
        for name, layer in mid.named_modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, LEAK)
            if name.startswith(("cond_scale", "cond_shift")):
                nn.init.normal_(mid.get_parameter(f"{name}.weight"), std=0.01)
                nn.init.zeros_(mid.get_parameter(f"{name}.bias"))
        # The first layer's kinks are spread along the greys, closest in the shadows, where PQ bends most.
        first = mid.get_parameter("conv1.weight")
        first.copy_(first + 0.7 * torch.randn(len(first), 1, 1, 1).sign())
        mid.get_parameter("conv1.bias").copy_(-first.sum((1, 2, 3)) * torch.linspace(0, 1, len(first)) ** 2)
        mid.get_parameter("conv5.weight").mul_(0.05)
        mid.get_parameter("conv5.bias").fill_(0.35)
        for branch in (network.bright_branch, network.dark_branch):
            branch.output.weight.zero_()
            for weight in upsampling_weights(branch):
                weight.copy_(4 * bilinear_part(weight))
        return network


def upsampling_weights(branch: Branch) -> list[nn.Parameter]:
    return [branch.get_parameter(f"{name}.body.0.weight") for name in ("up3_2", "up2_1")]
