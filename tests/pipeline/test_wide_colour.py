"""The trim `wide_colour`. colour-science gives the gamuts, ICtCp and the ColorChecker's skin."""

import colorsys
from pathlib import Path

import colour
import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

import nitlift
from nitlift.backends.cpu import CpuBackend
from nitlift.backends.reference import Backend
from nitlift.cli.main import main
from nitlift.colour.ictcp import delta_e_itp, from_ictcp, to_ictcp
from nitlift.colour.ocio import lut_file
from nitlift.colour.primaries import transform
from nitlift.colour.transfer import pq_decode
from nitlift.nodes.builtin.hdr_to_sdr import HDR_TO_SDR
from nitlift.nodes.builtin.sdr_to_hdr import SDR_TO_HDR
from nitlift.ocio_configs.bake.job import bake_files
from nitlift.render.farm.listing import read_list
from nitlift.steps import finish
from nitlift.steps.wide_colour import widened
from nitlift.tonemap.upconvert import direct_mapping
from tests.pipeline.test_inverse import assert_returned
from tests.support import noise, picture, read_pixels, scenery, terms, write_pixels

BARS = 0.75 * np.array([(1, 1, 0), (0, 1, 1), (0, 1, 0), (1, 0, 1), (1, 0, 0), (0, 0, 1)])
# The ten tones of the Monk scale; four that are as warm as under tungsten; and two ruddy ones.
SKIN = "f6ede4 f3e7db f7ead0 eadaba d7bd96 a07e56 825c43 604134 3a312a 292420 8d5524 c68642 e0ac69 f1c27d c87869 3c2018"
VIVID = ((2.2 * scenery(32, 48) - 0.45).clamp(0.06, 0.95) * 255).round() / 255

gamuts, hues = st.sampled_from(["p3", "bt2020"]), st.floats(0, 1)
levels = st.floats(0.03, 1.9)  # as codes of direct mapping, so up to nearly the peak


def converted(colours, **options):
    """Each colour fills a patch, so that neither debanding nor the grain step mixes them."""
    patches = np.repeat(np.repeat(np.asarray(colours)[None], 24, 0), 24, 1)
    return nitlift.convert(patches, **options)[12, 12::24].astype(float)


def ictcp(nits):
    return colour.RGB_to_ICtCp(nits, method="ITU-R BT.2100-2 PQ")


def least_share(nits, space):
    """The smallest channel over the largest. It is negative outside that gamut."""
    rgb = colour.RGB_to_RGB(nits, "ITU-R BT.2020", space)
    return rgb.min(1) / rgb.max(1)


@pytest.mark.parametrize("gamut", ["p3", "bt2020"])
@pytest.mark.parametrize("model", ["lsn", "bt2408"])
def test_bars_leave_bt709_at_their_own_hue(model, gamut):
    nits, plain = (converted(BARS, model=model, gamut=gamut, wide_colour=amount) for amount in (1, 0))
    *others, blue = least_share(nits, "ITU-R BT.709")
    assert max(others) < -0.02
    # P3 has the blue primary of BT.709, so there that bar is at the edge already.
    assert blue == pytest.approx(0, abs=1e-3) if gamut == "p3" else blue < -0.004
    assert least_share(nits, {"p3": "P3-D65", "bt2020": "ITU-R BT.2020"}[gamut]).min() > -1e-4
    source = colour.RGB_to_RGB(203 * BARS**2.4, "ITU-R BT.709", "ITU-R BT.2020")
    assert abs(np.angle((ictcp(nits) @ [0, 1, 1j]) / (ictcp(source) @ [0, 1, 1j]), deg=True)).max() < 3
    np.testing.assert_allclose(ictcp(nits)[:, 0], ictcp(plain)[:, 0], atol=1e-4)


@pytest.mark.parametrize("gamut", ["p3", "bt2020"])
def test_skin_from_dark_to_light_stays(gamut):
    checker = colour.CCS_COLOURCHECKERS["ColorChecker24 - After November 2014"]
    xyz = colour.xyY_to_XYZ([checker.data["dark skin"], checker.data["light skin"]])
    tones = np.array([*colour.XYZ_to_sRGB(xyz, checker.illuminant), *map(colour.notation.HEX_to_RGB, SKIN.split())])
    exposed = np.concatenate([(tones * gain).clip(0, 1) for gain in (0.4, 0.7, 1, 1.2)])
    moved, plain = (ictcp(converted(exposed, gamut=gamut, wide_colour=amount)) for amount in (1, 0))
    assert colour.difference.delta_E_ITP(moved, plain).max() < 1


@given(hues, st.floats(0, 0.3), st.floats(0, 1), gamuts)
def test_greys_and_pale_colours_stay(hue, saturation, value, gamut):
    pale = to_ictcp(direct_mapping(picture(colorsys.hsv_to_rgb(hue, saturation, value))))
    torch.testing.assert_close(widest(pale, gamut), pale, atol=1e-7, rtol=0)


def test_at_zero_and_under_the_matte_no_pixel_changes(monkeypatch):
    arguments = VIVID, 1.3 * direct_mapping(VIVID)
    at_zero = finish.finish(*arguments, None, None, terms())
    held = [finish.finish(*arguments, torch.ones(32, 48), None, terms(wide_colour=amount)) for amount in (0, 1)]
    assert torch.equal(*held)
    monkeypatch.setattr(finish, "widened", lambda colours, *_: colours)
    assert torch.equal(finish.finish(*arguments, None, None, terms(wide_colour=1)), at_zero)


def widest(colours, gamut, amount=1.0):
    return widened(colours, torch.tensor(amount), finish.gamut_matrices(gamut)[0], 1000.0)


def edge_of_bt709(hue, level):
    return to_ictcp(direct_mapping(picture(colorsys.hsv_to_rgb(hue, 1, level)).double()))


@settings(max_examples=100)
@given(hues, levels, gamuts, st.floats(0, 1))
@example(2 / 3, 0.75, "p3", 1)
@example(0.6, 0.75, "bt2020", 1)
def test_chroma_keeps_its_order_rises_gently_and_stays_in_the_gamut(hue, level, gamut, amount):
    """From grey to the edge of BT.709, and on to the display's for wider sources."""
    edge, shares = edge_of_bt709(hue, level), torch.linspace(0, 1.5, 301)
    line = torch.cat([edge[:1].expand(1, 1, 301), edge[1:] * shares])
    wider = widest(line, gamut, amount)
    before, after = (transform(finish.gamut_matrices(gamut)[0], from_ictcp(each))[:, 0] for each in (line, wider))
    shown = int(((before > 0) & (before < 1000)).all(0).cumprod(0).sum())
    slopes = wider[1:, 0, :shown].norm(dim=0).diff() / line[1:, 0, :shown].norm(dim=0).diff()
    assert 0 < slopes.min() <= slopes.max() < 3
    assert -1e-6 < after[:, :shown].min() <= after[:, :shown].max() < 1001


@settings(max_examples=100)
@given(hues, levels, st.floats(0.5, 1), gamuts, st.integers(0, 99))
def test_near_colours_stay_near_whichever_way_they_differ(hue, level, share, gamut, seed):
    here = edge_of_bt709(hue, level) * torch.tensor([1, share, share]).view(3, 1, 1)
    around = here + 1e-3 * torch.nn.functional.normalize(noise(1, 64, seed) - 0.5, dim=0)
    assert (widest(around, gamut) - widest(here, gamut)).norm(dim=0).max() < 5e-3


@given(st.floats(0, 1), gamuts)
def test_the_kernel_follows_the_definition(amount, gamut):
    codes = (1.4 * noise(9, 41) - 0.3).clamp(0, 1)
    arguments = codes, 3 * direct_mapping(codes), None, None, terms(wide_colour=amount, gamut=gamut)
    assert delta_e_itp(CpuBackend(None).finish(*arguments), Backend(None).finish(*arguments)).max() < 0.1


@pytest.fixture
def still(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_pixels(Path("sdr.png"), VIVID)


@pytest.mark.parametrize("gamut", ["p3", "bt2020"])
def test_the_round_trip_undoes_it(still, gamut):
    options = ["--wide-colour", "1", "--gamut", gamut]
    assert main(["convert", "sdr.png", "hdr.tif", *options]) == 0
    assert main(["degrade", "hdr.tif", "back.png", "--method", "inverse", *options]) == 0
    assert_returned(read_pixels("back.png"), VIVID)

    given = {"wide_colour": 0.7, "strength": 0.8, "gamut": gamut, "matte": np.tri(32, 48)}
    back = nitlift.degrade(nitlift.convert(VIVID.permute(1, 2, 0).numpy(), **given), method="inverse", **given)
    assert_returned(torch.tensor(back).permute(2, 0, 1), VIVID)


def test_it_bakes(still):
    look = {"wide_colour": 1, "quality": "draft", "deband": False}
    (shot,) = bake_files("sdr.png", "look.cube", **look).shots
    baked = pq_decode(lut_file(shot.file)(VIVID))
    error, effect = (
        delta_e_itp(baked, pq_decode(SDR_TO_HDR(VIVID, **look | {"wide_colour": amount}))).mean() for amount in (1, 0)
    )
    assert error < 0.3 and effect > 3


def test_the_flag_has_a_hyphen_and_every_other_front_end_an_underscore(still, capfd):
    assert main(["convert", "sdr.png", "flag.tif", "--wide-colour", "0.8"]) == 0
    by_flag = read_pixels("flag.tif")
    assert delta_e_itp(pq_decode(by_flag), pq_decode(SDR_TO_HDR(VIVID))).max() > 10
    torch.testing.assert_close(SDR_TO_HDR(VIVID, wide_colour=0.8), by_flag, atol=1e-4, rtol=0)
    assert_returned(HDR_TO_SDR(by_flag, method="inverse", wide_colour=0.8), VIVID)
    assert [each.label for each in SDR_TO_HDR.parameters if each.name == "wide_colour"] == ["Wide colour"]

    shots = nitlift.analyse_files("sdr.png", "shots.json").path
    shots.write_text(shots.read_text().replace('"wide_colour": null', '"wide_colour": 0.8'))
    nitlift.convert_files("sdr.png", "shot.tif", shots=shots)
    assert torch.equal(read_pixels("shot.tif"), by_flag)

    for header in ("wide_colour", "--wide-colour", "Wide colour"):
        Path("list.csv").write_text(f"source,{header}\na.mov,80%\n")
        assert read_list(Path("list.csv"), print)[0]["wide_colour"] == 0.8

    assert main(["degrade", "flag.tif", "back.png", "--method", "hable", "--wide-colour", "1"]) == 2
    assert "--wide-colour describes a conversion" in capfd.readouterr().err
