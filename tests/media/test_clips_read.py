import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from fractions import Fraction
from random import Random

import numpy as np
import pytest
import torch

from nitlift.colour.primaries import BT601_525, BT601_625, BT709, BT2020, P3_D65
from nitlift.colour.sdr import REC709, SDR_SPACES
from nitlift.errors import InputError
from nitlift.media.clips import ClipSource
from nitlift.media.clips.decoding import decode
from tests.media.test_clips_tools import (
    decode_raw,
    ffmpeg,
    frame_seconds,
    ignore,
    make_clip,
    probe,
    probe_video,
    read_all,
)
from tests.support import FOOTAGE, needs_ffmpeg, needs_shared

pytestmark = needs_ffmpeg

X264 = "-c:v libx264 -g 8 -bf 2 -b_strategy 0 -sc_threshold 0"
MPEG2 = "-c:v mpeg2video -g 8 -bf 2 -q:v 2"
INTERLACED = "-vf setfield=tff -flags +ilme+ildct"
SEEKABLE = {
    "h264.mp4": X264,
    "open-gop.mkv": f"{X264} -x264-params open-gop=1",
    "intra-refresh.mp4": "-c:v libx264 -g 8 -x264-params intra-refresh=1",
    "fragmented.mp4": f"{X264} -movflags frag_keyframe+empty_moov",
    "h264.ts": X264,
    "h264.avi": X264,
    "raw.h264": X264,
    "interlaced.m2ts": f"{X264} {INTERLACED}",
    "hevc.mp4": "-c:v libx265",
    "mpeg2.mxf": MPEG2,
    "mpeg2.mpg": f"{MPEG2}",
    "interlaced.ts": f"{MPEG2} {INTERLACED}",
    "mpeg4.avi": "-c:v mpeg4 -g 8 -bf 2",
    "vp9.webm": "-c:v libvpx-vp9 -g 8 -deadline realtime",
    "prores.mov": f"-c:v prores_ks {INTERLACED}",
}


def luma_codes(frame, weights=(0.2126, 0.7152, 0.0722)):
    return 16 + 219 * np.tensordot(weights, frame.signal.numpy(), 1)


def ffmpeg_luma(path, filters="null", shape=(48, 64)):
    options = f"-vsync passthrough -vf {filters},extractplanes=y -f rawvideo"
    if path.name == "prores.mov":
        return decode_raw(path, options, np.uint16).reshape(-1, *shape) / 4
    return decode_raw(path, options).reshape(-1, *shape)


def clip_of_planes(path, planes, pixel_format, options=""):
    height, width = planes[0].shape
    raw = b"".join(plane.tobytes() for plane in planes)
    ffmpeg(f"-f rawvideo -pix_fmt {pixel_format} -s {width}x{height} -i - -c:v ffv1 {options}", path, stdin=raw)
    return path


def flat_clip(path, codes, options="", shape=(16, 16)):
    return clip_of_planes(path, [np.full(shape, code, np.uint8) for code in codes], "yuv444p", options)


@needs_shared
@pytest.mark.parametrize("path", sorted(FOOTAGE.glob("*-video/*")), ids=lambda path: path.name)
def test_real_footage(path):
    source = ClipSource(path, ignore)
    facts = probe(path, "-select_streams v:0 -show_streams -show_entries packet=pts_time,flags")
    video = facts["streams"][0]
    times = sorted(float(packet["pts_time"]) for packet in facts["packets"] if "D" not in packet["flags"])
    assert [float(source.seconds(number)) for number in source.numbers] == pytest.approx(times, abs=2e-4)
    (frame,) = source.read(range(2, 3))
    turned = any(side.get("rotation", 0) % 180 for side in video.get("side_data_list", []))
    assert frame.signal.shape == (3, *(video["height"], video["width"])[:: -1 if turned else 1])
    assert frame.signal.is_contiguous() and frame.signal.dtype == torch.float32
    assert (frame.readings.sdr is None) == (path.parent.name == "hdr-video")


@pytest.mark.parametrize("name", SEEKABLE)
def test_any_range_gives_the_frames_that_ffmpeg_decodes(tmp_path, name, capfd):
    path = make_clip(tmp_path / name, SEEKABLE[name], frames=30)
    expected = ffmpeg_luma(path)
    capfd.readouterr()
    notes = []
    source = ClipSource(path, notes.append)
    whole = list(source.read(source.numbers))
    assert source.numbers == range(30) and source.rate == 25
    # MPEG leaves the rounding of its IDCT open.
    assert np.abs(np.stack([luma_codes(frame) for frame in whole]) - expected).max() < 1.01
    assert source.field_order == ("top" if INTERLACED in SEEKABLE[name] else None) and not notes

    ranges = [range(start, start + 2) for start in (6, 7, 8, 9, 15, 16, 23, 28)] + [range(1, 30, 13)]
    with ThreadPoolExecutor(2) as pool:
        for numbers, frames in zip(ranges, pool.map(lambda part: list(source.read(part)), ranges), strict=True):
            assert [frame.number for frame in frames] == list(numbers)
            assert all(torch.equal(frame.signal, whole[frame.number].signal) for frame in frames)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("name", [name for name in SEEKABLE if name != "raw.h264"])
def test_a_late_frame_is_sought(tmp_path, name, monkeypatch):
    source = ClipSource(make_clip(tmp_path / name, SEEKABLE[name], frames=200), ignore)
    decoded, decode_labelled = [], decode.decode_labelled

    def counting(*arguments, **options):
        for item in decode_labelled(*arguments, **options):
            decoded.append(item[0])
            yield item

    monkeypatch.setattr(decode, "decode_labelled", counting)
    assert [frame.number for frame in source.read(range(190, 191))] == [190]
    assert len(decoded) < 50


@pytest.mark.parametrize("codec", [X264, "-c:v prores_ks"])
def test_an_edit_list_hides_frames(tmp_path, codec):
    whole, cut = make_clip(tmp_path / "whole.mov", codec, frames=24), tmp_path / "cut.mov"
    ffmpeg("-ss 0.2 -i", whole, "-c", "copy", cut)
    frames = read_all(cut)
    assert len(frames) == int(probe_video(cut)["nb_read_frames"]) == 19
    assert torch.equal(frames[0].signal, read_all(whole)[5].signal) and ClipSource(cut, ignore).seconds(0) == 0


def test_a_transport_stream_that_starts_between_keyframes_says_so(tmp_path):
    whole, cut = make_clip(tmp_path / "whole.ts", X264, frames=24), tmp_path / "cut.ts"
    ffmpeg("-i", whole, "-ss", "0.1", "-c", "copy", "-copyinkf", cut)
    notes = []
    assert len(read_all(cut, notes.append)) == 16
    assert "between keyframes" in notes[0]


def times_of(path):
    """When each frame is shown, and for how long, as a sink is told."""
    source = ClipSource(path, ignore)
    return list(map(source.cadence(source.numbers, "auto", ignore, holds_fields=True).times, source.numbers))


def test_joined_transport_streams_run_on(tmp_path):
    path = make_clip(tmp_path / "joined.ts", f"{X264} -mpegts_flags initial_discontinuity", frames=16)
    path.write_bytes(path.read_bytes() * 2)
    frames = read_all(path)
    seconds = [start for start, _ in times_of(path)]
    assert [each - seconds[0] for each in seconds] == [Fraction(n, 25) for n in range(32)]
    assert torch.equal(frames[20].signal, frames[4].signal)


@pytest.mark.parametrize(
    ("options", "shape", "codes", "rgb"),
    [
        # The red bar of BT.709, BT.601, BT.2020 and JPEG.
        ("-colorspace bt709", (576, 720), (63, 102, 240), (1, 0, 0)),
        ("-colorspace smpte170m", (16, 16), (81, 90, 240), (1, 0, 0)),
        ("-colorspace bt2020nc", (16, 16), (74, 97, 240), (1, 0, 0)),
        ("-colorspace bt470bg -color_range pc", (16, 16), (76, 85, 255), (1, 0, 0)),
        ("", (576, 720), (81, 90, 240), (1, 0, 0)),
        ("", (360, 640), (63, 102, 240), (1, 0, 0)),
        ("", (16, 16), (254, 128, 128), (238 / 219,) * 3),
        ("", (16, 16), (4, 128, 128), (-12 / 219,) * 3),
    ],
)
def test_matrix_and_range(tmp_path, options, shape, codes, rgb):
    (frame,) = read_all(flat_clip(tmp_path / "flat.mkv", codes, options, shape))
    assert frame.signal[:, 3, 3].tolist() == pytest.approx(rgb, abs=0.005)
    assert frame.readings.sdr is REC709


@pytest.mark.parametrize(
    ("options", "half_code_light", "primaries"),
    [
        ("-color_trc smpte170m -color_primaries smpte170m", 0.18946, BT601_525),
        ("-color_trc bt2020-10 -color_primaries bt2020", 0.18946, BT2020),
        ("-color_trc iec61966-2-1 -color_primaries smpte432", 0.21404, P3_D65),
        ("-color_trc gamma22", 0.21764, BT709),
        ("-color_trc gamma28 -color_primaries bt470bg", 0.14359, BT601_625),
        ("-color_trc linear", 0.5, BT709),
    ],
)
def test_transfer_and_primaries(tmp_path, options, half_code_light, primaries):
    (frame,) = read_all(flat_clip(tmp_path / "flat.mkv", (128, 128, 128), options))
    assert float(frame.readings.sdr.to_linear(torch.tensor(0.5))) == pytest.approx(half_code_light, abs=1e-5)
    assert frame.readings.sdr.primaries == primaries


def test_an_unknown_tag_needs_a_given_space(tmp_path):
    path = flat_clip(tmp_path / "log.mkv", (128, 128, 128), "-color_trc log100")
    with pytest.raises(InputError, match="--input-space"):
        ClipSource(path, ignore)
    assert read_all(path, space=SDR_SPACES["srgb"])[0].readings.sdr is SDR_SPACES["srgb"]


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
@pytest.mark.parametrize(("in_bitstream", "light"), [("-color_trc iec61966-2-1", 0.21404), ("", 0.5)])
def test_the_container_fills_in_only_what_the_bitstream_leaves_open(tmp_path, codec, in_bitstream, light):
    inner, outer = (
        make_clip(tmp_path / "in.mp4", f"-c:v {codec} {in_bitstream}", frames=2),
        tmp_path / "out.mkv",
    )
    ffmpeg("-i", inner, "-c", "copy", "-color_trc", "linear", outer)
    assert float(read_all(outer)[0].readings.sdr.to_linear(torch.tensor(0.5))) == pytest.approx(light, abs=1e-5)


@pytest.mark.parametrize(("location", "down", "across"), [("left", 0.5, 0), ("center", 0.5, 0.5), ("topleft", 0, 0)])
def test_chroma_siting_at_an_odd_size(tmp_path, location, down, across):
    rows, columns = np.mgrid[:8, :9].astype(np.uint8)
    planes = [np.full((15, 17), 16, np.uint8), 128 + 8 * rows, 128 + 8 * columns]
    path = clip_of_planes(tmp_path / "ramps.mkv", planes, "yuv420p", f"-chroma_sample_location {location}")
    (frame,) = read_all(path)
    red, _, blue = frame.signal[:, 6, 6].tolist()
    assert frame.signal.shape == (3, 15, 17)
    assert (224 * blue / 1.8556, 224 * red / 1.5748) == pytest.approx((4 * (6 - down), 4 * (6 - across)), abs=0.01)


@pytest.mark.parametrize(
    ("suffix", "codec", "pixel_format"),
    [
        *(
            ("nut", "rawvideo", name)
            for name in (
                "uyvy422",
                "nv12",
                "yuv411p",
                "yuv410p",
                "yuv420p10be",
                "yuv444p16le",
                "rgb48be",
                "gbrp12le",
            )
        ),
        ("avi", "rawvideo", "bgr24"),
        ("avi", "mjpeg -q:v 1", "yuvj422p"),
        ("mov", "qtrle", "argb"),
        ("mov", "v210", "yuv422p10le"),
        ("mov", "prores_ks -profile:v 4444", "yuva444p10le"),
        ("mov", "dnxhd -profile:v dnxhr_444", "gbrp10le"),
        ("mxf", "dnxhd -profile:v dnxhr_hqx", "yuv422p10le"),
        ("mp4", "libx264rgb", "rgb24"),
    ],
)
def test_pixel_formats(tmp_path, suffix, codec, pixel_format):
    path = tmp_path / f"flat.{suffix}"
    raw = np.full((120, 256, 4), (200, 100, 50, 64), np.uint8).tobytes()
    convert = f"-vf scale=out_color_matrix={'bt601' if 'mjpeg' in codec else 'bt709'} -pix_fmt {pixel_format}"
    if "rgb" in pixel_format or "gbr" in pixel_format:
        convert = f"-pix_fmt {pixel_format}"
    ffmpeg(f"-f rawvideo -pix_fmt rgba -s 256x120 -i - {convert} -c:v {codec}", path, stdin=raw)
    (frame,) = read_all(path)
    assert (255 * frame.signal[:, 9, 9]).tolist() == pytest.approx((200, 100, 50), abs=2)
    if pixel_format in ("argb", "yuva444p10le"):
        assert 255 * float(frame.alpha[9, 9]) == pytest.approx(64, abs=0.5)
    else:
        assert frame.alpha is None


@pytest.mark.parametrize("pixel_format", ["gray", "gray16be", "ya8", "pal8", "monob"])
def test_grey_and_indexed_formats(tmp_path, pixel_format):
    path = make_clip(tmp_path / "grey.nut", f"-c:v rawvideo -pix_fmt {pixel_format}", frames=1)
    expected = decode_raw(path, "-f rawvideo -pix_fmt rgb24").reshape(48, 64, 3)
    assert np.abs(255 * read_all(path)[0].signal.permute(1, 2, 0).numpy() - expected).max() < 1.01


@pytest.mark.parametrize(
    "matrix", [(0, 1, -1, 0), (-1, 0, 0, -1), (0, -1, 1, 0), (-1, 0, 0, 1), (1, 0, 0, -1), (0, 1, 1, 0)]
)
def test_the_display_matrix_is_applied(tmp_path, matrix):
    path = make_clip(tmp_path / "turned.mp4", "-vf setsar=4/3", frames=1)
    data = bytearray(path.read_bytes())
    at = data.index(b"tkhd") + 44
    a, b, c, d = matrix
    data[at : at + 20] = (np.array([a, b, 0, c, d]) << 16).astype(">i4").tobytes()
    path.write_bytes(data)
    (frame,) = read_all(path)
    expected = ffmpeg_luma(path, shape=(64, 48) if b else (48, 64))[0]
    assert np.abs(luma_codes(frame) - expected).max() < 0.01
    assert frame.metadata.pixel_aspect == (Fraction(3, 4) if b else Fraction(4, 3))


def test_variable_rate(tmp_path):
    path = make_clip(tmp_path / "vfr.mp4", r"-vf select=not(between(n\,3\,5)) -vsync passthrough")
    assert [float(start) for start, _ in times_of(path)] == pytest.approx(frame_seconds(path))
    assert times_of(path)[2][1] == Fraction(4, 25)


@pytest.mark.parametrize("name", ["tc.mov", "tc.mkv", "tc.mxf"])
def test_drop_frame_timecode_and_exact_rate(tmp_path, name):
    path = make_clip(tmp_path / name, "-timecode 00:00:59;58", frames=20, rate="60000/1001")
    frames = read_all(path)
    assert [frame.metadata.timecode for frame in frames[:3]] == ["00:00:59;58", "00:00:59;59", "00:01:00;04"]
    assert {duration for _, duration in times_of(path)} == {Fraction(1001, 60000)}
    assert ClipSource(path, ignore).other_tracks == []


@pytest.mark.parametrize("name", ["a.mp4", "fast.mp4", "frag.mp4", "a.mov", "a.mkv", "a.ts", "a.avi", "a.mxf"])
def test_a_truncated_clip_is_refused_on_opening(tmp_path, name, capfd):
    options = {
        "fast.mp4": "-movflags faststart",
        "frag.mp4": "-g 4 -movflags frag_keyframe+empty_moov",
        "a.mov": "-c:v prores_ks -movflags faststart",
    }
    path = make_clip(tmp_path / name, options.get(name, ""))
    data = path.read_bytes()
    for share in (0.1, 0.71, 0.93):
        path.write_bytes(data[: int(share * len(data))])
        with pytest.raises(InputError, match=r"^[^\n]*truncated[^\n]*$"):
            ClipSource(path, ignore)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("codec", ["libx264", "mpeg2video"])
def test_a_transport_stream_cut_inside_a_frame_is_refused(tmp_path, codec):
    path = make_clip(tmp_path / "cut.ts", f"-c:v {codec} -g 1", frames=4, size="320x240")
    path.write_bytes(path.read_bytes()[: -3 * 188])
    with pytest.raises(InputError, match="truncated"):
        ClipSource(path, ignore)


@pytest.mark.parametrize("name", ["h264.mp4", "hevc.mp4", "open-gop.mkv", "h264.ts", "mpeg2.mxf", "prores.mov"])
def test_damage_is_never_concealed(tmp_path, name, capfd):
    path = make_clip(tmp_path / name, SEEKABLE[name], frames=24, size="320x240")
    packet = probe(path, "-select_streams v -show_packets")["packets"][13]
    data = bytearray(path.read_bytes())
    at, size = int(packet["pos"]), int(packet["size"])
    data[at + size // 3 : at + size + 64] = bytes(size + 64 - size // 3)
    path.write_bytes(data)
    capfd.readouterr()
    with pytest.raises(InputError, match="corrupt"):
        read_all(path)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("wanted", [range(12, 13), range(13, 14), range(14)])
def test_a_b_frame_is_refused_if_the_later_frame_that_it_draws_on_is_damaged(tmp_path, wanted):
    path = make_clip(tmp_path / "h264.mp4", X264, frames=24, size="320x240")
    frames = probe(path, "-select_streams v -show_frames")["frames"]
    assert [frame["pict_type"] for frame in frames[11:15]] == [*"PBBP"]
    packet = probe(path, "-select_streams v -show_packets")["packets"][12]  # frame 14
    data, count = bytearray(path.read_bytes()), int(packet["size"]) // 2
    data[int(packet["pos"]) + count : int(packet["pos"]) + 2 * count] = bytes(count)
    path.write_bytes(data)
    assert len(list(ClipSource(path, ignore).read(range(12)))) == 12
    with pytest.raises(InputError, match="does not decode"):
        list(ClipSource(path, ignore).read(wanted))


def test_a_matroska_checksum_shows_one_wrong_bit(tmp_path):
    path = make_clip(tmp_path / "raw.mkv", "-c:v rawvideo")
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)
    with pytest.raises(InputError, match="corrupt"):
        ClipSource(path, ignore)


def test_what_is_not_a_clip_is_refused(tmp_path):
    make_clip(tmp_path / "real.ts")
    ffmpeg("-f lavfi -i sine=d=0.1", tmp_path / "sound.mp4")
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "folder.mp4").mkdir()
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile real.ts\n")
    (tmp_path / "huge.y4m").write_bytes(b"YUV4MPEG2 W17000 H16 F25:1 C420\nFRAME\n" + bytes(17000 * 24))
    for name, message in {
        "sound.mp4": "holds no video",
        "empty.mp4": "is empty",
        "folder.mp4": "is not a file",
        "absent.mp4": "does not exist",
        "list.mp4": "is not a clip",
        "huge.y4m": "past the limit",
    }.items():
        with pytest.raises(InputError, match=message):
            ClipSource(tmp_path / name, ignore)
    with pytest.raises(InputError, match="only frames 0-11"):
        list(ClipSource(tmp_path / "real.ts", ignore).read(range(10, 13)))


def test_a_name_is_only_ever_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = "concat:take 1 100%d.mp4"
    shutil.copy(make_clip(tmp_path / "plain.mp4"), name)
    assert len(read_all((tmp_path / name).relative_to(tmp_path))) == 12


def frames_unless_refused(path):
    with suppress(InputError):
        return [frame.signal.numpy().tobytes() for frame in read_all(path)]


@pytest.mark.parametrize("name", ["h264.mp4", "h264.ts", "open-gop.mkv", "hevc.mp4", "prores.mov", "vp9.webm"])
def test_a_decoder_s_threads_give_the_same_frames_and_find_the_same_damage(tmp_path, name, threads):
    path = make_clip(tmp_path / name, SEEKABLE[name], frames=24, size="320x240")
    whole, random, refusals = path.read_bytes(), Random(0), []
    packets = probe(path, "-select_streams v -show_packets")["packets"]
    for packet in [None, *packets[3::3], *packets[-4:]]:
        data = bytearray(whole)
        if packet:
            count = min(100, int(packet["size"]) // 2)
            at = int(packet["pos"]) + random.choice([12, count])
            data[at : at + count] = random.choice([bytes, random.randbytes])(count)
        path.write_bytes(data)
        threads(1)
        alone = frames_unless_refused(path)
        threads(5)
        assert frames_unless_refused(path) == alone
        refusals.append(alone is None)
    assert any(refusals) and not refusals[0]
