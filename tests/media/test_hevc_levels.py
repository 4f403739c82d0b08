"""HEVC keeps to the level that it states. The limits are those of ITU-T H.265, tables A.8 and A.9."""

from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import pytest
import torch

from nitlift.media.clips import CODECS
from nitlift.media.clips.encoding.encode import encoder_options
from nitlift.media.clips.encoding.hevc_levels import choose_level
from nitlift.media.clips.encoding.target import Target
from tests.media.test_clips_tools import ffmpeg, ignore, make_clip, probe, probe_video
from tests.render.clip_jobs import convert, in_a_folder, on_farm  # noqa: F401
from tests.support import needs_ffmpeg


@pytest.mark.parametrize(
    ("size", "rate", "megabits", "level", "is_noted"),
    [
        ((640, 360), 25, 0, (3, False, 6_000_000), False),
        ((1920, 1080), 25, 0, (5.1, False, 40_000_000), False),
        ((3840, 2160), 60, 0, (5.1, False, 40_000_000), False),
        ((3840, 2160), 120, 0, (5.2, False, 60_000_000), True),
        ((7680, 4320), 30, 0, (6, False, 60_000_000), True),
        ((4400, 64), 25, 0, (5, False, 25_000_000), False),
        ((1920, 1080), 25, 12, (4, False, 12_000_000), False),
        ((1920, 1080), 25, 20, (4.1, False, 20_000_000), False),
        ((1920, 1080), 25, 50, (4.1, True, 50_000_000), True),
        ((3840, 2160), 60, 80, (5.1, True, 160_000_000), True),
        ((1920, 1080), 25, 900, None, True),
    ],
)
def test_the_level_that_is_chosen(size, rate, megabits, level, is_noted):
    notes = []
    assert choose_level(*size, Fraction(rate), megabits * 10**6, notes.append) == level
    assert len(notes) == is_noted


def level_and_tier(path):
    data = Path(path).read_bytes()
    return probe_video(path)["level"] / 30, "High" if data[data.index(b"hvcC") + 5] & 0x20 else "Main"


@needs_ffmpeg
@pytest.mark.parametrize(
    ("bitrate", "stated"), [("20M", (4.1, "Main")), ("40M", (5.1, "Main")), ("45M", (4.1, "High"))]
)
def test_a_bit_rate_takes_the_main_tier_if_it_can(bitrate, stated):
    notes = convert(make_clip(Path("in.mkv"), frames=2), "o.mp4", bitrate=bitrate).notes
    assert level_and_tier("o.mp4") == stated and ("High tier" in str(notes)) == (stated[1] == "High")


@needs_ffmpeg
@pytest.mark.parametrize("chunk_frames", [None, 60])
def test_grain_never_empties_the_buffer_of_its_level(chunk_frames):
    source = make_clip(Path("in.mkv"), "-vf noise=alls=60:allf=t -c:v ffv1", 240, "128x72", rate="240")
    on_farm(source, "o.mp4", chunk_frames, crf=1) if chunk_frames else convert(source, "o.mp4", crf=1)
    assert level_and_tier("o.mp4") == (3, "Main")
    fill_bits = most_bits = 6e6  # in the buffer, and in a second
    for packet in probe("o.mp4", "-show_entries packet=size")["packets"]:
        fill_bits -= 8 * int(packet["size"])
        assert fill_bits > 0
        fill_bits = min(most_bits, fill_bits + most_bits / 240)


@needs_ffmpeg
def test_a_rate_limit_gives_the_same_bytes_each_time(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 8)
    source = make_clip(Path("in.mkv"), "-vf noise=alls=30:allf=t -c:v ffv1", 12, "192x256")
    for name in "abc":
        convert(source, f"{name}.mp4", bitrate="1M")
    assert len({Path(f"{name}.mp4").read_bytes() for name in "abc"}) == 1


def test_nvenc_is_given_a_rate_limit_and_a_level():
    target = Target(Path("o.mp4"), CODECS["hevc-nvenc"], None, None, Fraction(25))
    options = encoder_options(target, (1920, 1080), None, ignore)
    assert {"cq": "16", "maxrate": "40000000", "level": "5.1", "tier": "main"}.items() <= options.items()


@needs_ffmpeg
@pytest.mark.parametrize("name", ["o.mp4", "o.ts"])
def test_the_chroma_siting_that_nvenc_leaves_out_is_stated(name, monkeypatch):
    """x265 stands in for it, and is not told the siting."""
    options = {"x265-params": "log-level=none:bframes=0"}
    stand_in = replace(CODECS["hevc-nvenc"], encoder="libx265", options=options, hardware_format=None)
    monkeypatch.setitem(CODECS, "hevc-nvenc", stand_in)
    convert(make_clip(Path("in.mkv"), frames=5, rate="1"), name, codec="hevc-nvenc")
    ffmpeg(f"-i {name} -c copy bare.hevc")
    for path in (name, "bare.hevc"):
        assert [frame["chroma_location"] for frame in probe(path, "-show_frames")["frames"]] == ["topleft"] * 5
