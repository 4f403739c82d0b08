"""The roles and file rules of $OCIO, through the commands."""

from pathlib import Path

import colour
import numpy as np
import PyOpenColorIO as ocio
import pytest
import torch

import nitlift
from nitlift.demo.scene import write_scene_clip
from nitlift.render.sources.inputs import open_sources
from tests.support import picture, read_pixels, write_pixels

GREY_ACESCCT = float(colour.models.log_encoding_ACEScct(0.18))


@pytest.fixture(autouse=True)
def show(tmp_path, monkeypatch):
    config, rules = ocio.Config.CreateFromBuiltinConfig("cg-config-v2.2.0_aces-v1.3_ocio-v2.4"), ocio.FileRules()
    for index, (name, space, pattern, extension) in enumerate(
        [
            ("logs", "color_timing", "*_log*", "*"),
            ("mattes", "Raw", "*_matte*", "*"),
            ("renders", "scene_linear", "*", "exr"),
            ("web", "sRGB - Display", "*", "png"),
        ]
    ):
        rules.insertRule(index, name, space, pattern, extension)
    rules.setDefaultRuleColorSpace("ACES2065-1")
    config.setFileRules(rules)
    (tmp_path / "show.ocio").write_text(config.serialize(), "utf-8")
    monkeypatch.setenv("OCIO", str(tmp_path / "show.ocio"))
    monkeypatch.chdir(tmp_path)


def nits_of(name, value, **options):
    write_pixels(Path(name), picture(value), "uint16")
    result = nitlift.convert_files(name, "out.tif", model="bt2408", raw=True, overwrite=True, **options)
    return float(colour.models.eotf_ST2084(read_pixels("out.tif").mean())), result.notes


def test_a_rule_names_the_space_through_a_role():
    nits, notes = nits_of("plate_log.tif", GREY_ACESCCT)
    assert nits == pytest.approx(0.18 * 203, rel=2e-3)
    assert notes == ["read as ACEScct, by the file rule 'logs' of $OCIO"]


@pytest.mark.parametrize(
    ("name", "options"), [("plate.tif", {}), ("a_matte.tif", {}), ("plate_log.tif", {"input_space": "rec709"})]
)
def test_neither_the_default_rule_nor_a_data_space_nor_an_overridden_rule_counts(name, options):
    assert nits_of(name, 0.5, **options) == (pytest.approx(38.46, rel=2e-3), [])


def test_a_role_is_an_input_space():
    assert nits_of("plate.tif", GREY_ACESCCT, input_space="color_timing")[0] == pytest.approx(0.18 * 203, rel=2e-3)


def test_a_clip_follows_its_rule():
    write_scene_clip(Path("a_log.mp4"), 64, 32, 1)
    space = open_sources(Path("a_log.mp4"), print)[0].frame(0).readings.sdr
    torch.testing.assert_close(space.to_linear(picture(GREY_ACESCCT)), picture(0.18), atol=1e-4, rtol=0)


def test_hdr_is_written_and_read_back_as_its_rule_says():
    write_pixels(Path("red.tif"), picture((1, 0, 0)))
    nitlift.convert_files("red.tif", "red.exr", model="bt2408", raw=True)
    expected = 2.03 * colour.RGB_to_RGB([1, 0, 0], "ITU-R BT.709", "ACEScg", "Bradford")
    np.testing.assert_allclose(read_pixels("red.exr").flatten(), expected, atol=1e-3)
    nitlift.degrade_files("red.exr", "back.tif", method="linear")
    np.testing.assert_allclose(read_pixels("back.tif").flatten(), [0.203 ** (1 / 2.4), 0, 0], atol=0.01)


def test_a_wide_rule_gives_way_to_an_hdr_tag_and_to_our_own_files():
    write_pixels(Path("grey.tif"), picture(0.5))
    notes = nitlift.convert_files("grey.tif", "hdr.png", model="bt2408").notes
    assert "other programs will read it as sRGB - Display" in notes[0]
    with pytest.raises(nitlift.InputError, match="already HDR"):
        nitlift.convert_files("hdr.png", "twice.tif")
    assert nitlift.degrade_files("hdr.png", "sdr.png", method="clip").notes == []
    assert nitlift.convert_files("sdr.png", "again.tif", model="bt2408").notes == []


def test_a_missing_config_is_named(monkeypatch):
    monkeypatch.setenv("OCIO", "absent.ocio")
    with pytest.raises(nitlift.InputError, match=r"absent\.ocio"):
        nits_of("plate.tif", 0.5)
