"""Decoding a frame once, and working in bands and in place, change no result."""

from collections import Counter

import pytest
import torch

import nitlift
from nitlift.colour.hdr import HDR_SPACES
from nitlift.demo.scene import write_scene_clip
from nitlift.kernels.transfer_kernels import fastest
from nitlift.media.clips import ClipSource
from nitlift.media.clips.decoding.decode import Decoder
from nitlift.media.stills import StillSource
from nitlift.models.architectures.retired.origin import OriginModel
from nitlift.pipeline.converter import Converter
from nitlift.pipeline.surveyor import CodeReader
from nitlift.pipeline.timeline import Timeline
from nitlift.render.renderers.still_look import stated_look
from nitlift.render.sources import kept_frames
from nitlift.render.sources.job_origin import find_in_sources
from nitlift.render.sources.source_codes import SourceReader
from tests.render.test_one_pass import packets
from tests.support import noise, read_pixels, scenery, write_pixels

FRAMES = 66  # more than are kept at a time


@pytest.fixture
def decoded(tmp_path, monkeypatch):
    """How often each frame of sdr.mp4 has been asked for."""
    write_scene_clip(tmp_path / "sdr.mp4", 64, 48, FRAMES, cut_at=20)
    counts, picture = Counter(), Decoder.picture

    def counted(decoder, number):
        counts[number] += decoder._path.name == "sdr.mp4"
        return picture(decoder, number)

    monkeypatch.setattr(Decoder, "picture", counted)
    return counts


def test_a_render_takes_the_frames_that_its_survey_decoded(tmp_path, monkeypatch, decoded):
    options = {"quality": "draft", "codec": "prores-422hq", "device": "cpu"}
    nitlift.convert_files(tmp_path / "sdr.mp4", tmp_path / "once.mov", **options)
    assert {decoded[number] for number in range(1, FRAMES)} == {1}
    monkeypatch.setattr(kept_frames, "_MAX_BYTES", -1e9)
    nitlift.convert_files(tmp_path / "sdr.mp4", tmp_path / "twice.mov", **options)
    assert {decoded[number] for number in range(1, FRAMES)} == {3}
    assert packets(tmp_path / "once.mov") == packets(tmp_path / "twice.mov")


def test_one_decoding_gives_the_cuts_the_lights_and_the_origin(tmp_path, decoded):
    shots = nitlift.analyse_files(tmp_path / "sdr.mp4", tmp_path / "shots.json", device="cpu")
    assert {decoded[number] for number in range(1, FRAMES)} == {1}
    source = ClipSource(tmp_path / "sdr.mp4", print)
    assert shots.finding == find_in_sources("lsn", [source])
    reader = CodeReader(source.numbers, SourceReader(source).read)
    expected = Timeline.of(Converter(nitlift.Settings(device="cpu")), reader).lights(30)
    assert expected.any() and torch.equal(shots.analysis_at(30).look(30, "full").lights, expected)


def test_a_lone_still_runs_a_retired_model_s_branch_once(tmp_path, monkeypatch):
    runs, frame_stops = [], OriginModel.frame_stops
    monkeypatch.setattr(OriginModel, "frame_stops", lambda *arguments: runs.append(1) or frame_stops(*arguments))
    source = write_pixels(tmp_path / "sdr.png", (1.5 * scenery(48, 64)).clamp(0, 1))
    nitlift.convert_files(source, tmp_path / "hdr.png", model="lsn-v2", device="cpu")
    assert len(runs) == 1 and stated_look(tmp_path / "hdr.png").lights.any()


@pytest.mark.parametrize(("name", "depth"), [("a.dpx", "uint16"), ("a.tif", "uint8"), ("a.png", "uint8")])
def test_a_still_that_is_read_in_part_gives_the_same_sample(tmp_path, name, depth):
    source = StillSource.single(write_pixels(tmp_path / name, noise(515, 513), depth, compression="none"), print)
    (thinned,), (whole,) = (
        SourceReader(source).each(range(1), lambda _, glance: glance, needs_whole)
        for needs_whole in (lambda _: False, lambda _: True)
    )
    assert next(source.read_progressive(range(1), lambda pixels: 2)).signal.shape[1] == (
        515 if name == "a.png" else 258
    )
    assert torch.equal(thinned.sample, whole.codes()[:, ::2, ::2]) and torch.equal(thinned.codes(), whole.codes())


@pytest.mark.parametrize(("input_space", "output_space"), [("rec709", "linear"), ("srgb", "hlg")])
def test_a_still_of_several_bands_is_converted_as_an_array_is(tmp_path, input_space, output_space):
    codes, options = scenery(300, 501), {"input_space": input_space, "quality": "draft", "device": "cpu"}
    source = write_pixels(tmp_path / "a.tif", codes, "float")
    nitlift.convert_files(source, tmp_path / "b.exr", output_space=output_space, **options)
    nits = torch.from_numpy(nitlift.convert(codes.permute(1, 2, 0), **options)).permute(2, 0, 1).contiguous()
    expected = fastest(HDR_SPACES[output_space].encode)(nits)
    assert torch.equal(
        read_pixels(tmp_path / "b.exr"), expected.half().float() if output_space == "linear" else expected
    )
