"""What a clip has beside its picture is carried over, or named."""

import io
import re
import struct
from pathlib import Path

import av
import numpy as np
import OpenImageIO as oiio
import pytest
from PIL import Image

import nitlift
from nitlift.media.clips import ClipSource
from nitlift.media.clips.patches.boxes import add_boxes
from tests.media.test_clips_tools import (
    ffmpeg,
    frame_seconds,
    ignore,
    make_clip,
    mediainfo,
    probe,
    probe_video,
    read_all,
)
from tests.render.clip_jobs import convert, in_a_folder, luma_of, on_farm  # noqa: F401
from tests.support import needs_ffmpeg, needs_mediainfo, scenery, write_pixels

pytestmark = needs_ffmpeg

CUES = "1\n00:00:00,040 --> 00:00:00,200\nÇa va\n\n2\n00:00:00,280 --> 00:00:00,440\n<i>Bien</i>\n\n"
CHAPTERS = "".join(f"[CHAPTER]\nTIMEBASE=1/100\nSTART={24 * n}\nEND={24 * n + 24}\ntitle=Act {n}\n" for n in (0, 1))


def programme(name="in.mkv", cues=CUES):
    Path("s.srt").write_text(cues)
    Path("m.txt").write_text(f";FFMETADATA1\ntitle=Pilot\ncomment=Locked\nclient=Acme\n{CHAPTERS}")
    Path("font.ttf").write_bytes(b"glyphs")
    own = "-c:s srt -attach font.ttf -metadata:s:t mimetype=font/ttf" if name.endswith("mkv") else "-c:s mov_text"
    options = f"-map 0 -map 1 -map_metadata 2 -map_chapters 2 -metadata:s:s language=fra {own}"
    return make_clip(Path(name), options, inputs="-i s.srt -i m.txt")


def cues_of(path):
    return ffmpeg("-i", path, "-map", "0:s:0", "-f", "srt", "-").decode().replace("\r", "")


def chapters_of(path):
    found = probe(path, "-show_chapters")["chapters"]
    return [(float(each["start_time"]), float(each["end_time"]), each["tags"]["title"]) for each in found]


@pytest.mark.parametrize(
    ("source", "name", "dropped"),
    [
        ("in.mkv", "o.mkv", []),
        ("in.mkv", "o.mp4", ["attachment", "the tag client"]),
        ("in.mp4", "o.mkv", []),
        ("in.mp4", "o.mov", []),
    ],
)
def test_subtitles_chapters_and_tags(source, name, dropped):
    notes = convert(programme(source), name).notes
    assert len(notes) == bool(dropped) and all(word in notes[0] for word in dropped)
    assert re.sub("</?font.*?>", "", cues_of(name)) == CUES
    assert chapters_of(name) == [(0, 0.24, "Act 0"), (0.24, 0.48, "Act 1")]
    facts = probe(name, "-show_format -show_streams")
    tags = {key.lower(): value for key, value in facts["format"]["tags"].items()}
    assert tags["title"] == "Pilot" and tags["comment"].startswith("Locked nitlift")
    assert facts["streams"][1]["tags"]["language"] == "fra"
    assert (b"glyphs" in Path(name).read_bytes()) == (source[2:] == name[1:])
    assert convert(source, name, resume=True).skipped_frames == 12


def test_a_part_has_its_own_cues_and_chapters_and_sdr_has_no_stamp():
    convert(programme(cues=CUES + "3\n00:00:00,320 --> 00:00:00,360\nOui\n"), "o.mp4", frames="4-9")
    assert re.findall(r",(\d+) --> .*,(\d+)\n", cues_of("o.mp4")) == [
        ("000", "040"),
        ("120", "160"),
        ("160", "200"),
        ("200", "240"),
    ]
    assert re.search(r"Bien\S*\n\S*Oui", cues_of("o.mp4"))
    assert chapters_of("o.mp4") == [(0, 0.08, "Act 0"), (0.08, 0.24, "Act 1")]
    nitlift.degrade_files("o.mp4", "sdr.mp4", method="clip")
    assert probe("sdr.mp4", "-show_format")["format"]["tags"]["comment"] == "Locked"


@pytest.mark.parametrize("name", ["o.ts", "o.mxf", "o.####.png"])
def test_what_cannot_be_held_is_named(name):
    notes = " ".join(convert(programme(), name, frames="0-1").notes)
    assert all(word in notes for word in ("subtitle track 1", "attachment", "chapters"))


@needs_mediainfo
@pytest.mark.parametrize("language", ["deu", "ger", "yue"])
def test_a_subtitle_in_mov_is_tx3g_with_its_language_and_forced_flag(language):
    Path("s.srt").write_text(CUES)
    labels = f"-metadata:s:s language={language} -metadata:s:a language={language} -disposition:s:1 forced"
    inputs = "-i s.srt -f lavfi -i sine=d=0.48"
    source = make_clip(Path("in.mkv"), f"-map 0 -map 1 -map 1 -map 2 -c:a pcm_s16le {labels}", inputs=inputs)
    assert not convert(source, "o.mov").notes
    streams = probe("o.mov")["streams"][1:]
    assert [stream["tags"]["language"] for stream in streams] == [language] * 3
    assert [stream["codec_tag_string"] for stream in streams[1:]] == ["tx3g"] * 2
    assert [track.get("Forced", "No") for track in mediainfo("o.mov", "Text")] == ["No", "Yes"]
    assert not nitlift.degrade_files("o.mov", "back.mkv", method="clip").notes
    assert [stream["disposition"]["forced"] for stream in probe("back.mkv")["streams"][2:]] == [0, 1]


@pytest.mark.parametrize("name", ["o.mp4", "o.mov", "o.mkv"])
def test_a_position_is_left_out_of_the_tags_of_every_kind_of_track(name):
    Path("s.srt").write_text(CUES)
    Path("font.ttf").write_bytes(b"glyphs")
    Image.new("RGB", (8, 8)).save("cover.jpg")
    font = "-attach font.ttf -metadata:s:t:0 mimetype=font/ttf"
    cover = "-attach cover.jpg -metadata:s:t:1 mimetype=image/jpeg"
    options = f"-map 0 -map 1 -map 2 -c:a aac {font} {cover} -metadata:s title=+12.3456+065.4321/"
    source = make_clip(Path("in.mkv"), options, inputs="-i s.srt -f lavfi -i sine=d=0.48")
    assert source.read_bytes().count(b"12.3456") == 5
    assert "GPS position" in str(convert(source, name).notes)
    written = Path(name).read_bytes()
    assert b"12.3456" not in written
    assert (b"glyphs" in written) == (name == "o.mkv")


@pytest.mark.parametrize("name", ["o.mp4", "o.mov", "o.mkv", "o.mxf", "-"])
def test_a_position_is_left_out_wherever_it_is(name, capfdbinary):
    cover, exif = Image.new("RGB", (8, 8)), Image.Exif()
    exif.get_ifd(0x8825)[18] = "12.3456"
    cover.save("cover.jpg", exif=exif)
    Path("s.srt").write_text("1\n00:00:00,000 --> 00:00:00,040\n[latitude: 12.3456] [longitude: 65.4321]\n")
    position = "+12.3456+065.4321/"
    tags = f"title=Pilot\nlocation={position}\ncom.apple.quicktime.location.ISO6709={position}\nGPSLatitude=12.3456"
    chapter = f"[CHAPTER]\nTIMEBASE=1/100\nSTART=0\nEND=8\ntitle={position}"
    Path("m.txt").write_text(f";FFMETADATA1\n{tags}\ncomment=At 12.3456, 65.4321\n{chapter}\n")
    options = f"-map 0 -map 1 -map_metadata 2 -metadata:s:v title={position} -attach cover.jpg"
    source = make_clip(Path("in.mkv"), f"{options} -metadata:s:t mimetype=image/jpeg", 2, inputs="-i s.srt -i m.txt")
    assert source.read_bytes().count(b"12.3456") == 8
    assert "GPS position" in str(convert(source, name).notes)
    if name == "-":
        Path(name := "o.mkv").write_bytes(capfdbinary.readouterr().out)
    found = str(probe(name, "-show_format -show_streams -show_chapters"))
    assert "Pilot" in found and "12.345" not in found
    assert b"12.3456" not in Path(name).read_bytes().replace(b"\0", b"")


def imx(name, rate, rows):
    """D-10 of two frames at 16:9, with white in its blanking rows and grey under them."""
    coded, bits = (608, 1200000) if rows == 576 else (512, 1001000)
    picture = f"-vf drawbox=c=gray:t=fill,pad=720:{coded}:0:{coded - rows}:white,setfield=tff -aspect 16:9"
    coding = "-c:v mpeg2video -g 0 -pix_fmt yuv422p -flags +ildct+low_delay -dc 10 -intra_vlc 1 -non_linear_quant 1"
    rates = f"-qmax 12 -ps 1 -b:v 30M -minrate 30M -maxrate 30M -bufsize {bits} -rc_init_occupancy {bits}"
    wrapper = {"mxf": "-f mxf_d10", "mov": f"-tag:v mx3{'p' if rows == 576 else 'n'}", "mkv": ""}[name[-3:]]
    return make_clip(Path(name), f"{picture} {coding} {rates} {wrapper}", 2, f"720x{rows}", rate)


@pytest.mark.parametrize("name", ["in.mxf", "in.mov", "in.mkv"])
@pytest.mark.parametrize(("rate", "rows", "aspect"), [("25", 576, "64:45"), ("30000/1001", 486, "6:5")])
def test_imx_loses_its_blanking_rows_and_keeps_its_shape(name, rate, rows, aspect):
    assert not convert(imx(name, rate, rows), "o.mkv", codec="ffv1", fields="keep").notes
    video, luma = probe_video("o.mkv"), luma_of("o.mkv")
    assert (video["height"], video["sample_aspect_ratio"], video["field_order"][0]) == (rows, aspect, "t")
    assert np.ptp(luma[:, 8:]) <= 4 and np.ptp(luma) <= 30  # the coded edge rings


@pytest.mark.parametrize(("declared", "down"), [(576, 0), (608, 16)])
def test_the_clean_aperture_of_imx_is_centred_on_the_declared_rows(declared, down):
    data = imx("in.mov", "25", 576).read_bytes()
    movie = io.BytesIO(data.replace(b"clap", b"free"))
    add_boxes(movie, {b"clap": struct.pack(">4IiIiI", 704, 1, 560, 1, 0, 1, down, 1)})
    struct.pack_into(">H", movie.getbuffer(), data.rindex(b"mx3p") + 30, declared)
    Path("in.mov").write_bytes(movie.getvalue())
    assert ClipSource(Path("in.mov"), ignore).crop == (8, 8, 704, 560)


def test_the_display_rectangle_of_an_mxf_is_a_crop():
    data = bytearray(make_clip(Path("in.mxf"), "-aspect 2:1", 2, "96x48").read_bytes())
    for tag, value in {"3209": 80, "3208": 40, "320a": 6, "320b": 5}.items():  # width, height and offsets
        struct.pack_into(">I", data, data.index(bytes.fromhex(tag + "0004")) + 4, value)
    Path("in.mxf").write_bytes(data)
    convert("in.mxf", "o.mov")
    assert ClipSource(Path("o.mov"), ignore).crop == (6, 5, 80, 40)
    assert probe_video("o.mov")["sample_aspect_ratio"] == "1:1"


def test_a_cue_that_cannot_be_read_does_not_lose_the_clip():
    source = programme()
    with av.open(str(source)) as clip, av.open("latin.mkv", "w", container_options={"write_crc32": "0"}) as copy:
        tracks = [copy.add_stream_from_template(track, opaque=True) for track in list(clip.streams)[:2]]
        for packet in filter(lambda packet: packet.size, clip.demux(list(clip.streams)[:2])):
            packet.stream = tracks[packet.stream.index]
            copy.mux(packet)
    Path("latin.mkv").write_bytes(Path("latin.mkv").read_bytes().replace("Ça".encode(), b"\xc7a "))
    assert "not UTF-8" in convert("latin.mkv", "o.mov").notes[0] and "Bien" in cues_of("o.mov")


@pytest.mark.parametrize(("codec", "name"), [("copy", "o.mkv"), ("dvdsub", "o.mp4"), ("dvbsub", "o.ts")])
def test_picture_subtitles_are_copied(codec, name):
    """A Blu-ray subtitle of two by two pixels, from 80 to 320 ms."""
    screen, rows = struct.pack(">2HB", 64, 48, 0x10), b"\1\1\0\0" * 2
    segments = [
        (80, 0x16, screen + bytes([0, 0, 0x80, 0, 0, 1]) + bytes(8)),
        (80, 0x14, bytes([0, 0, 1, 235, 128, 128, 255])),
        (80, 0x15, bytes([0, 0, 0, 0xC0, 0, 0, 4 + len(rows), 0, 2, 0, 2]) + rows),
        (80, 0x80, b""),
        (320, 0x16, screen + bytes([0, 1, 0, 0, 0, 0])),
        (320, 0x80, b""),
    ]
    packed = (struct.pack(">2s2IBH", b"PG", 90 * ms, 0, kind, len(body)) + body for ms, kind, body in segments)
    Path("s.sup").write_bytes(b"".join(packed))
    source = make_clip(Path("in.mkv"), f"-map 0 -map 1 -c:s {codec}", inputs="-copyts -i s.sup")
    assert not convert(source, name).notes

    def shown(path):
        cues = [each for each in probe(path, "-select_streams s -show_frames")["frames"] if each["num_rects"]]
        return [float(cue["pts_time"]) - frame_seconds(path)[0] for cue in cues]

    assert shown(name) == pytest.approx(shown(source), abs=0.002) and shown(source)


def test_cover_art_goes_from_container_to_container():
    cover = make_clip(Path("cover.png"), frames=1).read_bytes()
    options = "-map 0 -map 1 -c:v:1 copy -disposition:v:1 attached_pic"
    assert not convert(make_clip(Path("in.mp4"), options, 2, inputs="-i cover.png"), "a.mkv").notes
    assert not nitlift.degrade_files("a.mkv", "b.mp4", method="clip").notes
    assert probe("b.mp4")["streams"][1]["disposition"]["attached_pic"] and cover in Path("b.mp4").read_bytes()


def captioned():
    """MPEG-2 with ATSC A/53 user data before each picture's slices: one CTA-608 pair, and one of 708."""
    data = make_clip(Path("plain.m2v"), "-q:v 2", rate="30000/1001").read_bytes()
    triplets = [bytes([0xFC, 0xC1, 0x41 + n, 0xFE, 1, n]) for n in range(12)]
    head, *pictures = data.split(b"\0\0\1\1")
    user_data = (b"\0\0\1\xb2GA94\3\x42\xff" + each + b"\xff\0\0\1\1" for each in triplets)
    Path("in.m2v").write_bytes(head + b"".join(map(bytes.__add__, user_data, pictures)))
    return "in.m2v", triplets


def captions_of(path):
    with av.open(str(path)) as clip:
        return [bytes(frame.side_data["A53_CC"]) for frame in clip.decode(video=0)]


@pytest.mark.parametrize(("name", "codec"), [("o.mp4", "hevc"), ("o.ts", "hevc"), ("o.mkv", "av1")])
def test_closed_captions_stay_with_their_frames(name, codec):
    source, triplets = captioned()
    on_farm(source, name, 6, codec=codec)
    assert captions_of(name) == triplets


def test_closed_captions_go_through_a_quicktime_track():
    source, triplets = captioned()
    assert "other than CC1" in convert(source, "o.mov").notes[-1]
    assert probe("o.mov")["streams"][1]["codec_tag_string"] == "c608"
    assert not nitlift.degrade_files("o.mov", "sdr.mp4", method="clip").notes
    assert captions_of("sdr.mp4") == [each[:3] for each in triplets]
    assert "captions are dropped" in convert(source, "o.mxf").notes[-1]


def test_a_crop_goes_from_container_to_container():
    data = bytearray(make_clip(Path("in.mov"), "-c:v v210", 2, "96x48").read_bytes())
    aperture = struct.pack(">4IiIiI", 80, 1, 40, 1, -4, 2, 2, 2)  # 6 from the left, and 5 from the top
    data[data.rindex(b"clap") + 4 : data.rindex(b"clap") + 36] = aperture
    Path("in.mov").write_bytes(data)
    convert("in.mov", "a.mkv"), nitlift.degrade_files("a.mkv", "b.mp4", method="clip"), convert("b.mp4", "c.mov")
    assert b"\x54\xaa\x81\x03\x54\xbb\x81\x05\x54\xcc\x81\x06\x54\xdd\x81\x0a" in Path("a.mkv").read_bytes()
    assert ClipSource(Path("c.mov"), ignore).crop == (6, 5, 80, 40)
    assert "the crop to 80x40" in convert("in.mov", "d.ts").notes[0]


def test_a_stereo_layout_is_carried_or_named():
    source = make_clip(Path("in.mkv"), "-c:v ffv1 -metadata:s:v stereo_mode=top_bottom", 2)
    for name in ("o.mkv", "o.mp4"):
        assert not convert(source, name).notes
        assert "top and bottom" in str(probe_video(name)["side_data_list"])
    assert "stereo layout" in convert(source, "o.mov").notes[0]


@pytest.mark.parametrize(("name", "audio"), [("o.mov", "copy"), ("o.mp4", "copy"), ("o.mov", "pcm")])
def test_a_channel_layout_is_kept(name, audio):
    source = make_clip(Path("in.mov"), "-c:a pcm_s16le", 4, inputs="-f lavfi -i sine=d=0.16,pan=quad|FL=c0|BR=c0")
    convert(source, name, frames="1-2", audio=audio)
    assert probe(name)["streams"][1]["channel_layout"] == "quad"


def test_a_clip_that_changes_size_is_scaled_to_its_first():
    parts = (make_clip(Path(f"{size}.h264"), "-vf drawbox=c=gray:t=fill", 3, size) for size in ("64x48", "128x64"))
    Path("in.h264").write_bytes(b"".join(part.read_bytes() for part in parts))
    assert "scaled to its first, 64x48" in convert("in.h264", "o.mov").notes[0]
    luma = luma_of("o.mov")
    assert luma.shape == (6, 48, 64) and np.abs(luma - luma[0]).max() <= 1


def test_the_alpha_of_vp9_is_read():
    source = make_clip(Path("in.webm"), "-vf format=yuva420p,geq=p(X\\,Y):a=4*X -c:v libvpx-vp9 -lossless 1", 2)
    wanted = np.frombuffer(
        ffmpeg("-c:v libvpx-vp9 -i", source, *["-vf", "alphaextract", "-f", "rawvideo", "-"]), np.uint8
    )
    assert np.array_equal(np.stack([255 * frame.alpha for frame in read_all(source)]).round().ravel(), wanted)


@pytest.mark.parametrize("name", ["o.png", "o.tif", "o.exr"])
def test_a_photo_keeps_its_credits_but_not_its_position(name, capfd):
    kept = {"Artist": "Åse 写", "Copyright": "© Åse", "Model": "X100", "Exif:DateTimeOriginal": "2020:01:02 03:04:05"}
    photo = oiio.ImageBuf(np.full((8, 8, 3), 0.5, np.float32))
    for tag, value in (kept | {"ImageDescription": "Harbour", "Orientation": 6, "Exif:ColorSpace": 1}).items():
        photo.specmod().attribute(tag, value)
    photo.specmod().attribute("GPS:Latitude", "float[3]", (1.0, 2.0, 3.0))
    photo.write("in.jpg")
    assert "GPS" in convert("in.jpg", name).notes[0] and capfd.readouterr().err == ""
    tags = {each.name: each.value for each in oiio.ImageBuf(name).spec().extra_attribs}
    assert kept.items() <= tags.items() and b"Harbour" in Path(name).read_bytes()
    assert "GPS:Latitude" not in tags and tags.get("Exif:ColorSpace") != 1 and tags.get("Orientation", 1) == 1
    assert convert("in.jpg", name, resume=True).skipped_frames == 1
    with pytest.raises(nitlift.InputError, match="already HDR"):
        convert(name, "again.png")


def test_an_exr_keeps_its_attributes_but_not_its_position():
    write_pixels(Path("in.exr"), scenery(8, 8), "half", latitude=12.5, longitude=65.5, reelName="A001")
    assert "GPS" in convert("in.exr", "o.exr").notes[0]
    names = {each.name for each in oiio.ImageBuf("o.exr").spec().extra_attribs}
    assert names & {"latitude", "longitude", "reelName"} == {"reelName"}


@pytest.mark.parametrize("tag", ["Artist", "Copyright", "Model", "ImageDescription", "FNumber"])
def test_one_credit_alone_reaches_a_tiff(tag):
    value = 2.5 if tag == "FNumber" else "Harbour"
    photo = oiio.ImageBuf(np.full((8, 8, 3), 0.5, np.float32))
    photo.specmod().attribute(tag, value)
    photo.write("in.jpg")
    convert("in.jpg", "o.tif")
    assert oiio.ImageBuf("o.tif").spec().getattribute(tag) == value or b"Harbour" in Path("o.tif").read_bytes()
