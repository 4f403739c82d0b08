"""Clips that go from planes to planes, and surveys that read only a sample, change no pixel."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Barrier

import av
import pytest
import torch

import nitlift
from nitlift.demo.scene import write_scene_clip
from nitlift.media.clips import ClipSource
from nitlift.media.clips.decoding.decode import Decoder
from nitlift.pipeline.converter import Converter
from nitlift.pipeline.settings import Settings
from nitlift.pipeline.timeline import Timeline
from nitlift.render.overlap import in_lanes
from nitlift.render.sources.source_codes import CodeReader
from tests.support import noise, write_pixels


def packets(path):
    with av.open(path) as clip:
        return [bytes(packet) for packet in clip.demux(video=0)]


@pytest.mark.parametrize(("codec", "passes"), [("prores-422hq", 4), ("hevc", 4), ("dnxhr-hqx", 0)])  # it pads
@pytest.mark.parametrize(("model", "quality"), [("bt2446a", "draft"), ("lsn", "full")])
def test_a_clip_is_the_same_either_way(tmp_path, monkeypatch, codec, passes, model, quality):
    sdr, matte, calls, pq_planes = tmp_path / "sdr.mp4", tmp_path / "matte.png", [], Converter.pq_planes
    write_scene_clip(sdr, 272, 48, 4)
    write_pixels(matte, noise(48, 272))
    monkeypatch.setattr(Converter, "pq_planes", lambda *arguments: calls.append(1) or pq_planes(*arguments))
    options = {"model": model, "quality": quality, "device": "cpu", "codec": codec, "matte": matte, "peak": 400}
    short = nitlift.convert_files(sdr, tmp_path / "short.mov", **options)
    long = nitlift.convert_files(sdr, tmp_path / "long.mov", observer=lambda *shown: None, **options)
    assert len(calls) == passes
    assert packets(tmp_path / "short.mov") == packets(tmp_path / "long.mov")
    assert short.light_levels == long.light_levels


@pytest.mark.parametrize(("size", "frames"), [((64, 36), 150), ((704, 384), 2)])  # many anchors; a step of two
def test_a_glance_gives_the_same_looks_in_one_decoding(tmp_path, monkeypatch, size, frames):
    write_scene_clip(tmp_path / "sdr.mp4", *size, frames)
    source, converter = (
        ClipSource(tmp_path / "sdr.mp4", print),
        Converter(Settings(model="lsn-v1", quality="draft", device="cpu")),
    )
    read, numbers = CodeReader(source), range(0, frames, 12)
    whole = Timeline(converter, source.numbers, lambda wanted: read(wanted))
    expected = [whole.surroundings(number) for number in numbers]

    asked, picture = [], Decoder.picture
    monkeypatch.setattr(Decoder, "picture", lambda decoder, number: asked.append(number) or picture(decoder, number))
    glancing = Timeline(converter, source.numbers, read)
    torch.testing.assert_close([glancing.surroundings(number) for number in numbers], expected, atol=0, rtol=0)
    assert len(asked) == frames + (frames < 48)  # a short shot's anchor is its middle frame


@pytest.fixture
def threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


def test_frames_rendered_at_once_are_those_rendered_in_turn(tmp_path, threads):
    write_scene_clip(tmp_path / "in.mp4", 480, 270, 9, cut_at=4)
    for count in (1, 7):
        threads(count)
        nitlift.convert_files(tmp_path / "in.mp4", tmp_path / f"{count}.mov", device="cpu")
    assert (tmp_path / "1.mov").read_bytes() == (tmp_path / "7.mov").read_bytes()


def test_lanes_share_the_threads_keep_the_order_and_pass_on_errors(threads):
    def task(number):
        all_three.wait(30)
        return 12 // (6 - number), torch.get_num_threads()

    threads(6)
    all_three, results = Barrier(3), []
    with pytest.raises(ZeroDivisionError), in_lanes(partial(task, number) for number in range(9)) as ready:
        with ThreadPoolExecutor(1) as later:
            assert later.submit(torch.get_num_threads).result() == torch.get_num_threads() == 6
        results.extend(ready)
    assert results == [(2, 2), (2, 2), (3, 2), (4, 2), (6, 2), (12, 2)]
