"""Each fast path against its torch definition, in every build that this CPU can run."""

import re
from functools import cache

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from nitlift.backends import cpu_source
from nitlift.backends.cpu import CpuBackend
from nitlift.backends.reference import Backend
from nitlift.colour import lut, transfer, ycbcr
from nitlift.colour.ictcp import delta_e_itp
from nitlift.colour.primaries import BT709_LUMA
from nitlift.kernels import lut_kernels as fast_lut
from nitlift.kernels import native
from nitlift.kernels import transfer_kernels as fast_transfer
from nitlift.kernels import ycbcr_kernels as fast_ycbcr
from nitlift.models.architectures.lsn.cpu_runner import LsnModel
from nitlift.steps.finish import finish
from nitlift.steps.smoothing import DEBANDING, DEGRAINING, smoothed
from nitlift.tonemap.upconvert import inverse_bt2446a
from tests.support import noise, random_lsn, scenery, terms

BUILDS = ["portable", "avx2", "avx512"]
derived_sources = cache(cpu_source.sources)
sides, seeds = st.integers(1, 70), st.integers(0, 999)


@pytest.fixture(autouse=True, params=BUILDS[: BUILDS.index(native.instruction_set()) + 1])
def build(request, monkeypatch):
    monkeypatch.setattr(native, "instruction_set", lambda: request.param)


def test_pq():
    nits = torch.cat([torch.logspace(-8, 4.2, 3001), torch.tensor([0, -1, torch.inf, -torch.inf])])
    assert_close(fast_transfer.pq_encode(nits), transfer.pq_encode(nits), atol=1e-6, rtol=0)
    codes = torch.cat([torch.linspace(-1, 2, 3001), torch.tensor([torch.inf, -torch.inf])])
    assert_close(fast_transfer.pq_decode(codes), transfer.pq_decode(codes), atol=1e-7, rtol=2e-5)
    assert fast_transfer.pq_decode(fast_transfer.pq_encode(torch.zeros(1))) == 0


def test_bt1886():
    codes = torch.linspace(-2, 2, 3001)
    assert_close(fast_transfer.signed_bt1886(codes), transfer.signed_power(codes, 2.4), atol=1e-9, rtol=2e-5)


@pytest.mark.parametrize("size", [2, 17, 65])
def test_lut(size):
    table = 18 * noise(size * size, size).reshape(size, size, size, 3) - 1
    codes = torch.cat([3 * noise(9, 37, 1) - 1, (noise(9, 37, 2) * 4).round() / 4], dim=1)  # with ties
    assert_close(fast_lut.apply_lut(table, codes), lut.apply_lut(table, codes), atol=1e-3, rtol=1e-4)


@given(
    sides, sides, st.sampled_from([(1, 1), (1, 2), (2, 2)]), st.sampled_from([8, 10, 12]), st.booleans(), st.booleans()
)
def test_ycbcr(height, width, subsampling, bits, full_range, centred):
    layout = ycbcr.YCbCrFormat(BT709_LUMA, bits, full_range, subsampling, (0.5 * centred, 0.5 * centred))
    signal = 1.2 * noise(height, width) - 0.1
    planes = ycbcr.rgb_to_planes(signal, layout)
    for fast, defined in zip(fast_ycbcr.rgb_to_planes(signal, layout), planes, strict=True):
        assert_close(fast, defined, atol=1, rtol=0)
        assert (fast != defined).sum() <= 2 + fast.numel() // 100  # only where rounding is a toss-up
    planes = tuple(plane.byte() for plane in planes) if bits == 8 else planes
    assert_close(fast_ycbcr.planes_to_rgb(planes, layout), ycbcr.planes_to_rgb(planes, layout), atol=2e-6, rtol=0)


def test_the_derived_kernels_are_those_of_the_definitions():
    number, advice = re.compile(r"\((-?\d\.\d+e[-+]\d+)f\)"), "run python -m nitlift.backends.cpu_source"
    for name, text in derived_sources().items():
        stored = (cpu_source.FOLDER / name).read_text()
        if name == "curves.h":  # the last digits of a fit depend on the machine's LAPACK
            stored_terms, terms = (list(map(float, number.findall(each))) for each in (stored, text))
            assert stored_terms == pytest.approx(terms, rel=1e-5), advice
            stored, text = (number.sub("", each) for each in (stored, text))
        assert stored == text, advice


@given(sides, st.integers(1, 560), seeds, st.sampled_from([DEBANDING, DEGRAINING]))
def test_smoothing(height, width, seed, smoothing):
    codes = (scenery(height, width, seed) * 20 + 100).round() / 255
    codes[:, ::9, ::7] = 3 * noise(height, width, seed)[:, ::9, ::7] - 1
    assert_close(CpuBackend(None).smoothed(codes, smoothing), smoothed(codes, smoothing), atol=2e-5, rtol=0)


@settings(max_examples=8)
@given(sides, sides | st.integers(506, 546), seeds)
def test_fine_detail(height, width, seed):
    codes = (scenery(height, width, seed) * 20 + 100).round() / 255
    codes[..., : width // 2] += noise(height, width, seed)[..., : width // 2] / 1000
    defined, fast = Backend(None).detail(codes), CpuBackend(None).detail(codes)
    assert_close(torch.zeros_like(defined) if fast is None else fast, defined, atol=1e-4, rtol=0)


@given(seeds, st.floats(0, 1), st.floats(0, 1), st.floats(0, 2), st.sampled_from(["p3", "bt2020"]), st.booleans())
def test_finish(seed, strength, lift, saturation, gamut, with_matte):
    trims = terms(lift, strength=strength, saturation=saturation, gamut=gamut, white=100 + seed % 300, peak=400 + seed)
    codes = 1.3 * noise(23, 41, seed) - 0.15
    model_nits = inverse_bt2446a(codes.clamp(0, 1)) * (0.5 + noise(23, 41, seed + 1))
    model_nits[:, 0, :4] = torch.tensor([torch.nan, torch.inf, -torch.inf, -5])
    tint = 0.1 * noise(23, 41, seed + 3)[:2] - 0.05 if seed % 2 else None
    arguments = codes, model_nits, noise(23, 41, seed + 2)[0] if with_matte else None, tint, trims
    fast, defined = CpuBackend(None).finish(*arguments), finish(*arguments)
    assert delta_e_itp(fast, defined).max() < 0.07  # 1e-4 in PQ code


@pytest.mark.parametrize("size", [(1, 1), (5, 700), (271, 481), (811, 1443)])
def test_the_overview(size):
    codes = 1.3 * noise(*size) - 0.1
    assert_close(CpuBackend(None).overview(codes), Backend(None).overview(codes), atol=2e-6, rtol=0)


@pytest.mark.parametrize("size", [(4, 4), (12, 20), (152, 244)])
def test_lsn(size):
    network, codes, expected_context = random_lsn(), noise(*size), {}
    model = LsnModel(network, mirror_edges=False)
    expected = network(codes[None], expected_context)[0]
    context = model.analyse(codes)
    assert_close(context, expected_context, atol=1e-5, rtol=0)
    assert_close(model.out_codes(codes, context), expected, atol=1e-5, rtol=0)


def test_lsn_gives_the_same_bits_on_any_number_of_threads():
    model, codes, results = LsnModel(random_lsn()), noise(160, 250), []
    threads = torch.get_num_threads()
    try:
        for count in (1, 3):
            torch.set_num_threads(count)
            results.append(model.apply(codes, model.analyse(codes)))
    finally:
        torch.set_num_threads(threads)
    assert torch.equal(*results)
