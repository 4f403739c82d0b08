"""Install, uninstall and doctor, in a home and a standard folder of the test's own."""

import os
import platform
import plistlib
import runpy
import shutil
import sys
import sysconfig

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from nitlift.cli.main import main
from nitlift.errors import InputError
from nitlift.install import doctor, installer, places, search_path
from nitlift.install.blocks import with_block
from nitlift.install.installer import install, uninstall


@pytest.fixture(autouse=True)
def machine(tmp_path, monkeypatch):
    for name in ("XDG_DATA_HOME", "XDG_CONFIG_HOME", "NUKE_PATH", "PYTHONPATH"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("OFX_PLUGIN_PATH", "")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    (tmp_path / "home").mkdir()
    for module in (places, installer, search_path, doctor):
        monkeypatch.setattr(module, "standard_folder", lambda: tmp_path / "usr" / "OFX" / "Plugins")
    return tmp_path


def tree(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def problems(into=None):
    return [f"{finding.text} -> {finding.fix}" for finding in doctor.examine(into) if finding.fix]


@pytest.fixture
def no_test_frame(monkeypatch):
    monkeypatch.setattr(doctor, "_test_frame", lambda *given: doctor.Diagnosis("skipped"))


@pytest.mark.parametrize("options", [[], ["--user"]])
@pytest.mark.parametrize("host", places.HOSTS)
def test_uninstall_leaves_what_was_there_before(machine, host, options):
    (machine / "home" / ".nuke").mkdir()
    (machine / "home" / ".nuke" / "init.py").write_bytes(b"\xef\xbb\xbfimport nuke\r\n# caf\xe9")
    before = tree(machine)
    assert main(["install", host.title(), *options]) == 0
    installed = tree(machine)
    (binary,) = machine.rglob("nitlift.ofx")
    assert binary.is_relative_to(machine / ("home" if options or host == "nuke" else "usr"))
    assert main(["install", host, *options]) == 0 and tree(machine) == installed
    assert main(["uninstall", host]) == 0 and tree(machine) == before
    assert main(["uninstall", host]) == 2


@pytest.mark.parametrize(("system", "folder"), [("Darwin", "MacOS"), ("Windows", "Win64")])
def test_the_bundle_has_each_systems_layout_and_a_studio_folder_holds_several(machine, monkeypatch, system, folder):
    install("resolve", machine / "studio")
    for_linux = tree(machine / "studio")
    monkeypatch.setattr(platform, "system", lambda: system)
    place, plan = install("resolve", machine / "studio")
    contents = place.bundle.root / "Contents"
    assert (contents / folder / "nitlift.ofx").is_file()
    assert ("launchctl" if system == "Darwin" else "setx") in plan.notes[0]
    if system == "Darwin":
        assert plistlib.loads((contents / "Info.plist").read_bytes())["CFBundleExecutable"] == "nitlift.ofx"
    uninstall("resolve", machine / "studio")
    assert tree(machine / "studio") == for_linux


def test_hosts_share_a_bundle_until_the_last_goes_and_other_files_stay(machine):
    studio = machine / "studio"
    bundle = install("resolve", studio)[0].bundle
    install("nuke", studio)
    theirs = [studio / "Other.ofx.bundle", bundle.resources / "notes.txt"]
    for path in theirs:
        path.write_text("theirs")
    uninstall("nuke", studio)
    assert bundle.binary.exists() and not (studio / "init.py").exists()
    moved = studio.rename(machine / "moved")
    uninstall("resolve", moved)
    assert sorted(path.name for path in moved.rglob("*") if path.is_file()) == [path.name for path in theirs]


@pytest.mark.parametrize("studio", [False, True])
def test_nukes_init_file_adds_the_folder_once(machine, monkeypatch, studio):
    monkeypatch.setenv("XDG_DATA_HOME", str(machine / 'it\'s "data" {x} é'))
    monkeypatch.setenv("OFX_PLUGIN_PATH", "/theirs")
    place = install("nuke", machine / "studio" if studio else None)[0]
    for _ in range(2):
        runpy.run_path(str(place.nuke_folder / "init.py"))
    assert os.environ["OFX_PLUGIN_PATH"] == f"{place.bundle.folder}:/theirs"


def test_a_linked_init_file_stays_a_link_and_keeps_later_edits(machine):
    real, link = machine / "dotfiles.py", machine / "home" / ".nuke" / "init.py"
    real.write_text("a = 1")
    real.chmod(0o600)
    link.parent.mkdir()
    link.symlink_to(real)
    install("nuke")
    real.write_text(real.read_text() + "b = 2\n")
    uninstall("nuke")
    assert link.is_symlink() and real.read_text() == "a = 1\nb = 2\n" and real.stat().st_mode & 0o777 == 0o600


@given(
    st.binary().filter(lambda text: not text.startswith((b"\xff\xfe", b"\xfe\xff")))
    | st.sampled_from([b"\n", b"a\r\n"])
)
def test_a_block_comes_out_as_it_went_in(text):
    once = with_block(text, ["a = 1"])
    assert with_block(with_block(once, ["b = 2"]), ["a = 1"]) == once
    assert with_block(once, []) == text


def test_a_broken_block_is_refused_before_anything_is_written(machine):
    (machine / "init.py").write_bytes(with_block(b"", ["x"]).replace(b"# <<<", b"#") + b"mine = 1\n")
    before = tree(machine)
    with pytest.raises(InputError, match="marks"):
        install("nuke", machine)
    assert tree(machine) == before


def test_an_edited_file_is_neither_replaced_nor_removed_unasked(machine):
    install("resolve", user=True)
    (settings,) = machine.rglob("nitlift.conf")
    settings.write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        install("resolve", user=True)
    assert f"left {settings}, which was edited" in uninstall("resolve")
    install("resolve", user=True, overwrite=True)
    assert settings.read_text().startswith("OFX_PLUGIN_PATH=")


def test_an_upgrade_keeps_the_earlier_checkpoint_until_uninstall(machine, monkeypatch):
    bundle = install("ofx")[0].bundle
    monkeypatch.setattr("nitlift.install.bundle.stamp_of", lambda model: "lsn 0123456789ab")
    before = set(bundle.resources.rglob("*.safetensors"))
    install("ofx")
    assert before < set(bundle.resources.rglob("*.safetensors"))
    uninstall("ofx")
    assert not bundle.root.exists()


def test_doctor_renders_a_frame_through_the_bundle(machine, capsys):
    assert main(["doctor"]) == 1 and "nitlift install resolve" in capsys.readouterr().out
    install("resolve")
    assert main(["doctor"]) == 0
    assert f"rendered through {sys.executable}, with white at 203 nits" in capsys.readouterr().out


def test_doctor_names_the_fix_for_a_damaged_plugin_and_a_failing_python(machine, monkeypatch):
    bundle = install("resolve")[0].bundle
    bundle.binary.write_bytes(b"damaged")
    assert [problem.split(" -> ")[1] for problem in problems()] == ["run `nitlift install resolve --overwrite`"] * 2
    install("resolve", overwrite=True)
    monkeypatch.setenv("NITLIFT_PYTHON", shutil.which("false"))
    assert "the test frame failed: Nitlift SDR to HDR: the worker ended (exit code 1)" in problems()[0]
    monkeypatch.setenv("NITLIFT_PYTHON", str(machine / "gone"))
    assert "is gone -> run `nitlift install resolve`" in problems()[0]


def test_doctor_finds_studio_folders_and_what_keeps_a_host_from_them(machine, monkeypatch, no_test_frame):
    studio = machine / "a studio"
    install("natron", studio)
    assert f"export OFX_PLUGIN_PATH='{studio}'" in problems()[0]
    monkeypatch.setenv("OFX_PLUGIN_PATH", str(studio))
    assert problems() == []
    install("resolve")
    assert "uninstall all but one" in problems()[0]

    monkeypatch.setattr("nitlift.install.bundle.manifest", lambda *given: b"with a new node")
    assert problems(studio) == [
        "nitlift or its nodes have changed since the install for natron -> "
        f"run `nitlift install natron --into '{studio}'`"
    ]
    places.Bundle(studio).receipt.write_text("[]")
    assert "is damaged -> delete it" in problems(studio)[0]


@pytest.mark.parametrize(("built_for", "processor"), [("macosx-11.0-universal2", "x86_64"), ("win32", "AMD64")])
def test_a_system_that_cannot_be_served_is_told_so(machine, monkeypatch, capsys, built_for, processor):
    before = tree(machine)
    monkeypatch.setattr(sysconfig, "get_platform", lambda: built_for)
    monkeypatch.setattr(platform, "machine", lambda: processor)
    assert main(["install", "resolve"]) == 2 and tree(machine) == before
    assert capsys.readouterr().err.startswith("nitlift: this cannot run")


@pytest.mark.parametrize(("cuda", "advice"), [(None, "install the PyTorch for CUDA"), ("13.0", "driver")])
def test_doctor_names_a_gpu_that_torch_cannot_use(machine, monkeypatch, cuda, advice):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", cuda)
    monkeypatch.setenv("PATH", str(machine))
    assert not doctor._gpu_finding().fix
    (machine / "nvidia-smi").write_text("#!/bin/sh\necho NVIDIA RTX A4000\n")
    (machine / "nvidia-smi").chmod(0o755)
    finding = doctor._gpu_finding()
    assert "RTX A4000" in finding.text and advice in finding.fix
