import io
import struct
from fractions import Fraction

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from nitlift.media.clips.decoding.integrity import is_whole
from nitlift.media.clips.patches.boxes import add_boxes, declared_height, read_box
from nitlift.media.clips.patches.messages import Message, add_to_hvcc, add_to_sample
from nitlift.media.clips.patches.mxf_descriptor import display_rectangle
from nitlift.media.clips.timecode import parse_timecode
from nitlift.media.clips.tracks.geotags import is_flight_log, is_geotag, is_geotagged_photo

MXF_HEADER = bytes.fromhex("060e2b34020501010d01020101020400")
zero_heavy = st.sampled_from([0, 0, 0, 1, 2, 3, 4, 255])
metadatas = st.tuples(*(st.lists(zero_heavy, min_size=size, max_size=size).map(bytes) for size in (24, 4)))
payloads = st.lists(st.binary(min_size=1, max_size=40), min_size=1, max_size=4)


def box(kind, *contents):
    return struct.pack(">I4s", 8 + sum(map(len, contents)), kind) + b"".join(contents)


def element(identifier, *contents):
    return bytes.fromhex(identifier) + (0x4000 + sum(map(len, contents))).to_bytes(2) + b"".join(contents)


def unescaped(unit):
    """ITU-T H.265 7.3.1.1."""
    return unit.replace(b"\0\0\3", b"\0\0")


@pytest.mark.parametrize("kind", ["mov", "matroska", "avi", "mxf", "mpegts"])
@given(
    st.sampled_from([b"", b"RIFF", b"\0\0\0\1mdat", b"\x18\x53\x80\x67\xff", MXF_HEADER]),
    st.binary(max_size=700),
)
def test_any_bytes_get_a_verdict(kind, head, rest):
    assert is_whole(io.BytesIO(head + rest), kind) in (True, False)


@given(payloads, st.data())
def test_a_container_is_whole_until_it_is_cut(frames, data):
    essence = b"".join(frames)
    blocks = (element("1f43b675", element("a3", b"\x81", frame)) for frame in frames)
    files = {
        "mov": box(b"ftyp") + box(b"mdat", essence),
        "matroska": element("1a45dfa3") + element("18538067", *blocks),
        "avi": b"RIFF" + len(essence).to_bytes(4, "little") + essence,
        "mxf": MXF_HEADER + b"\x20" + bytes(24) + (48 + len(essence)).to_bytes(8) + essence,
        "mpegts": (b"\x47" + bytes(187)) * (3 + len(frames)),
    }
    lost = data.draw(st.integers(1, len(essence)))
    for kind, whole in files.items():
        assert is_whole(io.BytesIO(whole), kind)
        assert not is_whole(io.BytesIO(whole[:-lost]), kind)


@given(metadatas, payloads)
@example((bytes(24), bytes(4)), [b"\0"])
def test_sei_goes_before_the_slices_and_holds_no_start_code(metadata, bodies):
    headers, slices = ([bytes([kind << 1, 1]) + body for body in bodies] for kind in (33, 19))
    messages = list(map(Message, (137, 144), metadata))
    sample = io.BytesIO(add_to_sample(b"".join(len(u).to_bytes(4) + u for u in headers + slices), "hevc", messages))
    units = [sample.read(int.from_bytes(length)) for length in iter(lambda: sample.read(4), b"")]
    display, levels = units[len(headers) : len(headers) + 2]
    assert units == [*headers, display, levels, *slices]
    assert unescaped(display) == b"\x4e\x01\x89\x18" + metadata[0] + b"\x80"
    assert unescaped(levels) == b"\x4e\x01\x90\x04" + metadata[1] + b"\x80"
    assert not any(bytes([0, 0, last]) in display + levels for last in range(3))

    arrays = b"\xa0\0\1" + len(bodies[0]).to_bytes(2) + bodies[0]
    sei = b"\x27\0\2" + b"".join(len(unit).to_bytes(2) + unit for unit in (display, levels))
    assert add_to_hvcc(bytes(22) + b"\1" + arrays, messages) == bytes(22) + b"\2" + arrays + sei


@given(metadatas, st.binary(max_size=60), st.booleans())
def test_boxes_go_into_the_sample_entry(metadata, filler, is_large):
    def movie(*boxes):
        nested = box(b"stsd", bytes(8), box(b"apch", bytes(78), *boxes, box(b"colr", filler)))
        for kind in (b"stbl", b"minf", b"mdia", b"trak", b"moov"):
            nested = box(kind, box(b"free", filler), nested, box(b"udta", filler))
        large = struct.pack(">I4sQ", 1, b"mdat", 16 + len(filler)) + filler
        return (large if is_large else box(b"mdat", filler)) + nested

    file = io.BytesIO(movie())
    add_boxes(file, {b"mdcv": metadata[0], b"clli": metadata[1]})
    assert file.getvalue() == movie(box(b"mdcv", metadata[0]), box(b"clli", metadata[1]))
    assert read_box(file, 0, b"clli", 4) == metadata[1] and read_box(file, 1, b"clli", 4) is None


@given(st.binary(max_size=80))
def test_a_damaged_movie_has_no_box(rest):
    assert read_box(io.BytesIO(box(b"moov", box(b"trak", rest))), 0, b"clap", 32) is None


@given(st.integers(0, 24 * 60 - 1), st.sampled_from([(24, 0), (25, 0), (30, 0), (30, 2), (60, 4)]))
@example(24 * 60 - 1, (30, 2))
@example(9, (60, 4))
def test_timecode_counts_as_st_12_says(start_minute, system):
    base, dropped = system
    labels = [
        f"{minute // 60 % 24:02}:{minute % 60:02}:{second:02}{';' if dropped else ':'}{frame:02}"
        for minute in (start_minute, start_minute + 1)
        for second in range(60)
        for frame in range(dropped if second == 0 and minute % 10 else 0, base)
    ]
    timecode = parse_timecode(labels[0], Fraction(base * 1000, 1001))
    assert [timecode.after(count) for count in range(len(labels))] == labels


@given(
    st.text("0123456789:;. ", max_size=12)
    | st.builds("{:02}:{:02}:{:02}:{:02}".format, st.integers(0, 23), *[st.integers(0, 61)] * 3)
)
def test_a_label_is_kept_or_refused(label):
    timecode = parse_timecode(label, Fraction(25))
    assert timecode is None or timecode.after(0) == label


MXF_DESCRIPTOR = bytes.fromhex("060e2b34025301010d01010101015100")


@given(st.sampled_from([b"", MXF_DESCRIPTOR, box(b"moov", box(b"trak"))]), st.binary(max_size=60))
def test_any_bytes_give_no_framing_and_no_position(tmp_path, head, rest):
    (tmp_path / "a").write_bytes(head + rest)
    assert display_rectangle(tmp_path / "a", 720, 608) is None
    assert declared_height(io.BytesIO(head + rest), 0) is None and not is_geotagged_photo(b"\xff\xd8" + rest)


@given(st.integers(0, 50), st.integers(0, 50), st.integers(0, 8), st.booleans())
def test_a_display_rectangle_counts_from_the_sampled_one_and_in_fields(
    tmp_path, sampled, down, length_bytes, in_fields
):
    numbers = {0x3203: 720, 0x3202: 304, 0x3207: sampled, 0x3208: 200, 0x320B: down}
    items = b"".join(struct.pack(">2HI", tag, 4, value) for tag, value in numbers.items())
    items += struct.pack(">2HB", 0x320C, 1, in_fields)
    length = bytes([0x80 + length_bytes] if length_bytes else []) + len(items).to_bytes(length_bytes or 1)
    (tmp_path / "a").write_bytes(MXF_DESCRIPTOR + length + items + struct.pack(">2HI", 0x3209, 4, 1))
    rows = 1 + in_fields
    assert display_rectangle(tmp_path / "a", 720, rows * 304) == (0, rows * (sampled + down), 720, rows * 200)


@given(st.floats(-90, 90), st.floats(-180, 180), st.sampled_from(["comment", "x"]))
def test_a_position_is_known_however_it_is_written(north, east, key):
    forms = (
        f"{north:+08.4f}{east:+09.4f}+035.000/",
        f"{round(north):+03}{round(east):+04}/",
        f"Shot at {north:.5f}, {east:.5f}",
        f"{abs(north):.4f} S {abs(east):.4f} W",
        f"{abs(north):.0f}°51'30.2\"N {abs(east):.0f}°17'40\"E",
        f"GPS ({east:.2f}, {north:.2f}, 19)",
    )
    assert all(is_geotag(key, form) and is_flight_log([form.encode()]) for form in forms)
    assert not is_flight_log([forms[0].encode(), b"Go there", b"Now"])


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("creation_time", "2024-05-01T10:20:30.000000+0200"),
        ("date", "2024-05-01"),
        ("location", "Studio 4, London"),
        ("comment", "Version 1.2, 23.976 fps, 180° shutter, -23 LUFS"),
        ("translation", "Georgian"),
    ],
)
def test_what_is_no_position_is_kept(key, value):
    assert not is_geotag(key, value)
