"""Analyse Shot and Bake to LUT."""

import html
import json
import sys
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nitlift.cli.main import main
from nitlift.nodes import find_node
from nitlift.pipeline.shots import read_shot_file
from tests.nuke import stand_in as nuke
from tests.nuke.hosting import AWKWARD, in_python_37, run_in_this_process
from tests.support import scenery, write_pixels


@pytest.fixture
def plate(tmp_path):
    (tmp_path / AWKWARD).mkdir()
    for number in (1001, 1002):
        write_pixels(tmp_path / AWKWARD / f"{AWKWARD}.{number}.png", scenery(24, 32))
    return tmp_path / AWKWARD / f"{AWKWARD}.####.png"


@pytest.fixture
def fake_python(tmp_path, monkeypatch):
    def use(lines):
        (tmp_path / "python").write_text(f"#!/bin/sh\n{lines}\n")
        (tmp_path / "python").chmod(0o755)
        monkeypatch.setenv("NITLIFT_PYTHON", str(tmp_path / "python"))

    return use


def test_a_session_in_python_37_with_awkward_names(place, plate):
    dctl = plate.with_name(f"{AWKWARD}.dctl")
    session = Path(__file__).with_name("session.py")
    seen = json.loads(in_python_37(session, place.bundle.folder, place.bundle.manifest, plate, dctl))
    assert seen["returned_early"] and seen["shots"] == str(plate.with_name(f"{AWKWARD}.shots.json"))
    assert read_shot_file(Path(seen["shots"])).frames == range(1001, 1003)
    assert seen["write"] == str(plate.with_name(f"{AWKWARD}_hdr.####.tif"))
    assert len(seen["messages"]) == 2 and html.escape(str(dctl)) in seen["messages"][1]
    assert dctl.read_text().isascii() and "[exit]" not in dctl.read_text()
    assert not {"nitlift", "numpy", "torch"} & set(seen["modules"])


def test_with_no_interface_the_shot_file_serves_the_node_and_keeps_its_trims(nl, new_script, plate, monkeypatch):
    run_in_this_process(monkeypatch)
    new_script()
    nuke.root()["project_directory"].setValue(nl.knobs.quoted(str(plate.parent)))
    node = nl.create("SDR to HDR", nuke.new_read(plate.name, frames=(1001, 1002)), model="bt2446a", peak=800.0)
    node["nitlift_analyse"].execute()
    shots = Path(nl.knobs.get(node, "shots"))
    shots.write_text(shots.read_text().replace('"white": null', '"white": 150'))
    assert nl.analyse(node, shots.name) == str(shots)
    assert read_shot_file(shots).shots[0].trims == {"white": 150}
    find_node("org.nitlift.sdrtohdr")(scenery(24, 32), model="bt2446a", shots=str(shots))

    node["wide_colour"].setValue(0.5)
    (shot,) = nl.bake(node, "look.cube", size=5)
    by_hand = plate.with_name("by_hand.cube")
    look = ["--model=bt2446a", "--peak=800", "--white=150", "--wide-colour=0.5"]
    main(["bake", str(plate), str(by_hand), *look, "--size=5", "--check=0"])
    assert Path(shot["file"]).read_text().splitlines()[-125:] == by_hand.read_text().splitlines()[-125:]
    with pytest.raises(nl.Error, match="exists"):
        nl.bake(node, "look.cube", size=5)


@pytest.mark.parametrize(
    ("path", "space", "values", "flags"),
    [
        ("/a.mov", "default (rec709)", {}, {"--input-space=rec709"}),
        ("/a.mov", "sRGB", {"first": 11}, {"--input-space=srgb", "--frames=10-49"}),
        ("/a.%04d.exr", "default (linear)", {}, {"--input-space=linear", "--frames=1-50"}),
    ],
)
def test_the_command_reads_the_file_as_the_node_does(nl, new_script, path, space, values, flags):
    new_script()
    node = nl.create("SDR to HDR", nuke.new_read(path, space, (1, 50), **values))
    arguments = nl.jobs.analysis_job(node, "/shots.json").arguments
    assert {argument for argument in arguments if argument.startswith(("--input", "--frames"))} == flags


def test_an_old_script_bakes_with_the_checkpoint_that_it_renders_with(nl, new_script, place):
    new_script()
    node = nl.create("SDR to HDR", nuke.new_read("/a.mov"))
    assert "--model=lsn" in nl.jobs.bake_job(node, "/a.cube").arguments
    kept = place.bundle.resources / "checkpoints" / "0123456789ab.safetensors"
    kept.touch()
    node["made_with"].setValue("lsn 0123456789ab")
    assert f"--model={kept}" in nl.jobs.bake_job(node, "/a.cube").arguments


def test_a_picture_that_is_not_the_files_is_refused(nl, new_script):
    new_script()
    read, grade = nuke.new_read("/a.mov", proxy="/small.mov"), nuke.createNode("Grade")
    node = nl.create("SDR to HDR", grade)
    with pytest.raises(nl.Error, match="Grade2 changes the picture"):
        nl.analyse(node, "/shots.json")
    grade["disable"].setValue(True)
    with pytest.raises(nl.Error, match="for a frame or a view"):
        nl.analyse(node, "/take #2.json")
    with pytest.raises(nl.Error, match="not a Nitlift SDR to HDR"):
        nl.bake(read, "/a.cube")
    node.input(0)["out_colorspace"].setValue("Cineon")
    with pytest.raises(nl.Error, match="OCIOColorSpace3 changes the picture"):
        nl.bake(node, "/a.cube")
    node.input(0)["out_colorspace"].setValue("sRGB")
    nuke.root()["proxy"].setValue(True)
    with pytest.raises(nl.Error, match="proxy mode"):
        nl.bake(node, "/a.cube")


def test_a_button_returns_at_once_and_cancel_ends_the_command(nl, new_script, fake_python, tmp_path):
    fake_python(f"touch '{tmp_path}/started'; exec sleep 600")
    script = new_script(gui=True)
    node = nl.create("SDR to HDR", nuke.new_read(tmp_path / "a.mov"))
    node["nitlift_analyse"].execute()
    while not (tmp_path / "started").exists():
        time.sleep(0.01)
    node["nitlift_analyse"].execute()
    script.cancelled = True
    script.finish_work()
    assert node["shots"].value() == "" and len(script.messages) == 1 and "already" in script.messages[0]


def test_failures_reach_the_user_as_text(nl, new_script, fake_python, tmp_path, monkeypatch):
    script = new_script(gui=True)
    node = nl.create("SDR to HDR", nuke.new_read(tmp_path / "a.mov"))
    monkeypatch.setenv("LD_LIBRARY_PATH", "/nuke")
    monkeypatch.setenv("PYTHONHOME", "/home")
    monkeypatch.setenv("NITLIFT_KEEP_ENV", "LD_LIBRARY_PATH")
    fake_python('echo "nitlift: <b>$LD_LIBRARY_PATH$PYTHONHOME" >&2; exit 2')
    node["nitlift_bake"].execute()
    script.finish_work()
    monkeypatch.setenv("NITLIFT_PYTHON", str(tmp_path / "gone"))
    node["nitlift_bake"].execute()
    script.finish_work()
    fake_python("true")
    node["nitlift_analyse"].execute()
    nuke.delete(node)
    script.finish_work()
    assert script.messages[0] == "<qt>&lt;b&gt;/nuke"
    assert "nitlift doctor" in script.messages[1] and "its node is gone" in script.messages[2]


def test_a_lut_is_replaced_only_if_the_user_agrees(nl, new_script, tmp_path, monkeypatch):
    started = []
    monkeypatch.setattr(nl.background, "start", lambda title, job: started.append(job.arguments))
    script = new_script(gui=True)
    node = nl.create("SDR to HDR", nuke.new_read(tmp_path / "a.mov"))
    (tmp_path / "a.cube").touch()
    for answers in ([None], [str(tmp_path / "a.cube"), False], [str(tmp_path / "a.cube"), True], []):
        script.answers = answers or [str(tmp_path / "b.cube")]
        nl.press("bake", node)
    assert ["--overwrite" in arguments for arguments in started] == [True, False]


@pytest.fixture(scope="module")
def tcl():
    return pytest.importorskip("tkinter").Tcl()


@given(st.text(st.sampled_from(AWKWARD + "\\n")))
def test_a_real_tcl_takes_quoted_text_for_text(nl, tcl, text):
    assert str(tcl.call("subst", nl.knobs.quoted(text))) == text


def test_the_scripts_read_a_manifest_as_an_editor_saves_it(nl, place, tmp_path):
    read = sys.modules["nitlift_scripts.client.manifest"]._read_file
    (tmp_path / "saved").write_bytes(b"\xef\xbb\xbf" + place.bundle.manifest.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert read(tmp_path / "saved") == read(place.bundle.manifest)
    (tmp_path / "saved").write_text("nitlift version=2\n")
    with pytest.raises(nl.Error, match="nitlift install"):
        read(tmp_path / "saved")
