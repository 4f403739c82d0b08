"""The networks of the registry other than LSN, untrained."""

from functools import cache

import pytest
import torch
from torch.nn import functional

from nitlift.colour.transfer import pq_encode
from nitlift.models.architectures.jsinet import filter_each_pixel, guided_filter
from nitlift.models.architectures.registry import ARCHITECTURES
from nitlift.models.architectures.spatial_lut import table_penalty
from nitlift.models.training.objectives.base import new_network
from nitlift.models.training.objectives.learned_sdr.critic import patch_critic
from nitlift.tonemap.upconvert import direct_mapping
from tests.support import noise

NETWORKS = ["agcm", "csrnet", "spatial-lut", "jsinet", "synthesis"]


def count(module):
    return sum(parameter.numel() for parameter in module.parameters())


@cache
def random_network(name):
    """One whose every parameter matters."""
    network, generator = new_network(name, 0).requires_grad_(False).eval(), torch.Generator()
    for key, value in network.named_parameters():
        value += (0.1 if key == "tables" else 0.02) * torch.randn(value.shape, generator=generator)
    return network


@pytest.mark.parametrize(
    ("name", "part", "parameters"),
    [
        ("synthesis", "condition", 70_112),
        ("synthesis", "global_stream", 13_257),
        ("synthesis", "local_stream", 20_235),
        ("synthesis-no-condition", "", 13_257 + 20_235),
        ("synthesis-no-global", "", 70_112 + 20_235),
        ("synthesis-no-local", "", 70_112 + 13_257),
        ("synthesis-hdr-condition", "condition", 70_112 - 9 * 7 * 7 * 32),
        ("agcm", "", 35_251),
        ("csrnet", "", 36_489),
        ("jsinet", "", 1_061_222),
        ("spatial-lut", "", 3_234_330 + 244_541),
    ],
)
def test_parameter_counts(name, part, parameters):
    assert count(ARCHITECTURES[name].build(name).get_submodule(part)) == parameters


def test_the_critic_is_a_70_pixel_patchgan():
    critic = patch_critic()
    assert count(critic) == 2_764_737
    reach = 1
    for layer in reversed([layer for layer in critic if isinstance(layer, torch.nn.Conv2d)]):
        reach = (reach - 1) * layer.stride[0] + layer.kernel_size[0]
    assert reach == 70


@pytest.mark.parametrize("upright", [False, True])
@pytest.mark.parametrize("name", NETWORKS)
def test_tiles_give_the_pixels_of_the_whole(name, upright, monkeypatch):
    network = random_network(name)
    codes = noise(5, 5 * network.reach_pixels + 23)
    codes = codes.mT.contiguous() if upright else codes
    context = network.context_of(codes[None])
    whole = network.model().out_codes(codes, context)
    monkeypatch.setattr(network, "tile_pixels", codes[0].numel() // 3)
    torch.testing.assert_close(network.model().out_codes(codes, context), whole, atol=2e-5, rtol=2e-5)


@pytest.mark.parametrize("name", NETWORKS)
def test_no_pixel_beyond_the_declared_reach_has_any_bearing(name):
    network = random_network(name)
    reach, step = network.reach_pixels, network.alignment_pixels
    codes = noise(step, 2 * reach + 3 * step)[None].requires_grad_()
    network(codes, network.context_of(codes.detach()))[..., reach + step : reach + 2 * step].sum().backward()
    assert codes.grad.any()
    assert not codes.grad[..., :step].any()
    assert not codes.grad[..., -step:].any()


def test_the_luts_start_at_direct_mapping():
    network, codes = new_network("spatial-lut", 0), (noise(16, 16) * 32).round()[None] / 32
    torch.testing.assert_close(network(codes, network.context_of(codes)), pq_encode(direct_mapping(codes)))


def test_the_table_penalty_by_hand_and_its_gradient():
    # Along one axis only, a rise of 0.5 and a fall of 0.25.
    tables = torch.tensor([0, 0.5, 0.25]).expand(3, 3, 3)
    assert float(table_penalty(tables)) == pytest.approx(1e-4 * (0.25 + 0.0625) / 2 + 10 * 0.25 / 2, rel=1e-6)
    assert torch.autograd.gradcheck(table_penalty, noise(3, 3).double().requires_grad_(), atol=1e-8)


@pytest.mark.parametrize(("name", "loss"), [("agcm", 0.2), ("csrnet", 0.2), ("jsinet", 0.05)])
def test_each_network_has_its_own_loss(name, loss):
    assert float(random_network(name).loss(torch.tensor([0.1, 0.7]), torch.tensor([0.2, 0.4]))) == pytest.approx(loss)


def test_the_lut_loss_is_mse_and_the_penalty():
    network = random_network("spatial-lut")
    loss = network.loss(torch.tensor([0.1, 0.7]), torch.tensor([0.2, 0.4]))
    assert float(loss - table_penalty(network.tables)) == pytest.approx(0.05, abs=1e-6)


def test_the_guided_filter_of_stripes_by_hand():
    """Each box holds 2/5 or 3/5 of white, so its variance is 0.24 and its gain 0.96. Their means average to 0.52."""
    stripes = (torch.arange(15.0) % 2).expand(1, 3, 9, 15)
    base = guided_filter(stripes)[0, 0, 4]
    assert base[6:8].tolist() == pytest.approx([0.04 * 0.48, 0.96 + 0.04 * 0.52], abs=1e-6)


def test_kernels_that_are_the_same_at_each_pixel_are_a_convolution():
    picture, kernel = noise(9, 11)[None], noise(3, 5)[0]
    filtered = filter_each_pixel(picture, kernel.reshape(1, 15, 1, 1).expand(1, 15, 9, 11), 3, 5)
    torch.testing.assert_close(
        filtered[..., 1:-1, 2:-2], functional.conv2d(picture, kernel.expand(3, 1, 3, 5), groups=3)
    )
