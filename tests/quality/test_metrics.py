"""Each metric against its check value, and against an independent implementation where there is one."""

import math

import colour
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, signal, stats
from skimage import color, metrics

from nitlift.bench.plain_metrics import plain_metrics
from nitlift.colour.transfer import pq_decode
from nitlift.quality import fidelity
from nitlift.quality.ciede2000 import ciede2000, sdr_to_lab
from nitlift.quality.flicker import flicker
from nitlift.quality.metrics import hdr_statistics, sdr_statistics
from nitlift.quality.tmqi import tmqi
from tests.support import noise, picture, scenery

TEST_PICTURE = picture(10, 500, (0, 200, 0), (200, 100, 50))
both_paths = pytest.mark.parametrize(
    "statistics",
    [lambda nits: hdr_statistics(nits.double())[0], lambda nits: hdr_statistics(nits)[0]],
    ids=["definition", "kernel"],
)


def assert_digits(values, expected):
    """Within one unit of the last digit given."""
    for name, text in expected.items():
        assert values[name] == pytest.approx(float(text), abs=10.0 ** -len(text.partition(".")[2])), name


def last(planes):
    return planes.double().permute(1, 2, 0).numpy()


def pair(height=180, width=200):
    codes = scenery(height, width)
    return (0.9 * codes + 0.1 * noise(height, width, 1)), codes


@both_paths
def test_check_values_without_a_reference(statistics):
    expected = {"FHLP": "0.75000", "EHL": "0.11473", "FWGP": "0.25000", "EWG": "0.05655", "ALL": "192.23"}
    expected |= {"stdL": "184.31", "ASL": "0.14001", "CF": "85.73", "FOEP": "0.75000"}
    assert_digits(statistics(TEST_PICTURE), expected)
    halves = picture(*[10] * 4, *[500] * 4).expand(3, 8, 8)
    assert_digits(statistics(halves), {"SI": "181.22"})
    assert_digits(statistics(halves.mT), {"SI": "181.22"})


def test_check_values_of_sdr():
    assert_digits(sdr_statistics(picture((0.8, 0.5, 0.3))), {"ASL": "0.20830", "ALL": "0.54934"})
    assert sdr_statistics(picture(1, 254 / 255, (0, 0, 1), 0))["FOEP"] == 0.5


def test_check_values_with_a_reference():
    brighter = 1.1 * TEST_PICTURE
    expected = {"PSNR": "41.429", "deltaE_ITP": "6.748", "mPSNR": "37.306", "PU21-PSNR": "33.213"}
    assert_digits(fidelity.compare_hdr(brighter, TEST_PICTURE), expected)
    rates = fidelity.rates(hdr_statistics(brighter)[0], hdr_statistics(TEST_PICTURE)[0])
    assert_digits(rates, {"recovery_EHL": "1.165", "shift_ALL": "0.100"})
    flat = torch.ones(3, 161, 183)
    assert_digits(fidelity.compare_codes(0.5 * flat, 0.6 * flat), {"SSIM": "0.98361", "MS-SSIM": "0.99780"})
    lab = picture((50, 2.6772, -79.7751)), picture((50, 0, -82.7485))
    assert float(ciede2000(*lab)) == pytest.approx(2.0425, abs=1e-4)


def test_a_reference_of_zero_gives_no_rate():
    grey = hdr_statistics(picture(50))[0]
    assert fidelity.rates(hdr_statistics(TEST_PICTURE)[0], grey) == {
        **dict.fromkeys(["recovery_FHLP", "recovery_EHL", "recovery_FWGP", "recovery_EWG", "shift_ASL"]),
        "shift_ALL": pytest.approx(192.23 / 50 - 1, abs=1e-3),
    }


@given(st.integers(1, 140), st.integers(1, 70), st.sampled_from([0.01, 300.0, 20000.0]))
def test_the_kernel_follows_the_definition(height, width, top_nits):
    nits = top_nits * (noise(height, width, height) ** 3 - 0.01)
    values, brightest = hdr_statistics(nits)
    assert values == pytest.approx(hdr_statistics(nits.double())[0], rel=3e-4, abs=2e-5)
    assert torch.equal(brightest, nits.amax(0))


def test_statistics_match_colour_science_and_scipy():
    nits = 1200 * scenery(70, 90) ** 3
    values, rgb = hdr_statistics(nits)[0], last(nits)
    y = colour.RGB_to_XYZ(rgb, "ITU-R BT.2020")[..., 1]
    code = 255 * colour.models.eotf_inverse_ST2084(y)
    sobel = np.hypot(ndimage.sobel(code, 0), ndimage.sobel(code, 1))[1:-1, 1:-1]
    ictcp = colour.RGB_to_ICtCp(rgb, "ITU-R BT.2100-2 PQ")
    expected = {"ALL": y.mean(), "stdL": y.std(), "SI": sobel.std(), "ASL": np.hypot(*ictcp.T[1:]).mean()}
    assert {name: values[name] for name in expected} == pytest.approx(expected, rel=1e-4)
    plain = plain_metrics(nits.double().numpy())
    assert values == pytest.approx({name: plain[name] for name in values}, rel=1e-4)


@pytest.mark.parametrize("size", [(1, 1), (43, 2100), (171, 163)])
def test_the_quick_comparison_follows_its_definition(size):
    nits = 12000 * scenery(*size) ** 6 - 0.01
    other = nits * (0.9 + 0.2 * noise(*size))
    defined = fidelity.compare_hdr(nits.double(), other.double())
    assert fidelity.compare_hdr(nits, other) == {n: v and pytest.approx(v, rel=1e-4) for n, v in defined.items()}


def test_bands_of_rows_give_the_ssim_and_psnr_of_the_whole(monkeypatch):
    monkeypatch.setattr("nitlift.quality.ssim._BAND_PIXELS", 1 << 16)
    codes, other = scenery(75, 2100), scenery(75, 2100).lerp(noise(75, 2100), torch.linspace(0, 0.3, 75)[:, None])
    window = {"gaussian_weights": True, "use_sample_covariance": False, "channel_axis": -1}
    scores = fidelity.compare_codes(codes, other)
    assert scores["SSIM"] == pytest.approx(
        metrics.structural_similarity(last(codes), last(other), data_range=1, **window), rel=1e-4
    )
    assert scores["PSNR"] == pytest.approx(metrics.peak_signal_noise_ratio(last(codes), last(other), data_range=1))


def test_hdr_scores_match_colour_science_and_scikit_image():
    codes = [0.75 * each for each in pair()]
    scores = fidelity.compare_hdr(*map(pq_decode, codes))
    ours, theirs = map(last, codes)
    window = {"gaussian_weights": True, "use_sample_covariance": False}
    ictcp = [colour.RGB_to_ICtCp(colour.models.eotf_ST2084(each), "ITU-R BT.2100-2 PQ") for each in (ours, theirs)]
    expected = {
        "PSNR": metrics.peak_signal_noise_ratio(theirs, ours, data_range=1),
        "SSIM": metrics.structural_similarity(ours, theirs, data_range=1, channel_axis=2, **window),
        "deltaE_ITP": colour.difference.delta_E_ITP(*ictcp).mean(),
    }
    assert {name: scores[name] for name in expected} == pytest.approx(expected, rel=1e-4)


def test_ciede2000_matches_colour_science_and_scikit_image():
    codes = noise(40, 50), torch.cat([noise(39, 50, 1), noise(1, 50)[:1].expand(3, 1, 50)], 1)
    lab = [colour.XYZ_to_Lab(colour.RGB_to_XYZ(last(each) ** 2.4, "ITU-R BT.709")) for each in codes]
    ours = ciede2000(*(sdr_to_lab(each.double()) for each in codes)).numpy()
    np.testing.assert_allclose(ours, colour.difference.delta_E_CIE2000(*lab), atol=1e-4)
    assert fidelity.compare_sdr(*codes)["CIEDE2000"] == pytest.approx(color.deltaE_ciede2000(*lab).mean(), rel=1e-4)


def test_ms_ssim_and_sr_sim_match_piq():
    """The figures are those of piq 0.8.0, which is not a dependency as it needs torchvision."""
    scores = fidelity.compare_codes(*pair(192, 256))
    assert (scores["MS-SSIM"], scores["SR-SIM"]) == pytest.approx((0.95203, 0.92356), abs=1e-4)


def test_tmqi_matches_its_formulas_in_scipy():
    codes = scenery(176, 198)
    nits = 1000 * (0.9 * codes + 0.1 * noise(176, 198, 1)) ** 4
    luma, y = 255 * last(codes) @ [0.2126, 0.7152, 0.0722], last(nits) @ [0.2627, 0.678, 0.0593]
    contrast = luma.reshape(16, 11, 18, 11).std((1, 3), ddof=1).mean() / 64.29
    brightness, beta = stats.norm(115.94, 27.99), stats.beta(4.4, 10.1)
    natural = brightness.pdf(luma.mean()) / brightness.pdf(115.94) * beta.pdf(contrast) / beta.pdf(3.4 / 12.5)
    window = np.outer(*[signal.windows.gaussian(11, 1.5)] * 2)
    a, b, structure = luma, (y - y.min()) / np.ptp(y) * (2**32 - 1), 1
    for f, weight in zip((16, 8, 4, 2, 1), (0.0448, 0.2856, 0.3001, 0.2363, 0.1333), strict=True):
        ma, mb, aa, bb, ab = (signal.convolve2d(x, window / window.sum(), "valid") for x in (a, b, a * a, b * b, a * b))
        sa, sb = np.sqrt(aa - ma**2), np.sqrt(bb - mb**2)
        u = 128 / (1.4 * 100 * 2.6 * (0.0192 + 0.114 * f) * np.exp(-((0.114 * f) ** 1.1)))
        ta, tb = stats.norm(u, u / 3).cdf([sa, sb])
        structure *= (
            (2 * ta * tb + 0.01) / (ta**2 + tb**2 + 0.01) * (ab - ma * mb + 10) / (sa * sb + 10)
        ).mean() ** weight
        a, b = (ndimage.uniform_filter(x, 2)[1::2, 1::2] for x in (a, b))
    assert tmqi(codes, nits) == pytest.approx(0.8012 * structure**0.3046 + 0.1988 * natural**0.7088, abs=1e-5)


def test_size_does_not_matter_where_the_definition_has_none():
    def pointwise(nits):
        values = hdr_statistics(nits)[0] | fidelity.compare_hdr(1.1 * nits, nits)
        return {name: value for name, value in values.items() if name != "SI" and "SIM" not in name}

    assert pointwise(TEST_PICTURE.repeat(1, 131, 37)) == pytest.approx(pointwise(TEST_PICTURE), rel=1e-5)
    assert hdr_statistics(TEST_PICTURE.repeat(1, 1080, 480))[0]["stdL"] == pytest.approx(184.31, abs=0.01)


@pytest.mark.parametrize("side", [1, 2, 11, 176])
@pytest.mark.parametrize("level", [0.0, 1.0])
def test_flat_pictures_give_numbers(side, level):
    codes = torch.full((3, side, side), level)
    nits = pq_decode(codes)
    values = hdr_statistics(nits)[0]
    assert [values[name] for name in ("SI", "stdL")] == pytest.approx([0, 0], abs=1e-3)
    found = [values, sdr_statistics(codes), {"TMQI": tmqi(codes, nits)}, fidelity.compare_sdr(codes, 1 - codes)]
    found += [fidelity.compare_hdr(nits, other) for other in (nits, 10000 - nits)]
    too_small = {name for name, least in (("SSIM", 11), ("MS-SSIM", 161), ("TMQI", 176)) if side < least}
    for name, value in (item for each in found for item in each.items()):
        assert value is None if name in too_small else math.isfinite(value), name


@pytest.mark.parametrize("length", [1, 2, 3])
@pytest.mark.parametrize("size", [0.05, -0.05])
def test_flicker_marks_each_frame_of_a_flash_or_dip(length, size):
    levels = np.full(12, 0.4)
    levels[5 : 5 + length] += size
    np.testing.assert_allclose(flicker(levels), 720 * np.abs(levels - 0.4), atol=1e-9)


def test_flicker_sees_alternate_frames():
    np.testing.assert_allclose(flicker(0.4 + 0.01 * (np.arange(12) % 2))[1:-1], 7.2)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=20))
def test_cuts_and_fades_in_one_direction_are_not_flicker(levels):
    assert not flicker(np.sort(levels)).any() and not flicker(np.sort(levels)[::-1]).any()
