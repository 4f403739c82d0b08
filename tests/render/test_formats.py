"""Containers, codecs, rates, sound and the pipe, judged by FFmpeg's tools."""

import os
import struct
from dataclasses import replace
from pathlib import Path

import colour
import numpy as np
import OpenImageIO as oiio
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nitlift
from nitlift.cli import output
from nitlift.cli.main import main
from nitlift.media.clips import CODECS
from nitlift.media.clips.encoding import codecs
from nitlift.media.file_options import parse_bitrate
from nitlift.media.stills.png import header_chunks
from tests.media.test_clips_tools import decode_raw, ffmpeg, frame_seconds, make_clip, mediainfo, probe, probe_video
from tests.render.clip_jobs import convert, in_a_folder, luma_of, on_farm  # noqa: F401
from tests.support import needs_ffmpeg, needs_mediainfo, read_pixels, scenery, write_pixels

pytestmark = needs_ffmpeg


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    options = "-vf setsar=4/3 -c:a pcm_s16le -timecode 10:00:00:00"
    path = tmp_path_factory.mktemp("sdr") / "in.mov"
    return make_clip(path, options, 6, "258x120", inputs="-f lavfi -i anoisesrc=d=0.24:seed=1:a=0.3")


def samples_of(path):
    return decode_raw(path, "-vn -f s16le", np.int16)


@pytest.mark.parametrize(
    ("name", "codec", "stored_as", "sound"),
    [
        ("o.mxf", None, "prores", "pcm_s16le"),
        ("o.mxf", "dnxhr-hqx", "dnxhd", "pcm_s16le"),
        ("o.ts", None, "hevc", "aac"),
        ("o.mkv", "av1", "av1", "pcm_s16le"),
        ("o.mkv", "ffv1", "ffv1", "pcm_s16le"),
    ],
)
def test_each_format_joins_and_says_what_it_is(source, name, codec, stored_as, sound, capfd):
    levels = on_farm(source, name, 3, codec=codec).light_levels
    assert capfd.readouterr().err == ""
    facts = probe(name, "-count_frames -show_streams -show_frames -show_format")
    video, audio = facts["streams"][:2]
    assert (video["codec_name"], video["nb_read_frames"], audio["codec_name"]) == (stored_as, "6", sound)
    assert (video["color_transfer"], video["color_primaries"], video["color_space"]) == (
        "smpte2084",
        "bt2020",
        "bt2020nc",
    )
    assert video["color_range"] == "tv"
    assert (video["r_frame_rate"], video["sample_aspect_ratio"]) == ("25/1", "4:3")
    assert ("10:00:00:00" in str(facts)) == (name != "o.ts") and "max_luminance" in str(facts)
    assert f"'max_content': {levels.max_cll}, 'max_average': {levels.max_fall}" in str(facts)
    assert sound == "aac" or np.array_equal(samples_of(name), samples_of(source))
    convert(source, "exact.mkv", codec="ffv1")
    assert np.abs(luma_of(name) - luma_of("exact.mkv")).mean((1, 2)).max() < 3
    assert convert(source, name, codec=codec, resume=True).skipped_frames == 6


def test_mxf_has_48_khz_sound_for_just_its_frames():
    late = "-itsoffset 0.04 -f lavfi -i sine=d=0.08:r=44100"
    assert "48000 Hz" in str(convert(make_clip(Path("in.mkv"), "-c:a flac", 5, inputs=late), "o.mxf").notes)
    loudness = np.abs(samples_of("o.mxf").reshape(5, 1920)[:, 100:-100]).mean(1)
    assert (loudness > 1000).tolist() == [False, True, True, False, False]


@pytest.mark.parametrize(
    ("name", "offset", "named"), [("in.mov", 0, "after the last"), ("in.mkv", 0.2, "before the first")]
)
def test_mxf_names_the_sound_and_the_language_that_it_cannot_hold(name, offset, named):
    tracks = f"-f lavfi -i sine=d=0.4:r=48000 -itsoffset {offset} -i {make_clip(Path('picture.mov'), frames=5)}"
    ffmpeg(f"{tracks} -c:v copy -c:a pcm_s16le -metadata:s:a language=fra {name}")
    assert convert(name, "o.mxf").notes == [
        f"dropped from .mxf output: 0.20 s of sound {named} frame, the language of audio track 1 (pcm_s16le, fra)"
    ]


def mxf_item(path, tag, label):
    """A 32-bit item of the picture descriptor (SMPTE ST 377-1), which the primer must name."""
    data = Path(path).read_bytes()
    assert bytes.fromhex(tag + label) in data
    return int.from_bytes(data.partition(bytes.fromhex(tag + "0004"))[2][:4])


@needs_mediainfo
def test_prores_in_mxf_states_its_alpha_and_its_first_field():
    translucent = "-vf tinterlace=interleave_bottom,setfield=bff,format=yuva444p,lutyuv=a=128 -c:v ffv1"
    levels = convert(
        make_clip(Path("in.mkv"), translucent, 4, rate="50"), "o.mxf", codec="prores-4444", fields="keep"
    ).light_levels
    assert mxf_item("o.mxf", "3309", "060e2b34010101020401050307000000") == 16  # AlphaSampleDepth
    assert mxf_item("o.mxf", "3217", "060e2b34010101050401030207000000") == 1  # DisplayF2Offset
    (video,) = mediainfo("o.mxf", "Video")
    assert (video["ScanOrder"], video["Height"]) == ("BFF", "48")
    assert f"'max_content': {levels.max_cll}," in str(probe_video("o.mxf"))


@needs_mediainfo
def test_the_descriptor_of_dnxhr_444_agrees_with_its_frames(source):
    levels = on_farm(source, "o.mxf", 3, codec="dnxhr-444").light_levels
    (video,) = mediainfo("o.mxf", "Video")
    assert (video["ColorSpace"], video["colour_range"], video["PixelAspectRatio"]) == ("RGB", "Limited", "1.333")
    assert "_Original" not in str(video)  # which is how it shows a contradiction
    assert f"'max_content': {levels.max_cll}," in str(probe_video("o.mxf"))
    convert(source, "exact.mkv", codec="ffv1")
    assert np.abs(luma_of("o.mxf") - luma_of("exact.mkv")).mean((1, 2)).max() < 3


@pytest.mark.parametrize(
    ("alpha", "name", "profile"),
    [("255", "o.mov", "HQ"), ("255-128*eq(N,2)", "o.mov", "4444"), ("128", "o.mp4", "Main 10")],
)
def test_a_source_with_transparency_becomes_prores_4444_in_mov(alpha, name, profile):
    source = make_clip(Path("in.mkv"), f"-vf format=yuva444p,geq=lum=100:a='{alpha}' -c:v ffv1", 4)
    on_farm(source, name, 2)
    assert probe_video(name)["profile"] == profile
    if profile == "4444":
        opacity = decode_raw(name, "-pix_fmt rgba -f rawvideo").reshape(4, -1, 4)[..., 3].mean(1)
        assert opacity == pytest.approx([255, 255, 127, 255], abs=1)


@pytest.mark.parametrize(
    ("layout", "audio", "written"),
    [("stereo", None, "aac"), ("5.1", None, "aac"), ("quad", None, "flac"), ("stereo", "lossless", "alac")],
)
def test_pcm_in_mp4_becomes_what_a_browser_plays(layout, audio, written):
    source = make_clip(Path("in.mov"), "-c:a pcm_s24le", 2, inputs=f"-f lavfi -i sine=d=0.08,pan={layout}|FL=c0")
    (note,) = convert(source, "o.mp4", audio=audio).notes
    sound = probe("o.mp4")["streams"][1]
    assert (sound["codec_name"], sound["channel_layout"]) == (written, layout) and written in note


def test_amr_with_five_frames_in_a_sample():
    """3GPP TS 26.244 allows it, and phones wrote it."""
    Path("s.amr").write_bytes(b"#!AMR\n" + (b"\x3c" + bytes(31)) * 50)
    ffmpeg("-i s.amr -f lavfi -i testsrc2=s=64x48:r=2:d=1 -map 0 -map 1 -c:v mpeg4 -c:a copy in.3gp")
    data = bytearray(Path("in.3gp").read_bytes())
    stts, stsc, stsz, stco = (data.find(box, data.rfind(b"moov")) for box in (b"stts", b"stsc", b"stsz", b"stco"))
    struct.pack_into(">2I", data, stts + 12, 10, 800)
    struct.pack_into(">4I", data, stsc + 8, 1, 1, 10, 1)
    struct.pack_into(">2I", data, stsz + 8, 160, 10)
    struct.pack_into(">2I", data, stco + 8, 1, len(data) + 8)
    Path("in.3gp").write_bytes(data + struct.pack(">I4s", 1608, b"mdat") + Path("s.amr").read_bytes()[6:])
    convert("in.3gp", "o.mov")
    assert len(samples_of("o.mov")) == len(samples_of("s.amr")) == 8000


@pytest.mark.parametrize("audio", ["aac", "eac3", "pcm", "none"])
def test_sound_as_asked(source, audio):
    convert(source, "o.mp4", audio=audio)
    found = [each["codec_name"] for each in probe("o.mp4")["streams"] if each["codec_type"] == "audio"]
    assert [name.partition("_")[0] for name in found] == [audio] * (audio != "none")
    if found:
        match = np.correlate(samples_of("o.mp4").astype(float), samples_of(source)[4000:6000].astype(float))
        assert match.argmax() == 4000


@pytest.mark.parametrize("codec", ["hevc", "av1"])
def test_quality_and_bit_rate(codec):
    source = make_clip(Path("in.mkv"), "-vf noise=alls=20:allf=t -c:v ffv1", 100, "64x64", rate="10")

    def bits_a_second(name, **options):
        convert(source, name, codec=codec, **options)
        return 8 * sum(int(packet["size"]) for packet in probe(name, "-show_packets")["packets"]) / 10

    assert bits_a_second("rate.mp4", bitrate="60k") == pytest.approx(60_000, rel=0.15)
    assert bits_a_second("coarse.mp4", crf=30, frames="0-9") < bits_a_second("fine.mp4", frames="0-9") / 1.5
    with pytest.raises(nitlift.InputError, match="other settings"):
        convert(source, "fine.mp4", codec=codec, crf=30, frames="0-9", resume=True)


@given(st.text("0123456789.,kKmMbit/s -e", max_size=9))
def test_a_bit_rate_is_read_or_refused(text):
    try:
        assert 10_000 <= parse_bitrate(text) <= 10**9
    except nitlift.InputError as error:
        assert "like 800k" in str(error)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("o.mxf", {"codec": "hevc"}, "choose from prores-422, .*dnxhr-444"),
        ("o.mp4", {"codec": "h264"}, "8 bits.*choose from hevc"),
        ("o.mp4", {"depth": 12}, r"hevc \(10\)"),
        ("o.##.dpx", {"depth": 12}, "10 or 16"),
        ("o.mov", {"crf": 20}, "hevc, .* do"),
        ("o.mp4", {"crf": 60}, "1 to 51"),
        ("o.mp4", {"crf": 20, "bitrate": "2M"}, "not both"),
        ("o.mp4", {"bitrate": "20"}, "like 800k"),
        ("o.mp4", {"codec": "av1", "bitrate": "101M"}, "at most 100M for av1"),
        ("o.mxf", {"audio": "aac"}, "copy, lossless, pcm, none"),
        ("o.##.png", {"audio": "aac"}, "for a clip"),
        ("o.mp4", {"fields": "weave"}, "auto, keep"),
        ("o.mp4", {"codec": "hevc-nvenc"}, "NVIDIA.*use hevc, av1"),
    ],
)
def test_what_does_not_go_together_is_refused_before_any_work(source, name, options, message, monkeypatch):
    monkeypatch.setattr(codecs, "_opens", lambda *_: False)
    with pytest.raises(nitlift.InputError, match=message):
        on_farm(source, name, 3, **options)
    assert not list(Path().iterdir())


def test_a_rate_or_a_layout_that_does_not_fit_is_refused():
    source = make_clip(Path("in.mov"), "-c:a pcm_s16le", 2, rate="15", inputs="-f lavfi -i sine=d=0.1,pan=7.1|FL=c0")
    for name, audio, message in (("o.mxf", "copy", "23.976, 24, 25"), ("o.mp4", "eac3", "8 channels")):
        with pytest.raises(nitlift.InputError, match=message):
            convert(source, name, audio=audio, progress=pytest.fail)


def test_aac_has_the_usual_5_1():
    source = make_clip(Path("in.mkv"), "-c:a ac3", 2, inputs="-f lavfi -i sine=d=0.1,pan=5.1(side)|SL=c0")
    assert not convert(source, "o.mp4", audio="aac").notes
    assert probe("o.mp4")["streams"][1]["channel_layout"] == "5.1"
    assert np.abs(samples_of("o.mp4").reshape(-1, 6)).mean(0).argmax() == 4


def test_a_new_codec_is_one_row(source, monkeypatch):
    monkeypatch.setitem(
        CODECS, "v210", replace(CODECS["ffv1"], name="v210", encoder="v210", options={}, suffixes=(".mov",))
    )
    convert(source, "o.mov", codec="v210"), convert(source, "o.mkv", codec="ffv1")
    assert probe_video("o.mov")["codec_name"] == "v210" and np.array_equal(luma_of("o.mov"), luma_of("o.mkv"))


def test_16_bit_dpx_and_the_light_levels_of_a_png():
    write_pixels(Path("in.png"), scenery(20, 31))
    convert("in.png", "o.dpx", depth=16), convert("in.png", "o.png")
    assert oiio.ImageBuf("o.dpx").spec().get_int_attribute("oiio:BitsPerSample") == 16
    assert np.array_equal(*(decode_raw(name, "-pix_fmt rgb48le -f rawvideo") for name in ("o.dpx", "o.png")))
    nits = colour.models.eotf_ST2084(read_pixels("o.png").amax(0).numpy())
    stated = np.array(struct.unpack(">2I", header_chunks(Path("o.png"))[b"cLLI"])) / 10_000
    assert stated == pytest.approx([nits.max(), nits.mean()], abs=1)


def test_a_pipe_has_the_frames_tags_and_sound_of_a_file(source, capfdbinary):
    assert main(["convert", str(source), "-", "--model", "bt2408", "--log", "json"]) == 0
    Path("piped.mkv").write_bytes(capfdbinary.readouterr().out)
    convert(source, "file.mkv", codec="ffv1")
    for options in ("-xerror -an -f rawvideo", "-vn -f s16le"):
        assert np.array_equal(decode_raw("piped.mkv", options), decode_raw("file.mkv", options))
    video = probe_video("piped.mkv")
    assert (video["color_transfer"], video["sample_aspect_ratio"], video["pix_fmt"]) == (
        "smpte2084",
        "4:3",
        "yuv422p10le",
    )
    assert "max_luminance" in str(video) and frame_seconds("piped.mkv") == frame_seconds("file.mkv")
    assert b"wrote" not in Path("piped.mkv").read_bytes() and not Path("-").exists()


def test_a_pipe_that_closes_early_gives_one_line(source, capfd):
    (reading, writing), usual = os.pipe(), os.dup(1)
    os.close(reading)
    os.dup2(writing, 1)
    try:
        assert main(["convert", str(source), "-", "--model", "bt2408"]) == 1
    finally:
        os.dup2(usual, 1), os.close(usual), os.close(writing)
    assert capfd.readouterr().err == "nitlift: the program that reads standard output closed it before the end\n"


@pytest.mark.parametrize(
    "words", ["convert {} - --resume", "convert {} - --report qc.html", "farm template {} - j.json"]
)
def test_what_needs_a_file_refuses_a_pipe(source, words):
    assert main(words.format(source).split()) == 2 and not list(Path().iterdir())


def test_progress_without_a_terminal(source, monkeypatch, capfd):
    monkeypatch.setattr(output, "monotonic", iter(range(0, 100, 5)).__next__)
    assert main(["convert", str(source), "o.mov", "--model", "bt2408"]) == 0
    assert capfd.readouterr().err.splitlines()[2] == "nitlift: 50%: 3 of 6 frames, about 0:15 left"
