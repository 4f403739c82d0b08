"""Faults in the default's added light, each over several pictures and sizes."""

import numpy as np
import pytest
import torch

import nitlift
from nitlift.colour.primaries import BT2020_LUMA
from nitlift.models.overview import overview_size
from tests.pictures import (
    delta_e,
    direct,
    inside,
    lamp,
    lettering,
    nearby_max,
    nits_of,
    over,
    photo,
    played,
    room,
    saturation,
    u8,
)

SIZES = [(216, 384), (405, 720)]
each_size = pytest.mark.parametrize("size", [*SIZES, (720, 1280)], ids=str)
each_scene = pytest.mark.parametrize(
    ("name", "size"), [("lamp", SIZES[0]), ("flame", SIZES[1]), ("sky", SIZES[0]), ("lamp", SIZES[1])], ids=str
)
ORANGE = (1, 0.4, 0.12)


def coloured_lamp(size, light, ground=0.005):
    """A lamp of that linear colour with a glow, clipped channel by channel; and its core."""
    y, x = np.mgrid[: size[0], : size[1]] / size[0]
    glow = 10 / (1 + (np.hypot(y - 0.35, x - 1.2) / 0.06) ** 2) ** 1.6
    return u8(255 * (ground + glow[..., None] * light) ** (1 / 2.4)), glow > 7


def scene(name, size):
    """A picture with a clipped light."""
    if name == "sky":
        return photo("camera", size, 1.3)
    ground = (photo("coffee", size, 0.45) / 255) ** 2.4
    return coloured_lamp(size, ORANGE if name == "flame" else (0.8, 0.8, 0.8), ground)[0]


def part(size, top, bottom, left, right):
    return np.s_[int(top * size[0]) : int(bottom * size[0]), int(left * size[1]) : int(right * size[1])]


def gains(codes, **options):
    """Of the largest channel, over direct mapping."""
    return nitlift.convert(codes, **options).max(-1) / np.maximum(direct(codes).max(-1), 1e-3)


def brightest(codes):
    top = nitlift.convert(codes).max(-1)
    return top >= np.percentile(top, 99.5)


@each_size
@pytest.mark.parametrize("name", ["coffee", "page", "astronaut", "officer"])
def test_white_things_are_not_lights(name, size):
    codes = photo(name, size, 1.3)
    assert (gains(codes)[codes.min(-1) > 240] > 1.65).mean() < 0.12


@each_size
@pytest.mark.parametrize(("name", "face"), [("astronaut", (0.15, 0.5, 0.38, 0.5)), ("officer", (0.45, 0.9, 0.35, 0.6))])
def test_skin_has_no_hot_spots(name, face, size):
    assert gains(photo(name, size, 1.3))[part(size, *face)].max() < 1.55


@each_size
def test_lamps_and_skies_are_lit(size):
    for name in ("lamp", "flame", "sky"):
        codes = scene(name, size)
        where = part(size, 0.05, 0.3, 0.65, 0.95) if name == "sky" else codes.min(-1) > 250
        assert np.median(gains(codes)[where]) > 1.8


@each_size
@pytest.mark.parametrize("light", [(1, 0.012, 0.008), (0.03, 1, 0.06), (0.015, 0.03, 1), (1, 0.25, 0.01)], ids=str)
def test_coloured_lamps_shine(light, size):
    codes, core = coloured_lamp(size, light)
    assert np.median(gains(codes)[core]) > 2.5


@each_size
@pytest.mark.parametrize("light", [ORANGE, (1, 0.15, 0.6), (0.14, 1, 0.3)], ids=str)
def test_a_white_core_takes_the_colour_of_its_rim(light, size):
    codes, core = coloured_lamp(size, light)
    nits, true = np.median(nitlift.convert(codes)[core], 0), direct(255 * np.array(light) ** (1 / 2.4))
    assert codes[core].min() > 230
    assert saturation(nits) > saturation(true) / 3 and nits.argmax() == true.argmax()


@each_size
def test_a_sun_does_not_turn_blue(size):
    codes, core = coloured_lamp(size, (0.8, 0.8, 0.75), np.array([0.12, 0.27, 0.65]))
    assert saturation(nitlift.convert(codes)[core]).max() < 0.005


def steepest(frames, where):
    """The largest step in stops between frames, over that of direct mapping."""
    ours, plain = (
        np.diff(np.log2((x[:, where] @ BT2020_LUMA).mean(1))) for x in (played(frames), direct(np.stack(frames)))
    )
    return (ours / np.where(np.abs(plain) > 0.02, plain, np.inf)).max()


@each_scene
@pytest.mark.parametrize("to", ["black", "a picture"])
def test_lights_fade_with_the_picture(name, size, to):
    codes, other = scene(name, size), photo("chelsea", size, 0.4 * (to != "black"))
    shares = [0, 0, *np.arange(12) / 25]
    assert steepest([u8((1 - share) * codes + share * other) for share in shares], brightest(codes)) < 2.5


@each_scene
def test_nothing_moves_before_a_fade_to_white(name, size):
    codes = scene(name, size)
    fade = [u8(codes + share * (255.0 - codes)) for share in np.linspace(0, 1, 7)]
    early, last = played([codes] * 44 + fade + fade[-1:] * 30, [12, 43])
    assert delta_e(early, last).max() < 0.01


@each_scene
def test_a_passing_post_leaves_a_highlight_alone(name, size):
    codes, width = scene(name, size), size[1]
    distances = np.abs(np.arange(width) - 0.68 * width - np.arange(-4, 5)[:, None] * width / 24)
    frames = [codes] * 12 + [u8(np.where(each[:, None] < width / 50, 40, codes)) for each in distances]
    nits = played(frames, range(12, 21))
    clear = (np.minimum(distances[1:], distances[:-1]) > width / 25)[:, None] & inside(codes.max(-1) == 255, 1)
    steps = zip(delta_e(nits[1:], nits[:-1]), clear, strict=True)
    assert max(np.percentile(step[where], 95) for step, where in steps if where.any()) < 3


@pytest.mark.parametrize(("name", "gain"), [("camera", 1.3), ("astronaut", 1.2), ("rocket", 1.6), ("coffee", 1.3)])
def test_highlights_do_not_blink_under_grain_and_a_shaking_camera(name, gain):
    random, large = np.random.default_rng(0), photo(name, (278, 488), gain)
    places = random.integers(0, 8, (16, 2))
    frames = [u8(large[y : y + 270, x : x + 480] + random.normal(0, 2, (270, 480, 1))) for y, x in places]
    plain = np.maximum(direct(np.stack(frames)).max(-1), 1)
    steady = (plain[1:] > 150) & (np.abs(plain[1:] / plain[:-1] - 1) < 0.02)
    assert (np.abs(np.diff(np.log(np.maximum(played(frames).max(-1), 1) / plain), axis=0))[steady] > 0.1).mean() < 0.01


@each_size
@pytest.mark.parametrize(("name", "row"), [("lamp", 0.35), ("flame", 0.35), ("sky", 0.15)])
def test_a_subtitle_across_a_highlight_stays_down(name, row, size):
    text = lettering(size, "We should have left before the storm", 0.07, (row, 0.55))
    outline = nearby_max(text[..., 0], size[0] // 130)[..., None]
    nits = nits_of(over(over(scene(name, size), outline, 0), text))
    assert np.percentile(nits[text[..., 0] > 0.9], 95) < 1.1 * 1.5 * 203


@each_size
def test_a_higher_peak_is_used_by_lamps_and_not_by_white_things(size):
    codes = u8(lamp(size))
    assert np.percentile(nits_of(codes, peak=4000)[codes[..., 0] == 255], 75) > 1500
    assert np.percentile(nits_of(photo("page", size, 1.3), peak=4000), 95) < 1.5 * 203


@pytest.mark.parametrize("model", ["lsn", "lsn-v2"])
def test_the_trim_scales_the_added_stops_and_at_0_gives_the_plain_curve(model):
    codes = np.maximum(u8(lamp(SIZES[0])), room(SIZES[0], 1, 0.5))
    none, half, whole = (nits_of(codes, model=model, lights=share, white=100) for share in (0, 0.5, 1))
    assert (whole / none).max() > 2
    np.testing.assert_allclose(np.log2(half / none), np.log2(whole / none) / 2, atol=0.01)
    assert np.array_equal(whole[codes.max(-1) < 128], none[codes.max(-1) < 128])
    plain, draft = (nitlift.convert(codes, model=model, **options) for options in ({"lights": 0}, {"quality": "draft"}))
    assert delta_e(plain, draft).mean() < 0.1


def test_any_order_numbering_and_count_of_threads_give_the_same_bits():
    wide, other = scene("flame", (108, 240)), scene("sky", (108, 192))
    frames = [wide[:, 2 * n : 2 * n + 192] for n in range(20)] + [other] * 5
    in_order, threads, wanted = played(frames), torch.get_num_threads(), [24, 19, 3, 14]
    try:
        torch.set_num_threads(3)
        assert np.array_equal(played(frames, wanted, first=1001), in_order[wanted])
    finally:
        torch.set_num_threads(threads)
    assert np.array_equal(played(frames[:20], [19]), in_order[19:20])  # nothing crosses the cut


@pytest.mark.parametrize("size", [(2, 4096), (16384, 1), (1, 1), (4320, 7680)], ids=str)
def test_a_picture_of_any_shape_has_a_small_overview(size):
    assert overview_size(torch.tensor(size)).max() <= 512
