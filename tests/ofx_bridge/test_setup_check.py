"""Check set-up, on the demo's chart as OpenColorIO and colour-science say that each kind of project delivers it."""

import colour
import numpy as np
import pytest
import torch
from torch.nn import functional

from nitlift.demo.scene import write_sdr_clip
from nitlift.media.clips import ClipSource
from nitlift.nodes.setup_chart import GREY_CODES, draw_chart, read_patches
from nitlift.nodes.spaces import HDR, SDR, SETUPS
from nitlift.quality.scopes.lettering import lettered
from tests.nodes.test_colour import HDR_VIEW, SDR_VIEW, by_ocio, first, last
from tests.ofx_bridge.support import UP, interleaved, position
from tests.support import scenery

WIDTH, HEIGHT, TEXT_SIZE = 448, 252, 10
DAVINCI, LINEAR, GAMMA = "DaVinci Intermediate WideGamut", "Linear Rec.709 (sRGB)", "Gamma 2.4 Encoded Rec.709"
WORKING = {
    "resolve-dwg": DAVINCI,
    "resolve-ootf": DAVINCI,
    "nuke-linear": LINEAR,
    "acescg": "ACEScg",
    "acescct": "ACEScct",
    "acescg-view": "ACEScg",
}
BEHIND_VIEWS = ("acescct", "acescg-view")


def as_delivered(codes, setup):
    if setup == "unmanaged":
        return codes
    if setup in BEHIND_VIEWS:
        return by_ocio(codes, WORKING[setup], *SDR_VIEW, inverse=True)
    if setup == "resolve-ootf":
        return by_ocio(first(colour.models.oetf_inverse_BT709(last(codes))), LINEAR, DAVINCI)
    return by_ocio(codes, GAMMA, WORKING[setup])


def nits_shown(pixels, setup):
    planes = first(pixels[..., :3])
    if setup == "unmanaged" or setup in BEHIND_VIEWS:
        pq_code = planes if setup == "unmanaged" else by_ocio(planes, WORKING[setup], *HDR_VIEW)
        return first(colour.models.eotf_ST2084(last(pq_code)))
    return 100 * by_ocio(planes, WORKING[setup], "Linear Rec.2020")


def says(nits, text):
    """Whether the lower part of the picture has that text, white on black."""
    ink, wanted = (nits[1, len(nits[1]) * 2 // 3 :] / 203).clamp(0, 1) ** (1 / 2.4), lettered([text], TEXT_SIZE)
    places = ink.unfold(0, *[len(wanted)] * 2).unfold(1, wanted.shape[1], 1)
    return bool((places - wanted).abs().amax((2, 3)).min() < 0.1)


@pytest.fixture(scope="module")
def chart(tmp_path_factory):
    path = tmp_path_factory.mktemp("chart") / "chart.mp4"
    write_sdr_clip(path, WIDTH, HEIGHT, [draw_chart(WIDTH, HEIGHT)])
    return next(ClipSource(path, print).read(range(1))).signal.clamp(0, 1)


def checked(host, signal, setup, **values):
    instance = host.create(UP, check_setup=1, setup=position(UP, "setup", setup), **values)
    host.connect(instance, interleaved(signal))
    result = host.render(instance)
    host.destroy(instance)
    assert result.ok, host.messages
    return result.pixels


@pytest.mark.parametrize("project", SETUPS)
def test_it_names_the_projects_setup_whichever_is_chosen(host, chart, project):
    signal = as_delivered(chart, project)
    for chosen in SETUPS:
        nits = nits_shown(checked(host, signal, chosen), project)
        assert [word for word in ("RIGHT", "WRONG") if says(nits, word)] == ["RIGHT" if chosen == project else "WRONG"]
        assert [name for name, setup in SETUPS.items() if says(nits, setup.label)] == [project]
    np.testing.assert_allclose(read_patches(nits)[1, 0], 203 * (np.array(GREY_CODES) / 255) ** 2.4, rtol=0.04, atol=0.1)


def test_the_ootf_setup_reads_and_writes_scene_light_by_the_camera_curve():
    codes = scenery(24, 32).clamp(0.1, 1)
    light = colour.RGB_to_RGB(colour.models.oetf_inverse_BT709(last(codes)), "ITU-R BT.709", "DaVinci Wide Gamut")
    signal, space = first(colour.models.oetf_DaVinciIntermediate(light)), SDR[SETUPS["resolve-ootf"].sdr]
    np.testing.assert_allclose(space.decode(signal), codes, atol=1e-4)
    np.testing.assert_allclose(space.encode(codes), signal, atol=1e-4)


def test_the_ootf_output_gives_the_wanted_nits_after_bt2100s_ootf():
    nits = 1000 * scenery(24, 32).clamp(0.1, 1) ** 3
    light = colour.models.oetf_inverse_DaVinciIntermediate(last(signal := HDR["davinci-ootf"].encode(nits)))
    light = colour.RGB_to_RGB(light, "DaVinci Wide Gamut", "ITU-R BT.2020")
    np.testing.assert_allclose(first(colour.models.ootf_BT2100_PQ(light / 59.5208)), nits, rtol=2e-3, atol=2e-3)
    np.testing.assert_allclose(HDR["davinci-ootf"].decode(signal), nits, rtol=2e-3, atol=2e-3)


def test_it_says_which_scope_reading_calls_for_the_other_davinci_output(host, chart):
    signal = as_delivered(chart, "resolve-dwg")
    nits = nits_shown(checked(host, signal, "resolve-dwg"), "resolve-dwg")
    white = colour.models.ootf_BT2100_PQ(2.03 / 59.5208)
    assert says(nits, f"If white is at {white:.0f} nits") and says(nits, HDR["davinci-ootf"].label)

    pixels = checked(host, signal, "resolve-dwg", output_space=position(UP, "output_space", "davinci-ootf"))
    after_ootf = first(colour.models.ootf_BT2100_PQ(last(nits_shown(pixels, "resolve-dwg")).clip(0) / 5952.08))
    white = float(read_patches(nits_shown(pixels, "resolve-dwg"))[1, 0, -1])
    assert says(after_ootf, f"If white is at {white:.0f} nits") and not says(after_ootf, "with OOTF")


@pytest.mark.parametrize("setup", ["nuke-linear", "acescg"])
@pytest.mark.parametrize(
    ("curve", "words"), [(colour.models.eotf_sRGB, "by sRGB"), (colour.models.oetf_inverse_BT709, "camera curve")]
)
def test_a_reads_curve_is_named_with_a_fix_that_works(host, chart, setup, curve, words):
    signal = by_ocio(first(curve(last(chart))), LINEAR, WORKING[setup])
    nits = nits_shown(checked(host, signal, setup), setup)
    assert all(says(nits, text) for text in ("WRONG", words, "raw data", "Input space Rec.709 gamma 2.4"))
    assert says(nits_shown(checked(host, chart, setup), "unmanaged"), "in Natron, the Input space")
    fixed = checked(host, chart, setup, input_space=position(UP, "input_space", "rec709"))
    assert says(nits_shown(fixed, setup), "RIGHT")


def test_a_chart_between_bars_is_found(host, chart):
    assert says(nits_shown(checked(host, functional.pad(chart, (0, 0, 98, 98)), "unmanaged"), "unmanaged"), "RIGHT")


@pytest.mark.parametrize(
    ("spoil", "values", "words"),
    [
        (lambda chart: (16 + 219 * chart) / 255, {}, "No set-up reads this"),
        (lambda chart: scenery(HEIGHT, WIDTH), {}, "No set-up reads this"),
        (lambda chart: chart ** (2.4 / 2.2), {}, SDR["gamma22"].label),
        (lambda chart: chart, {"input_space": position(UP, "input_space", "srgb")}, "undo the input's overrides"),
    ],
)
def test_other_faults_are_not_passed(host, chart, spoil, values, words):
    nits = nits_shown(checked(host, spoil(chart), "unmanaged", **values), "unmanaged")
    assert says(nits, "WRONG") and says(nits, words)


def test_a_single_pixel_is_no_error(host):
    assert np.isfinite(checked(host, torch.ones(3, 1, 1), "acescct")).all()
