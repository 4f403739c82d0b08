"""Neighbouring frames and shot files, in each host, against `nitlift convert`."""

import json
import random
from pathlib import Path

import numpy as np
import pytest
from torch.nn import functional

import nitlift
from nitlift.models.catalogue import checkpoint_path
from nitlift.pipeline.converter import Converter
from nitlift.pipeline.looks import Looks
from nitlift.pipeline.settings import Settings
from nitlift.pipeline.shots import read_shot_file
from tests.ofx_bridge.real_hosts import MLT, NATRON, NUKE, RESOLVE
from tests.ofx_bridge.support import (
    DOWN,
    STUDIO,
    UP,
    children,
    clip_with_a_cut,
    host_with,
    interleaved,
    is_error_frame,
    position,
    pq_of,
)
from tests.support import read_pixels, write_pixels

CODES = clip_with_a_cut()
FRAMES = interleaved(*CODES)
# A checkpoint with a context, so that other frames bear on every pixel.
LOOK = {"model": checkpoint_path("lsn-v1"), "quality": "draft"}
DRAFT = {"checkpoint": LOOK["model"], "quality": position(UP, "quality", "draft")}
UNMANAGED = {"setup": position(UP, "setup", "unmanaged")}
SOME = [0, 63, 30, 54, 55, 41]


def converted(folder, name, **options):
    nitlift.convert_files(folder / "sdr.####.tif", folder / f"{name}.####.tif", **options)
    return interleaved(*map(read_pixels, sorted(folder.glob(f"{name}.*.tif"))))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clip")
    for number, codes in enumerate(CODES):
        write_pixels(folder / f"sdr.{number:04}.tif", codes)
    return folder


@pytest.fixture(scope="module")
def drafts(folder):
    return converted(folder, "draft", **LOOK)


@pytest.fixture(scope="module")
def shots(folder):
    """A shot file with a trim, and what convert makes with it."""
    path = folder / "shots.json"
    nitlift.analyse_files(folder / "sdr.####.tif", path, **LOOK)
    saved = json.loads(path.read_text())
    assert [shot["first"] for shot in saved["shots"]] == [0, 55]
    saved["shots"][1]["trims"]["white"] = 150
    path.write_text(json.dumps(saved))
    return path, converted(folder, "trimmed", **LOOK, shots=path)


def assert_frames(host, instance, want, numbers=SOME, first=0, **how):
    results = host.render_all([(instance, first + number) for number in numbers], threads=4, **how)
    assert all(result.ok for result in results), host.messages
    assert np.abs(np.stack([result.pixels for result in results]) - want[numbers]).max() < 1e-4
    return sum(result.fetches for result in results)


def test_a_clip_with_a_cut_equals_convert_in_any_order_from_four_threads(host, drafts):
    instance, want = host.create(UP, **DRAFT), drafts
    host.connect(instance, FRAMES)
    fetches = assert_frames(host, instance, want, random.Random(4).sample(range(len(CODES)), len(CODES)))
    assert fetches < len(CODES) + 6  # each once, and the anchors again
    assert (
        np.abs(pq_of(nitlift.convert(FRAMES[30, ..., :3], **LOOK)) - want[30, ..., :3]).max() > 2e-4
    )  # a still would not do


def test_so_does_it_at_full_quality(host, folder):
    instance = host.create(UP)
    host.connect(instance, FRAMES)
    assert_frames(host, instance, converted(folder, "full", frames="53-56"), [3, 0, 2, 1], first=53)


@pytest.mark.parametrize("by_file", [False, True])
def test_a_learned_degradation_equals_degrade_and_a_curve_reads_no_other_frame(host, folder, by_file):
    instance, out = host.create(DOWN), folder / f"learned{by_file}.####.dpx"
    host.connect(instance, FRAMES)
    assert host.render(instance, 30).fetches == 0
    by_name = {"method": position(DOWN, "method", "learned")}
    host.edit(instance, **({"checkpoint": str(checkpoint_path("learned"))} if by_file else by_name))
    host.purge(instance)
    result = host.render(instance, 30)
    assert result.fetches > 50
    nitlift.degrade_files(folder / "sdr.####.tif", out, method="learned", input_space="pq", frames="30-30")
    want = interleaved(read_pixels(str(out).replace("####", "0030")))[0]
    assert np.abs(result.pixels - want).max() < 0.6 / 1023


def test_the_frame_offset_gives_the_numbers_of_convert(host, drafts):
    instance = host.create(UP, frame_offset=-1001, **DRAFT)
    host.connect(instance, FRAMES, first=1001)
    assert_frames(host, instance, drafts, first=1001)


def test_frames_that_the_host_claims_and_lacks_are_the_ends_of_the_clip(host, drafts):
    instance = host.create(UP, **DRAFT)
    host.connect(instance, FRAMES, claimed=range(-500, 9000))
    assert_frames(host, instance, drafts)


def test_a_change_upstream_is_noticed_unannounced(host, drafts):
    instance = host.create(UP, **DRAFT)
    host.connect(instance, FRAMES * np.float32([0.5, 0.7, 0.2, 1]))
    host.render(instance, 10)
    host.connect(instance, FRAMES, quietly=True)
    assert_frames(host, instance, drafts)


@pytest.mark.parametrize("remedy", ["button", "purge", "delivery"])
def test_a_change_to_other_frames_alone_is_taken_up(host, drafts, remedy):
    instance, before = host.create(UP, **DRAFT), FRAMES.copy()
    before[:29, ..., :3] *= 0.6
    host.connect(instance, before)
    assert np.abs(host.render(instance, 30, interactive=True).pixels - drafts[30]).max() > 1e-4
    host.connect(instance, FRAMES, quietly=True)
    if remedy == "button":
        host.edit(instance, analyse_again=1)
    if remedy == "purge":
        host.purge(instance)
    assert_frames(host, instance, drafts, [30], interactive=remedy != "delivery")


def test_a_trim_reads_no_frame_again(host):
    instance = host.create(UP, **DRAFT)
    host.connect(instance, FRAMES)
    host.purge(instance)  # or it would take over what another test has read
    assert host.render(instance, 30).fetches > 60
    host.edit(instance, peak=600, white=180)
    assert host.render(instance, 30).fetches == 0


def test_an_abort_stops_the_reading_and_spoils_nothing(host, drafts):
    instance = host.create(UP, **DRAFT)
    host.connect(instance, FRAMES)
    host.purge(instance)
    assert host.render(instance, 30, abort_after_fetches=5).fetches == 5
    assert not host.messages
    assert_frames(host, instance, drafts)


def test_neighbours_may_come_through_another_of_our_nodes(host, drafts):
    upstream, instance = host.create(STUDIO, gain=2), host.create(UP, **DRAFT)
    host.connect(upstream, FRAMES * np.float32([0.5, 0.5, 0.5, 1]))
    host.connect(instance, upstream)
    assert_frames(host, instance, drafts)


@pytest.mark.parametrize(("first", "part"), [(0, np.s_[:]), (86400, np.s_[:]), (7, np.s_[40:60])])
def test_a_shot_file_gives_the_pixels_of_convert_whatever_the_time_origin(host, shots, first, part):
    instance = host.create(UP, shots=f' "{shots[0]}" ', **DRAFT)
    host.connect(instance, FRAMES[part], first=first)
    assert assert_frames(host, instance, shots[1][part], [1, 14, 15, 19], first) == 0


def test_a_shot_file_gives_a_proxy_the_look_of_the_full_picture(host, shots):
    proxies = [functional.avg_pool2d(codes, 2) for codes in CODES]
    looks = Looks(Converter(Settings(**LOOK)), None, read_shot_file(shots[0]))
    want = np.zeros_like(interleaved(*proxies)) + 1
    for n in SOME:
        nits = looks.trimmed(n).render(proxies[n], looks.look(n))
        want[n, ..., :3] = pq_of(nits.permute(1, 2, 0).numpy())
    instance = host.create(UP, shots=shots[0], **DRAFT)
    host.connect(instance, interleaved(*proxies), first=1001)
    assert_frames(host, instance, want, first=1001, scale=(0.5, 0.5))


def test_a_shot_file_of_other_pictures_is_refused(host, shots):
    instance = host.create(UP, shots=shots[0], **DRAFT)
    host.connect(instance, np.full_like(FRAMES, 0.95))
    assert not host.render(instance).ok
    assert "not among those" in host.messages[0]


def test_resolve(bundle, drafts):
    with host_with(bundle, RESOLVE) as host:
        instance = host.create(UP, "Filter", **DRAFT)
        host.connect(instance, np.ascontiguousarray(FRAMES[:, ::2, ::3]), first=86401, quietly=True)
        host.render(instance, 86431)  # a thumbnail, which claims scale 1
        host.connect(instance, FRAMES, first=86401, quietly=True)
        assert_frames(host, instance, drafts, first=86401)
        assert host.edit(instance)["made_with"].startswith("lsn ")
        assert "Umask:\t0022" in Path(f"/proc/{children(host.process.pid)[0]}/status").read_text()

        host.edit(instance, peak=100)
        assert all(is_error_frame(host.render(instance, time).pixels) for time in (86401, 86402))
        assert host.messages == ["Nitlift SDR to HDR: peak (100 nits) must be at least white (203 nits)"]
        host.edit(instance, peak=1000)
        assert_frames(host, instance, drafts, first=86401)


def test_nuke(bundle, drafts):
    with host_with(bundle, NUKE) as host:
        assert host.describe(UP)["setup/OfxParamPropDefault"] == [str(position(UP, "setup", "nuke-linear"))]
        instance = host.create(UP, peak=100, **UNMANAGED, **DRAFT)
        host.connect(instance, FRAMES, premultiplied=True)
        assert host.edit(instance)["made_with"].startswith("lsn ")
        assert not children(host.process.pid)  # until a render
        assert not host.render(instance).ok and "must be at least white" in host.messages[0]
        assert host.edit(instance)["standing_message"] == ""  # which would block every render
        host.edit(instance, peak=1000)
        assert_frames(host, instance, drafts)


@pytest.fixture(scope="module")
def natron(bundle):
    with host_with(bundle, NATRON) as host:
        yield host


def test_natron_gets_floats_from_8_bits(natron, drafts):
    instance = natron.create(UP, **UNMANAGED, **DRAFT)
    natron.connect(instance, (FRAMES * 255).round().astype(np.uint8))
    assert_frames(natron, instance, drafts)


@pytest.mark.parametrize("channels", [[0], [0, 0, 0], [0, 0, 0, 1], [1, 1, 1, 0]], ids=str)
def test_natron_takes_a_matte_from_alpha_or_from_colour(natron, channels):
    matte = np.zeros(FRAMES.shape[1:3], np.float32)
    matte[:10] = 1
    instance = natron.create(UP, **UNMANAGED, model=position(UP, "model", "bt2446a"))
    natron.connect(instance, FRAMES[:1])
    natron.connect(instance, np.stack([matte, np.ones_like(matte)], -1)[None][..., channels].copy(), "Matte")
    want = pq_of(nitlift.convert(FRAMES[0, ..., :3], matte=matte, model="bt2446a"))
    np.testing.assert_allclose(natron.render(instance).pixels[..., :3], want, atol=2e-5)


def test_natron_shows_an_error_in_full(natron):
    instance = natron.create(UP, shots="100%s of %d%%.json")
    natron.connect(instance, FRAMES[:1])
    assert not natron.render(instance).ok and "100%s of %d%%.json" in natron.messages[-1]


def test_mlt_has_no_other_frames_and_one_worker(bundle, shots):
    with host_with(bundle, MLT) as host:
        workers = set()
        for number in SOME:
            instance = host.create(UP, "Filter", shots=shots[0], **DRAFT)
            host.connect(instance, FRAMES[number : number + 1], first=number)
            assert_frames(host, instance, shots[1], [number])
            host.edit(instance, shots="")
            still = pq_of(nitlift.convert(FRAMES[number, ..., :3], **LOOK))
            np.testing.assert_allclose(host.render(instance, number).pixels[..., :3], still, atol=2e-5)
            workers.update(children(host.process.pid))
        assert len(workers) == 1


def test_an_origin_comes_from_the_menu_or_a_shot_file_and_auto_needs_one(host, folder):
    want, path = converted(folder, "hable", origin="hable"), folder / "hable.json"
    nitlift.analyse_files(folder / "sdr.####.tif", path, origin="hable")
    auto = {"origin": position(UP, "origin", "auto")}
    for values in ({"origin": position(UP, "origin", "hable")}, {"shots": path}, {"shots": path, **auto}):
        instance = host.create(UP, **values)
        host.connect(instance, FRAMES)
        assert_frames(host, instance, want)
    instance = host.create(UP, **auto)
    host.connect(instance, FRAMES)
    assert not host.render(instance).ok and "needs the whole source" in str(host.messages)
