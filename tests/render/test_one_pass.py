"""Clips that go from planes to planes, and surveys that read only a sample, change no pixel."""

import av
import pytest
import torch

import nitlift
from nitlift.demo.scene import write_scene_clip
from nitlift.media.clips import ClipSource
from nitlift.media.clips.decode import Decoder
from nitlift.pipeline.converter import Converter
from nitlift.pipeline.settings import Settings
from nitlift.pipeline.timeline import Timeline
from nitlift.render.stages import code_reader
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
    read, numbers = code_reader(source), range(0, frames, 12)
    whole = Timeline(converter, source.numbers, lambda wanted: read(wanted))
    expected = [whole.surroundings(number) for number in numbers]

    asked, picture = [], Decoder.picture
    monkeypatch.setattr(Decoder, "picture", lambda decoder, number: asked.append(number) or picture(decoder, number))
    glancing = Timeline(converter, source.numbers, read)
    torch.testing.assert_close([glancing.surroundings(number) for number in numbers], expected, atol=0, rtol=0)
    assert len(asked) == frames + (frames < 48)  # a short shot's anchor is its middle frame
