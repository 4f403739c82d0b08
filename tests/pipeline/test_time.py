"""Cuts, the steady context and the eased lift."""

import pytest
import torch

from nitlift.colour.primaries import luminance
from nitlift.media.clips import ClipSource
from nitlift.models.architectures.lsn.cpu_runner import LsnModel
from nitlift.pipeline.converter import Converter
from nitlift.pipeline.settings import Settings
from nitlift.pipeline.surveyor import CodeReader
from nitlift.pipeline.timeline import Timeline
from tests.support import FOOTAGE, needs_shared, noise, published, random_lsn, read_pixels, scenery

FORMULA = Converter(Settings(model="bt2446a"))


def timeline_of(frames, converter=FORMULA):
    return Timeline.of(converter, CodeReader(range(len(frames)), lambda numbers: (frames[n] for n in numbers)))


def render(frames, converter, order=None):
    timeline = timeline_of(frames, converter)
    return {n: converter.render(frames[n], timeline.look(n)) for n in order or range(len(frames))}


def cuts_of(frames):
    timeline = timeline_of(frames)
    return [n for n in range(1, len(frames)) if timeline.shot_around(n).start == n]


def pan(seed, count, speed=1):
    scene = scenery(36, 64 + speed * count, seed)
    return [scene[..., speed * n : speed * n + 64].contiguous() for n in range(count)]


def test_cuts_are_found_even_after_short_shots():
    assert cuts_of(pan(1, 20) + pan(2, 4) + pan(3, 15) + pan(4, 1) + pan(5, 9)) == [20, 24, 39, 40]


def test_pans_fades_and_flashes_are_not_cuts():
    still = scenery(36, 64)
    assert cuts_of(pan(1, 12, speed=8)) == []
    assert cuts_of([still * (1 - n / 25) for n in range(26)]) == []
    assert cuts_of([still] * 8 + [torch.ones_like(still)] * 2 + [still] * 8) == []


@pytest.mark.parametrize("frames", [4, 12, 24])
@pytest.mark.parametrize(("exponent", "held_frames"), [(1, 1), (1 / 2.4, 1), (2, 1), (1, 2)])  # 1/2.4: in linear light
@pytest.mark.parametrize("to", [0.0, 1.0, scenery(36, 64, 9)], ids=["black", "white", "picture"])
def test_a_short_fade_out_and_in_is_no_cut(frames, exponent, held_frames, to):
    down = list(torch.linspace(1, 0, frames + 1) ** exponent)
    shares = [1] * 6 + down + [0] * 6 + down[::-1] + [1] * 6
    for seed in range(3):
        faded = [to + (frame - to) * share for frame, share in zip(pan(seed, len(shares)), shares, strict=True)]
        assert cuts_of([frame for frame in faded for _ in range(held_frames)]) == []


def test_a_cut_to_black_or_out_of_a_fade_is_still_one():
    black, fading = [torch.zeros(3, 36, 64)] * 8, [frame * (1 - n / 16) for n, frame in enumerate(pan(1, 8))]
    assert cuts_of(pan(1, 8) + black + pan(2, 8)) == [8, 16]
    assert cuts_of(fading + pan(2, 8)) == [8]


@pytest.mark.parametrize("held_frames", [2, 3, 4])
def test_a_pan_that_holds_each_picture_is_no_cut(held_frames):
    def held(seed):
        pictures = [picture for picture in pan(seed, 6, speed=5) for _ in range(held_frames)]
        return [picture + (noise(36, 64, n) - 0.5) / 255 for n, picture in enumerate(pictures)]

    first = held(1)
    assert cuts_of(first[:1] * 8 + first + first[-1:] * 8) == []
    assert cuts_of(first + held(2)) == [len(first)]


def test_cuts_between_briefly_held_stills_are_found():
    assert cuts_of([scenery(36, 64, seed) for seed in range(1, 5) for _ in range(4)]) == [4, 8, 12]


@needs_shared
def test_the_cuts_of_a_real_edit():
    source = ClipSource(FOOTAGE / "sdr-video" / "h264_shot_cuts.mp4", print)
    frames = [frame.signal[:, ::2, ::2] for frame in source.read(source.numbers)]
    assert cuts_of(frames) == [30, 76, 137, 187, 242]  # as ffmpeg's scdet finds them


def test_nothing_crosses_a_cut():
    converter, first = Converter(Settings(), LsnModel(random_lsn(), light_scale=4)), pan(1, 60)
    one, other = (render(first + pan(seed, 30), converter, [0, 59]) for seed in (2, 3))
    torch.testing.assert_close(one, other, atol=0, rtol=0)


@pytest.mark.parametrize("quality", ["full", "draft"])
@pytest.mark.parametrize(
    "model", [None, pytest.param(published("params_3DM"), marks=needs_shared)], ids=["random", "3DM"]
)
def test_chunks_and_reverse_order_equal_one_pass(model, quality):
    stand_in = None if model else LsnModel(random_lsn(), mid_is_draft=True)
    converter, frames = Converter(Settings(model=model, quality=quality), stand_in), pan(1, 150) + pan(2, 20)
    timeline = timeline_of(frames, converter)
    one_pass = [timeline.look(number) for number in range(len(frames))]
    for order in (range(169, -1, -21), range(147, 153), [3, 160, 77]):
        for number, nits in render(frames, converter, order).items():
            assert torch.equal(nits, converter.render(frames[number], one_pass[number]))


@needs_shared
@pytest.mark.parametrize(("count", "enters", "leaves"), [(30, 8, 22), (150, 0, 40)])
def test_a_white_card_in_a_corner_does_not_move_the_rest(count, enters, leaves):
    still = torch.nn.functional.avg_pool2d(read_pixels(FOOTAGE / "sdr" / "photo_london.jpg"), 8)
    # Stronger noise would by itself move the mean of so few pixels.
    frames = [(still + (2 * noise(96, 127, n) - 1) / 255).clamp(0, 1) for n in range(count)]
    for n in range(enters, leaves):
        frames[n][:, -32:, : min(42, 11 * (n - enters + 1), 11 * (leaves - n))] = 1
    nits = render(frames, Converter(Settings(model=published("params_3DM"))))
    levels = torch.stack([luminance(frame)[..., 64:].mean() for frame in nits.values()])
    assert (levels.diff() / levels[:-1]).abs().max() < 0.005


def test_the_lift_eases_as_a_bright_area_comes_and_holds_through_a_flash():
    dim = scenery(36, 64) * 0.6
    bright = dim.clone()
    bright[:, :9] = 1
    timeline = timeline_of([dim] * 10 + [torch.ones_like(dim)] + [dim] * 69 + [bright] * 10)
    lifts = torch.tensor([timeline.look(n).lift for n in range(90)])
    assert lifts[10] < 0.03  # the flash fills the frame
    assert lifts[9] == lifts[11] == 1
    assert lifts[80] < 0.4
    assert lifts[11:].diff().abs().max() < 0.02


def test_a_fade_to_white_ends_near_white():
    still = scenery(36, 64)
    frames = [torch.lerp(still, torch.ones(1), min(1, n / 30)) for n in range(34)]
    assert render(frames, FORMULA, [30])[30].max() < 1.15 * 203
