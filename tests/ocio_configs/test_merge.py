"""Adding to a studio's config."""

import codecs
import difflib
from pathlib import Path

import PyOpenColorIO as ocio
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from nitlift.cli.main import main
from nitlift.ocio_configs.generator.splice import splice
from tests.ocio_configs.tools import between, run_tool
from tests.support import picture

STUDIO = """\
# Show config: ask Zoë before editing
ocio_profile_version: 2
search_path:
    - luts  # per show
roles: {default: work, aces_interchange: aces}

displays:
    Monitor:
        - !<View> {name: Film, colorspace: graded}

colorspaces:
    # The reference is not ACES.
    - !<ColorSpace>
      name: work
    - !<ColorSpace>
      name: aces
      to_scene_reference: !<MatrixTransform> {matrix: [2, 0, 0, 0, 0, 2, 0, 0, 0, 0, 2, 0, 0, 0, 0, 1]}
    - !<ColorSpace>
      name: graded
      from_scene_reference: !<FileTransform> {src: half.cube}

# Keep this last.
active_views: [Film]
"""


@pytest.fixture(autouse=True)
def studio(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("luts").mkdir()
    Path("luts/half.cube").write_text("LUT_1D_SIZE 2\n0 0 0\n0.5 0.5 0.5\n")
    Path("studio.ocio").write_text(STUDIO, "utf-8")


def merge(output, source="studio.ocio"):
    assert main(["ocio", "merge", source, output]) == 0
    config = ocio.Config.CreateFromFile(output)
    config.validate()
    return config


def assert_both_work(config):
    torch.testing.assert_close(between(config, "work", "graded", picture(0.8)), picture(0.4))
    torch.testing.assert_close(
        between(config, "nitlift-convert-bt2446b", "aces", picture(1)), picture(2.91), atol=1e-3, rtol=0
    )


@pytest.mark.parametrize("as_windows_saves", [False, True])
def test_every_line_of_the_config_is_kept(as_windows_saves):
    if as_windows_saves:
        Path("studio.ocio").write_bytes(codecs.BOM_UTF8 + STUDIO.replace("\n", "\r\n").encode())
    config = merge("merged.ocio")
    lines = difflib.SequenceMatcher(
        None, STUDIO.splitlines(), Path("merged.ocio").read_text("utf-8").splitlines(), False
    )
    assert {kind for kind, *_ in lines.get_opcodes()} == {"equal", "insert"}
    assert list(config.getDisplays()) == ["Monitor", "nitlift SDR", "nitlift HDR"]
    assert list(config.getViews("Monitor")) == ["Film"] and "nitlift-false-colour" in config.getViews("nitlift SDR")
    assert_both_work(config)


@pytest.mark.parametrize("search_path", ["luts", '""'])
def test_its_luts_are_found_from_another_folder(search_path):
    Path("studio.ocio").write_text(STUDIO.replace("\n    - luts  # per show", f" {search_path}"), "utf-8")
    if search_path != "luts":
        Path("luts/half.cube").rename("half.cube")
    assert_both_work(merge("a [b]/é/merged.ocio"))


def test_a_built_in_config_keeps_all_it_had():
    original, merged = ocio.Config.CreateFromFile("ocio://default"), merge("merged.ocio", "ocio://default")
    for space in original.getColorSpaces():
        assert str(merged.getColorSpace(space.getName())) == str(space)
    assert list(merged.getRoles()) == list(original.getRoles())
    assert list(merged.getDisplays()) == [*original.getDisplays(), "nitlift SDR", "nitlift HDR"]
    assert "Validation: passed" in run_tool("ociocheck", "--iconfig", "merged.ocio")


@pytest.mark.parametrize(
    ("old", "new", "output", "cause"),
    [
        ("", "", "studio.ocio", "also an input"),
        ("", "", "merged", ".ocio"),
        (", aces_interchange: aces", "", "merged.ocio", "needs the role"),
        ("Monitor", "nitlift SDR", "merged.ocio", "already holds"),
        ("name: work", "name: [work", "merged.ocio", "line"),
        (STUDIO, "ocio_profile_version: 1\ncolorspaces:\n  - !<ColorSpace> {name: a}\n", "merged.ocio", "OCIO 1"),
    ],
    ids=["onto itself", "suffix", "role", "twice", "broken", "version 1"],
)
def test_refusals_write_nothing(old, new, output, cause, capsys):
    Path("studio.ocio").write_text(text := STUDIO.replace(old, new), "utf-8")
    assert main(["ocio", "merge", "studio.ocio", output, "--overwrite"]) == 2
    assert cause in capsys.readouterr().err
    assert sorted(path.name for path in Path().iterdir()) == ["luts", "studio.ocio"]
    assert Path("studio.ocio").read_text("utf-8") == text


@given(st.lists(st.tuples(st.integers(0, 23), st.sampled_from(["", "# key: value", "  # note", "   "])), max_size=6))
def test_comments_anywhere_neither_go_nor_change_the_edit(remarks):
    lines = STUDIO.splitlines()
    for at, remark in remarks:
        lines.insert(at, remark)
    text = "\n".join(lines)
    config = ocio.Config.CreateFromStream(text)
    before = config.serialize()
    config.addSearchPath("more")
    config.addColorSpace(ocio.ColorSpace(name="new"))
    config.addDisplayView("Other", "New", "new")
    config.addLook(ocio.Look("warm", "new"))
    edited = splice(text, before, config.serialize())
    assert ocio.Config.CreateFromStream(edited).serialize() == config.serialize()
    assert edited.count("#") == text.count("#")
