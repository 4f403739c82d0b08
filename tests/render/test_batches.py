"""Folders and lists as jobs, and jobs as chunks."""

import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nitlift.errors import InputError
from nitlift.render.farm.batch import list_jobs
from nitlift.render.farm.listing import read_list
from nitlift.render.farm.plan import Job, Plan

LIST = 'source,output,peak,strength,deband\n"Café, 1.mov",a.mp4,1000,0.5,no\nb.####.dpx,,,,\n'
ROWS = [
    {"source": "Café, 1.mov", "output": "a.mp4", "peak": 1000, "strength": 0.5, "deband": False},
    {"source": "b.####.dpx"},
]


def rows(text, folder, encoding="utf-8"):
    (folder / "list.csv").write_bytes(text.encode(encoding))
    return read_list(folder / "list.csv", print)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (LIST, "utf-8"),
        ("Library, 2nd pass,,,\r\n,,,,\r\n" + LIST.replace("\n", ",\r\n") + ",,,,\r\n", "utf-8-sig"),
        (
            "sep=;\nSource;Output;Peak (nits);Strength;Deband\nCafé, 1.mov;a.mp4;1.000;0,5;FALSE\n b.####.dpx ;\n",
            "utf-8",
        ),
        ("Title\tINPUT\tOut\tpeak\tstrength\tdeband\nA\tCafé, 1.mov\ta.mp4\t1,000.00\t50%\tN\nB\tb.####.dpx", "utf-16"),
    ],
)
def test_a_list_as_spreadsheets_save_it(text, encoding, tmp_path):
    assert rows(text, tmp_path, encoding) == ROWS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (LIST.replace("peak", "peek"), "name it peak"),
        (LIST.replace("1000", "bright"), "line 2: peak must be"),
        (LIST.replace('"', ""), "line 2: it has more cells"),
        (LIST.replace("b.####.dpx,", ",b.mov"), "line 3: it names no source"),
        ("source,frames\na.mov,10-Jan\n", "line 2: frames must be"),
        ("a.mov\nb.mov\n", "no header"),
    ],
)
def test_a_broken_list_names_the_cause(text, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        rows(text, tmp_path)


@given(st.integers(0, len(LIST)), st.text(',;"\n1.%\0', max_size=3), st.integers(0, 4))
def test_any_edit_of_a_list_is_read_or_refused(tmp_path, at, typed, deleted):
    try:
        assert all(row["source"] for row in rows(LIST[:at] + typed + LIST[at + deleted :], tmp_path))
    except InputError as error:
        assert re.search("line|column", str(error))


def test_the_jobs_of_a_folder_and_of_a_list(tmp_path):
    for name in ("a.MXF", "b.mp4", ".b.mp4", "b.xml", "r1/s_v2.0999.dpx", "r1/s_v2.1000.dpx", "hdr/old.mov"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()

    def pairs(source, file_format=None):
        jobs = list_jobs(str(source), str(tmp_path / "hdr"), {}, print, file_format)
        return {str(Path(job.source).relative_to(tmp_path)): job.output.rpartition("hdr/")[2] for job in jobs}

    assert pairs(tmp_path) == {"a.MXF": "a.mov", "b.mp4": "b.mp4", "r1/s_v2.####.dpx": "r1/s_v2.####.dpx"}
    assert list(pairs(tmp_path, "MKV").values()) == ["a.mkv", "b.mkv", "r1/s_v2.mkv"]
    assert list(pairs(tmp_path, "exr").values()) == ["a/a.######.exr", "b/b.######.exr", "r1/s_v2.####.exr"]
    rows(LIST, tmp_path)
    assert pairs(tmp_path / "list.csv") == {"Café, 1.mov": "a.mp4", "b.####.dpx": "b.####.dpx"}
    (tmp_path / "a.mov").touch()
    with pytest.raises(InputError, match="both be written"):
        pairs(tmp_path)
    with pytest.raises(InputError, match="also an input"):
        list_jobs(str(tmp_path / "b.mp4"), str(tmp_path), {}, print)


@given(st.integers(-9, 9), st.integers(1, 3000), st.integers(1, 300))
def test_every_frame_is_in_one_chunk_of_one_piece(first, count, chunk_frames):
    plan = Plan(Job("in", "out", chunk_frames=chunk_frames), range(first, first + count), "")
    pieces = [(piece, index) for piece in range(plan.task_count("analyse")) for index in plan.chunks_of(piece)]
    assert [number for _, index in pieces for number in plan.chunk(index)] == list(plan.frames)
    assert all(plan.piece_of(index) == piece and 0 < len(plan.chunk(index)) <= chunk_frames for piece, index in pieces)
