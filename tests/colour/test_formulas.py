"""The colour core against colour-science, and against values worked from the standards."""

import colour
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from nitlift.colour import ictcp, lut, primaries, transfer
from nitlift.colour.hdr import HDR_SPACES
from nitlift.colour.ocio import hdr_space, sdr_space
from nitlift.colour.sdr import SDR_SPACES, sdr_to_light
from nitlift.colour.ycbcr import BT601_LUMA, YCbCrFormat, planes_to_rgb, rgb_to_planes
from nitlift.errors import InputError
from tests.support import noise, picture

NITS = 1000 * noise(8, 32) ** 4


def last(planes):
    return planes.movedim(0, -1).double().numpy()


def test_pq():
    nits = torch.logspace(-4, 4, 2000)
    codes = colour.models.eotf_inverse_ST2084(nits.double().numpy())
    np.testing.assert_allclose(transfer.pq_encode(nits), codes, atol=5e-7)
    np.testing.assert_allclose(transfer.pq_decode(torch.tensor(codes).float()), nits, rtol=2e-5)
    assert transfer.pq_decode(torch.tensor([-1.0, 0, 1, 2])).tolist() == [0, 0, 10000, 10000]


def test_hlg():
    expected = colour.models.eotf_inverse_BT2100_HLG(last(NITS / 2), L_W=1000)
    np.testing.assert_allclose(last(transfer.hlg_encode(NITS / 2)), expected, atol=1e-5)
    np.testing.assert_allclose(transfer.hlg_decode(transfer.hlg_encode(NITS / 2)), NITS / 2, rtol=1e-4, atol=1e-5)
    assert transfer.hlg_encode(picture(0, 203, 1000))[0, 0].tolist() == pytest.approx([0, 0.7499, 1], abs=1e-4)


def test_ictcp_and_delta_e():
    ours, other = (colour.RGB_to_ICtCp(last(nits), method="ITU-R BT.2100-2 PQ") for nits in (NITS, NITS.flip(2)))
    np.testing.assert_allclose(last(ictcp.to_ictcp(NITS)), ours, atol=2e-6)
    np.testing.assert_allclose(ictcp.from_ictcp(ictcp.to_ictcp(NITS)), NITS, atol=0.03)
    expected = colour.difference.delta_E_ITP(ours, other)
    np.testing.assert_allclose(ictcp.delta_e_itp(NITS, NITS.flip(2)), expected, rtol=1e-4)


@pytest.mark.parametrize(
    ("ours", "name"),
    [
        (primaries.BT709, "ITU-R BT.709"),
        (primaries.BT601_525, "SMPTE C"),
        (primaries.BT601_625, "ITU-R BT.470 - 625"),
        (primaries.P3_D65, "P3-D65"),
        (primaries.ADOBE_RGB, "Adobe RGB (1998)"),
        (primaries.ACES_AP0, "ACES2065-1"),
        (primaries.ACES_AP1, "ACEScg"),
    ],
)
def test_primaries(ours, name):
    expected = colour.matrix_RGB_to_RGB(name, "ITU-R BT.2020", "Bradford")
    np.testing.assert_allclose(primaries.between(ours, primaries.BT2020), expected, atol=2e-5)


def test_a_wide_gamut_source_keeps_its_colours():
    codes = SDR_SPACES["display-p3"].to_codes(noise(8, 8))
    expected = colour.RGB_to_RGB(last(noise(8, 8)), "Display P3", "ITU-R BT.2020", apply_cctf_decoding=True)
    assert codes.min() < 0
    np.testing.assert_allclose(last(sdr_to_light(codes)), expected, atol=1e-5)


@pytest.mark.parametrize("full_range", [False, True])
@pytest.mark.parametrize(
    ("weights", "name"),
    [(BT601_LUMA, "ITU-R BT.601"), (primaries.BT709_LUMA, "ITU-R BT.709"), (primaries.BT2020_LUMA, "ITU-R BT.2020")],
)
def test_ycbcr(weights, name, full_range):
    layout, signal = YCbCrFormat(weights, 10, full_range), noise(8, 8)
    expected = colour.RGB_to_YCbCr(
        last(signal), colour.WEIGHTS_YCBCR[name], out_bits=10, out_legal=not full_range, out_int=True
    )
    planes = rgb_to_planes(signal, layout)
    assert np.abs(last(torch.stack(planes)) - expected).mean() < 0.02
    np.testing.assert_allclose(planes_to_rgb(planes, layout), signal, atol=2e-3)


@given(st.integers(0, 99), st.integers(2, 9))
def test_lut_interpolation(seed, size):
    table, codes = noise(size * size, size, seed).reshape(size, size, size, 3), noise(4, 16, seed + 1)
    expected = colour.algebra.table_interpolation_tetrahedral(last(codes), table.double().numpy()) ** 2.4
    np.testing.assert_allclose(last(lut.apply_lut(table, codes)), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("pq", "Rec.2100-PQ - Display"),
        ("p3-pq", "ST2084-P3-D65 - Display"),
        ("hlg", "Rec.2100-HLG - Display"),
        ("linear", "Linear Rec.2020"),
        ("acescg", "ACES - ACEScg"),
        ("aces2065-1", "ACES - ACES2065-1"),
    ],
)
def test_output_spaces_agree_with_the_aces_config(ours, theirs, monkeypatch):
    monkeypatch.delenv("OCIO", raising=False)
    nits = 500 * sdr_to_light(0.1 + 0.9 * noise(8, 8))
    np.testing.assert_allclose(HDR_SPACES[ours].encode(nits), hdr_space(theirs).encode(nits), atol=1e-4)


@pytest.mark.parametrize(("ours", "theirs"), [("rec709", "Rec.1886 Rec.709 - Display"), ("acescg", "ACES - ACEScg")])
def test_input_spaces_agree_with_the_aces_config(ours, theirs, monkeypatch):
    monkeypatch.delenv("OCIO", raising=False)
    light, expected = (sdr_to_light(sdr_space(name).to_codes(noise(8, 8))) for name in (ours, theirs))
    np.testing.assert_allclose(light, expected, atol=1e-5)


def test_unusable_spaces_are_named(monkeypatch, tmp_path):
    monkeypatch.delenv("OCIO", raising=False)
    with pytest.raises(InputError, match="no colour space 'nonsense'"):
        hdr_space("nonsense")
    with pytest.raises(InputError, match="already HDR"):
        sdr_space("Rec.2100-PQ - Display")
    monkeypatch.setenv("OCIO", str(tmp_path / "absent.ocio"))
    with pytest.raises(InputError, match=r"absent\.ocio"):
        hdr_space("ACEScct")
    assert hdr_space("PQ") is HDR_SPACES["pq"]
