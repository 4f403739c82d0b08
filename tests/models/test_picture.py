"""Faults that a colourist would see in the default picture, each over several pictures and sizes."""

import colour
import numpy as np
import pytest
import torch

import nitlift
from nitlift.tonemap.jpeg_damage import jpeg
from tests.pictures import (
    cartoon,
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

SIZES = [(180, 320), (405, 720), (720, 1280)]
ORIGINS = ["generic", "ocio2", "aces2", "bt2446c", "clip", "bt2446a", "reinhard", "hable"]
GRAPHICS_NITS = 1.5 * 203

each_size = pytest.mark.parametrize("size", SIZES, ids=str)
each_case = pytest.mark.parametrize(
    ("origin", "size"),
    [*(("generic", size) for size in SIZES), *((origin, SIZES[n % 2]) for n, origin in enumerate(ORIGINS[1:]))],
    ids=str,
)


def spread(nits):
    return np.divide(*np.percentile(nits, [99, 1])) - 1


def lit_room(size, seed):
    return np.maximum(room(size, seed, 1.6), u8(lamp(size, 0.06)))


@each_case
def test_a_lower_third_is_flat(origin, size):
    box = np.zeros((*size, 1))
    box[int(0.76 * size[0]) : int(0.92 * size[0]), size[1] // 10 : 7 * size[1] // 10] = 1
    text = lettering(size, "Ada Okafor, pilot", 0.08, (0.84, 0.4))
    for ground in (room(size, 1), room(size, 2, 0.4), u8(lamp(size))):
        fill = nits_of(over(over(ground, box), text, (20, 20, 90)), origin=origin)[inside((box > text * 255)[..., 0])]
        assert spread(fill) < 0.05
        assert origin != "generic" or np.median(fill) < GRAPHICS_NITS


@each_case
def test_a_cartoon_keeps_its_flat_fills(origin, size):
    codes, fills = cartoon(size)
    nits = nits_of(codes, origin=origin)
    assert max(spread(nits[fill]) for fill in fills) < 0.05
    assert origin != "generic" or nits.max() < GRAPHICS_NITS


@each_size
@pytest.mark.parametrize("height_share", [0.05, 0.08, 0.16])
def test_titles_are_not_lamps(size, height_share):
    text = lettering(size, "No... it is in Lviv!", height_share)
    for ground in (room(size, 3), room(size, 4, 0.3), u8(lamp(size, at=(0.3, 0.5))), np.zeros((*size, 3))):
        clear = (text[..., 0] > 0.8) & (nearby_max(ground.max(-1), 4) < 215)
        assert np.percentile(nits_of(over(ground, text))[clear], 99.5) < GRAPHICS_NITS


@each_size
def test_a_subtitle_leaves_the_rest_alone(size):
    for ground in (room(size, 5, 0.5), u8(lamp(size, 0.05, at=(0.25, 0.3)))):
        plain, titled = (
            nitlift.convert(codes) for codes in (ground, over(ground, lettering(size, "Who is it?", 0.07)))
        )
        assert delta_e(plain, titled)[: size[0] // 2].mean() < 0.5


@each_case
def test_white_has_no_dark_blotches(origin, size):
    for codes in (lit_room(size, 6), room(size, 7, 2.2)):
        nits, white = nits_of(codes, origin=origin), codes.min(-1) == 255
        beside = nearby_max(np.where(codes.max(-1) < 250, nits, 0), 4)
        assert (nits < 0.9 * beside)[white].mean() < 0.005


@each_case
def test_highlights_hold_still_in_a_pan(origin, size):
    codes, width = lit_room(size, 8), size[1] - 4
    moving = played([codes[:, n : n + width] for n in range(4)], origin=origin)
    frames = [frame[:, 20 - n : width - 20 - n] for n, frame in enumerate(moving)]
    clipped = codes[:, 20 : width - 20].max(-1) == 255
    assert np.percentile(delta_e(np.stack(frames[1:]), np.stack(frames[:-1]))[:, clipped], 99) < 2


def sunset(size):
    """A clipped, yellow sky over a ragged skyline."""
    y, x = np.mgrid[: size[0], : size[1]] / size[0]
    sky = 1 / (1 + np.exp(40 * (y - 0.45 - 0.05 * np.sin(9 * x) - 0.02 * np.sin(31 * x))))
    return u8(room(size, 16, 0.5) + sky[..., None] * np.array([240, 200, 120]))


@pytest.mark.parametrize("size", SIZES[:2], ids=str)
def test_black_bars_do_not_dim_a_sky(size):
    codes, bar = sunset(size), size[0] // 7
    boxed = codes.copy()
    boxed[:bar] = 0
    plain, barred = (np.median(nits_of(each)[bar : 2 * bar]) for each in (codes, boxed))
    assert plain > 400 and abs(np.log2(barred / plain)) < 0.2


@pytest.mark.parametrize("size", SIZES[:2], ids=str)
def test_a_dark_shape_that_looks_like_lettering_does_not_dim_a_sky(size):
    codes, shape = sunset(size), lettering(size, "Wv", 0.12, (0.2, 0.7))
    around = (nearby_max(shape[..., 0], size[0] // 8) > 0) & (nearby_max(shape[..., 0], size[0] // 30) == 0)
    plain, crossed = (nits_of(each)[around] for each in (codes, over(codes, shape, (60, 30, 20))))
    assert np.percentile(np.abs(np.log2(crossed / plain)), 95) < 0.2


@each_case
@pytest.mark.parametrize("level", [228, 245])
def test_grain_on_a_lamp_is_not_amplified(origin, size, level):
    scene = lamp(size, 0.14, level)
    frames = u8(scene + np.random.default_rng(0).normal(0, 3, (3, *size, 1)))
    ours, plain = np.stack([nits_of(frame, origin=origin) for frame in frames]), direct(frames)[..., 1]
    ours, plain = (
        np.diff(colour.models.eotf_inverse_ST2084(x[:, scene[..., 0] == level]), axis=0) for x in (ours, plain)
    )
    assert ours.std() < 1.5 * plain.std()


@each_case
def test_compression_does_not_show_in_a_highlight(origin, size, request):
    """Blocks and ringing in the clipped part of a lamp: steps between nearby pixels, beside those of direct mapping."""
    if step := {"ocio2": 1.4, "bt2446c": 1.06}.get(origin):
        request.applymarker(pytest.mark.xfail(strict=True, reason=f"this steep inverse gives steps of {step}"))
    clean = u8(np.maximum(lamp(size, 0.16) * [1, 0.97, 0.9], room(size, 9, 0.6)))
    codes = u8(255 * jpeg(torch.tensor(clean / 255).float().permute(2, 0, 1), 50).permute(1, 2, 0).numpy())
    core = inside(clean.max(-1) == 255, 6)[:, 2:]
    ours, plain = (
        np.percentile(delta_e(nits[:, 2:], nits[:, :-2])[core], 99)
        for nits in (nitlift.convert(codes, origin=origin), direct(codes))
    )
    assert ours < max(1, 1.5 * plain)  # 1 is just visible


@each_size
def test_shadows_and_mid_tones_keep_their_grade(size):
    for codes in (room(size, 10, 0.3), room(size, 11)):
        graded = (codes.min(-1) >= 8) & (codes.max(-1) <= 128)
        stops = np.log2(nits_of(codes, deband=False)[graded] / (direct(codes) @ [0.2627, 0.678, 0.0593])[graded])
        assert np.percentile(np.abs(stops), 99) < 0.1


@pytest.mark.parametrize("quality", ["full", "draft"])
def test_no_colour_goes_pale(quality):
    skins = [(52, 36, 30), (92, 60, 46), (150, 104, 76), (200, 156, 132), (238, 200, 178)]
    cube = np.stack(np.meshgrid(*[[0, 12, 60, 140, 210, 255]] * 3), -1).reshape(-1, 3)
    colours = np.array([*skins, *(c for c in cube if np.ptp(c) >= 60)], np.uint8)
    ours = nitlift.convert(colours[None].repeat(16, 0).repeat(16, 1), quality=quality)[8, 8::16]
    assert (saturation(ours) / saturation(direct(colours))).min() > 0.95


@each_size
@pytest.mark.parametrize("name", ["camera", "rocket", "astronaut", "coffee"])
def test_a_punch_in_matches_its_wide(name, size):
    wide, corner = np.maximum(photo(name, size, 1.3), u8(lamp(size, 0.06))), np.s_[size[0] // 2 :, : size[1] // 2]
    close = nitlift.convert(wide[corner].repeat(2, 0).repeat(2, 1))[::2, ::2]
    assert delta_e(nitlift.convert(wide)[corner], close)[wide[corner].max(-1) < 200].mean() < 1


@pytest.mark.parametrize(("size", "factor"), [(SIZES[0], 2), (SIZES[0], 4), (SIZES[1], 2)])
def test_a_proxy_matches(size, factor):
    codes = lit_room(size, 13)
    large = nitlift.convert(codes.repeat(factor, 0).repeat(factor, 1))[factor // 2 :: factor, factor // 2 :: factor]
    assert delta_e(nitlift.convert(codes), large)[inside(codes.max(-1) == 255, 1)].mean() < 3


@each_size
@pytest.mark.parametrize("radius", [0.02, 0.05, 0.12])
def test_a_clipped_lamp_shines_and_shadows_and_mid_tones_are_the_draft(size, radius):
    for ground in (0, room(size, 14, 0.3)):
        codes = u8(np.hypot(lamp(size, radius), ground))
        full, draft = (nitlift.convert(codes, quality=quality) for quality in ("full", "draft"))
        clipped = codes.min(-1) == 255
        assert np.percentile(full[clipped], 75) > 600
        assert delta_e(full, draft)[codes.max(-1) < 128].max() < 1


@pytest.mark.parametrize("origin", ORIGINS)
@pytest.mark.parametrize("size", [(16, 1016), (270, 480), (540, 960)], ids=str)
def test_a_ramp_past_white_never_falls(origin, size):
    ramp = np.linspace(0, 1.09, size[1], dtype=np.float32)[None, :, None].repeat(size[0], 0).repeat(3, 2)
    rows = 4095 * colour.models.eotf_inverse_ST2084(nits_of(ramp, origin=origin))
    assert (np.maximum.accumulate(rows, 1) - rows).max() < 1


@each_size
def test_a_fade_to_white_ends_at_white(size):
    levels = [nits_of(u8(room(size, 15) + float(lift))).mean() for lift in range(0, 300, 20)]
    assert max(levels) < 400 and levels[-1] < 1.15 * 203  # 400 is the usual MaxFALL of a 1000-nit master
