"""Which other frames the node declares and reads, and what it keeps of them."""

import time
from dataclasses import replace
from itertools import count

import numpy as np
import pytest
import torch

import nitlift
from nitlift.models.catalogue import LSN, checkpoint_path, descriptions, load_model
from nitlift.nodes.builtin.sdr_to_hdr import models_without_context
from nitlift.nodes.checkpoints import stamp_of
from nitlift.pipeline.converter import Converter
from nitlift.pipeline.repair import repair
from nitlift.pipeline.settings import Settings
from nitlift.pipeline.surveyor import CodeReader
from nitlift.pipeline.timeline import Timeline
from tests.ofx_bridge.real_hosts import RESOLVE
from tests.ofx_bridge.support import DOWN, HOLDS, STUDIO, UP, clip_with_a_cut, host_with, interleaved, position, pq_of
from tests.support import read_pixels, scenery, write_pixels

CODES = clip_with_a_cut((150, 12, 100))
FRAMES = interleaved(*CODES)
_MARKS = count()
AFTER_A_JUMP = 32 + 16 + 11  # samples of the frames before and after, and whole frames for the lights


def want_of(codes, number):
    converter = Converter(Settings())
    look = Timeline.of(converter, CodeReader(range(len(codes)), lambda numbers: (codes[n] for n in numbers))).look(
        number
    )
    return pq_of(converter.render(codes[number], look).permute(1, 2, 0).numpy())


def assert_pixels(result, want):
    assert result.ok and np.abs(result.pixels[..., :3] - want).max() < 1e-5


def node_on(host, frames=FRAMES, node=UP, connection=(), **values):
    instance = host.create(node, **values)
    host.connect(instance, frames, **dict(connection))
    return instance


@pytest.fixture(scope="module")
def resolve(bundle):
    with host_with(bundle, replace(RESOLVE, negative_rows=True)) as host:
        yield host


@pytest.fixture(autouse=True)
def nothing_read_before():
    """The hosts are shared, and know a clip again, so each test marks it as another."""
    FRAMES[..., 0, 0, 0] = next(_MARKS) / 255
    for codes, frame in zip(CODES, FRAMES, strict=True):
        codes[0, 0, 0] = float(frame[0, 0, 0])


@pytest.mark.parametrize(
    ("node", "values", "declared"),
    [
        (UP, {}, 66),
        (UP, {"model": position(UP, "model", "bt2446a")}, 110),
        (UP, {"checkpoint": checkpoint_path("lsn-v1")}, 250),
        (UP, {"made_with": f"lsn {stamp_of('lsn-v1').split()[1]}"}, 250),
        (UP, {"steady": 0}, 0),
        (UP, {"check_setup": 1}, 0),
        (DOWN, {"method": position(DOWN, "method", "inverse")}, 66),
        (DOWN, {"method": position(DOWN, "method", "learned")}, 250),
    ],
)
def test_it_declares_the_reach_of_its_settings(host, node, values, declared):
    result = host.render(node_on(host, node=node, **values), 130)
    assert result.ok and result.declared == declared and result.fetches <= declared


def test_the_shorter_reach_is_for_the_models_without_a_context():
    nearer = {values["model"] for _, values in models_without_context()}
    assert LSN in nearer and nearer == {name for name in descriptions() if not load_model(name).has_context}


def test_it_stops_reading_at_the_cuts(host):
    host.edit(instance := node_on(host), analyse_again=1)  # so that it tries no other instance's reading
    result = host.render(instance, 155)
    assert result.fetches == 32 + 11  # one run of samples each way, and the shot's other frames whole
    assert_pixels(result, want_of(CODES, 155))


def test_playback_reads_at_most_three_frames_each_time_even_at_a_cut(host):
    instance = node_on(host)
    _, *later = host.render_all([(instance, number) for number in range(135, 170)])
    assert {result.fetches for result in later} <= {1, 2, 3}
    assert_pixels(later[-1], want_of(CODES, 169))


def test_resolve_is_told_of_no_frame_and_its_thumbnails_read_none(resolve):
    instance = node_on(resolve, connection={"thumbnail": True})
    resolve.connect(instance, FRAMES[..., 3:].copy(), "Matte")
    thumbnail = resolve.render(instance, 60)
    assert thumbnail.ok and (thumbnail.declared, thumbnail.fetches) == (0, 0)
    result = resolve.render(node_on(resolve), 60)
    assert (result.declared, result.fetches) == (0, AFTER_A_JUMP)
    assert_pixels(result, want_of(CODES, 60))


def test_a_new_instance_takes_over_what_was_read(resolve):
    old = node_on(resolve)
    resolve.render(old, 60)
    beside = resolve.render(node_on(resolve), 60)
    resolve.destroy(old)
    after = resolve.render(node_on(resolve, peak=600), 61)
    assert (beside.fetches, after.fetches) == (2, 3)  # both ends, to be sure of the clip, and then the next frame
    assert_pixels(beside, want_of(CODES, 60))


def test_but_not_for_another_clip_that_shares_the_frame(resolve):
    resolve.render(node_on(resolve), 30)
    other = [codes.lerp(torch.ones(1), min(max((30 - number) / 8, 0), 1)) for number, codes in enumerate(CODES)]
    assert np.abs(want_of(other, 30) - want_of(CODES, 30)).max() > 1e-4
    assert_pixels(resolve.render(node_on(resolve, interleaved(*other)), 30), want_of(other, 30))


def test_nor_after_analyse_again(resolve):
    resolve.render(node_on(resolve), 60)
    instance = node_on(resolve)
    resolve.edit(instance, analyse_again=1)
    assert resolve.render(instance, 60).fetches == AFTER_A_JUMP


def test_the_host_samples_large_frames_as_convert_does(resolve, tmp_path):
    """Their sides are no multiple of the step, 2. A bad pixel among the samples is mended from those around it."""
    codes = (255 * scenery(402, 655)).round().div(255).repeat(6, 1, 1, 1)
    codes[..., :300:2, ::2] = 1  # so that any other pixels give another lift
    codes[4, :, 10, 10] = torch.nan
    for number, frame in enumerate(codes):
        write_pixels(tmp_path / f"sdr.{number}.tif", frame, "float")
    nitlift.convert_files(tmp_path / "sdr.#.tif", tmp_path / "hdr.#.tif", frames="1", input_space="rec709")
    result = resolve.render(node_on(resolve, interleaved(*codes), connection={"origin": (-7, 3)}), 1)
    assert result.fetches == 5 + 5
    assert np.abs(result.pixels[..., :3] - read_pixels(tmp_path / "hdr.1.tif").permute(1, 2, 0).numpy()).max() < 1e-4
    assert_pixels(result, want_of([repair(frame)[0] for frame in codes], 1))


def test_an_idle_worker_gives_gpu_memory_back(resolve, tmp_path):
    sign, deadline = tmp_path / "released", time.monotonic() + 30
    assert resolve.render(node_on(resolve, FRAMES[:1], STUDIO, trouble=HOLDS, note=sign)).ok
    while not sign.exists():
        assert time.monotonic() < deadline
        time.sleep(0.1)
