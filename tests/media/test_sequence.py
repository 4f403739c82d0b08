from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nitlift.colour.sdr import SDR_SPACES
from nitlift.errors import InputError
from nitlift.media.pattern import Pattern
from nitlift.media.stills import StillSource, folder_stills, pattern_of
from tests.media.test_stills_support import no_note, png_file


def shot(folder, numbers):
    for number in numbers:
        png_file(folder / f"shot.{number:04}.png", np.full((1, 1, 3), number % 256, np.uint8))
    return Pattern.parse(folder / "shot.####.png")


@pytest.mark.parametrize(
    ("text", "number", "name"),
    [
        ("shot.####.exr", 7, "shot.0007.exr"),
        ("shot.#.exr", 1001, "shot.1001.exr"),
        ("shot.%04d.dpx", -7, "shot.-007.dpx"),
        ("shot.%d.png", -7, "shot.-7.png"),
        ("a#b/%d/take #2 50%_###_left.tif", 12, "a#b/%d/take #2 50%_012_left.tif"),
    ],
)
def test_a_pattern_names_its_frames(text, number, name):
    assert Pattern.parse(text).path(number) == Path(name)


@pytest.mark.parametrize("text", ["shot.exr", "####/a.exr", "take##1.png", "100%done.png", "a%20b.png", ""])
def test_other_names_are_no_pattern(text):
    assert Pattern.parse(text) is None


@given(st.text("a1-_.[(* é", max_size=8), st.integers(1, 12), st.integers(-(10**9), 10**9), st.booleans())
def test_patterns_number_as_printf_does(prefix, digits, number, use_hashes):
    pattern = Pattern.parse(prefix + ("#" * digits if use_hashes else f"%0{digits}d") + ".exr")
    name = f"{prefix}%0{digits}d.exr" % number
    assert pattern.path(number).name == name and pattern.number(name) == number


def test_a_sequence_has_its_files_own_numbers(tmp_path):
    pattern = shot(tmp_path, range(-2, 3))
    for stranger in ("shot.3.png", "shot.00003.png", "shot.0003.png.bak", "xshot.0003.png", "0003"):
        (tmp_path / stranger).touch()
    source = StillSource.sequence(pattern, no_note, SDR_SPACES["srgb"])
    assert source.numbers == range(-2, 3) and source.rate is None
    assert next(source.files()).name == "shot.-002.png" and len([*source.files()]) == 5
    frames = [
        (each.number, round(255 * each.signal.max().item()), each.readings.sdr) for each in source.read(range(1, 3))
    ]
    assert frames == [(1, 1, SDR_SPACES["srgb"]), (2, 2, SDR_SPACES["srgb"])]


def test_a_single_still_is_frame_zero(tmp_path):
    path = shot(tmp_path, [9]).path(9)
    source = StillSource.single(path, no_note)
    assert [*source.files()] == [path] and [frame.number for frame in source.read(source.numbers)] == [0]


def test_nothing_to_read_is_an_error(tmp_path):
    with pytest.raises(InputError, match="no file matches"):
        StillSource.sequence(shot(tmp_path, []), no_note)
    with pytest.raises(InputError, match="cannot list"):
        StillSource.sequence(shot(tmp_path / "absent", []), no_note)
    with pytest.raises(InputError, match="no such file"):
        StillSource.single(tmp_path / "a.png", no_note)


def test_gaps_matter_only_among_the_wanted_frames(tmp_path):
    pattern = shot(tmp_path, [1, 2, 4, 5, 6, 7, 10**12])
    with pytest.raises(InputError, match=r"missing frames 3, 8-999999999999$"):
        StillSource.sequence(pattern, no_note)
    with pytest.raises(InputError, match=r"missing frames 8-9$"):
        StillSource.sequence(pattern, no_note, wanted=range(6, 10))
    with pytest.raises(InputError, match="none of those asked for"):
        StillSource.sequence(pattern, no_note, wanted=range(-5, 0))
    assert StillSource.sequence(pattern, no_note, wanted=range(5, 7)).numbers == range(4, 8)
    assert StillSource.sequence(pattern, no_note, wanted=range(1, 3)).numbers == range(1, 3)


def test_too_many_frames_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("nitlift.media.stills.sequence.MAX_FRAMES", 2)
    with pytest.raises(InputError, match="past the limit"):
        StillSource.sequence(shot(tmp_path, range(3)), no_note)


def test_a_folder_gives_its_visible_stills(tmp_path):
    for name in ("b.PNG", "a.jpeg", "._b.png", "notes.txt"):
        (tmp_path / name).touch()
    (tmp_path / "c.exr").mkdir()
    assert folder_stills(tmp_path) == [tmp_path / "a.jpeg", tmp_path / "b.PNG"]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("sh010.1001.exr sh010.1002.exr", "sh010.####.exr"),
        ("a-001_v002.dpx a-002_v002.dpx", "a-###_v002.dpx"),
        ("1000.png 999.png", "###.png"),
        ("a.-001.exr a.0000.exr", "a.####.exr"),
        ("a.001.exr", None),
        ("a01.png a02.png", None),
        ("IMG_0001.JPG IMG_0002.JPG", None),
        ("a.001.png b.002.png", None),
        ("a.001.png a.002.tif", None),
        ("a.001.png a.0002.png", None),
    ],
)
def test_only_one_padded_sequence_has_a_pattern(names, expected):
    pattern = pattern_of([Path(name) for name in names.split()])
    assert (pattern and str(pattern)) == expected
