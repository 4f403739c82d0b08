import struct
from dataclasses import replace
from fractions import Fraction

import numpy as np
import OpenImageIO as oiio
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from nitlift.colour.sdr import SDR_SPACES
from nitlift.errors import InputError
from nitlift.media.frame import Window
from nitlift.media.stills import StillSource
from tests.media.test_stills_support import (
    chromaticities,
    exr_attribute,
    exr_file,
    no_note,
    noise,
    planes,
    read,
    write,
)
from tests.support import FOOTAGE, needs_shared


def stored(path, part=0):
    """A part's spec, and each of its channels in its own type."""
    picture = oiio.ImageInput.open(str(path))
    spec = picture.spec(part)
    pixels = (picture.read_image(part, 0, i, i + 1, spec.channelformat(i)) for i in range(spec.nchannels))
    return spec, {name: plane[..., 0] for name, plane in zip(spec.channelnames, pixels, strict=True)}


def doubled(frame):
    return replace(frame, pixels=2 * frame.signal, other_views=tuple(2 * view for view in frame.other_views))


@pytest.mark.parametrize(
    ("attributes", "name"),
    [
        ([], "linear"),
        ([chromaticities("ITU-R BT.709")], "linear"),
        ([chromaticities("ACEScg")], "acescg"),
        ([chromaticities("ACES2065-1")], "aces2065-1"),
        ([chromaticities("ITU-R BT.2020")], None),
        ([("colorInteropID", "string", b"lin_ap1_scene")], "acescg"),
        ([("colorInteropID", "string", b"srgb_rec709_display")], "srgb"),
        ([("colorInteropID", "string", b"pq_p3d65_display")], None),
    ],
)
def test_tags_give_the_space(tmp_path, attributes, name):
    assert read(exr_file(tmp_path / "a.exr", planes("RGB"), attributes)).readings.sdr is SDR_SPACES.get(name)


def test_an_unknown_space_is_refused(tmp_path):
    path = exr_file(tmp_path / "a.exr", planes("RGB"), [("colorInteropID", "string", b"ocio:acescct_ap1_scene")])
    with pytest.raises(InputError, match=r"acescct.*--input-space"):
        read(path)


def test_non_finite_values_stay_in_the_signal(tmp_path):
    frame = read(exr_file(tmp_path / "a.exr", planes("R", np.nan) | planes("G", np.inf) | planes("B", -1)))
    np.testing.assert_array_equal(frame.signal[:, 0, 0], [np.nan, np.inf, -1])


def test_colour_is_straight_and_emission_survives(tmp_path):
    alpha = np.float16([[0, 0.25, 1, 0.5]] * 3)
    frame = read(exr_file(tmp_path / "a.exr", planes("RGB", 0.125) | {"A": alpha}))
    assert frame.signal[1, 0].tolist() == [0.125, 0.5, 0.125, 0.25] and frame.metadata.extra_names == ()
    _, channels = stored(write(tmp_path / "b.exr", doubled(frame)))
    assert (channels["G"] == 0.25).all() and channels["A"].tobytes() == alpha.tobytes()


def test_other_channels_pass_bit_for_bit(tmp_path):
    ids = noise(3, 4, dtype="uint32")
    ids[0] = [0, 0xFFFFFFFF, 0x7F800001, 1]  # as floats: zero, two kinds of NaN, and a denormal
    others = {"id": ids, "Z": ids[::-1].view("f4"), "mask.x": np.float16([[6e-8, -0.0, np.inf, 0.1]] * 3)}
    frame = read(exr_file(tmp_path / "a.exr", planes("RGB", dtype="f4") | others))
    assert set(frame.metadata.extra_names) == set(others)
    _, channels = stored(write(tmp_path / "b.exr", doubled(frame)))
    for name, plane in others.items():
        assert channels[name].dtype == plane.dtype and channels[name].tobytes() == plane.tobytes()
    assert channels["R"].dtype == np.float16 and (channels["R"] == 1).all()


@given(st.text("abcXYZ/:. é", min_size=1, max_size=60), st.sampled_from(["string", "studioBlob"]), st.binary())
def test_any_attribute_passes_bit_for_bit(tmp_path, name, kind, value):
    path = exr_file(tmp_path / "a.exr", planes("RGB"), [(name, kind, value)])
    output = write(tmp_path / "b.exr", read(path))
    assert exr_attribute(name, kind, value) in output.read_bytes()
    assert (read(output).signal == 0.5).all()


def test_true_attributes_stay_and_false_ones_go(tmp_path):
    true = [
        ("timeCode", "timecode", struct.pack("<II", 0x01020304, 0xCAFE)),
        ("framesPerSecond", "rational", struct.pack("<iI", 24000, 1001)),
        ("capDate", "string", b"1999:12:31 23:59:59"),
        ("camera/colorspace", "string", b"LogC"),
    ]
    false = [
        chromaticities("ACEScg"),
        ("colorInteropID", "string", b"lin_ap1_scene"),
        ("arnold/color_space", "string", b"ACEScg"),
        ("whiteLuminance", "float", struct.pack("<f", 48)),
    ]
    path = exr_file(tmp_path / "a.exr", planes("RGB"), true + false)
    frame = read(path)
    assert frame.metadata.timecode == "01:02:03:04"
    assert StillSource.single(path, no_note).rate == Fraction(24000, 1001)
    data = write(tmp_path / "b.exr", frame).read_bytes()
    assert all(exr_attribute(*each) in data for each in (*true, chromaticities("ITU-R BT.2020")))
    assert not any(exr_attribute(*each) in data for each in false)


def test_windows_pass_with_their_origins(tmp_path):
    frame = read(exr_file(tmp_path / "a.exr", planes("RGB"), origin=(-3, 7), display=(-5, 5, 14, 14)))
    assert frame.window == Window(2, 2, 20, 10)
    spec, _ = stored(write(tmp_path / "b.exr", frame))
    assert (spec.x, spec.y, spec.full_x, spec.full_y, spec.full_width, spec.full_height) == (
        -3,
        7,
        -5,
        5,
        20,
        10,
    )


def test_views_in_one_part(tmp_path):
    eyes = ("multiView", "stringvector", b"\x05\0\0\0right\x04\0\0\0left")
    channels = planes("RGB", 1) | planes(["left.R", "left.G", "left.B"], 0.125) | planes(["left.A"], 0.5)
    frame = read(exr_file(tmp_path / "a.exr", channels | planes(["glow.R", "glow.G", "glow.B"], 3), [eyes]))
    assert (frame.signal == 1).all() and [view.unique().tolist() for view in frame.other_views] == [[0.25]]
    _, channels = stored(write(tmp_path / "b.exr", doubled(frame)))
    assert [channels[name][0, 0] for name in ("R", "left.R", "left.A", "glow.R")] == [2, 0.25, 0.5, 3]


def test_a_grey_picture_becomes_rgb(tmp_path):
    _, channels = stored(write(tmp_path / "b.exr", read(exr_file(tmp_path / "a.exr", planes("Y")))))
    assert set(channels) == set("RGB") and (channels["B"] == 0.5).all()


def test_without_plain_rgb_the_combined_layer_is_the_picture(tmp_path):
    channels = planes([f"View.AO.{c}" for c in "RGB"], 1) | planes([f"View.Combined.{c}" for c in "RGB"], 0.25)
    notes = []
    assert (read(exr_file(tmp_path / "a.exr", channels), notes.append).signal == 0.25).all()
    assert "View.Combined" in notes[0]


def test_data_alone_is_refused(tmp_path):
    with pytest.raises(InputError, match="no R, G and B"):
        read(exr_file(tmp_path / "a.exr", planes("XYZ")))


@needs_shared
def test_a_real_stereo_file_keeps_every_part(tmp_path):
    source = FOOTAGE / "sdr" / "exr_multipart_beachball.exr"
    frame = read(source)
    assert len(frame.other_views) == 1 and not torch.equal(frame.signal, frame.other_views[0])
    output = write(tmp_path / "b.exr", doubled(frame))
    for part in range(10):
        (spec, before), (new_spec, after) = stored(source, part), stored(output, part)
        assert (spec.roi, spec.roi_full, spec["name"]) == (new_spec.roi, new_spec.roi_full, new_spec["name"])
        assert spec.get("view") == new_spec.get("view")
        for name, plane in before.items():
            assert after[name].tobytes() == (2 * plane if name in "RGB" else plane).tobytes()
