import errno
import re
import resource
import struct
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from fractions import Fraction

import av
import colour
import numpy as np
import pytest
import torch

from nitlift.colour.hdr import HDR_SPACES
from nitlift.colour.primaries import P3_D65
from nitlift.errors import Error, InputError
from nitlift.media.clips import ClipSource, check_output
from nitlift.media.clips.encoding.clip_writer import write_target
from nitlift.media.clips.encoding.target import Target
from nitlift.media.clips.pixels import samples
from nitlift.media.frame import Frame, LightLevels, Mastering, Window
from nitlift.media.light_levels import LightMeter
from tests.media.test_clips_tools import (
    decode_raw,
    ffmpeg,
    frame_seconds,
    ignore,
    make_clip,
    probe,
    probe_video,
)
from tests.media.test_stills_support import frame_of
from tests.support import FOOTAGE, needs_ffmpeg, needs_shared

pytestmark = needs_ffmpeg

LEVELS = LightLevels(768, 2)  # 03 00 00 02: an SEI must escape it
NTSC = Fraction(30000, 1001)
# P3-D65 at 1000 nits, as delivery specifications spell it.
MDCV = struct.pack(">8H2I", 13250, 34500, 7500, 3000, 34000, 16000, 15635, 16450, 10_000_000, 1)


class Stating(LightMeter):
    levels = LEVELS


def write(
    path, frames, codec=None, space="pq", rate=Fraction(25), audio_from=None, meter=None, audio="copy", numbers=None
):
    """Returns the notes. `numbers` are those of the frames, if they are not a list."""
    notes, meter = [], meter or Stating()
    space = HDR_SPACES[space]
    target = Target(
        path, check_output(path.suffix, codec, space), space, Mastering(P3_D65, 1000), rate, audio_from, audio
    )
    times = [audio_from and audio_from.index.timing.times(n) for n in numbers or range(len(frames))]
    with (
        write_target(replace(target, frame_times=times), meter, notes.append) as writer,
        ThreadPoolExecutor(1) as worker,
    ):
        for frame in frames:
            worker.submit(writer.write, frame).result()
    return notes


def flat(count=3, size=(64, 48), rgb=(0.75, 0.5, 0.25), **fields):
    signal = torch.tensor(rgb)[:, None, None].expand(3, size[1], size[0]).contiguous()
    return [frame_of(number, signal, **fields) for number in range(count)]


def convert(source_path, path, numbers=None, **options):
    """The source's codes are taken for PQ, and scaled to stay under the peak."""
    source = ClipSource(source_path, ignore)
    frames = (replace(frame, pixels=0.7 * frame.signal) for frame in source.read(numbers or source.numbers))
    return write(path, frames, rate=source.rate, audio_from=source, numbers=numbers or source.numbers, **options)


def side_data(entry):
    return {key: value for side in entry.get("side_data_list", []) for key, value in side.items()}


def sound(path, track=0):
    """The first channel, and when it starts on the picture's clock."""
    samples = decode_raw(path, f"-map 0:a:{track} -af pan=mono|c0=c0 -f s32le", np.int32)
    first = probe(path, f"-select_streams a:{track} -show_entries frame=pts_time")["frames"][0]
    return samples, float(first["pts_time"]) - frame_seconds(path)[0]


@pytest.mark.parametrize(
    ("name", "codec", "profile", "tag"),
    [
        ("a.mp4", None, "Main 10", "hvc1"),
        ("a.MKV", None, "Main 10", "[0][0][0][0]"),
        ("a.mov", "hevc", "Main 10", "hvc1"),
        ("a: 100%d.mov", None, "HQ", "apch"),
        ("a.mov", "prores-422", "Standard", "apcn"),
        ("a.mov", "prores-4444", "4444", "ap4h"),
        ("a.mov", "prores-4444xq", "XQ", "ap4x"),
        ("a.mov", "dnxhr-hqx", "DNXHR HQX", "AVdh"),
        ("a.mov", "dnxhr-444", "DNXHR 444", "AVdh"),
    ],
)
def test_tags_metadata_and_codes(tmp_path, name, codec, profile, tag, capfd):
    path = tmp_path / name
    frames = flat(size=(256, 120), pixel_aspect=Fraction(4, 3), timecode="01:02:03;04")
    assert write(path, frames, codec, rate=NTSC) == []
    assert capfd.readouterr().err == "" and list(tmp_path.iterdir()) == [path]

    facts = probe(path, "-count_frames -show_streams -show_frames -show_format")
    video = facts["streams"][0]
    colour = {
        "color_primaries": "bt2020",
        "color_transfer": "smpte2084",
        "color_space": "bt2020nc",
        "color_range": "tv",
    }
    assert colour.items() <= video.items() and colour.items() <= facts["frames"][0].items()
    expected = {
        "profile": profile,
        "codec_tag_string": tag,
        "nb_read_frames": "3",
        "sample_aspect_ratio": "4:3",
    }
    assert {key: video[key] for key in expected} == expected
    assert Fraction(video["r_frame_rate"]) == Fraction(video["avg_frame_rate"]) == NTSC
    assert float(video["start_time"]) == 0
    assert "01:02:03;04" in (*video["tags"].values(), *facts["format"]["tags"].values())
    container = side_data(video)
    assert (container["max_content"], container["max_average"]) == LEVELS
    stated = [float(Fraction(container[key])) for key in ("red_x", "green_y", "max_luminance", "min_luminance")]
    assert stated == pytest.approx([0.68, 0.69, 1000, 0.0001])
    if path.suffix != ".MKV":
        assert re.search(rb"colrncl[cx]\0\x09\0\x10\0\x09", path.read_bytes())
        assert b"mdcv" + MDCV in path.read_bytes()

    # BT.2100: Y' = 0.55085, Cb = -0.15991, Cr = 0.13505.
    codes = decode_raw(path, "-frames:v 1 -f rawvideo -pix_fmt yuv444p10le", np.uint16).reshape(3, -1)
    error = codes - np.array([[546.5], [368.7], [633.0]])
    assert np.abs(error.mean(1)).max() < 1.6 and np.abs(error).max() < 2  # with the dither


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_every_hevc_keyframe_and_the_hvcc_carry_the_metadata(tmp_path, name):
    path, bare = tmp_path / name, tmp_path / "bare.hevc"
    write(path, flat(12), rate=Fraction(2))
    ffmpeg("-i", path, "-c", "copy", bare)
    keyframes = [frame for frame in probe(bare, "-show_frames")["frames"] if frame["key_frame"]]
    assert len(keyframes) == 3
    for frame in keyframes:
        assert (side_data(frame)["max_content"], side_data(frame)["max_average"]) == LEVELS
        assert side_data(frame)["max_luminance"] == "10000000/10000"
        assert frame["chroma_location"] == "topleft"
    data = path.read_bytes()
    assert data.count(b"\x4e\x01\x90\x04") == data.count(b"\x4e\x01\x90\x04\x03\0\0\x03\x02\x80") == 4
    assert data.count(b"\x4e\x01\x89\x18") == data.count(b"\x40\x01\x0c\x01") == 4  # and the VPS
    assert b"max-cll" not in data


@pytest.mark.parametrize(
    ("space", "transfer", "primaries"),
    [("hlg", "arib-std-b67", "bt2020"), ("p3-pq", "smpte2084", "smpte432")],
)
@pytest.mark.parametrize("name", ["a.mp4", "a.mov"])
def test_other_spaces(tmp_path, name, space, transfer, primaries):
    write(tmp_path / name, flat(1), space=space)
    facts = probe(tmp_path / name, "-show_streams -show_frames")
    for entry in (facts["streams"][0], facts["frames"][0]):
        assert (entry["color_transfer"], entry["color_primaries"]) == (transfer, primaries)
    assert any("max_content" in side_data(entry) for entry in facts["streams"] + facts["frames"]) == (space != "hlg")


@pytest.mark.parametrize(
    ("name", "codec", "reference"),
    [("a.mov", "prores-422hq", "a.mov"), ("a.mov", "dnxhr-hqx", "a.mov"), ("a.mp4", "hevc", "exact.mkv")],
)
def test_a_master_is_measured_as_it_decodes_and_hevc_as_it_went_in(tmp_path, name, codec, reference):
    meter, noise = LightMeter(), torch.rand(4, 1, 120, 256, generator=torch.Generator().manual_seed(0))
    frames = [Frame(n, 0.6 * signal.expand(3, -1, -1)) for n, signal in enumerate(noise)]
    write(tmp_path / name, frames, codec, meter=meter), write(tmp_path / "exact.mkv", frames, "ffv1")
    with av.open(tmp_path / reference) as clip:
        luma = np.stack([samples(frame.planes[0], np.int16) for frame in clip.decode(video=0)])
    nits = colour.models.eotf_ST2084(((luma - 64) / 876).clip(0))
    found = meter.state()
    assert (found.peak_nits, found.means_nits[1]) == pytest.approx((nits.max(), nits.mean((1, 2)).max()), rel=2e-5)


def test_a_shallow_ramp_does_not_band(tmp_path):
    ramp = torch.linspace(0.5, 0.53, 512).expand(3, 64, 512)
    write(tmp_path / "a.mp4", [Frame(number, ramp) for number in range(4)])
    luma = decode_raw(tmp_path / "a.mp4", "-vf extractplanes=y -f rawvideo", np.uint16).reshape(4, 64, 512)
    error = luma - (64 + 876 * ramp[0].numpy())
    seen = error.reshape(4, 16, 4, 128, 4).mean((2, 4))  # the eye averages dither
    assert np.abs(error).max() < 2 and np.abs(seen).max() < 0.75
    assert seen.std() < 0.2  # plain rounding leaves 0.29, before any coding error


@pytest.mark.parametrize(
    ("codec", "size", "coded"),
    [
        ("hevc", (65, 49), (66, 50)),
        ("hevc", (1, 1), (32, 32)),
        ("hevc", (34, 200), (34, 200)),
        ("hevc", (4400, 16), (4400, 32)),
        ("prores-422", (33, 17), (34, 17)),
        ("prores-4444", (1, 1), (1, 1)),
        ("dnxhr-hqx", (301, 20), (302, 120)),
    ],
)
def test_awkward_sizes(tmp_path, codec, size, coded):
    notes = write(tmp_path / "a.mov", flat(6, size, (0.5, 0.5, 0.5)), codec)
    assert len(notes) == (size != coded)
    luma = decode_raw(tmp_path / "a.mov", "-f rawvideo -pix_fmt yuv444p10le", np.uint16)
    assert np.abs(luma.reshape(6, 3, coded[1], coded[0])[:, 0] - 502.0).max() <= 1


def test_a_window_is_placed_and_alpha_kept(tmp_path):
    frames = flat(1, (32, 16), (0.5, 0.5, 0.5), alpha=torch.full((16, 32), 0.5), window=Window(-16, 16, 64, 48))
    assert write(tmp_path / "a.mov", frames, "prores-4444") == ["pixels outside the display window are dropped"]
    planes = decode_raw(tmp_path / "a.mov", "-f rawvideo -pix_fmt yuva444p10le", np.uint16).reshape(4, 48, 64)
    inside = np.zeros((48, 64))
    inside[16:32, :16] = 1
    assert np.abs(planes[0] - (64 + 438 * inside)).max() <= 1
    assert np.abs(planes[3] - 511.5 * inside).max() <= 1


def test_what_a_clip_cannot_hold_is_named(tmp_path):
    extras = {"extra_names": ("Z",), "other_views": (torch.zeros(3, 48, 64),), "timecode": "00:00:00:29"}
    notes = write(tmp_path / "a.mp4", flat(1, alpha=torch.ones(48, 64), **extras))
    for line, word in zip(notes, ("timecode", "alpha", "Z", "view"), strict=True):
        assert word in line


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.mov"])
def test_variable_rate_carries_over(tmp_path, name):
    source = make_clip(tmp_path / "vfr.mp4", r"-vf select=not(between(n\,1\,3)+eq(n\,10)) -vsync passthrough")
    convert(source, tmp_path / name)
    assert frame_seconds(tmp_path / name) == pytest.approx(frame_seconds(source))
    assert float(probe(tmp_path / name, "-show_format")["format"]["duration"]) == pytest.approx(0.48)


NOISE = "-f lavfi -i anoisesrc=d=1.2:seed=1:a=0.3,lowpass=2000"


@pytest.mark.parametrize("name", ["out.mp4", "out.mkv", "out.mov"])
def test_a_whole_clip_keeps_all_its_sound(tmp_path, name):
    tracks = "-map 0 -map 1 -map 1 -map 1 -c:a:0 aac -c:a:1 pcm_s24le -c:a:2 pcm_s16le -ac:a:2 6"
    languages = "-metadata:s:a:0 language=fra -metadata:s:a:1 language=jpn"
    source = make_clip(tmp_path / "in.mov", f"{tracks} {languages}", frames=25, inputs=NOISE)
    notes = convert(source, tmp_path / name, audio="lossless")
    streams = probe(tmp_path / name)["streams"][1:]
    codecs = ["aac", "alac", "flac"] if name == "out.mp4" else ["aac", "pcm_s24le", "pcm_s16le"]
    assert [stream["codec_name"] for stream in streams] == codecs
    assert len(notes) == {"out.mp4": 2, "out.mkv": 1, "out.mov": 0}[name]  # Matroska's PCM has no channel layout
    assert [stream["tags"]["language"] for stream in streams[:2]] == ["fra", "jpn"]
    for options in ("-map 0:a:0 -c copy -f data", "-map 0:a:1 -f s32le", "-map 0:a:2 -f s32le"):
        assert np.array_equal(decode_raw(tmp_path / name, options), decode_raw(source, options))


@pytest.mark.parametrize(
    ("source_name", "codec", "name", "numbers"),
    [
        ("in.mov", "pcm_s16le", "out.mov", range(5, 15)),
        ("in.mxf", "pcm_s24le", "out.mp4", range(5, 15)),
        ("in.mp4", "aac", "out.mp4", range(5, 15)),
        ("in.mp4", "aac", "out.mp4", range(10)),
        ("in.mp4", "aac", "out.mkv", range(5, 15)),
        ("in.mp4", "aac", "out.mkv", None),
        ("in.ts", "aac", "out.mp4", None),
        ("in.ts", "ac3", "out.mov", range(5, 15)),
        ("in.mkv", "libopus", "out.mp4", None),
        ("in.mkv", "libvorbis", "out.mov", range(5, 15)),
        ("in.mkv", "flac", "out.mov", None),
        ("in.mkv", "flac", "out.mkv", range(5, 15)),
    ],
)
def test_sound_is_in_sync_and_cut_to_the_frames(tmp_path, source_name, codec, name, numbers):
    source = make_clip(tmp_path / source_name, f"-c:a {codec}", frames=25, inputs=NOISE)
    convert(source, tmp_path / name, numbers, audio="lossless")
    (before, before_seconds), (after, after_seconds) = sound(source), sound(tmp_path / name)
    match = np.correlate(before[: 48000 // 2].astype(float), after[4800:7200].astype(float)).argmax()
    first_seconds = numbers[0] / 25 if numbers else 0
    assert before_seconds + match / 48000 - first_seconds == pytest.approx(after_seconds + 0.1, abs=0.002)
    if numbers and codec.startswith(("pcm", "flac")):
        assert np.array_equal(after, before[9600:28800])
    elif numbers:
        assert len(after) / 48000 == pytest.approx(0.4, abs=0.035)
    else:
        assert len(after) == pytest.approx(len(before), abs=1024)


@needs_shared
@pytest.mark.parametrize("name", ["h264_bt601_audio.mov", "h264_untagged_audio.mp4"])
def test_real_sound_keeps_its_offset(tmp_path, name):
    path = FOOTAGE / "sdr-video" / name
    source = ClipSource(path, ignore)
    small = (replace(frame, pixels=frame.signal[:, :32, :32]) for frame in source.read(source.numbers))
    write(tmp_path / "a.mp4", small, rate=source.rate, audio_from=source, numbers=source.numbers)
    assert frame_seconds(tmp_path / "a.mp4") == pytest.approx(frame_seconds(path))
    (before, before_seconds), (after, after_seconds) = sound(path), sound(tmp_path / "a.mp4")
    assert after_seconds == pytest.approx(before_seconds, abs=1e-4)
    assert np.array_equal(after[: len(before)], before)


@pytest.mark.parametrize(
    ("suffix", "codec", "space", "message"),
    [
        (".avi", None, "pq", r"\.mp4, \.mkv, \.mov"),
        (".mp4", "h264", "pq", "choose from hevc"),
        (".mp4", "prores-4444", "pq", r"written to \.mov"),
        (".mov", None, "acescg", "pq, hlg, p3-pq"),
    ],
)
def test_what_cannot_work_is_refused(suffix, codec, space, message):
    with pytest.raises(InputError, match=message):
        check_output(suffix, codec, HDR_SPACES[space])


def failing(error):
    yield from flat(20)
    raise error


@pytest.mark.parametrize(
    ("frames", "error"),
    [
        (lambda: failing(KeyboardInterrupt), KeyboardInterrupt),
        (lambda: failing(OSError(errno.ENOSPC, "No space left on device")), Error),
        (lambda: flat(2) + flat(1, (32, 32)), InputError),
        (list, InputError),
    ],
)
def test_a_failure_leaves_nothing(tmp_path, frames, error):
    with pytest.raises(error):
        write(tmp_path / "a.mp4", frames(), numbers=range(3))
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(("name", "room_bytes"), [("a.mov", 2000), ("a.mov", 100_000), ("a.mkv", 100_000)])
def test_a_full_disk_leaves_nothing(tmp_path, name, room_bytes, capfd):
    source = make_clip(tmp_path / "in.mov", "-c:a pcm_s32le", frames=3, inputs=NOISE)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room_bytes, limits[1]))
    try:
        with pytest.raises(Error, match=f"^cannot write .*{name}: File too large$") as raised:
            convert(source, tmp_path / name)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert raised.value.exit_code == 1 and capfd.readouterr().err == ""
    assert list(tmp_path.iterdir()) == [source]


def test_frames_without_times_follow_the_rate(tmp_path):
    write(tmp_path / "a.mp4", flat(9), rate=Fraction(24000, 1001))
    assert frame_seconds(tmp_path / "a.mp4") == pytest.approx([n * 1001 / 24000 for n in range(9)], abs=1e-6)
    assert probe_video(tmp_path / "a.mp4")["duration"] == "0.375375"
