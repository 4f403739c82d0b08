import struct

import colour
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from nitlift.colour.hdr import HDR_SPACES
from nitlift.colour.primaries import BT709, between
from nitlift.colour.sdr import REC709, SDR_SPACES
from nitlift.media.stills.faults import UnusableTag
from nitlift.media.stills.icc import icc_space
from tests.media.test_stills_support import (
    SRGB_CURVE,
    icc_profile,
    parametric_curve,
    rgb_profile,
    sampled_curve,
)

CODES = np.linspace(0, 1, 1024)
RAMP = torch.tensor(CODES, dtype=torch.float32).expand(3, 1, -1)


def gamma_u8f8(code):
    return struct.pack(">4s4xIH", b"curv", 1, code)


def light(space):
    return space.to_linear(RAMP)[:, 0].numpy()


@pytest.mark.parametrize(
    ("primaries", "curve", "name"),
    [
        ("sRGB", SRGB_CURVE, "srgb"),
        ("sRGB", sampled_curve(colour.models.eotf_sRGB(CODES)), "srgb"),
        ("sRGB", gamma_u8f8(563), "gamma22"),
        ("sRGB", sampled_curve(CODES[:0]), "linear"),
        ("sRGB", parametric_curve(0, 2.4), "rec709"),
        ("sRGB", parametric_curve(0, 1.961), "rec709"),
        ("sRGB", sampled_curve(colour.models.oetf_inverse_BT709(CODES)), "rec709"),
        ("Display P3", SRGB_CURVE, "display-p3"),
        ("Adobe RGB (1998)", gamma_u8f8(563), "adobe-rgb"),
        ("ITU-R BT.470 - 625", parametric_curve(0, 2.4), "rec601-625"),
        ("ITU-R BT.2020", parametric_curve(3, 1 / 0.45, 1 / 1.099, 0.099 / 1.099, 1 / 4.5, 0.081), "rec2020"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_standard_profile_gives_the_named_space(primaries, curve, name):
    space = icc_space(rgb_profile(primaries, [curve] * 3, desc=b"desc\0\0\0\0ProPhoto RGB"))
    assert space.primaries == SDR_SPACES[name].primaries
    np.testing.assert_allclose(light(space), light(SDR_SPACES[name]), atol=2e-4)


def test_a_grey_profile_has_its_own_curve():
    assert icc_space(icc_profile(b"GRAY", kTRC=parametric_curve(0, 2.4))) is REC709
    np.testing.assert_allclose(light(icc_space(icc_profile(b"GRAY", kTRC=gamma_u8f8(448))))[1], CODES**1.75, atol=1e-5)


def test_unknown_primaries_convert_as_colour_science_does():
    spaces = colour.RGB_COLOURSPACES
    expected = colour.matrix_RGB_to_RGB(spaces["ProPhoto RGB"], spaces["ITU-R BT.709"], "Bradford")
    np.testing.assert_allclose(between(icc_space(rgb_profile("ProPhoto RGB")).primaries, BT709), expected, atol=2e-3)


@given(st.lists(st.floats(1.2, 3), min_size=3, max_size=3, unique_by=lambda gamma: round(gamma, 1)))
def test_each_channel_follows_its_own_curve(gammas):
    space = icc_space(rgb_profile(curves=[parametric_curve(0, gamma) for gamma in gammas]))
    np.testing.assert_allclose(light(space), CODES ** np.array(gammas)[:, None], atol=1e-4)


@pytest.mark.parametrize(
    ("curve", "expected"),
    [
        (parametric_curve(1, 2, 1.25, -0.25), np.maximum(1.25 * CODES - 0.25, 0) ** 2),
        (parametric_curve(2, 3, 0.9, 0, 0.271), CODES**3),
        (parametric_curve(4, 1, 1.5, 0, 0.5, 0.5, -0.5, 0), np.maximum(CODES / 2, 1.5 * CODES - 0.5)),
    ],
    ids=["offset", "raised black", "two lines"],
)
def test_parametric_curves_follow_the_specification(curve, expected):
    np.testing.assert_allclose(light(icc_space(rgb_profile(curves=[curve] * 3)))[2], expected, atol=2e-4)


@pytest.mark.parametrize(
    ("profile", "name"),
    [
        (icc_profile(cicp=b"cicp\0\0\0\0\x09\x10\0\x01"), "pq"),
        (icc_profile(cicp=b"cicp\0\0\0\0\x09\x12\0\x01"), "hlg"),
        (rgb_profile("P3-D65", [sampled_curve(colour.models.eotf_ST2084(CODES) / 10000)] * 3), "p3-pq"),
        (rgb_profile("ITU-R BT.2020", [sampled_curve(colour.models.oetf_inverse_BT2100_HLG(CODES))] * 3), "hlg"),
    ],
    ids=["cicp pq", "cicp hlg", "pq curve", "hlg curve"],
)
def test_hdr_profiles_say_hdr(profile, name):
    assert icc_space(profile) is HDR_SPACES[name]


@pytest.mark.parametrize(
    ("profile", "reason"),
    [
        (icc_profile(A2B0=b"mAB " + bytes(28)), "no RGB matrix"),
        (rgb_profile(curves=[sampled_curve(1 - CODES)] * 3), "does not rise"),
        (rgb_profile()[:200], "damaged"),
    ],
    ids=["look-up table", "negative", "cut"],
)
def test_an_unusable_profile_says_why(profile, reason):
    with pytest.raises(UnusableTag, match=reason):
        icc_space(profile)


@settings(max_examples=100)
@given(st.dictionaries(st.integers(128, len(rgb_profile()) - 1), st.integers(0, 255), max_size=4))
@pytest.mark.filterwarnings("error")
def test_a_damaged_profile_is_refused_or_gives_finite_codes(changes):
    profile = bytearray(rgb_profile())
    for offset, value in changes.items():
        profile[offset] = value
    try:
        space = icc_space(bytes(profile))
    except UnusableTag as error:
        assert "ICC profile" in str(error)
    else:
        assert space.to_codes(RAMP).isfinite().all()
