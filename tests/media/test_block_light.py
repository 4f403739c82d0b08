"""A clip's light, measured on its planes, against the same frames measured as pictures."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from nitlift.colour.hdr import HDR_SPACES
from nitlift.colour.ycbcr import YCbCrPicture
from nitlift.kernels.block_light import block_light
from nitlift.kernels.ycbcr_kernels import planes_to_rgb, rgb_to_planes
from nitlift.media.clips import CODECS
from nitlift.media.clips.encoding.encode import coded_layout
from nitlift.media.light_levels import LightMeter
from tests.support import noise

BARS = st.tuples(st.sampled_from([0, 3, 8, 9]), st.sampled_from([0, 6, 8, 40]), st.sampled_from([0.0, 0.3, 0.7]))


@given(st.sampled_from(["hevc", "prores-422hq"]), st.sampled_from([90, 530]), st.lists(BARS, min_size=1, max_size=4))
def test_planes_give_the_levels_and_the_bars_of_their_pictures(codec, width, frames):
    layout, of_planes, of_pictures = coded_layout(CODECS[codec], HDR_SPACES["pq"]), LightMeter(), LightMeter()
    for rows, columns, level in frames:
        signal = torch.nn.functional.pad(level * noise(46 - 2 * rows, width - 2 * columns), [columns] * 2 + [rows] * 2)
        picture = YCbCrPicture(rgb_to_planes(signal, layout), layout)
        of_planes.absorb(of_planes.light_of_planes(block_light(picture)))
        of_pictures.add_pq(planes_to_rgb(*picture).amax(0))
    found, expected = of_planes.state(), of_pictures.state()
    assert (found.peak_nits, *found.means_nits) == pytest.approx((expected.peak_nits, *expected.means_nits), 1e-5)
    assert found[2:] == expected[2:]
