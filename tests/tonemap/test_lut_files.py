"""LUT files as degradation models, against colour-science."""

import colour
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nitlift

NITS = 1000 * np.random.default_rng(0).random((6, 7, 3)) ** 3
PQ_CODES = colour.models.eotf_inverse_ST2084(NITS)


def flat_cube(code):
    return "LUT_3D_SIZE 2\n" + f"{code} {code} {code}\n" * 8


@pytest.mark.parametrize(
    ("name", "kind"), [("a.cube", "Iridas Cube"), ("a.CUBE", "Resolve Cube"), ("a.spi3d", "Sony SPI3D")]
)
def test_a_lut_maps_pq_codes_to_sdr_codes(name, kind, tmp_path):
    lut = colour.LUT3D(np.random.default_rng(1).random((5, 5, 5, 3)))
    colour.write_LUT(lut, str(tmp_path / name), method=kind)
    expected = lut.apply(PQ_CODES, interpolator=colour.algebra.table_interpolation_tetrahedral)
    np.testing.assert_allclose(nitlift.degrade(NITS, method=tmp_path / name), expected, atol=1e-4)


@pytest.mark.parametrize("name", ["$LOOK.cube", "${LOOK}.cube", "%LOOK%.cube", "50% grey é.cube", "$LOOK/a.cube"])
def test_a_name_is_taken_as_it_stands(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOOK", "other")
    (tmp_path / "other.cube").write_text(flat_cube(1))
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text(flat_cube(0.5))
    assert nitlift.degrade(NITS, method=name) == pytest.approx(0.5)


def test_a_rewritten_lut_is_read_again(tmp_path):
    for code in (0.2, 0.7):
        (tmp_path / "a.cube").write_text(flat_cube(code))
        assert nitlift.degrade(NITS, method=tmp_path / "a.cube") == pytest.approx(code)


@given(
    start=st.sampled_from(["", "\ufeff"]),
    domain=st.sampled_from(["DOMAIN_MIN 0 0 0\nDOMAIN_MAX 1 1 1", "LUT_3D_INPUT_RANGE 0.0 1e0"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r", " # é, 1 2 3\n", "\n\n  # 0 0 0\n"]),
    space=st.sampled_from([" ", "\t", "   "]),
    case=st.sampled_from([str.upper, str.lower]),
)
def test_a_cube_as_other_tools_save_it(start, domain, line_end, space, case, tmp_path):
    rows = "".join(f"{red} {green} {blue}\n" for blue in (0, 1) for green in (0, 1) for red in (0, 1))
    text = f'TITLE "Take #2"\nLUT_3D_SIZE 2\n{domain}\n{rows}'.replace(" ", space).replace("\n", line_end)
    (tmp_path / "a.cube").write_bytes((start + case(text)).encode())
    np.testing.assert_allclose(nitlift.degrade(NITS, method=tmp_path / "a.cube"), PQ_CODES, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.cube", flat_cube(0.5)[:-24].encode(), "line 7: .* 6 of its 8"),
        ("a.cube", b"LUT_3D_INPUT_RANGE 0 1\n" + flat_cube(0.5)[:-24].encode(), "line 8: .* 6 of its 8"),
        ("a.cube", flat_cube("0.5x").encode(), "line 2"),
        ("a.cube", flat_cube("nan").encode(), "line 2"),
        ("a.cube", flat_cube(0.5).encode() + b"0 0 0", "line 10"),
        ("a.cube", flat_cube("0,5").encode(), "commas"),
        ("a.cube", b"", "no table"),
        ("a.cube", b"x" * 5000, "line 1"),
        ("a.cube", bytes(range(255, 0, -1)), "damaged"),
        ("a.clf", b"<a", "not a CTF/CLF"),
        ("a.png", b"", "not a LUT"),
    ],
    ids=["cut", "cut resolve", "word", "nan", "extra row", "commas", "empty", "long line", "binary", "xml", "suffix"],
)
def test_a_damaged_lut_gives_one_short_line(name, data, cause, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_bytes(data)
    with pytest.raises(nitlift.InputError, match=cause) as raised:
        nitlift.degrade(NITS, method=name)
    message = str(raised.value)
    assert name in message and message.isprintable() and len(message) < 160 and "nitlift-" not in message
    assert capfd.readouterr().err == ""
