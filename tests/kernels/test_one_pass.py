"""The one pass and its parts, against the torch definitions and against the float path."""

from dataclasses import replace

import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from nitlift.backends.cpu import CpuBackend
from nitlift.backends.reference import Backend, Treatment
from nitlift.colour import lut, ycbcr
from nitlift.colour.ictcp import delta_e_itp
from nitlift.colour.primaries import BT709_LUMA, BT2020_LUMA
from nitlift.colour.sdr import REC709
from nitlift.colour.transfer import pq_encode
from nitlift.colour.ycbcr import YCbCrFormat, YCbCrPicture
from nitlift.kernels import lut_kernels as fast_lut
from nitlift.kernels import transfer_kernels as fast_transfer
from nitlift.kernels import ycbcr_kernels as fast_ycbcr
from nitlift.media.clips.encoding.headroom import limit_luma
from nitlift.tonemap.upconvert import inverse_bt2446a
from tests.kernels.limited_luma import limited_luma_definition
from tests.kernels.test_twins import build  # noqa: F401
from tests.support import noise, random_lights_model, scenery, terms

TABLE = lut.table_of(inverse_bt2446a(lut.grid_codes(17)))
FULL = random_lights_model()
MODELS = st.sampled_from([FULL, replace(FULL, curve_table=TABLE).draft()])
WRITTEN = [(1, 1), (1, 2), (2, 2)]
few = settings(max_examples=8)
sizes = st.tuples(st.integers(1, 70), st.integers(1, 40) | st.integers(506, 546))
seeds = st.integers(0, 999)


def stored(size, seed, subsampling=(2, 2), bits=8, siting=(0.5, 0)):
    """Banded gradients, with specks of any code."""
    layout = YCbCrFormat(BT709_LUMA, bits, False, subsampling, siting)
    whole = ycbcr.rgb_to_planes(0.3 * scenery(*size, seed) + seed % 8 / 10, YCbCrFormat(BT709_LUMA, bits, False))
    planes = [whole[0], *(plane[:: subsampling[0], :: subsampling[1]].contiguous() for plane in whole[1:])]
    for plane, specks in zip(planes, noise(*size, seed), strict=True):
        plane[::9, ::7] = specks[: len(plane), : plane.shape[1]][::9, ::7] * (2**bits - 1)
    return YCbCrPicture(tuple(plane.byte() if bits == 8 else plane for plane in planes), layout)


@few
@given(MODELS, sizes, seeds, st.booleans(), st.booleans())
@example(FULL, (200, 530), 7, True, True)  # several tiles each way
@example(FULL, (150, 300), 2, True, False)  # with rows too dark to relight
def test_the_pass_follows_the_definition(model, size, seed, debands, with_matte):
    codes = REC709.to_codes(ycbcr.planes_to_rgb(*stored(size, seed)))
    if model.has_highlights:  # fine detail, which is not debanded, and then a dark band
        codes[:, : size[0] // 3] += noise(*size, seed)[:, : size[0] // 3] / 500
        codes[:, size[0] // 2 : 3 * size[0] // 4] *= 0.3
    trims = terms(0.6, peak=400 + seed, saturation=1.2)
    matte = noise(*size, seed)[0].round() if with_matte else None
    cpu, treatment = CpuBackend(model), Treatment({}, debands, trims, matte)
    nits = cpu.render(codes, treatment)
    assert delta_e_itp(nits, Backend(model).render(codes, treatment)).max() < 0.07  # 1e-4 in PQ code
    assert model.has_highlights or torch.equal(nits, Backend.render(cpu, codes, treatment))  # a kernel at a time


@few
@given(MODELS, sizes, seeds, st.sampled_from(WRITTEN), st.sampled_from(WRITTEN), st.sampled_from([8, 10]))
@example(FULL, (201, 1041), 6, (2, 2), (2, 2), 8)
@example(FULL, (131, 560), 5, (1, 2), (1, 2), 10)
def test_planes_to_planes_gives_the_bits_of_the_long_way_on_any_threads(
    threads, model, size, seed, read, written, bits
):
    sdr, layout = stored(size, seed, read, bits), YCbCrFormat(BT2020_LUMA, 10, False, written, dithered=True)
    cpu, treatment = CpuBackend(model), Treatment({}, True, terms(0.6), noise(*size, seed)[0])
    nits = cpu.render(REC709.to_codes(fast_ycbcr.planes_to_rgb(*sdr)), treatment)
    expected = fast_ycbcr.rgb_to_planes(fast_transfer.pq_encode(nits), layout)
    for count in (1, 3):
        threads(count)
        assert_close(cpu.pq_planes(sdr, layout, treatment).planes, expected, atol=0, rtol=0)
    for fast, defined in zip(expected, ycbcr.rgb_to_planes(pq_encode(nits), layout), strict=True):
        assert_close(fast, defined, atol=1, rtol=0)
        assert (fast != defined).sum() <= 2 + fast.numel() // 100  # only where rounding is a toss-up


@few
@given(sizes, st.sampled_from([*WRITTEN, (2, 1), (1, 4), (4, 4)]), st.sampled_from([0, 0.5, 1]), st.integers(2, 5))
@example((9, 777), (4, 4), 0.5, 5)
def test_planes_are_read_whole_in_steps_and_as_their_largest_channel(size, subsampling, site, step):
    picture = stored(size, 3, subsampling, 10, tuple(site * (factor - 1) for factor in subsampling))
    signal = fast_ycbcr.planes_to_rgb(*picture)
    assert_close(signal, ycbcr.planes_to_rgb(*picture), atol=2e-6, rtol=0)
    assert torch.equal(fast_ycbcr.planes_to_rgb(*picture, step), signal[:, ::step, ::step])
    assert torch.equal(fast_ycbcr.planes_to_largest(*picture), signal.amax(0))


@pytest.mark.parametrize("code", [64, 500.1, 500.5, 939.8])
def test_dither_keeps_the_mean_and_leaves_whole_codes_and_greys_alone(code):
    layout = YCbCrFormat(BT2020_LUMA, 10, False, (1, 2), dithered=True)
    luma, cb, cr = fast_ycbcr.rgb_to_planes(torch.full((3, 8, 16), (code - 64) / 876), layout)
    assert luma.float().mean() == pytest.approx(code, abs=1 / 128)
    assert (luma - code).abs().max() < 1 and (cb == 512).all() and (cr == 512).all()


@few
@given(sizes, seeds, st.sampled_from(WRITTEN), st.floats(0.5, 1))
def test_the_limit_on_luma(size, seed, subsampling, peak_pq):
    layout = YCbCrFormat(BT2020_LUMA, 10, False, subsampling)
    picture = YCbCrPicture(ycbcr.rgb_to_planes(0.7 * scenery(*size, seed) + 0.1 * noise(*size, seed), layout), layout)
    defined = limited_luma_definition(picture, peak_pq, 0.04)
    limit_luma(picture, peak_pq, 0.04)
    assert_close(picture.planes[0], defined, atol=1, rtol=0)
    assert (picture.planes[0] != defined).sum() <= 2 + defined.numel() // 100


def test_a_table_is_interpolated_in_place():
    table, signal = noise(25, 5).reshape(5, 5, 5, 3) - 0.5, 1.2 * noise(7, 99) - 0.1
    expected = lut.interpolate(table, signal)
    assert_close(fast_lut.interpolate(fast_lut.lut_struct(table), signal, signal), expected, atol=1e-6, rtol=0)


@pytest.mark.parametrize("faintest", [0, 1 / 255, -0.02])
def test_letterbox_bars_and_what_lies_in_them_are_rendered_as_any_row(faintest):
    codes = torch.nn.functional.pad(scenery(40, 600), (0, 0, 45, 45))
    codes[2, 4, 300], codes[:, 120:124, 520:540] = faintest, 0.9  # a speck, and a subtitle
    cpu, treatment = CpuBackend(FULL), Treatment({}, True, terms(0.6, shadows=1))
    by_rows = cpu.render(codes, treatment._replace(matte=torch.zeros(codes.shape[1:])))  # which rules the shortcut out
    assert torch.equal(cpu.render(codes, treatment), by_rows)
