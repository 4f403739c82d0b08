"""Each CUDA kernel against its torch definition, which runs on the CPU."""

import pytest
import torch
from torch.testing import assert_close

from nitlift.backends import cuda
from nitlift.colour import lut
from nitlift.colour.hdr import HDR_SPACES
from nitlift.colour.ictcp import delta_e_itp
from nitlift.colour.transfer import pq_decode, pq_encode
from nitlift.kernels.cuda.cuda_lut import apply_lut
from nitlift.kernels.cuda.derived import derived
from nitlift.models.architectures.lsn.cuda_runner import GpuLsnModel
from nitlift.steps.finish import finish
from nitlift.steps.smoothing import DEBANDING, DEGRAINING, smoothed
from nitlift.tonemap.degrade import DEGRADATIONS
from nitlift.tonemap.upconvert import UP_CONVERTERS, inverse_bt2446a
from tests.support import noise, random_lsn, scenery, terms

pytestmark = pytest.mark.usefixtures("gpu")

CODES = torch.cat([noise(7, 300), (noise(7, 300, 1) * 2).round() / 2], dim=1)  # with black, white and primaries
NITS = 1200 * CODES**3


def on_gpu(function, *arguments):
    moved = (argument.to("cuda") if isinstance(argument, torch.Tensor) else argument for argument in arguments)
    return function(*moved).cpu()


@pytest.mark.parametrize("name", DEGRADATIONS)
def test_degradation(name):
    method = DEGRADATIONS[name]
    if method.needs_ocio:
        pytest.importorskip("PyOpenColorIO")
    # As light: at the edge of the gamut, where a channel cancels to nothing, its code is all rounding error.
    assert_close(on_gpu(derived(method.to_sdr, 1000), NITS) ** 2.4, method.to_sdr(NITS) ** 2.4, atol=2e-5, rtol=1e-4)


@pytest.mark.parametrize("name", UP_CONVERTERS)
def test_closed_form_model(name):
    if name == "aces":
        pytest.importorskip("PyOpenColorIO")
    to_nits = UP_CONVERTERS[name].to_nits
    assert delta_e_itp(on_gpu(derived(to_nits), CODES), to_nits(CODES)).max() < 0.07  # 1e-4 in PQ code


@pytest.mark.parametrize("name", ["pq", "hlg"])
def test_encoding(name):
    space = HDR_SPACES[name]
    assert_close(on_gpu(derived(space.encode, 1000), NITS - 1), space.encode(NITS - 1), atol=1e-5, rtol=0)
    signal = 1.2 * CODES - 0.1
    assert_close(on_gpu(derived(space.decode), signal), space.decode(signal), atol=1e-6, rtol=5e-5)


def test_a_derived_kernel_reads_views_where_they_lie():
    def of_a_view(nits):
        return derived(pq_encode, 1000)(nits.flip(0).mT[:, 3::2, 1:])

    assert_close(on_gpu(of_a_view, NITS), of_a_view(NITS), atol=1e-5, rtol=0)


@pytest.mark.parametrize("size", [2, 33])
def test_lut(size):
    table, codes = 18 * noise(size * size, size).reshape(size, size, size, 3) - 1, 1.5 * CODES - 0.25
    assert_close(on_gpu(apply_lut, table, codes), lut.apply_lut(table, codes), atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("size", [(1, 1), (2, 5), (17, 389), (195, 18)])
@pytest.mark.parametrize("smoothing", [DEBANDING, DEGRAINING])
def test_smoothing(size, smoothing):
    codes = (scenery(*size) * 20 + 100).round() / 255
    codes[:, 5::9, 3::7] = 3 * noise(*size)[:, 5::9, 3::7] - 1
    assert_close(on_gpu(cuda.smoothed, codes, smoothing), smoothed(codes, smoothing), atol=2e-5, rtol=0)


@pytest.mark.parametrize(("gamut", "with_matte"), [("p3", False), ("bt2020", True)])
def test_finish(gamut, with_matte):
    codes = 1.3 * CODES - 0.15 * noise(14, 300, 2).round()
    model_nits = inverse_bt2446a(codes.clamp(0, 1)) * (0.5 + noise(14, 300, 3))
    model_nits[:, 0, :4] = torch.tensor([torch.nan, torch.inf, -torch.inf, -5])
    for trims, lift in (({}, 1), ({"strength": 0}, 1), ({"white": 100, "peak": 400, "saturation": 2}, 0.3)):
        arguments = (
            codes,
            model_nits,
            *((CODES[0], CODES[1:] / 20) if with_matte else (None, None)),
            terms(lift, gamut=gamut, **trims),
        )
        assert delta_e_itp(on_gpu(cuda.finished, *arguments), finish(*arguments)).max() < 0.07


def lsn_both_ways(codes, **options):
    """The contexts and the PQ codes of the kernels and of the definition."""
    model, defined = GpuLsnModel(random_lsn().to("cuda"), mirror_edges=False, **options), {}
    expected = random_lsn()(codes[None], defined)[0]
    context = model.analyse(codes.to("cuda"))
    pq_code = model.out_codes(codes.to("cuda"), context).cpu()
    return ({key: value.cpu() for key, value in context.items()}, defined), (pq_code, expected)


@pytest.mark.parametrize("size", [(32, 60), (4, 4)])
def test_lsn(size):
    for pair in lsn_both_ways(noise(*size)):
        assert_close(*pair, atol=1e-5, rtol=0)


def test_lsn_on_tensor_cores():
    contexts, pq_codes = lsn_both_ways(scenery(44, 60), fast=True)
    assert_close(*contexts, atol=1e-3, rtol=0)
    difference = delta_e_itp(*map(pq_decode, pq_codes))
    assert 1e-3 < difference.mean() < 0.1 and difference.max() < 1  # float32 would be closer still
