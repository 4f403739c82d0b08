"""What `nitlift install nuke` adds to Nuke's start-up."""

import ast
import platform
import runpy
import sys
from zipfile import ZipFile

import pytest

from nitlift.install.installer import install, uninstall
from nitlift.install.scripts import ARCHIVE
from tests.nuke.hosting import AWKWARD


def test_the_users_files_still_run_and_come_back_byte_for_byte(tmp_path, monkeypatch):
    home = tmp_path / AWKWARD
    (home / ".nuke").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("OFX_PLUGIN_PATH", "")
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    monkeypatch.setattr("nitlift.install.installer.standard_folder", lambda: tmp_path / "standard")
    monkeypatch.setattr(sys, "path", [path for path in sys.path if ARCHIVE not in path])
    own = {home / ".nuke" / "init.py": b"mine = 1", home / ".nuke" / "menu.py": b"\xef\xbb\xbfmine = 1\r\n"}
    for path, content in own.items():
        path.write_bytes(content)
    place, _ = install("nuke")
    assert [runpy.run_path(str(path))["mine"] for path in own] == [1, 1]  # with no `nuke` to import, too
    assert sys.path[-1] == str(place.bundle.resources / ARCHIVE)
    uninstall("nuke")
    assert {path: path.read_bytes() for path in home.rglob("*") if path.is_file()} == own


@pytest.mark.parametrize("system", ["Linux", "Darwin", "Windows"])
def test_a_studio_folder_gives_each_system_its_own_scripts(tmp_path, monkeypatch, system):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setenv("OFX_PLUGIN_PATH", "")
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(platform, "system", lambda: system)
    place, _ = install("nuke", tmp_path / "studio")
    runpy.run_path(str(tmp_path / "studio" / "init.py"))
    assert sys.path[-1] == str(place.bundle.resources / ARCHIVE)


def test_the_scripts_are_python_37_and_import_the_standard_library_alone(place):
    with ZipFile(place.bundle.resources / ARCHIVE) as archive:
        trees = [ast.parse(archive.read(name), feature_version=(3, 7)) for name in archive.namelist()]
    found = [node for tree in trees for node in ast.walk(tree)]
    imported = {alias.name for node in found if isinstance(node, ast.Import) for alias in node.names}
    imported |= {node.module for node in found if isinstance(node, ast.ImportFrom) and not node.level}
    assert {name.split(".")[0] for name in imported} - sys.stdlib_module_names == {"nuke", "fusionscript"}
