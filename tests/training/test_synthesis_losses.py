"""Each term of the synthesis network's loss, on pictures whose values are worked out by hand."""

from dataclasses import replace
from random import Random

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from nitlift.models.training.corpus import Corpus, Master, RealSdr
from nitlift.models.training.objectives.base import new_network
from nitlift.models.training.objectives.learned_sdr import SynthesisObjective
from nitlift.models.training.objectives.learned_sdr.critic import adversarial_loss, critic_loss
from nitlift.models.training.objectives.learned_sdr.lifted_sdr import clipped_loss, random_lift
from nitlift.models.training.objectives.learned_sdr.prior import hybrid_target, prior_loss, region_bounds
from nitlift.models.training.recipe import Stage, Synthesis
from nitlift.tonemap.upconvert import direct_mapping
from tests.support import picture

# Greys whose 10th and 95th percentiles are 10 and 300 nits.
WHOLE = picture(*[0] * 2, 10, *[50] * 16, 300, 900)[None]
PATCH = picture(5, 155, 400)[None]
# Linear is (5 / 1000) ** (1 / 2.4). At 155 nits, W = (5001 ** 0.5 - 1) / 5000 of the μ-law, and the rest of Hable.
TARGETS = [0.1100, 0.7040, 1.0]


def test_each_region_has_its_target():
    assert [float(bound) for bound in region_bounds(WHOLE)] == pytest.approx([10, 300], abs=1e-2)
    assert hybrid_target(PATCH, *region_bounds(WHOLE))[0, :, 0].tolist() == [pytest.approx(TARGETS, abs=1e-4)] * 3


def test_just_under_the_upper_percentile_the_target_is_the_mu_law():
    target = hybrid_target(picture(299.99), torch.tensor(10.0), torch.tensor(300.0))
    assert float(target[0]) == pytest.approx(7.3139 / 8.5174, abs=1e-3)  # ln 1501 / ln 5001


@pytest.mark.parametrize(("nits", "bounds"), [(2, [2, 100]), (500, [500, 501])])
def test_the_upper_bound_is_at_least_white_and_above_the_lower(nits, bounds):
    assert [float(bound) for bound in region_bounds(picture(nits)[None])] == pytest.approx(bounds, rel=1e-5)


@pytest.mark.parametrize(
    ("prior", "loss"),
    [
        ("hybrid", (0.3900 + 0.2040 + 0.5) / 3),
        ("linear", (0.3900 + 0.0401 + 0.1826) / 3),  # 0.155 and 0.4 to the power 1 / 2.4 are 0.4599 and 0.6826
        ("mu-law", (0.1175 + 0.2812 + 0.3925) / 3),  # ln 26, ln 776 and ln 2001 over ln 5001
        ("none", 0),
    ],
)
def test_the_prior_loss_of_mid_grey(prior, loss):
    assert float(prior_loss(torch.full_like(PATCH, 0.5), PATCH, WHOLE, prior)) == pytest.approx(loss, abs=1e-4)


def test_the_least_squares_losses():
    real, made = torch.tensor([1.0, 0.6]), torch.tensor([0.2, -0.4])
    assert float(critic_loss(real, made)) == pytest.approx((0.16 / 2 + (0.04 + 0.16) / 2) / 2)
    assert float(adversarial_loss(made)) == pytest.approx((0.64 + 1.96) / 2)


@torch.no_grad()
def objective_giving_mid_grey(real_code):
    network = new_network("synthesis-no-global", 0)
    network.local_stream.output.weight.zero_()
    network.local_stream.output.bias.fill_(0.5)
    real = (RealSdr("real", torch.full((3, 24, 24), real_code)),)
    return SynthesisObjective(network, Synthesis(), torch.device("cpu"), None, real, 0)


def test_one_step_gives_each_player_the_gradient_of_its_own_loss():
    """The network gives 0.5 everywhere, for a master of 5 nits. The critic scores 0.4 x red, and real SDR is white."""
    objective = objective_giving_mid_grey(real_code=1.0)
    network, critic = objective.network, objective.modules()["critic"]
    del critic[:]
    critic.append(torch.nn.Conv2d(3, 1, 1, bias=False))
    with torch.no_grad():
        critic[0].weight.copy_(torch.tensor([0.4, 0, 0]).view(1, 3, 1, 1))
    stage = Stage(name="a", trains="whole", steps=1, batch=2, learning_rate=1, patch_pixels=24, prior="linear")
    stage = replace(stage, adversarial_weight=0.01)
    sampler = objective.sampler(Corpus((Master("a", "a", torch.full((3, 24, 24), 5.0)),)), stage, "0")

    loss = objective.loss(sampler, stage, 0)
    loss.backward()
    assert loss.item() == pytest.approx(0.39 + 0.01 * 0.8**2, abs=1e-4)
    by_prior, by_critic = 1 / 3, 0.01 * 2 * (0.2 - 1) * 0.4
    expected = [by_prior + by_critic, by_prior, by_prior]
    assert network.local_stream.output.bias.grad.tolist() == pytest.approx(expected, abs=1e-5)
    assert critic[0].weight.grad.flatten().tolist() == pytest.approx([(0.4 - 1) * 1 + 0.2 * 0.5] * 3, abs=1e-4)


@given(st.integers(0, 999), st.tuples(*[st.floats(0.1, 1)] * 3))
def test_a_random_lift_keeps_order_and_colour_and_lies_between_direct_mapping_and_a_master(seed, colour):
    codes = torch.tensor(colour).view(3, 1, 1) * torch.linspace(0.01, 1, 50)
    gains = random_lift(Random(seed))(codes) / direct_mapping(codes)
    torch.testing.assert_close(gains, gains[:1].expand(3, -1, -1))
    assert gains.diff().min() > -1e-5 and 1 - 1e-5 < gains.min() <= gains.max() < 1000.1 / 203


def test_the_round_trip_may_pass_white_only_where_the_real_picture_clips():
    assert float(clipped_loss(picture(1.3, 0.8, 1.3, 0.5), picture(1, 1, 0.9, 0.6))) == pytest.approx(0.7 / 4)


def test_the_round_trip_has_real_sdr_as_its_target_and_a_fifth_of_hable_on_masters():
    """The real SDR is 0.8, and Hable makes 0.2586 of the master's 10 nits."""
    objective = objective_giving_mid_grey(real_code=0.8)
    stage = Stage(name="a", trains="whole", steps=1, batch=2, learning_rate=1, patch_pixels=24, prior="round-trip")
    sampler = objective.sampler(Corpus((Master("a", "a", torch.full((3, 24, 24), 10.0)),)), stage, "0")
    assert objective.loss(sampler, stage, 0).item() == pytest.approx(0.3 + (0.5 - 0.2586) / 5, abs=1e-4)
