import pytest
import torch
from torch.nn.functional import pad

from nitlift.colour.transfer import pq_encode
from nitlift.kernels.transfer_kernels import peak_and_mean_nits
from nitlift.media.bars import Area, active_area
from nitlift.media.light_levels import measure_light_levels
from tests.support import picture

TEST_PICTURE = picture(10, 500, (0, 200, 0), (200, 100, 50)).repeat(1, 8, 2)


def levels_of(*frames):
    return measure_light_levels(pq_encode(nits).amax(0) for nits in frames)


@pytest.mark.parametrize("size", [(1, 1), (3, 255), (70, 256), (33, 777)])
def test_the_kernel_finds_the_light_of_a_plane_of_any_width(size):
    nits = 4000 * torch.rand(size, generator=torch.Generator().manual_seed(0)) ** 4
    assert peak_and_mean_nits(pq_encode(nits)) == pytest.approx((float(nits.max()), float(nits.mean())), rel=1e-4)


def test_levels_follow_the_largest_channel():
    assert levels_of(TEST_PICTURE / 2, TEST_PICTURE) == (500, 228)


def test_bars_are_left_out_of_the_average_even_with_black_frames():
    boxed = pad(TEST_PICTURE, (0, 0, 2, 2))
    assert levels_of(0 * boxed, boxed) == (500, 228)


def test_a_window_on_black_is_averaged_over_the_frame():
    assert levels_of(pad(torch.full((3, 2, 2), 1000.0), (4, 4, 4, 4))) == (1000, 40)


@pytest.mark.parametrize(
    ("padding", "area"),
    [((0, 0, 20, 20), (20, 0, 80, 100)), ((15, 16, 0, 0), (0, 15, 60, 115)), ((0, 0, 30, 0), (0, 0, 90, 100))],
)
def test_bars_come_in_pairs(padding, area):
    assert active_area(pad(torch.ones(60, 100), padding), 0.1) == Area(*area)


def test_subtitles_in_a_bar_do_not_hide_it():
    levels = pad(torch.ones(60, 100), (0, 0, 20, 20))
    levels[86:94, 20:80:2] = 1
    assert active_area(levels, 0.1) == Area(20, 0, 80, 100)
