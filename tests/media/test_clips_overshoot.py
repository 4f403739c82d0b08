"""Frames that a codec takes past the peak."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
import torch

import nitlift
from nitlift.media.clips import CODECS, overshoot
from tests.media.test_clips_tools import decode_raw, frame_seconds
from tests.support import needs_ffmpeg, write_pixels

pytestmark = needs_ffmpeg

OPTIONS = {"model": "bt2446a", "white": 600, "peak": 600, "rate": Fraction(3)}  # groups of six frames


@pytest.fixture
def lamp(tmp_path, monkeypatch):
    """In the second of three groups, a white shape moves in the left corner. Codecs are given no room to ring."""
    for name in ("hevc", "prores-422"):
        monkeypatch.setitem(CODECS, name, replace(CODECS[name], ringing_pq=0))
    for number in range(18):
        picture = torch.full((3, 64, 192), 0.2)
        picture[:, 16:48, 150:180] = 0.45
        if 6 <= number < 12:
            picture[:, 9:30, number : number + 20] = (torch.arange(20) % 7 < 4).float()
        write_pixels(tmp_path / f"s.{number}.png", picture)
    return tmp_path / "s.#.png"


@pytest.mark.parametrize("codec", ["hevc", "prores-422"])
def test_only_the_blocks_at_fault_are_lowered(lamp, codec, monkeypatch):
    mended, plain = lamp.with_name("mended.mov"), lamp.with_name("plain.mov")
    levels = nitlift.convert_files(lamp, mended, codec=codec, **OPTIONS).light_levels
    assert 0.7 * 600 < levels.max_cll <= 600  # no lower than the usual room for ringing
    monkeypatch.setattr(overshoot.Overshoot, "is_passed_by", lambda *_: False)
    assert nitlift.convert_files(lamp, plain, codec=codec, **OPTIONS).light_levels.max_cll > 600
    ours, theirs = (
        decode_raw(path, "-xerror -vf extractplanes=y -f rawvideo", np.int16).reshape(18, 64, 192)
        for path in (mended, plain)
    )
    assert np.array_equal(ours[:6], theirs[:6]) and np.array_equal(ours[12:], theirs[12:])
    assert np.abs(ours - theirs)[..., 96:].mean() < 0.2
    assert ours.max() <= 64 + 876 * 0.6963  # 600 nits in PQ
    assert frame_seconds(mended) == frame_seconds(plain)


def test_frames_that_stay_above_the_peak_are_named(lamp, monkeypatch):
    monkeypatch.setattr(overshoot.Overshoot, "lower", lambda *_: None)
    with pytest.raises(nitlift.InputError, match=r"frames 6, 7, .* past the peak of 600"):
        nitlift.convert_files(lamp, lamp.with_name("o.mp4"), **OPTIONS)
    assert {path.suffix for path in lamp.parent.iterdir()} == {".png"}
