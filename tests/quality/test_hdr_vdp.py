"""HDR-VDP-3 against the original.

Each expected value is Q_JOD of `hdrvdp3("quality", test, reference, "rgb-bt.2020", pixels_per_degree)`, from version
3.0.7 under Octave 10.3.
"""

import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional

from nitlift.colour.primaries import luminance
from nitlift.colour.transfer import pq_decode, pq_encode
from nitlift.quality.hdr_vdp.jod import quality_jod
from nitlift.tonemap.degrade import DEGRADATIONS
from nitlift.tonemap.jpeg_damage import jpeg
from nitlift.tonemap.upconvert import direct_mapping
from tests.support import FOOTAGE, needs_shared, noise, read_pixels, scenery


def grain(nits, pq_spread=0.03):
    return pq_decode((pq_encode(nits) + pq_spread * (noise(*nits.shape[1:]) - 0.5)).clamp(0, 1))


def blur(nits):
    return functional.interpolate(functional.avg_pool2d(nits[None], 3), nits.shape[1:], mode="bilinear")[0]


def bands(nits):
    return pq_decode((pq_encode(nits) * 63).round() / 63)


def blocks(nits):
    return pq_decode(jpeg(pq_encode(nits), 30))


def clip(nits):
    return nits.clamp_max(203)


def round_trip(nits):
    return direct_mapping(DEGRADATIONS["hable"].to_sdr(nits))


def dim(nits):
    return nits / 8


def blotch(nits):
    nits = nits.clone()
    nits[:, 100:300, 200:500] *= 6
    return nits


def grey(nits):
    return luminance(nits).expand_as(nits)


def shift(nits):
    return nits.roll(1, 2)


REAL = [
    ("hdr/adobe_marina_bay_night", grain, 60, 9.4502),
    ("hdr/adobe_blossom_close", blur, 60, 9.4984),
    ("hdr/film_meridian_8bit_f0", bands, 30, 8.9005),
    ("hdr/film_sol_levante_8bit_orb", blocks, 60, 8.7247),
    ("hdr/adobe_surf_glitter", clip, 60, 6.6292),
    ("pairs/lamps.hdr", round_trip, 45, 9.1368),
    ("hdr/apple_sequoia", dim, 120, 8.5496),
    ("hdr/phone_lego", blotch, 60, 8.0333),
    ("hdr/adobe_spider_lily_1", grey, 20, 9.7387),
    ("pairs/night_river.hdr", shift, 75, 9.3479),
]
DRAWN = [
    ((135, 241), 1000, bands, 60, 9.6409),
    ((135, 241), 0.5, blur, 30, 9.9524),  # dark enough for the rods
    ((90, 67), 4000, clip, 8, 4.1325),
    ((27, 300), 1000, grain, 200, 9.9419),
]


@needs_shared
@pytest.mark.parametrize(("name", "distort", "pixels_per_degree", "jod"), REAL)
def test_real_pictures_score_as_in_the_original(name, distort, pixels_per_degree, jod):
    nits = (100 * read_pixels(FOOTAGE / f"{name}.exr")).clamp(0, 10000)
    assert quality_jod(distort(nits), nits, pixels_per_degree) == pytest.approx(jod, abs=0.005)


@pytest.mark.parametrize(("size", "top_nits", "distort", "pixels_per_degree", "jod"), DRAWN)
def test_drawn_pictures_score_as_in_the_original(size, top_nits, distort, pixels_per_degree, jod):
    nits = top_nits * scenery(*size) ** 3
    assert quality_jod(distort(nits), nits, pixels_per_degree) == pytest.approx(jod, abs=0.005)


def test_a_grating_on_a_ramp_scores_as_in_the_original():
    steps = torch.arange(256)
    ramp = (10 ** (3 * steps / 255)).expand(3, 256, 256)
    grating = 1 + 0.1 * (2 * math.pi * steps[:, None] / 8).sin()
    assert quality_jod(ramp * grating, ramp, 30) == pytest.approx(3.942707, abs=0.005)


@settings(max_examples=12)
@given(st.integers(13, 60), st.integers(13, 60), st.floats(5, 500), st.sampled_from([-1, 0, 1e-3, 100, 1e4]))
def test_a_picture_is_perfect_against_itself_and_worse_with_more_grain(height, width, pixels_per_degree, top_nits):
    nits = top_nits * scenery(height, width)
    clean, fine, coarse = (
        quality_jod(other, nits, pixels_per_degree) for other in (nits, grain(nits, 0.02), grain(nits, 0.2))
    )
    assert all(-math.inf < score <= clean == 10 for score in (fine, coarse))
    assert coarse <= fine or top_nits < 1  # on black, the original too can score the coarser grain higher


def test_a_picture_under_the_pyramids_filters_has_no_score():
    assert quality_jod(noise(12, 40), noise(12, 40, 1), 60) is None
