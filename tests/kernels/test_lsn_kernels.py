"""LSN's kernels against `published_network.py`, in every build and every arithmetic that this CPU can run."""

from dataclasses import replace
from itertools import pairwise

import pytest
import torch
from torch.testing import assert_close

from nitlift.kernels import lsn_kernels as kernels
from nitlift.kernels import native
from nitlift.kernels.arena import Arena
from nitlift.kernels.lsn_kernels import Arithmetic
from nitlift.models.architectures.lsn.cpu_runner import LsnModel
from nitlift.models.architectures.lsn.published_network import MidBranch
from tests.kernels.test_twins import build  # noqa: F401  # runs each test in each build
from tests.support import noise, random_lsn


@pytest.fixture
def poisoned(monkeypatch):
    """What a kernel leaves unwritten, or reads unwritten, is NaN."""
    empty = Arena.empty
    monkeypatch.setattr(Arena, "empty", lambda *arguments: empty(*arguments).fill_(torch.nan))


def test_gates_far_from_zero():
    network, codes, context = random_lsn(), noise(16, 40), {}
    for name, weight in network.named_parameters():
        weight *= 20 if "ffn.project_in" in name else 1 / 400 if "ffn.project_out" in name else 1
    expected = network(codes[None], context)[0]
    assert_close(LsnModel(network, mirror_edges=False).out_codes(codes, context), expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize("fast", [False, True])
def test_tiles_give_the_same_bits_as_the_whole(fast, poisoned):
    whole, codes = LsnModel(random_lsn(), fast=fast), noise(37, 171)
    context = whole.analyse(codes)
    assert torch.equal(*(model.out_codes(codes, context) for model in (whole, replace(whole, max_tile_pixels=5000))))


def int16_forms():
    best = torch.zeros((), dtype=torch.int64)
    native.call("lsn_best_arithmetic", best)
    return list(Arithmetic)[1 : best + 1] or pytest.skip("this CPU has no int16 dot product")


def test_int16_is_chosen_and_its_forms_agree(monkeypatch):
    network, codes, context, forms, results = random_lsn(), noise(20, 156), {}, int16_forms(), []
    assert kernels.fastest_arithmetic() == forms[-1]
    expected = network(codes[None], context)[0]
    for form in forms:
        monkeypatch.setattr(kernels, "fastest_arithmetic", lambda form=form: form)
        results.append(LsnModel(network, mirror_edges=False, fast=True).out_codes(codes, context))
    assert 1e-6 < (results[0] - expected).abs().max() < 2e-4
    assert all(torch.equal(results[0], result) for result in results)


@pytest.mark.parametrize("level", [0, 1e-12, 1, 1e12])
@pytest.mark.parametrize("fill", [torch.ones, torch.eye])
def test_int16_cannot_overflow(fill, level):
    """Weights parallel to the pixels give the largest sum; one weight alone is the largest weight."""
    layers = [
        torch.cat([fill(outputs, inputs), torch.zeros(outputs, 1)], dim=1)
        for inputs, outputs in pairwise(MidBranch.WIDTHS)
    ]
    codes = level * noise(1, 50)
    expected = kernels.perceptron(codes, layers, Arithmetic.FLOAT32)
    for form in int16_forms():
        assert_close(kernels.perceptron(codes, layers, form), expected, atol=1e-3 * float(expected.max()), rtol=0)


def test_arithmetic_that_fails_its_check_is_not_used(monkeypatch):
    mid = kernels.perceptron
    monkeypatch.setattr(kernels, "perceptron", lambda codes, layers, form: mid(codes, layers, form) * (1 + 0.02 * form))
    assert kernels._fastest_arithmetic.__wrapped__("any") == Arithmetic.FLOAT32
