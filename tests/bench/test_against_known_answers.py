"""The benchmark's figures against costs that the test sets, and its peers' pictures against `convert`'s."""

from fractions import Fraction
from pathlib import Path

import pytest

import nitlift
from nitlift.bench import lut_peers, row
from nitlift.bench.suites import draft_suite
from nitlift.bench.suites.memory_suite import in_new_process, peak_bytes
from nitlift.demo.scene import write_scene_clip
from nitlift.media.clips import CODECS
from nitlift.models.catalogue import checkpoint_path
from nitlift.pipeline.converter import Converter, Look
from tests.media.test_clips_tools import probe_video
from tests.render.clip_jobs import luma_of
from tests.support import needs_ffmpeg


def test_a_time_is_the_median_of_its_runs(monkeypatch):
    monkeypatch.setattr(row, "perf_counter", iter([0, 9, 10, 12, 20, 21, 30, 34, 40, 43]).__next__)
    assert row.median_seconds(lambda: None, 5) == 3


def test_whole_jobs_are_timed_by_the_frame_without_their_start_up(tmp_path, monkeypatch):
    def seconds(*command, folder=None):
        """FFmpeg starts in 1 s and takes 10 ms a frame. We start in 4 s and take 30 ms."""
        start_up, a_frame = (1, 0.01) if command[0] == "ffmpeg" else (4, 0.03)
        return start_up + a_frame * 5 * any(word.endswith("five.mp4") for word in command)

    for module in ("lut_peers", "whole_jobs"):
        monkeypatch.setattr(f"nitlift.bench.{module}.process_seconds", seconds)
    write_scene_clip(tmp_path / "five.mp4", 64, 48, 5)
    rows = draft_suite.measure_clip(checkpoint_path("lsn"), tmp_path / "five.mp4")
    figures = [figure for each in rows for figure in (each.value, each.ratio)]
    assert figures == pytest.approx([0.01, 1, 0.03, 3] * 2)


def test_a_filter_is_timed_without_the_decoding_before_it(monkeypatch):
    def seconds(*command, folder=None):
        return 2 + 0.005 * int(command[command.index("-frames:v") + 1])

    monkeypatch.setattr(lut_peers, "process_seconds", seconds)
    assert lut_peers.filter_seconds(Path("a.mp4"), "null", lut_peers.CHAIN, Path()) == pytest.approx(0.005)


@needs_ffmpeg
def test_ffmpeg_is_timed_on_the_job_that_convert_does(tmp_path):
    sdr, theirs, ours = (tmp_path / name for name in ("sdr.mp4", "theirs.mov", "ours.mov"))
    write_scene_clip(sdr, 128, 72, 3)
    options = {"quality": "draft", "deband": False, "device": "cpu"}
    lut_peers.write_cube(Converter(nitlift.Settings(**options)), Look({}, 1.0), tmp_path)
    lut_peers.transcode_seconds(sdr, theirs, CODECS["prores-422hq"], Fraction(24), lut_peers.CHAIN)
    nitlift.convert_files(sdr, ours, **options)
    for fact in ("codec_name", "profile", "pix_fmt", "nb_read_frames"):
        assert probe_video(theirs)[fact] == probe_video(ours)[fact]
    assert abs(luma_of(theirs) - luma_of(ours)).mean() < 1.5  # in 10-bit codes


def grown_by_half_a_gigabyte():
    before = peak_bytes()
    held = b"x" * 500_000_000
    del held
    return peak_bytes() - before


def test_the_peak_of_memory_counts_what_was_freed_again():
    assert in_new_process(grown_by_half_a_gigabyte) == pytest.approx(5e8, rel=0.1)
