"""The degradation models, against values worked from their published formulas."""

import numpy as np
import pytest
import torch

import nitlift
from nitlift.tonemap.degrade import DEGRADATIONS
from tests.support import noise, picture

# Greys of 1, 10, 100 and 203 nits, then the colour (200, 100, 50).
CHECK_CODES = {
    "ocio2": (0.1217, 0.3237, 0.8088, 0.9139, (0.9750, 0.7977, 0.6442)),
    "bt2446c": (0.1364, 0.3559, 0.8791, 0.9600, (1, 0.7907, 0.5825)),
    "clip": (0.1468, 0.3831, 1, 1, (1, 1, 0.7107)),
    "bt2446a": (0.0985, 0.2362, 0.5387, 0.6869, (0.7767, 0.5027, 0.3822)),
    "reinhard": (0.1462, 0.3684, 0.7523, 0.8534, (1, 0.6818, 0.5023)),
    "hable": (0.0995, 0.2586, 0.6159, 0.7558, (0.8528, 0.5347, 0.3939)),
    "linear": (0.0562, 0.1468, 0.3831, 0.5146, (0.5792, 0.3632, 0.2676)),
    "mu-law": (0.2104, 0.4616, 0.7299, 0.8129, (0.8462, 0.7148, 0.6290)),
}

each_method = pytest.mark.parametrize("method", DEGRADATIONS.values(), ids=list(DEGRADATIONS))


@pytest.mark.parametrize("name", CHECK_CODES)
def test_check_values(name):
    codes = DEGRADATIONS[name].to_sdr(picture(1, 10, 100, 203, (200, 100, 50)))
    np.testing.assert_allclose(codes, picture(*CHECK_CODES[name]), atol=1e-4)


def aces2_tonescale_nits(scene, peak_nits):
    """The tonescale of the ACES 2.0 output transform, under its own names."""
    g, t_1, m_0 = 1.15, 0.04, peak_nits / 100
    r_hit = 128 + 768 * np.log(m_0) / np.log(100)
    c_t = 0.10013 * (1 + 0.14 * np.log2(m_0))
    m_1, g_ip = (0.5 * (x + np.sqrt(x * (x + 4 * t_1))) for x in (m_0, c_t))
    root = (g_ip / m_1) ** (1 / g) * r_hit / (r_hit + m_1)
    s_2 = 0.18 * (1 - root) / root
    f = m_1 * (scene / (scene + s_2) * (r_hit + s_2) / r_hit) ** g
    return 100 * f**2 / (f + t_1)


def test_aces2_takes_greys_from_one_tonescale_to_the_other():
    scene = np.array([0.02, 0.18, 1, 8])
    codes = DEGRADATIONS["aces2"].to_sdr(picture(*aces2_tonescale_nits(scene, 1000)))
    np.testing.assert_allclose(codes, picture(*(aces2_tonescale_nits(scene, 100) / 100) ** (1 / 2.4)), atol=1e-4)


@each_method
def test_black_stays_black(method):
    assert method.to_sdr(picture(0, -5)).max() < 0.5 / 1023


@each_method
def test_a_grey_ramp_never_falls_and_reaches_white(method):
    codes = method.to_sdr(torch.logspace(-4, 4, 2048).expand(3, 1, -1))
    assert codes.diff().min() > -1e-5
    assert codes[..., -1].min() > 0.999


@each_method
def test_any_finite_light_gives_codes(method):
    codes = method.to_sdr(picture(1e-30, 3e38, (3e38, 0, 0), (0, 0, 65504e2), (-50, 400, 0)))
    assert ((codes >= 0) & (codes <= 1)).all()


@each_method
def test_a_batch_equals_its_pictures(method):
    batch = 1000 * torch.stack([noise(5, 4, seed) for seed in range(3)]) ** 3
    np.testing.assert_allclose(method.to_sdr(batch), torch.stack([*map(method.to_sdr, batch)]), atol=1e-5)


@pytest.mark.parametrize("name", [name for name, method in DEGRADATIONS.items() if not method.needs_ocio])
def test_pixels_stay_on_their_device(name):
    codes = DEGRADATIONS[name].to_sdr(torch.empty(2, 3, 5, 4, device="meta"))
    assert (codes.device.type, codes.shape) == ("meta", (2, 3, 5, 4))


def test_the_library_call_takes_nits_and_repairs_them():
    nits = np.full((4, 5, 3), (200.0, 100, 50))
    nits[1, 1] = np.nan
    with pytest.warns(UserWarning, match="repaired 1 pixels"):
        codes = nitlift.degrade(nits, method="Hable")
    assert codes.dtype == np.float32
    np.testing.assert_allclose(codes, np.full((4, 5, 3), CHECK_CODES["hable"][-1]), atol=1e-4)


@pytest.mark.parametrize(
    ("nits", "options", "cause"),
    [
        (np.ones((3, 4, 5)), {}, "shape"),
        (np.ones((4, 5, 3), np.uint16), {}, "decode it to nits"),
        (np.ones((4, 5, 3)), {"method": "youtube"}, "one of ocio2"),
        *((np.ones((4, 5, 3)), {"jpeg": quality}, "from 1 to 100") for quality in (0, 101, 0.8, True, "80")),
    ],
)
def test_the_library_call_refuses(nits, options, cause):
    with pytest.raises(nitlift.InputError, match=cause):
        nitlift.degrade(nits, **{"method": "clip", **options})
