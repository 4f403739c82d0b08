"""Debanding smooths the steps that a picture has, whatever the depth of its file, and nothing finer."""

import colour
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import nitlift
from nitlift.backends.reference import Backend
from nitlift.colour import ycbcr
from nitlift.colour.primaries import BT709_LUMA
from nitlift.colour.sdr import REC709
from nitlift.colour.ycbcr import YCbCrFormat
from tests.support import scenery

Y, X = np.mgrid[:96, :400]
DETAILS = {  # in 8-bit codes
    "stripes": 0.3 * np.sin(X / 2),
    "lines": 0.5 * (Y // 3 % 2),
    "patches": 0.25 * ((X // 20 + Y // 20) % 2),
    "clouds": 0.4 * np.sin(X / 10) * np.sin(Y / 9),
    "grain": np.random.default_rng(0).normal(0, 0.3, X.shape),
    "stripes on a slope": X / 20 + 0.3 * np.sin(Y),
}


def pq_codes(codes, **options):
    sdr = np.repeat(codes[..., None], 3, -1) / 255
    return 876 * colour.models.eotf_inverse_ST2084(nitlift.convert(sdr, quality="draft", **options)[..., 1])


@pytest.mark.parametrize("name", DETAILS)
@pytest.mark.parametrize("levels", [1020, 65535, None], ids=["10-bit", "16-bit", "float"])
def test_detail_finer_than_an_8_bit_code_is_kept(name, levels):
    codes = 150 + DETAILS[name]
    codes = np.round(codes * levels / 255) * 255 / levels if levels else codes
    np.testing.assert_allclose(pq_codes(codes), pq_codes(codes, deband=False), atol=0.01)


@pytest.mark.parametrize("carried", ["as it is", "in half floats", "enlarged", "with a codec's errors"])
def test_bands_in_a_deep_file_are_smoothed(carried):
    codes = np.round(200 + X / 24)
    if carried == "in half floats":
        codes = 255 * (codes / 255).astype(np.float16).astype(float)
    elif carried == "enlarged":
        codes = np.round(2 * (codes + np.roll(codes, 1, 1))) / 4
    elif carried == "with a codec's errors":
        codes += 0.25 * np.random.default_rng(0).choice([-1, 0, 1], X.shape, p=[0.02, 0.96, 0.02])
    banded, smooth = (np.diff(pq_codes(codes, deband=on).mean(0)[40:-40]).max() for on in (False, True))
    assert smooth < banded / 4


def test_one_picture_can_have_both():
    codes = np.where(X < 200, 200 + DETAILS["stripes"], np.round(192 + X / 24))
    plain, debanded = pq_codes(codes, deband=False), pq_codes(codes)
    np.testing.assert_allclose(debanded[:, :150], plain[:, :150], atol=0.01)
    assert np.diff(debanded[:, 250:-40]).max() < np.diff(plain[:, 250:-40]).max() / 4


@given(st.integers(0, 999), st.floats(0.02, 1.5), st.booleans())
def test_an_8_bit_picture_has_no_finer_detail(seed, contrast, full_range):
    """The CPU's pass counts on this, and does not look for any in 8-bit planes."""
    picture = 0.5 + contrast * (scenery(40, 56, seed) - 0.5)
    layout = YCbCrFormat(BT709_LUMA, 8, full_range, (2, 2))
    decoded = REC709.to_codes(ycbcr.planes_to_rgb(ycbcr.rgb_to_planes(picture, layout), layout))
    for codes in (decoded, (255 * picture.clamp(0, 1)).round() / 255):
        assert torch.equal(Backend(None).detail(codes), torch.zeros(1, 3, 4))
