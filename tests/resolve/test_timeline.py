"""The script that bakes and applies a LUT for each clip."""

import importlib
import platform
from pathlib import Path

import pytest

import nitlift
from nitlift.colour.ocio import lut_file
from nitlift.colour.transfer import pq_encode
from nitlift.install import scripts
from nitlift.install.installer import install, uninstall
from tests.nuke.hosting import AWKWARD, in_python_37, installed, run_in_this_process
from tests.resolve.stand_in import Item, Resolve
from tests.support import scenery, write_pixels

QUICK = {"model": "bt2446a", "size": 17, "check": 0}


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    with installed("resolve", tmp_path_factory.mktemp("studio")) as place:
        yield place


@pytest.fixture
def script(place):
    return importlib.import_module("nitlift_scripts.resolve")


@pytest.fixture
def luts(tmp_path, monkeypatch):
    (tmp_path / "LUT").mkdir()
    monkeypatch.setenv("NITLIFT_LUT_FOLDER", str(tmp_path / "LUT"))
    return tmp_path / "LUT"


@pytest.fixture
def still(tmp_path):
    write_pixels(tmp_path / f"{AWKWARD}.png", scenery(24, 32))
    return tmp_path / f"{AWKWARD}.png"


def test_the_menus_script_runs_in_python_37(place, luts, still):
    session = Path(__file__).with_name("session.py")
    *said, lut = in_python_37(session, place.bundle.resources / scripts.RESOLVE_SCRIPT, still).splitlines()
    assert AWKWARD in said[0] and "Delta E" in said[0] and "NOT CONVERTED" in said[1] and "1 of 2" in said[2]
    assert list(luts.rglob("*")) == [luts / "nitlift", luts / lut]


def test_each_clip_gets_its_look_and_a_new_bake_spares_the_old_file(script, luts, still, monkeypatch):
    calls = run_in_this_process(monkeypatch)
    for number in range(1001, 1005):
        write_pixels(still.with_name(f"[a].{number}.png"), scenery(24, 32, seed=1))
    graded = Item(still, luts=["show.cube", ""], tools=[["LUT"], None])
    items = [Item(still), graded, Item(still.with_name("[a].[1001-1004].png"), 4, (1, 3))]
    resolve = Resolve(luts, items[:2], [], [items[2], Item(still, enabled=False)])
    outcomes = script.bake_timeline(resolve, **QUICK)
    assert [outcome.lut for outcome in outcomes] == [str(luts / item.luts[-1]) for item in items]
    assert graded.luts[0] == "show.cube" and len(calls) == 2 and "--frames=1002-1003" in calls[1]
    codes = scenery(24, 32)
    nits = nitlift.convert(codes.permute(1, 2, 0).numpy(), model="bt2446a", quality="draft", deband=False)
    first = Path(outcomes[0].lut)
    assert (lut_file(first)(codes) - pq_encode(codes.new_tensor(nits).permute(2, 0, 1))).abs().mean() < 3e-3

    before = first.read_bytes()
    graded.luts, graded.tools = [*graded.luts, ""], [["LUT"], ["LUT"], None]
    again = script.bake_timeline(resolve, peak=400, wide_colour=1, **QUICK)
    assert graded.luts[1:] == [items[0].luts[0], ""] and again[0].lut != str(first) and first.read_bytes() == before


def test_a_clip_that_cannot_take_a_lut_is_named_and_left(script, luts, still, monkeypatch, capsys):
    run_in_this_process(monkeypatch)
    causes = {
        "no file": Item(None),
        "gone.mov": Item(still.with_name("gone.mov")),
        "linear": Item(still.with_suffix(".EXR")),
        "in use": Item(still, luts=["show.cube"]),
        "append": Item(still, tools=[["Power Windows"]]),
        "remote": Item(still, remote=True),
        "refused": Item(still),
    }
    before = [list(item.luts) for item in causes.values()]
    outcomes = script.bake_timeline(Resolve(luts.with_name("elsewhere"), list(causes.values())), **QUICK)
    assert all(cause in outcome.remark and not outcome.lut for cause, outcome in zip(causes, outcomes, strict=True))
    assert [item.luts for item in causes.values()] == before and "0 of 7" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("used", "frames"), [((0, 48), "0-47"), ((95, 46), "46-94"), ((7, 7), "7-7"), ((90, 200), "90-99")]
)
def test_the_frames_are_those_of_the_edit(script, used, frames):
    assert script.clips.source_of(Item("/a.mov", 100, used)) == ("/a.mov", frames)


def test_a_project_that_the_luts_do_not_suit_is_refused(script, luts, monkeypatch):
    monkeypatch.setenv("NITLIFT_LUT_FOLDER", str(luts / "missing"))
    for resolve, cause in (
        (None, "cannot reach"),
        (Resolve(luts, version=(18, 6)), "19.1 or later"),
        (Resolve(luts, colorScienceMode="acescct"), "not acescct"),
        (Resolve(luts), "NITLIFT_LUT_FOLDER"),
    ):
        with pytest.raises(script.Error, match=cause):
            script.bake_timeline(resolve)


@pytest.mark.parametrize(
    ("system", "folder"),
    [
        ("Linux", ".local/share/DaVinciResolve"),
        ("Darwin", "Library/Application Support/Blackmagic Design/DaVinci Resolve"),
        ("Windows", "AppData/Roaming/Blackmagic Design/DaVinci Resolve/Support"),
    ],
)
def test_the_script_goes_where_resolve_looks_and_is_removed(tmp_path, monkeypatch, system, folder):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("XDG_DATA_HOME", "XDG_CONFIG_HOME", "APPDATA"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(platform, "system", lambda: system)
    monkeypatch.setattr("nitlift.install.installer.standard_folder", lambda: tmp_path / "standard")
    install("resolve", user=True)
    assert (tmp_path / folder / "Fusion/Scripts/Utility" / scripts.RESOLVE_SCRIPT).is_file()
    uninstall("resolve")
    assert not list(tmp_path.iterdir())
