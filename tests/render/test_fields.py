"""Interlace and pulldown. A bar moves six pixels each moment, so its place tells which moment a row shows."""

import re
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import torch

import nitlift
from nitlift.cli.main import main
from nitlift.media.clips.decoding.timing import timing_of
from tests.media.test_clips_tools import ffmpeg, frame_seconds, probe, probe_video
from tests.render.clip_jobs import convert, in_a_folder, luma_of, on_farm  # noqa: F401
from tests.support import needs_ffmpeg, read_pixels, scenery, write_pixels

pytestmark = needs_ffmpeg

FFV1 = "-pix_fmt yuv422p -c:v ffv1"


def clip_of(frames, name, options, rate="25"):
    frames = np.asarray(frames, np.uint8)
    size = f"{frames.shape[2]}x{frames.shape[1]}"
    ffmpeg(f"-f rawvideo -pix_fmt gray -s {size} -r {rate} -i - {options}", name, stdin=frames.tobytes())
    return name


def bars(tops, bottoms):
    frames = np.full((len(tops), 48, 128), 50)
    for frame, *moments in zip(frames, tops, bottoms, strict=True):
        for row, moment in enumerate(moments):
            frame[row::2, 4 + 6 * moment : 14 + 6 * moment] = 180
    return frames


def interlaced(order="tff", options=FFV1, name="in.mkv"):
    fields = range(0, 12, 2), range(1, 12, 2)
    flags = f"-vf setfield={order} -top {int(order == 'tff')}" if order else ""
    return clip_of(bars(*fields[:: 1 if order == "tff" else -1]), name, f"{flags} {options}")


def moments(pictures):
    """Of the top and the bottom field of each."""
    rows = np.asarray(pictures)[:, 24:26]
    return np.round(((rows > (rows.min() + rows.max()) / 2).argmax(-1) - 4) / 6).astype(int).tolist()


def stills(folder):
    return [read_pixels(path)[1].numpy() for path in sorted(Path(folder).iterdir())]


@pytest.mark.parametrize("order", ["tff", "bff"])
@pytest.mark.parametrize(("name", "codec"), [("o.mov", None), ("o.mxf", None), ("o.mkv", "ffv1")])
def test_interlaced_in_is_interlaced_out(order, name, codec):
    convert(interlaced(order), name, codec=codec)
    assert moments(luma_of(name)) == [[n, n + 1] if order == "tff" else [n + 1, n] for n in range(0, 12, 2)]
    facts = probe(name, "-show_streams -show_frames")
    assert {(f["interlaced_frame"], f["top_field_first"]) for f in facts["frames"]} == {(1, order == "tff")}
    # In MXF, FFmpeg's "tb" is literal: the top field is stored first, and the bottom one shown first.
    assert facts["streams"][0]["field_order"] == {"o.mxf": ("tb", "tt")}.get(name, ("bt", "tb"))[order == "tff"]


def test_sdr_keeps_its_fields_in_h264():
    convert(interlaced("bff"), "hdr.mov")
    nitlift.degrade_files("hdr.mov", "o.mp4", method="clip")
    assert moments(luma_of("o.mp4")) == [[n + 1, n] for n in range(0, 12, 2)]
    assert probe_video("o.mp4")["field_order"][0] == "b"


def test_fields_are_converted_apart():
    """The top field's smooth ramp must not take on the bottom field's grain or glare."""
    frames = np.tile(np.linspace(90, 250, 128).round(), (3, 48, 1))
    convert(clip_of(frames, "whole.mkv", FFV1), "whole/", codec="tif", model="lsn", quality="draft")
    frames[:, 1::2] = frames[:, 1::2] * 0.8 + np.array([0, -40, 0])[:, None, None]
    source = clip_of(frames, "in.mkv", f"-vf setfield=tff {FFV1}")
    convert(source, "kept/", codec="tif", model="lsn", quality="draft")
    convert(source, "parted/", codec="tif", model="lsn", quality="draft", fields="double")
    kept, parted = stills("kept"), stills("parted")
    assert np.array_equal(kept[1][::2], parted[2][::2]) and np.array_equal(kept[1][1::2], parted[3][1::2])


@pytest.mark.parametrize("order", ["tff", "bff"])
def test_a_codec_without_fields_gets_a_frame_for_each(order):
    source = interlaced(order, "-c:v prores_ks -flags +ildct -timecode 01:00:00:10", "in.mov")
    assert convert(source, "o.mp4", frames="1-4").frames == 8
    assert moments(luma_of("o.mp4")) == [[n, n] for n in range(2, 10)]
    video = probe_video("o.mp4")
    assert (video["r_frame_rate"], video["tags"]["timecode"]) == ("50/1", "01:00:00:22")
    with pytest.raises(nitlift.InputError, match="cannot be kept"):
        convert(source, "kept.mp4", fields="keep")


def test_mattes_shot_files_and_resuming_count_source_frames():
    source = interlaced()
    for number in range(6):
        write_pixels(Path(f"m.{number}.png"), torch.full((3, 48, 128), float(number == 2)))
    nitlift.analyse_files(source, "shots.json", model="bt2446a")
    options = {"model": "bt2446a", "fields": "double", "matte": "m.#.png", "shots": "shots.json", "resume": True}
    assert convert(source, "o/f.##.tif", frames="1,2,4", **options).frames == 6
    assert [path.name[2:4] for path in sorted(Path("o").iterdir())] == ["02", "03", "04", "05", "08", "09"]
    grounds = [picture[0, -1] for picture in stills("o")]
    assert grounds[2] == grounds[3] != grounds[0] and grounds[1] != grounds[2] != grounds[4]
    assert convert(source, "o/f.##.tif", **options).skipped_frames == 6


def test_progressive_frames_that_are_flagged_interlaced_are_left_alone():
    frames = [255 * scenery(48, 140)[1, :, 2 * n : 2 * n + 128].numpy() for n in range(4)]
    for name, flags in (("p", ""), ("i", "-vf setfield=tff")):
        source = clip_of(frames, f"{name}.mkv", f"{flags} {FFV1}")
        convert(source, f"{name}/"), convert(source, f"{name}.mp4")
    assert np.array_equal(stills("p"), stills("i")) and np.array_equal(luma_of("p.mp4"), luma_of("i.mp4"))


def test_a_report_pairs_each_field_with_its_frame():
    source = interlaced()
    assert main(["convert", source, "o.mp4", "--quality", "draft", "--report", "own.html"]) == 0
    assert main(["report", "o.mp4", "apart.html", "--source", source]) == 0


def test_the_option_overrides_the_flags():
    convert(interlaced(None), "found/", fields="double")
    assert moments(stills("found")) == [[n, n] for n in range(12)]
    assert "first field" in convert(interlaced(), "halved/", fields="progressive").notes[0]
    assert moments(stills("halved")) == [[n, n] for n in range(0, 12, 2)]


def telecined(phase=0):
    """3:2 as SMPTE RP 197 has it: AA BB BC CD DD."""
    tops, bottoms = (
        [4 * (n // 5) + each[n % 5] for n in range(phase, 15)] for each in ((0, 1, 1, 2, 3), (0, 1, 2, 3, 3))
    )
    return clip_of(bars(tops, bottoms), "in.mkv", f"-vf setfield=tff {FFV1} -timecode 01:00:00:15", "30000/1001")


@pytest.mark.parametrize(("phase", "film_frames"), [(0, range(12)), (3, range(2, 12))])
def test_film_undoes_a_hard_pulldown(phase, film_frames):
    convert(telecined(phase), "o.mov", fields="film")
    found, video = moments(luma_of("o.mov")), probe_video("o.mov")
    assert found[:8] == [[n, n] for n in film_frames[:8]]  # a last cycle that is cut short keeps all its frames
    assert {top for top, _ in found} == set(film_frames) and len(found) == -(-4 * (15 - phase) // 5)
    assert (video["r_frame_rate"], video["tags"]["timecode"]) == ("24000/1001", "01:00:00:12")
    with pytest.raises(nitlift.InputError, match=r"29\.97"):
        convert(interlaced(), "p.mov", fields="film")


@pytest.mark.parametrize(("fields", "chunk_frames"), [("auto", 4), ("double", 4), ("film", 4), ("film", 1)])
def test_chunks_join_into_the_single_pass(fields, chunk_frames):
    source, options = telecined(), {"fields": fields, "frames": "2-9"}
    convert(source, "whole.mov", **options), on_farm(source, "joined.mov", chunk_frames, **options)
    assert Path("whole.mov").read_bytes() == Path("joined.mov").read_bytes()


def test_a_farm_doubles_a_whole_clip_though_one_chunk_stands_still():
    source = clip_of(bars([0, 0, 0, 0, 2, 4], [0, 0, 0, 1, 3, 5]), "in.mkv", f"-vf setfield=tff {FFV1}")
    on_farm(source, "o.mp4", 2)
    assert [top for top, _ in moments(luma_of("o.mp4"))] == [0] * 7 + [1, 2, 3, 4, 5]


@pytest.mark.parametrize("suffix", [".vob", ".mkv"])
def test_pulldown_flags_give_even_film_frames(suffix):
    """ISO/IEC 13818-2: an interlaced sequence, whose frames set top_field_first and repeat_first_field."""
    data = bytearray(
        Path(clip_of(bars(range(12), range(12)), "a.m2v", "-vf pad=128:64 -q:v 2", "30000/1001")).read_bytes()
    )
    for found in re.finditer(rb"\0\0\x01\xb5[\x10-\x1f]", bytes(data)):
        data[found.end()] &= ~0x08
    for number, found in enumerate(re.finditer(rb"\0\0\x01\xb5[\x80-\x8f]", bytes(data))):
        data[found.end() + 2] |= (0x82, 0x00, 0x02, 0x80)[number % 4]
    Path("in.m2v").write_bytes(data)
    ffmpeg("-fflags +genpts -i in.m2v -c copy", f"in{suffix}")
    convert(f"in{suffix}", "o.mov")
    assert frame_seconds("o.mov") == pytest.approx([n * 1001 / 24000 for n in range(12)], abs=1e-5)
    assert probe_video("o.mov")["field_order"] == "progressive"


def test_video_between_film_keeps_its_times():
    fields = np.cumsum([0, 3, 2, 3, 2, 2, 2, 2, 3, 2])
    timing = timing_of(fields * 1001, 2002, Fraction(1, 60000), [Fraction(30000, 1001)])
    shown = np.diff([timing.seconds(n) * 60000 / 1001 for n in range(10)])
    assert shown.tolist() == [2.5, 2.5, 2.5, 2.5, 2, 2, 2, 2.5, 2.5]
