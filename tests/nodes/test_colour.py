"""The set-ups and the colour nodes, against colour-science and OpenColorIO."""

import colour
import numpy as np
import PyOpenColorIO as ocio
import pytest
import torch

import nitlift
from nitlift.colour.ictcp import to_ictcp
from nitlift.colour.sdr import sdr_to_light
from nitlift.errors import InputError
from nitlift.nodes.builtin.colour_transform import COLOUR_TRANSFORM
from nitlift.nodes.builtin.hdr_to_sdr import HDR_TO_SDR
from nitlift.nodes.builtin.sdr_to_hdr import SDR_TO_HDR
from nitlift.nodes.spaces import ACES_1_3_CONFIG, HDR, SDR
from nitlift.tonemap.degrade import DEGRADATIONS
from tests.support import picture, scenery

CONFIG = ocio.Config.CreateFromFile(ACES_1_3_CONFIG)
CODES = (0.1 + 0.8 * scenery(12, 16)).lerp(torch.tensor(0.5), 0.3)
SDR_VIEW = ("Rec.1886 Rec.709 - Display", "ACES 1.0 - SDR Video")
HDR_VIEW = ("Rec.2100-PQ - Display", "ACES 1.1 - HDR Video (1000 nits & Rec.2020 lim)")


def last(planes):
    return planes.permute(1, 2, 0).contiguous().numpy()


def first(pixels):
    return torch.tensor(pixels, dtype=torch.float32).permute(2, 0, 1)


def by_ocio(planes, source, *target, inverse=False):
    transform = (ocio.DisplayViewTransform if len(target) == 2 else ocio.ColorSpaceTransform)(source, *target)
    processor = CONFIG.getProcessor(transform, ocio.TRANSFORM_DIR_INVERSE if inverse else ocio.TRANSFORM_DIR_FORWARD)
    pixels = last(planes).copy()
    processor.getOptimizedCPUProcessor(ocio.OPTIMIZATION_LOSSLESS).applyRGB(pixels)
    return first(pixels)


def delta_e_itp(nits, other):
    return float((720 * (to_ictcp(nits) - to_ictcp(other)) * torch.tensor([1, 0.5, 1]).view(3, 1, 1)).norm(dim=0).max())


@pytest.mark.parametrize(
    ("setup", "working"),
    [("resolve-dwg", "DaVinci Intermediate WideGamut"), ("nuke-linear", "Linear Rec.709 (sRGB)"), ("acescg", "ACEScg")],
)
def test_a_setup_gives_the_nits_of_convert_after_the_hosts_own_transforms(setup, working):
    result = SDR_TO_HDR(by_ocio(CODES, "Gamma 2.4 Encoded Rec.709", working), setup=setup, model="bt2446c")
    nits = 100 * by_ocio(result, working, "Linear Rec.2020")
    assert delta_e_itp(nits, first(nitlift.convert(last(CODES), model="bt2446c"))) < 0.3


@pytest.mark.parametrize(("setup", "working"), [("acescct", "ACEScct"), ("acescg-view", "ACEScg")])
def test_an_aces_setup_gives_them_after_the_hosts_views(setup, working):
    result = SDR_TO_HDR(by_ocio(CODES, working, *SDR_VIEW, inverse=True), setup=setup, model="bt2446c")
    nits = first(colour.models.eotf_ST2084(last(by_ocio(result, working, *HDR_VIEW))))
    assert delta_e_itp(nits, first(nitlift.convert(last(CODES), model="bt2446c"))) < 2  # ACES 1 inverts reds roughly
    with pytest.raises(InputError, match="ends at 1000 nits"):
        SDR_TO_HDR(CODES, setup=setup, peak=2000)


@pytest.mark.parametrize(
    ("name", "curve"),
    [("davinci", colour.models.oetf_DaVinciIntermediate), ("acescct", colour.models.log_encoding_ACEScct)],
)
@pytest.mark.filterwarnings("ignore:.*encountered in log2")
def test_log_curves_follow_their_standards(name, curve):
    light = np.array([-0.001, 0, 0.002, 0.003, 0.007, 0.008, 0.18, 1, 100])
    nits = picture(*(100 * light))
    np.testing.assert_allclose(HDR[name].encode(nits)[1, 0], curve(light), atol=1e-5)
    np.testing.assert_allclose(HDR[name].decode(picture(*curve(light))), nits, rtol=1e-4, atol=1e-5)


def test_every_space_reads_what_it_writes():
    nits = 300 * sdr_to_light(CODES)
    for name, space in SDR.items():
        assert (space.decode(space.encode(CODES)) - CODES).abs().max() < (1 / 255 if "view" in name else 1e-5), name
    for name, space in HDR.items():
        assert delta_e_itp(space.decode(space.encode(nits)), nits) < (2 if "view" in name else 0.01), name


def test_menus_and_ocio_names_override_the_setup():
    common = {"model": "bt2408", "setup": "acescct"}
    menus = SDR_TO_HDR(CODES, input_space="srgb", output_space="acescct", **common)
    names = SDR_TO_HDR(CODES, input_ocio="sRGB Encoded Rec.709 (sRGB)", output_ocio=" acescct ", **common)
    assert (menus - names).abs().max() < 1e-4


@pytest.mark.parametrize("method", DEGRADATIONS)
def test_hdr_to_sdr_is_degrade(method):
    nits = last(900 * CODES**3)
    codes = HDR_TO_SDR(first(colour.models.eotf_inverse_ST2084(nits)), method=method)
    np.testing.assert_allclose(last(codes) ** 2.4, nitlift.degrade(nits, method=method) ** 2.4, atol=2e-4)


def test_the_preview_shows_sdr_white_at_its_level_in_the_hdr_space():
    shown = HDR_TO_SDR(picture(9.0), setup="acescg", method="clip", preview=True, preview_white=120)
    np.testing.assert_allclose(shown, 1.2, rtol=1e-4)


def test_hdr_to_sdr_takes_a_lut(tmp_path):
    lut = tmp_path / "half.cube"
    lut.write_text("LUT_1D_SIZE 2\n0 0 0\n0.5 0.5 0.5\n")
    np.testing.assert_allclose(HDR_TO_SDR(CODES, lut=str(lut)), CODES / 2, atol=1e-5)


def test_colour_transform_between_spaces_and_through_views(monkeypatch):
    monkeypatch.delenv("OCIO", raising=False)
    spaces = {"from_space": "ACEScct", "to_space": "ACEScg"}
    want = first(colour.models.log_decoding_ACEScct(last(CODES)))
    np.testing.assert_allclose(COLOUR_TRANSFORM(CODES, **spaces), want, rtol=1e-4, atol=1e-4)
    np.testing.assert_allclose(COLOUR_TRANSFORM(want, inverse=True, **spaces), CODES, atol=1e-4)
    viewed = COLOUR_TRANSFORM(CODES, from_space="ACEScg", to_space=HDR_VIEW[0], view=HDR_VIEW[1])
    np.testing.assert_allclose(viewed, by_ocio(CODES, "ACEScg", *HDR_VIEW), atol=1e-5)
    with pytest.raises(InputError, match="nowhere"):
        COLOUR_TRANSFORM(CODES, to_space="nowhere")


def test_colour_transform_reads_any_config(tmp_path):
    config, path = ocio.Config.CreateRaw(), tmp_path / "show.ocio"
    squared = ocio.ExponentTransform([2, 2, 2, 1])
    config.addColorSpace(ocio.ColorSpace(name="light"))
    config.addColorSpace(ocio.ColorSpace(name="root", toReference=squared))
    config.addLook(ocio.Look("again", "light", squared))
    path.write_text(config.serialize())
    values = {"config": str(path), "from_space": "root", "to_space": "light"}
    np.testing.assert_allclose(COLOUR_TRANSFORM(CODES, **values), CODES**2, atol=1e-5)
    np.testing.assert_allclose(COLOUR_TRANSFORM(CODES, looks="again", **values), CODES**4, atol=1e-5)
    path.write_text("not a config")
    with pytest.raises(InputError, match=r"show\.ocio"):
        COLOUR_TRANSFORM(CODES, **values)


@pytest.mark.parametrize("named", [{"output_space": "hlg"}, {"output_ocio": "hlg"}])
def test_hlg_rolls_off_to_1000_nits_whatever_the_peak(named):
    codes = torch.full((3, 40, 64), 0.2)
    codes[:, 0] = torch.linspace(0.8, 1, 64)
    high, capped = (SDR_TO_HDR(codes, model="bt2446a", white=400, peak=peak, **named) for peak in (4000, 1000))
    assert torch.equal(high, capped)
    assert (high[1, 0].diff() > 0).all()
