"""Frames that a codec takes past the peak."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import nitlift
from nitlift.media.clips import CODECS
from nitlift.media.clips.encoding import masters, overshoot
from nitlift.report.job import report_files
from nitlift.report.profile import Profile
from tests.media.test_clips_tools import decode_raw, frame_seconds, make_clip
from tests.support import needs_ffmpeg, write_pixels

pytestmark = needs_ffmpeg

OPTIONS = {"model": "bt2446a", "white": 600, "peak": 600}
MASTERS = ("prores-422", "dnxhr-444")


@pytest.fixture
def lamp(tmp_path, monkeypatch):
    """In the middle two of six frames, a white shape moves in the left corner. Codecs are given no room to ring."""
    for name in MASTERS:
        monkeypatch.setitem(CODECS, name, replace(CODECS[name], ringing_pq=1e-6))
    for number in range(6):
        picture = torch.full((3, 120, 256), 0.2)
        picture[:, 16:48, 150:180] = 0.45
        if 2 <= number < 4:
            picture[:, 9:30, number : number + 20] = (torch.arange(20) % 7 < 4).float()
        write_pixels(tmp_path / f"s.{number}.png", picture)
    return tmp_path / "s.#.png"


def luma_of(path, size):
    return decode_raw(path, "-xerror -vf extractplanes=y -pix_fmt gray10le -f rawvideo", np.int16).reshape(-1, *size)


@pytest.mark.parametrize("codec", MASTERS)
def test_a_master_is_lowered_only_in_the_blocks_at_fault(lamp, codec, monkeypatch):
    mended, plain = lamp.with_name("mended.mov"), lamp.with_name("plain.mov")
    levels = nitlift.convert_files(lamp, mended, codec=codec, **OPTIONS).light_levels
    assert 0.7 * 600 < levels.max_cll <= 600  # no lower than the usual room for ringing
    monkeypatch.setattr(masters, "pq_encode", lambda _: 1)
    assert nitlift.convert_files(lamp, plain, codec=codec, **OPTIONS).light_levels.max_cll > 600
    ours, theirs = (luma_of(path, (120, 256)) for path in (mended, plain))
    assert np.array_equal(ours[:2], theirs[:2]) and np.array_equal(ours[4:], theirs[4:])
    assert np.abs(ours - theirs)[..., 96:].mean() < 0.2
    assert ours.max() <= 64 + 876 * 0.6963  # 600 nits in PQ
    assert frame_seconds(mended) == frame_seconds(plain)


def test_a_frame_of_a_master_that_stays_above_the_peak_is_named(lamp, monkeypatch):
    monkeypatch.setattr(overshoot, "_lower", lambda *_: None)
    with pytest.raises(nitlift.InputError, match="frame 2 past the peak"):
        nitlift.convert_files(lamp, lamp.with_name("o.mov"), codec="prores-422", **OPTIONS)
    assert {path.suffix for path in lamp.parent.iterdir()} == {".png"}


@pytest.mark.parametrize("codec", ["hevc", "av1"])
def test_a_starved_codec_keeps_the_level_states_what_went_in_and_passes_qc(tmp_path, codec, monkeypatch):
    monkeypatch.setattr("nitlift.report.job.render_page", lambda *_: "")
    static = "-vf geq=lum=255*random(1):cb=128:cr=128 -c:v ffv1"
    source, tight, fine = make_clip(tmp_path / "in.mkv", static, 8, "128x72"), tmp_path / "a.mp4", tmp_path / "b.mp4"
    levels = nitlift.convert_files(source, tight, codec=codec, bitrate="300k", **OPTIONS).light_levels
    nitlift.convert_files(source, fine, codec=codec, **OPTIONS)
    ours, best = luma_of(tight, (72, 128)), luma_of(fine, (72, 128))
    assert ours.max() > 64 + 876 * 0.6963 and levels.max_cll <= 600
    assert abs(ours.mean() - best.mean()) < 3
    verdicts = dict(report_files(tight, tmp_path / "qc.html", profile=Profile(peak=600)).checks)
    assert [verdicts[name].status for name in ("peak", "tags", "MaxCLL and MaxFALL")] == ["pass"] * 3
    assert "ringing" in verdicts["peak"].detail
