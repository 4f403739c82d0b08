"""Shot files and edit lists."""

import json
import re
from dataclasses import replace
from fractions import Fraction
from itertools import product

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from nitlift.errors import InputError
from nitlift.models.checkpoint import Checkpoint, save_checkpoint
from nitlift.pipeline.analysis import analyse_shots, model_digest
from nitlift.pipeline.converter import Converter
from nitlift.pipeline.looks import Looks
from nitlift.pipeline.settings import Settings
from nitlift.pipeline.shots import Shot, ShotFile, read_shot_file
from nitlift.pipeline.surveyor import CodeReader
from nitlift.pipeline.timeline import Timeline
from nitlift.shots.edits import cuts_of, read_events
from nitlift.shots.shot_list import Clock
from tests.pipeline.test_time import pan
from tests.support import random_lsn, scenery

FRAMES = pan(1, 150) + pan(2, 20)
NUMBERS = range(len(FRAMES))
NTSC = Fraction(30000, 1001)
CLOCK = Clock.of(0, "23:59:56;00", NTSC)


def read(numbers):
    return (FRAMES[number] for number in numbers)


def written(path, settings, wanted=NUMBERS):
    analyses = list(analyse_shots(settings, CodeReader(NUMBERS, read), wanted))
    shots = [Shot(analysis.frames, "Café // 1", {"white": 250.0}) for analysis in analyses]
    ShotFile(path, "look", model_digest(settings.model), NUMBERS, shots, analyses, clock=CLOCK).write()
    return read_shot_file(path)


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    return written(tmp_path_factory.mktemp("shots") / "shots.json", Settings(model="bt2446a")).path.read_text()


def from_text(text, folder, encoding="utf-8"):
    (folder / "edited.json").write_bytes(text.encode(encoding))
    return read_shot_file(folder / "edited.json")


def test_stored_looks_are_the_timelines_at_both_qualities_even_for_a_part(tmp_path):
    save_checkpoint(Checkpoint(random_lsn(), 4.0, mid_is_draft=True), tmp_path / "look.safetensors")
    settings = Settings(model=tmp_path / "look.safetensors")
    shots = written(tmp_path / "shots.json", settings, range(146, 153))
    assert [shot.frames for shot in shots.shots] == [range(146, 150), range(150, 153)]
    for quality in ("full", "draft"):
        converter = Converter(replace(settings, quality=quality))
        timeline = Timeline.of(converter, CodeReader(NUMBERS, read))
        for number in (146, 149, 152):
            stored, found = Looks(converter, None, shots).look(number), timeline.look(number)
            torch.testing.assert_close(stored.context, found.context, atol=0, rtol=0)
            assert stored.lift == found.lift < 1
    with pytest.raises(InputError, match="analysed with the model look"):
        Looks(Converter(Settings(model="bt2408")), None, shots)
    with pytest.raises(InputError, match="has frames 146-152, not 3"):
        Looks(converter, None, shots)(3, lambda: FRAMES[3])


def test_a_frame_is_found_by_its_picture_at_any_size(text, tmp_path):
    shots = from_text(text, tmp_path)
    assert shots.locate(FRAMES[77], near=90000) == 77
    assert shots.locate(torch.nn.functional.avg_pool2d(FRAMES[160], 2), near=-5) == 160
    assert shots.locate(scenery(36, 64, 9)) is None


def test_a_trim_stands_in_for_a_setting_but_never_passes_the_display(text, tmp_path):
    shots = from_text(text.replace('"peak": null', '"peak": 4000', 1).replace('"peak": null', '"peak": 400'), tmp_path)
    base = Settings(strength=0.5)
    assert shots.settings(149, base) == Settings(strength=0.5, white=250, peak=1000)
    assert shots.settings(150, base) == Settings(strength=0.5, white=250, peak=400)


@pytest.mark.parametrize(
    ("change", "encoding"),
    [
        (lambda text: text.replace("\n", "\r\n"), "utf-8-sig"),
        (lambda text: text.replace("  ", "\t"), "utf-16"),
        (lambda text: '// reel "1\n/* of\n 5 */' + text.replace("}},\n", "}}, # warmer\n"), "utf-8"),
        (lambda text: text.replace("}\n  ]", "},\n  ]"), "utf-8"),
        (lambda text: re.sub(r'"\w+":', lambda key: key[0].upper(), text), "utf-8"),
        (lambda text: json.dumps(json.loads(text), indent=4, sort_keys=True), "utf-8"),
    ],
)
def test_a_shot_file_as_other_tools_save_it(change, encoding, text, tmp_path):
    assert from_text(change(text), tmp_path, encoding).shots == [
        Shot(frames, "Café // 1", {"white": 250}) for frames in (range(150), range(150, 170))
    ]


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ('"version": 4', '"version": 5', 3, "upgrade"),
        ('"origin": "generic"', '"origin": 7', 4, "origin"),
        ('"found": null', '"found": {"likeliest": "x"}', 5, "damaged"),
        ('"found": null', '"found": {"likeliest": "clip", "confidence": NaN, "scenes": 3}', 5, "damaged"),
        ('"first": 150,', '"first": 150', 11, "not valid JSON"),
        ('"first": 150', '"first": 170', 11, "outside"),
        ('"00:00:01;00", "first": 150', 'null, "first": 0', 11, "another shot"),
        ('"first": 150', '"first": 0', 11, "delete one"),
        ('01;00", "first": 150', '01;01", "first": 152', 11, "is frame 151"),
        ("00:00:01;00", "00:01:00;00", 11, "no timecode at 29.97"),
        ('"use": null', '"use": "Night"', 10, "not among"),
        ('"shared": {}', '"shared": {"night": {"shadows": 3}}', 8, "from -2 to 2"),
        ('"30000/1001"', '"30/0"', 7, "rate"),
        ('"first": 150', '"first": "150"', 11, "whole number"),
        ('"strength": null', '\n"strenght": 0.5', 11, "strenght"),
        ('"strength": null', '"strength": 50', 10, "from 0 to 1"),
        ('"strength": null', '"strength": NaN', 10, "from 0 to 1"),
        ('"graphics": null', '"graphics": 1.000', 10, "could be 1 or 1000"),
        ('"strength": null', '"strength": true', 10, "must be a number"),
        ('"strength": null', '"White": 100', 10, "twice"),
        ('"data": "eA', '"data": "eAAAAA', 14, "damaged"),
    ],
)
def test_a_broken_shot_file_names_its_line(old, new, line, cause, text, tmp_path):
    with pytest.raises(InputError, match=f"line {line}: .*{cause}"):
        from_text(text.replace(old, new, 1), tmp_path)


@given(st.integers(0, 900), st.text('{}[]",:/*#\n1-', max_size=3), st.integers(0, 4))
def test_any_edit_of_a_shot_file_is_read_or_refused(text, tmp_path, at, typed, deleted):
    try:
        assert from_text(text[:at] + typed + text[at + deleted :], tmp_path).frames == NUMBERS
    except InputError as error:
        assert re.search(r"line \d+", str(error))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"first": 150', '"first": 119'),
        ("00:00:01;00", "23:59:59;29"),
        ('"00:00:01;00", "first": 150', '"23.59.59:29"'),
        ('"00:00:01;00", "first": 150', '"23:59:59;29", "first": 119'),
    ],
)
def test_a_cut_is_moved_by_its_frame_or_its_timecode(old, new, text, tmp_path):
    assert from_text(text.replace(old, new), tmp_path).cuts == [0, 119, 170]


def test_shots_share_named_trims_and_their_own_come_first(text, tmp_path):
    text = text.replace('"shared": {}', '"shared": {"Night": {"white": 150, "shadows": +.5, "midtones": -.25}}')
    shots = from_text(text.replace('"use": null', '"use": "night"', 1), tmp_path)
    assert shots.settings(0, Settings()) == Settings(white=250, shadows=0.5, midtones=-0.25)
    assert shots.settings(150, Settings()) == Settings(white=250)
    assert shots.digest(shots.shots[0]) != from_text(text, tmp_path).digest(replace(shots.shots[0], shared=None))


def test_a_missing_look_is_found_with_a_note_or_else_refused(text, tmp_path):
    shots = from_text(text.replace('"first": 150', '"first": 119'), tmp_path)
    converter, notes = Converter(Settings(model="bt2446a")), []
    found = Looks.of_source(converter, CodeReader(NUMBERS, read), shots, notes.append).look(120)
    assert found == Timeline.of(converter, CodeReader(NUMBERS, read), [119]).look(120)
    assert "were edited" in notes[0]
    with pytest.raises(InputError, match=r"were edited .* --update"):
        Looks(converter, None, shots).look(120)


def test_a_shot_file_of_format_2_opens(text, tmp_path):
    document = json.loads(text) | {"version": 2, "source": {"first": 0, "last": 169}}
    del document["shared"]
    document["shots"] = [{key: shot[key] for key in ("first", "name", "trims")} for shot in document["shots"]]
    assert from_text(json.dumps(document), tmp_path).shots == from_text(text, tmp_path).shots


EDL = """TITLE: 12 Monkeys
FCM: DROP FRAME

001  TAPE1    V     C        10:00:00:00 10:00:01:00 00:00:59:00 00:01:00:02
* FROM CLIP NAME: Wide
002  TAPE1    AA    C        10:00:00:00 10:00:00:10 00:00:59:00 00:00:59:10
* FROM CLIP NAME: Music
003  TAPE2    AA/V  C        11:00:00:00 11:00:01:00 00:01:00:02 00:01:01:02
M2   TAPE2          059.9                11:00:00:00
004  TAPE2    V     C        11:00:01:00 11:00:01:00 00:01:01:02 00:01:01:02
004  BL       V     D    015 00:00:00:00 00:00:01:00 00:01:01:02 00:01:02:02
"""


def cuts(text, folder, rate=NTSC, name="cut.edl", encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return cuts_of(read_events(folder / name, rate))


@pytest.mark.parametrize(
    ("change", "encoding"),
    [
        (str, "utf-8"),
        (lambda text: text.replace("\n", "\r\n"), "utf-8-sig"),
        (lambda text: re.sub(" {2,}", "\t", text).replace("\n", "\r"), "utf-16"),
        (lambda text: text.replace(" ", "\xa0"), "utf-8"),
        (lambda text: text.lower().replace("wide", "Wide"), "utf-8"),
        (lambda text: re.sub(r":(\d\d)(\s)", r";\1\2", text.replace("FCM: DROP FRAME", "* Société")), "utf-8"),
    ],
)
def test_the_cuts_of_a_drop_frame_edl(change, encoding, tmp_path):
    # SMPTE ST 12-1: 00:01:00;02 follows 00:00:59;29. Neither the sound's edit nor the fade is a cut.
    assert cuts(change(EDL), tmp_path, encoding=encoding) == {1770: "Wide", 1800: "", 1860: ""}


@pytest.mark.parametrize(
    ("text", "rate", "cause"),
    [
        (EDL.replace(" 00:01:01:02\nM2", "\nM2"), NTSC, "line 8: an event needs"),
        (EDL.replace("00:01:02:02", "00:01:00:10"), NTSC, "line 11: the event ends before"),
        (EDL.replace("003 ", "OO3 "), NTSC, "line 8: an event needs"),
        (EDL, Fraction(25), "line 4: drop-frame timecode 00:00:59:00 does not fit 25"),
        ("TITLE: empty\n", NTSC, "no picture events"),
    ],
)
def test_a_broken_edl_names_its_line(text, rate, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        cuts(text, tmp_path, rate)


def test_a_name_that_is_not_utf_8_is_refused_and_never_changed(tmp_path):
    edl = EDL.replace("Wide", "Café")
    line = edl[: edl.index("Café")].count("\n") + 1
    assert cuts(edl, tmp_path, encoding="utf-16")[1770] == "Café"
    with pytest.raises(InputError, match=f"line {line}: .*save the file as UTF-8"):
        cuts(edl, tmp_path, encoding="cp1252")
    (tmp_path / "shots.json").write_bytes('{"shots":\n[{"name": "Café"}]}'.encode("cp1252"))
    with pytest.raises(InputError, match=r"line 2: .*save the file as UTF-8"):
        read_shot_file(tmp_path / "shots.json")


@given(st.integers(0, len(EDL)), st.text("09:; \nVD*", max_size=3), st.integers(0, 4))
def test_any_edit_of_an_edl_is_read_or_refused(tmp_path, at, typed, deleted):
    try:
        assert cuts(EDL[:at] + typed + EDL[at + deleted :], tmp_path)
    except InputError as error:
        assert re.search(r"line \d+", str(error))


def test_the_cuts_of_an_otio_timeline(tmp_path):
    otio = pytest.importorskip("opentimelineio")

    def time(frames):
        return otio.opentime.RationalTime(frames, 24)

    def clip(name, frames):
        return otio.schema.Clip(name, source_range=otio.opentime.TimeRange(time(100), time(frames)))

    dissolve = otio.schema.Transition(in_offset=time(2), out_offset=time(2))
    picture = otio.schema.Track(children=[clip("a", 10), clip("b", 20), dissolve, clip("c", 5)])
    sound = otio.schema.Track(children=[clip("music", 7)], kind="Audio")
    text = otio.schema.Timeline(tracks=[picture, sound], global_start_time=time(86400)).to_json_string()
    assert cuts(text, tmp_path, Fraction(24000, 1001), "cut.OTIO") == {86400: "a", 86410: "b", 86435: ""}
    with pytest.raises(InputError, match="line 3"):
        cuts(text.replace('"metadata":', '"metadata"', 1), tmp_path, name="cut.otio")
    for number, absurd in product(("86400.0", "20.0", "24.0"), ("Infinity", "-Infinity", "NaN")):
        with pytest.raises(InputError, match="not a readable OpenTimelineIO"):
            cuts(text.replace(number, absurd), tmp_path, name="cut.otio")


def test_braces_in_names_move_no_line_and_deep_nesting_is_refused(text, tmp_path):
    named = text.replace("Café // 1", r"} \" {{ [")
    with pytest.raises(InputError, match=r"line 11: .*outside"):
        from_text(named.replace('"first": 150', '"first": 170'), tmp_path)
    assert from_text(named, tmp_path).shots[0].name == '} " {{ ['
    with pytest.raises(InputError, match="nests too deep"):
        from_text(text.replace('"found": null', '"found": ' + "[" * 900 + "]" * 900), tmp_path)
