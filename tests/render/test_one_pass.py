"""Clips that go from planes to planes, and surveys that read only a sample, change no pixel."""

from concurrent.futures import ThreadPoolExecutor
from operator import call
from random import Random

import av
import pytest
import torch

import nitlift
from nitlift.backends.cpu import CpuBackend
from nitlift.demo.scene import write_scene_clip
from nitlift.media.clips import ClipSource
from nitlift.media.clips.decoding.decode import Decoder
from nitlift.pipeline.converter import Converter
from nitlift.pipeline.looks import Looks
from nitlift.pipeline.settings import Settings
from nitlift.pipeline.surveyor import CodeReader
from nitlift.pipeline.timeline import Timeline
from nitlift.render.conversion import Conversion
from nitlift.render.renderers.up_conversion import FloatRenderer, PlaneRenderer, choose_renderer
from nitlift.render.sinks.clip_sink import ClipSink
from nitlift.render.sources.source_codes import SourceReader
from tests.media.test_clips_tools import make_clip
from tests.support import needs_ffmpeg, noise, write_pixels

INTERLACED = "-vf scroll=h=0.05,interlace,loop=1:10 -flags +ildct+ilme"


def packets(path):
    with av.open(path) as clip:
        return [bytes(packet) for packet in clip.demux(video=0)]


@pytest.mark.parametrize(("codec", "passes"), [("prores-422hq", 4), ("hevc", 4), ("dnxhr-hqx", 0)])  # it pads
@pytest.mark.parametrize(("model", "quality"), [("bt2446a", "draft"), ("lsn", "full")])
def test_a_clip_is_the_same_either_way(tmp_path, monkeypatch, codec, passes, model, quality):
    sdr, matte, calls, pq_planes = tmp_path / "sdr.mp4", tmp_path / "matte.png", [], CpuBackend.pq_planes
    write_scene_clip(sdr, 272, 48, 4)
    write_pixels(matte, noise(48, 272))
    monkeypatch.setattr(CpuBackend, "pq_planes", lambda *arguments: calls.append(1) or pq_planes(*arguments))
    options = {"model": model, "quality": quality, "device": "cpu", "codec": codec, "matte": matte, "peak": 400}
    short = nitlift.convert_files(sdr, tmp_path / "short.mov", **options)
    monkeypatch.setattr(ClipSink, "plane_layout", lambda *_: None)
    long = nitlift.convert_files(sdr, tmp_path / "long.mov", **options)
    assert len(calls) == passes
    assert packets(tmp_path / "short.mov") == packets(tmp_path / "long.mov")
    assert short.light_levels == long.light_levels


@needs_ffmpeg
def test_a_clip_whose_tags_change_midway_is_the_same_either_way(tmp_path, monkeypatch):
    options = "-c:v libx264 -mpegts_flags initial_discontinuity -colorspace bt709 -color_primaries"
    parts = [make_clip(tmp_path / f"{name}.ts", f"{options} {name}", frames=4) for name in ("bt709", "bt470bg")]
    (sdr := tmp_path / "sdr.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    source = ClipSource(sdr, print)
    assert source.rec709_shape and source.frame(0).readings != source.frame(7).readings
    nitlift.convert_files(sdr, tmp_path / "short.mov", device="cpu")
    monkeypatch.setattr(ClipSink, "plane_layout", lambda *_: None)
    nitlift.convert_files(sdr, tmp_path / "long.mov", device="cpu")
    assert packets(tmp_path / "short.mov") == packets(tmp_path / "long.mov")


@needs_ffmpeg
@pytest.mark.parametrize(
    ("output", "interlacing", "kind"),
    [
        ("o.mov", "", PlaneRenderer),
        ("o.#.tif", "", FloatRenderer),
        ("o.mov", INTERLACED, PlaneRenderer),  # which keeps the fields
        ("o.mp4", INTERLACED, PlaneRenderer),  # which makes a frame of each
    ],
)
def test_a_renderer_takes_its_frames_in_any_order_and_its_tasks_run_at_once(tmp_path, output, interlacing, kind):
    sdr = make_clip(tmp_path / "sdr.mp4", f"-c:v libx264 {interlacing}", frames=20)
    job = Conversion(sdr, tmp_path / output, matte=make_clip(tmp_path / "matte.mp4", "-vf hflip", frames=20))
    (sink,) = job.sinks

    def rendered(order, run):
        looks = Looks.of_source(Converter(Settings(device="cpu")), SourceReader(sink.source))
        renderer = choose_renderer(sink, looks, job.inputs.matte)
        assert type(renderer) is kind
        tasks = [renderer.prepare(next(sink.cadence.output_frames([number]))) for number in order]
        return {frame.number: (frame.signal, frame.rendering.starts_shot) for frame in run(call, tasks)}

    with ThreadPoolExecutor(3) as pool:
        shuffled = rendered(Random(0).sample(sink.written, len(sink.written)), pool.map)
    torch.testing.assert_close(shuffled, rendered(sink.written, map), atol=0, rtol=0)


@pytest.mark.parametrize(("size", "frames"), [((64, 36), 150), ((704, 384), 2)])  # many anchors; a step of two
def test_a_glance_gives_the_same_looks_in_one_decoding(tmp_path, monkeypatch, size, frames):
    write_scene_clip(tmp_path / "sdr.mp4", *size, frames)
    source, converter = (
        ClipSource(tmp_path / "sdr.mp4", print),
        Converter(Settings(model="lsn-v1", quality="draft", device="cpu")),
    )
    reader, numbers = SourceReader(source), range(0, frames, 12)
    whole = Timeline.of(converter, CodeReader(source.numbers, reader.read))
    expected = [whole.surroundings(number) for number in numbers]

    asked, picture = [], Decoder.picture
    monkeypatch.setattr(Decoder, "picture", lambda decoder, number: asked.append(number) or picture(decoder, number))
    glancing = Timeline.of(converter, reader)
    torch.testing.assert_close([glancing.surroundings(number) for number in numbers], expected, atol=0, rtol=0)
    assert len(asked) == frames + (frames < 48)  # a short shot's anchor is its middle frame
