"""The graphs that the scripts build, rendered with OpenColorIO and the real nodes."""

import colour
import numpy as np
import PyOpenColorIO as ocio
import pytest
import torch

import nitlift
from nitlift.colour.ocio import on_tensors
from nitlift.nodes import all_nodes, find_node
from nitlift.nodes.spaces import ACES_1_3_CONFIG, HDR
from tests.nuke import stand_in as nuke
from tests.support import scenery

CODES = scenery(12, 16).clamp(0.05, 1)
STUDIO = ocio.Config.CreateFromFile(ACES_1_3_CONFIG)
NUKE_DEFAULT = ocio.Config.CreateFromStream("""
ocio_profile_version: 2
roles: {default: linear}
displays: {sRGB: [!<View> {name: sRGB, colorspace: sRGB}]}
colorspaces:
- !<ColorSpace> {name: linear}
- !<ColorSpace> {name: raw, isdata: true}
- !<ColorSpace> {name: sRGB, to_scene_reference: !<ExponentWithLinearTransform> {gamma: 2.4, offset: 0.055}}
- !<ColorSpace> {name: rec709, to_scene_reference: !<ExponentWithLinearTransform> {gamma: 2.2222, offset: 0.099}}
- !<ColorSpace> {name: Cineon, from_scene_reference: !<LogAffineTransform> {base: 10, log_side_slope: 0.3}}
""")


def menu_of(config):
    """As Nuke lists a config: its roles, and then its spaces."""
    roles = [f"{role}\t{role} ({space})" for role, space in config.getRoles()]
    return roles + [f"{name}\tColorspaces/{name}" for name in config.getColorSpaceNames()]


def rendered(nl, node, config, file):
    def convert(picture, *spaces):
        return on_tensors(config.getProcessor(*spaces))(picture)

    if node.Class() == "Read":
        space = node["colorspace"].value()
        space = space[len("default (") : -1] if space.startswith("default (") else space
        return file if node["raw"].value() else convert(file, space, nuke.root()["workingSpaceLUT"].value())
    picture = rendered(nl, node.input(0), config, file)
    if node.Class() == "OCIOColorSpace":
        return convert(picture, node["in_colorspace"].value(), node["out_colorspace"].value())
    if node.Class() in ("Write", "Dot"):
        assert node.Class() == "Dot" or node["raw"].value()
        return picture
    ours = find_node(node.Class().removeprefix("OFX").removesuffix("_v1"))
    values = {parameter.name: nl.knobs.get(node, parameter.name) for parameter in ours.parameters}
    return ours(picture, **values | ({"config": node["config"].evaluate()} if "config" in values else {}))


def pq_of_convert(codes):
    nits = nitlift.convert(codes.permute(1, 2, 0).numpy(), model="bt2446a", deband=False)
    return torch.from_numpy(colour.models.eotf_inverse_ST2084(np.asarray(nits, float))).permute(2, 0, 1).float()


@pytest.mark.parametrize(
    ("config", "working", "space", "raw"),
    [
        (NUKE_DEFAULT, "linear", "default (sRGB)", False),
        (NUKE_DEFAULT, "linear", "default (Cineon)", False),
        (NUKE_DEFAULT, "linear", "rec709", False),
        (NUKE_DEFAULT, "linear", "raw", False),
        (NUKE_DEFAULT, "linear", "sRGB", True),
        (STUDIO, "scene_linear", "default (matte_paint)", False),
        (STUDIO, "scene_linear", "Rec.1886 Rec.709 - Display", False),
        (STUDIO, "scene_linear", "Camera Rec.709", False),
        (STUDIO, "ACES2065-1", "Gamma 2.4 Encoded Rec.709", False),
        (STUDIO, "Linear Rec.709 (sRGB)", "Raw", False),
        (STUDIO, "Linear Rec.2020", "Gamma 2.4 Encoded Rec.709", False),
        (STUDIO, "Linear P3-D65", "Gamma 2.4 Encoded Rec.709", False),
    ],
)
def test_read_node_and_write_give_the_pixels_of_convert(nl, new_script, config, working, space, raw):
    new_script(menu_of(config), working)
    node = nl.create("SDR to HDR", nuke.new_read("/plate.tif", space, raw=raw), model="bt2446a", deband=False)
    end = nuke.allNodes()[-1]
    assert (end is node) == (working != "Linear P3-D65")
    assert (rendered(nl, nl.write_hdr(end, "/out.tif"), config, CODES) - pq_of_convert(CODES)).abs().max() < 1e-3


@pytest.mark.parametrize(
    ("space", "decode"),
    [
        ("sRGB Encoded Rec.709 (sRGB)", colour.models.eotf_sRGB),
        ("sRGB - Display", colour.models.eotf_sRGB),
        ("Gamma 2.2 Encoded Rec.709", lambda codes: codes**2.2),
        ("default (Linear Rec.709 (sRGB))", lambda light: light),
    ],
)
def test_a_chosen_display_and_linear_light_are_taken_at_their_word(nl, new_script, space, decode):
    new_script(menu_of(STUDIO), "scene_linear")
    node = nl.create("SDR to HDR", nuke.new_read("/plate.exr", space), model="bt2446a", deband=False)
    expected = pq_of_convert(torch.tensor(decode(CODES.numpy()) ** (1 / 2.4), dtype=torch.float32))
    assert (rendered(nl, nl.write_hdr(node, "/out.tif"), STUDIO, CODES) - expected).abs().max() < 1e-3


def test_the_write_refuses_the_space_that_relies_on_resolves_ootf(nl, new_script):
    new_script()
    node = nl.create("SDR to HDR", nuke.new_read("/a.tif", raw=True), output_space="davinci-ootf")
    with pytest.raises(nl.Error, match="for Resolve"):
        nl.write_hdr(node, "/out.tif")


@pytest.mark.parametrize("key", [key for key in HDR if key != "davinci-ootf"])
def test_the_write_and_the_scopes_follow_any_output_space(nl, new_script, key):
    new_script()
    codes = 0.2 + 0.5 * CODES
    node = nl.create("SDR to HDR", nuke.new_read("/a.tif", raw=True), model="bt2446a", deband=False, output_space=key)
    delivered = rendered(nl, nl.write_hdr(node, "/out.tif"), NUKE_DEFAULT, codes)
    is_loose = "view" in key or key == "davinci"  # the ACES config adapts DaVinci's white with CAT02, not Bradford
    assert (delivered - pq_of_convert(codes)).abs().max() < (5e-3 if is_loose else 1e-3)
    assert nl.nuke_spaces.key_of(nl.create("Waveform", nl.create("Readout", node)), "input") == key


def test_an_hdr_read_reaches_a_node_as_its_own_codes(nl, new_script):
    new_script(menu_of(STUDIO), "scene_linear")
    pq = pq_of_convert(CODES)
    read = nuke.new_read("/master.tif", "Rec.2100-PQ - Display")
    node = nl.create("HDR to SDR", read, output_space="rec709")
    assert (rendered(nl, node, STUDIO, pq) - find_node("org.nitlift.hdrtosdr")(pq)).abs().max() < 2e-3


def test_the_menu_has_each_declared_node(nl, new_script):
    script = new_script(gui=True)
    nl.add_menu()
    for declared in all_nodes().values():
        script.selected = []
        script.toolbar.entries[declared.menu].entries[declared.label]()
        assert nuke.selectedNode().Class() == f"OFX{declared.id}_v{declared.version}"
    assert not script.messages


def test_a_node_goes_into_the_stream_and_a_write_branches_off(nl, new_script):
    new_script()
    read, merge = nuke.new_read("/plate.tif"), nuke.createNode("Merge2")
    merge.setInput(1, read)
    node = nl.create("org.nitlift.sdrtohdr", read)
    write = nl.write_hdr(node, "/out.dpx")
    assert merge.input(0) is merge.input(1) is write.input(0).input(0) is node
    assert node.input(0).input(0) is read and write["datatype"].value() == "10 bit"


@pytest.mark.parametrize(
    ("path", "frames", "moved", "offset"),
    [("/a.mov", (1, 50), 0, -1), ("/a.mov", (11, 50), 1000, -1001), ("/a.####.dpx", (1001, 1050), -1000, 1000)],
)
def test_the_frame_offset_leads_to_the_files_own_numbers(nl, new_script, path, frames, moved, offset):
    new_script()
    nuke.new_read(path, frames=frames)
    source = nuke.createNode("TimeOffset")
    source["time_offset"].setValue(moved)
    assert nl.create("SDR to HDR", source)["frame_offset"].value() == offset


def test_a_movie_is_tagged_or_else_refused(nl, new_script, monkeypatch):
    script = new_script()
    nuke.root()["fps"].setValue(25.0)
    node = nl.create("SDR to HDR", nuke.new_read("/a.mov", frames=(1, 9)))
    write = nl.write_hdr(node, "/out.MOV")
    chosen = [write[name].value() for name in nuke.FORMAT_KNOBS["mov"]]
    assert chosen == ["appr", "ProRes 4:2:2 HQ 10-bit", 25, "Rec 2020", "Rec 2020", "ST 2084"]
    before = list(script.nodes)
    monkeypatch.delitem(nuke.FORMAT_KNOBS["mov"], "mov64_transfer_function")
    for path, cause in (("/out.mov", "mov64_transfer_function"), ("/out.jpg", "use .tif"), ("/out.tif", "####")):
        with pytest.raises(nl.Error, match=cause):
            nl.write_hdr(node, path)
    assert script.nodes == before


def test_what_cannot_be_wired_leaves_the_script_as_it_was(nl, new_script):
    script = new_script(["house", "sRGB"], "house")
    read = nuke.new_read("/plate.tif")
    with pytest.raises(nl.Error, match="house, is unknown"):
        nl.create("SDR to HDR", read)
    assert script.nodes == [read]

    script = new_script()
    read = nuke.new_read("/plate.tif")
    for name, values, cause in (
        ("Blur", {}, "no node"),
        ("Overlay", {"peek": 1}, "peek"),
        ("Overlay", {"kind": "x"}, "zebra"),
    ):
        with pytest.raises(nl.Error, match=cause):
            nl.create(name, read, **values)
    del script.classes["OFXorg.nitlift.sdrtohdr_v1"]
    with pytest.raises(nl.Error, match="nitlift doctor"):
        nl.create("SDR to HDR", read)
    assert script.nodes == [read]


def test_the_stand_in_refuses_what_nuke_lacks(new_script):
    new_script()
    with pytest.raises(RuntimeError):
        nuke.createNode("OCIOColourSpace")
    with pytest.raises(NameError):
        nuke.createNode("Write")["datatype"]
    with pytest.raises(AssertionError):
        nuke.createNode("OCIOColorSpace")["in_colorspace"].setValue("ACEScg")
