"""The shipped configs, against their generator, the library and the makers' tools."""

import re

import colour
import numpy as np
import PyOpenColorIO as ocio
import pytest
import torch
from matplotlib import colormaps

import nitlift
from nitlift.cli.main import main
from nitlift.colour.hdr import HDR_SPACES
from nitlift.colour.sdr import sdr_to_light
from nitlift.colour.transfer import pq_decode
from nitlift.ocio_configs import CONFIG_FILES, CONFIG_FOLDER
from nitlift.tonemap.degrade import DEGRADATIONS
from nitlift.tonemap.upconvert import UP_CONVERTERS
from tests.ocio_configs.tools import assert_matches, between, run_tool, through
from tests.support import FOOTAGE, needs_shared, noise, picture, read_pixels, write_pixels

CODES = torch.cat([noise(1, 4000), picture(0, 1 / 255, 0.5, 1, (1, 0, 0), (0, 1, 0), (0, 0, 1), (0, 1, 1))], dim=-1)
NITS = pq_decode(0.85 * CODES)  # up to 2500
NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:e-?\d+)?")


@pytest.fixture(scope="module", params=CONFIG_FILES)
def config(request):
    return ocio.Config.CreateFromFile(str(CONFIG_FILES[request.param]))


def test_the_committed_files_are_what_the_generator_writes(tmp_path):
    """If not: nitlift ocio write ocio_configs/configs --overwrite."""
    assert main(["ocio", "write", str(tmp_path)]) == 0
    fresh, committed = ({p.relative_to(top): p for p in top.rglob("*.*")} for top in (tmp_path, CONFIG_FOLDER))
    assert fresh.keys() == committed.keys()
    for name in fresh:
        texts = [files[name].read_text("utf-8") for files in (fresh, committed)]
        if name.suffix == ".ocio":  # releases of OCIO lay a config out differently
            texts = [ocio.Config.CreateFromStream(text).serialize() for text in texts]
        assert NUMBER.sub("0", texts[0]) == NUMBER.sub("0", texts[1]), name
        # CPUs differ in the last digit, which can pick the next of the colour map's 256 entries.
        slack = 0.025 if "false_colour" in name.name else 2e-7
        np.testing.assert_allclose(*(np.array(NUMBER.findall(t), float) for t in texts), 0, slack, err_msg=str(name))


@pytest.mark.parametrize("kind", CONFIG_FILES)
def test_ociocheck_passes(kind, capsys):
    assert main(["ocio", "path", kind]) == 0
    report = run_tool("ociocheck", "--iconfig", capsys.readouterr().out.strip())
    assert "Validation: passed" in report and "ERROR" not in report


@pytest.mark.parametrize("name", UP_CONVERTERS)
@pytest.mark.parametrize("top_code", [1, 1.09, 2])
def test_up_converters(config, name, top_code):
    nits = 100 * between(config, f"nitlift-convert-{name}", "nitlift-linear", top_code * CODES)
    assert_matches(nits, UP_CONVERTERS[name].to_nits(top_code * CODES), 0.05, 0.2)


def test_a_super_white_is_kept(config):
    nits = 100 * between(config, "nitlift-convert-bt2408", "nitlift-linear", picture(1.09))
    np.testing.assert_allclose(nits, colour.models.eotf_BT1886(1.09, L_W=203), rtol=1e-3)


@pytest.mark.parametrize("name", [name for name in DEGRADATIONS if name != "aces2"])
def test_degradations_as_views(config, name):
    codes = through(
        config, ocio.DisplayViewTransform("nitlift-linear", "nitlift SDR", f"nitlift-degrade-{name}"), NITS / 100
    )
    assert_matches(100 * sdr_to_light(codes), 100 * sdr_to_light(DEGRADATIONS[name].to_sdr(NITS)), 0.05, 0.3)


def test_display_spaces(config):
    nits = 203 * sdr_to_light(CODES)
    for name in ("pq", "hlg", "p3-pq"):
        assert_matches(HDR_SPACES[name].decode(between(config, "nitlift-linear", f"nitlift-{name}", nits / 100)), nits)
    greys = picture(0.02, 0.5, 1)
    for name, eotf in (("rec709", colour.models.eotf_BT1886), ("srgb", colour.models.eotf_sRGB)):
        np.testing.assert_allclose(between(config, f"nitlift-{name}", "nitlift-linear", greys), eotf(greys), rtol=1e-3)
    torch.testing.assert_close(between(config, "ACEScg", "nitlift-linear", greys), greys)


def test_false_colour(config):
    codes = between(config, "nitlift-linear", "nitlift-false-colour", picture(0, 0.18, 2.03, 40))[:, 0].T
    expected = [[0] * 3, [0.18 ** (1 / 2.4)] * 3, *colormaps["turbo"]([0.3075, 1.0])[:, :3]]
    np.testing.assert_allclose(codes, expected, atol=0.02)


@needs_shared
def test_the_makers_tools_match_our_commands_on_real_footage(tmp_path, monkeypatch):
    sdr = write_pixels(tmp_path / "sdr.tif", read_pixels(FOOTAGE / "pairs/concert.sdr.png")[:, ::3, ::3], "uint16")
    nitlift.convert_files(sdr, tmp_path / "ours.tif", model="bt2446a", raw=True)
    # A copy, as ocioconvert would write with the original's lossy compression.
    hdr = write_pixels(tmp_path / "hdr.exr", read_pixels(FOOTAGE / "hdr/circus_arena_1.exr"), "float")
    nitlift.degrade_files(hdr, tmp_path / "ours.exr", method="bt2446c")

    monkeypatch.setenv("OCIO", str(CONFIG_FILES["aces"]))
    run_tool("oiiotool", sdr, "--colorconvert", "nitlift-convert-bt2446a", "nitlift-pq", "-o", tmp_path / "up.tif")
    run_tool("ocioconvert", hdr, "nitlift-linear", tmp_path / "down.exr", "nitlift-degrade-bt2446c")
    assert_matches(*(pq_decode(read_pixels(tmp_path / name)) for name in ("up.tif", "ours.tif")))
    ours = read_pixels(tmp_path / "ours.exr") ** (1 / 2.4)
    assert_matches(100 * sdr_to_light(read_pixels(tmp_path / "down.exr")), 100 * sdr_to_light(ours))
