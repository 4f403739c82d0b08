"""`nitlift.convert` and what each of its options does."""

import colour
import numpy as np
import pytest
import torch

import nitlift
from nitlift.colour.ictcp import to_ictcp
from nitlift.steps.smoothing import DEBANDING, smoothed
from tests.support import noise, scenery

SCENE = scenery(48, 64).permute(1, 2, 0).numpy()


def direct(sdr, white=203):
    return white * colour.RGB_to_RGB(sdr.astype(float) ** 2.4, "ITU-R BT.709", "ITU-R BT.2020")


def window(share, code=1.0):
    sdr = np.full((100, 100, 3), 0.4)
    sdr[: round(100 * share)] = code
    return sdr


def test_no_strength_is_direct_mapping():
    nits = nitlift.convert(SCENE, model="bt2446a", strength=0, white=150, saturation=0.3)
    np.testing.assert_allclose(nits, direct(SCENE, 150), rtol=1e-4, atol=1e-4)


def test_the_finish_stage_leaves_a_sound_model_alone():
    nits = nitlift.convert(np.array([[[0.8, 0.5, 0.3], [0.5, 0.5, 0.5]]]), model="bt2446c")
    np.testing.assert_allclose(nits[0], [[51.56, 25.69, 9.08], [22.61] * 3], atol=0.01)


def test_white_scales_the_light():
    assert nitlift.convert(window(0, 0), model="bt2408", white=100).mean() == pytest.approx(100 * 0.4**2.4, rel=1e-4)


def test_the_lift_shrinks_as_the_bright_area_grows_and_spares_the_rest():
    results = [nitlift.convert(window(share), model="bt2446a", peak=4000) for share in (0.01, 0.1, 0.3, 0.6, 0.9)]
    highlights = [nits[0, 0, 0] for nits in results]
    assert highlights == sorted(set(highlights), reverse=True)
    assert highlights[0] == pytest.approx(999.5, rel=0.01)
    assert [nits[-1, 0, 0] for nits in results] == pytest.approx([results[0][-1, 0, 0]] * 5, rel=1e-5)


def test_the_peak_is_approached_without_clipping():
    sdr = window(0)
    sdr[0] = np.linspace(0.7, 1, 100)[:, None]
    ramp = nitlift.convert(sdr, model="bt2446a", peak=600)[0, :, 0]
    assert (np.diff(ramp) > 0).all()
    assert 570 < ramp[-1] < 600


def test_super_whites_are_brighter_than_white():
    assert nitlift.convert(window(0.01, 1.05), model="bt2408")[0, 0, 0] == pytest.approx(203 * 1.05**2.4, rel=1e-3)


def test_saturation_scales_chroma():
    pale = 0.4 + 0.2 * SCENE
    plain, trimmed = (
        to_ictcp(torch.from_numpy(nitlift.convert(pale, saturation=value)).permute(2, 0, 1)) for value in (1, 1.5)
    )
    torch.testing.assert_close(trimmed, plain * torch.tensor([1, 1.5, 1.5]).view(3, 1, 1), atol=2e-5, rtol=0)


def test_only_the_bt2020_gamut_goes_past_p3():
    green = np.array([[[0.05, 0.7, 0.05]]])
    p3, wide = (
        colour.RGB_to_RGB(nitlift.convert(green, input_space="rec2020", gamut=gamut), "ITU-R BT.2020", "P3-D65").min()
        for gamut in ("p3", "bt2020")
    )
    assert wide < -1
    assert p3 > -0.01


def test_a_matte_holds_titles_at_direct_mapping():
    sdr, matte = window(0.02), np.zeros((100, 100))
    matte[0] = 1
    nits = nitlift.convert(sdr, model="bt2446a", matte=matte)
    np.testing.assert_allclose(nits[0], 203, rtol=1e-4)
    assert nits[1].min() > 800


@pytest.mark.parametrize("band_pixels", [6, 16, 40])
def test_an_8_bit_sky_is_smooth_at_1000_nits(band_pixels):
    sky = np.round(np.linspace(235, 250, 15 * band_pixels))[:, None, None].repeat(8, 1).repeat(3, 2) / 255
    sdr = np.concatenate([sky, np.full((len(sky), 400, 3), 0.2)], axis=1)
    banded, smooth = (
        np.diff(colour.models.eotf_inverse_ST2084(nitlift.convert(sdr, model="bt2446a", deband=on)[:, 0, 1])).max()
        for on in (False, True)
    )
    assert banded > 1.5 / 876  # in 10-bit codes
    assert smooth < 0.5 / 876


def test_debanding_leaves_detail_and_edges():
    x = torch.arange(64.0)
    grain = (128 + 4 * noise(64, 64)[:1] - 2).round()
    stripes = (128 + 2 * torch.sin(x * torch.pi / 4)).round().expand(1, 64, 64)
    edge = (128 + 3 * (x > 30)).expand(1, 64, 64)
    # Of all runs of nine pixels of this grain, 1.4% go back and forth only once by a code, and so pass for a slope.
    # Three in four pixels are off the mean, and move by at most 0.58 code, in each of two passes. The variance is 1.5,
    # so the share is 0.014 * 0.75 * 0.58² * 2 / 1.5 = 0.0047.
    for detail, share in ((grain, 0.005), (stripes, 1e-9), (edge, 1e-9)):
        codes = detail.repeat(3, 1, 1) / 255
        assert (smoothed(codes, DEBANDING) - codes)[:, 4:-4, 4:-4].square().mean() < share * codes.var()


def test_integer_arrays_are_taken_at_their_range():
    np.testing.assert_array_equal(nitlift.convert((SCENE * 255).round().astype(np.uint8)), nitlift.convert(SCENE))


def test_nans_are_repaired_and_counted():
    sdr = window(0)
    sdr[5, 5], sdr[9, 9, 1] = np.nan, np.inf
    with pytest.warns(UserWarning, match="repaired 2 pixels"):
        nits = nitlift.convert(sdr)
    np.testing.assert_allclose(nits, nitlift.convert(window(0)), rtol=1e-4)
    assert np.isnan(sdr[5, 5]).all()


@pytest.mark.parametrize(
    ("sdr", "options", "cause"),
    [
        (SCENE[..., 0], {}, "shape"),
        (SCENE[:0], {}, "empty"),
        (SCENE * 255, {}, "from 0 to 1"),
        (np.broadcast_to(0.0, (1, 20000, 3)), {}, "limit"),
        (SCENE, {"matte": SCENE}, "matte"),
        (SCENE, {"peak": 150}, "at least white"),
        (SCENE, {"strength": float("nan")}, "strength"),
        (SCENE, {"quality": "best"}, "full, draft"),
        (SCENE, {"model": "magic"}, "bt2446c"),
    ],
)
def test_wrong_input_is_named(sdr, options, cause):
    with pytest.raises(nitlift.InputError, match=cause):
        nitlift.convert(sdr, **options)
