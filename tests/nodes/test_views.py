"""The View menu of SDR to HDR."""

import colour
import numpy as np
import pytest
import torch
from matplotlib import colormaps

from nitlift.nodes.builtin.sdr_to_hdr import SDR_TO_HDR
from nitlift.nodes.view_menu import RESULT, VIEW
from nitlift.quality.scopes import figures
from nitlift.quality.scopes.canvas import canvas
from tests.nodes.test_colour import first, last
from tests.support import scenery

CODES = scenery(90, 320)
INSIDE = np.s_[:, 20:-32, 2:-2]  # clear of the label, the border and the key
VIEWS = [view for view in VIEW.choices if view != RESULT]


def converted(codes=CODES, **values):
    return SDR_TO_HDR(codes, **{"model": "bt2446c"} | values)


def nits_of(pq_code):
    return first(colour.models.eotf_ST2084(last(pq_code)))


def test_the_preview_shows_shadows_as_in_the_sdr_and_clips_no_highlight():
    ramp = torch.linspace(0, 1, 320).expand(3, 90, 320)
    shown = converted(ramp, view="preview", model="bt2446a", peak=4000)[1, 45, 2:-2]
    assert (shown.diff() > 0).all() and shown.max() < 1
    direct = converted(ramp, view="preview", strength=0)
    np.testing.assert_allclose(direct[:, 45, 2:80], ramp[:, 45, 2:80], atol=1 / 255)


def test_scope_draws_the_same_preview():
    with canvas(4, 3) as figure:
        figures.OF_PICTURES["preview"][0](figure, nits_of(converted()), 203)
    plotted = first(np.asarray(figure.axes[0].images[0].get_array()) / 255)
    np.testing.assert_allclose(plotted[INSIDE], converted(view="preview")[INSIDE], atol=1 / 255)


def test_the_wipe_has_direct_mapping_on_its_left_and_the_result_on_its_right():
    wipe = converted(view="wipe", wipe=0.25, white=150, view_monitor="hdr")
    direct = 150 * first(colour.RGB_to_RGB(last(CODES) ** 2.4, "ITU-R BT.709", "ITU-R BT.2020"))
    np.testing.assert_allclose(nits_of(wipe)[INSIDE][..., :75], direct[INSIDE][..., :75], rtol=2e-3, atol=1e-3)
    np.testing.assert_allclose(wipe[INSIDE][..., 82:], converted(white=150)[INSIDE][..., 82:], atol=1e-4)
    for_sdr = converted(view="wipe", wipe=0.25)[INSIDE]
    np.testing.assert_allclose(for_sdr[..., :75], converted(view="preview", strength=0)[INSIDE][..., :75], atol=2e-3)
    assert torch.equal(for_sdr[..., 82:], converted(view="preview")[INSIDE][..., 82:])


def test_the_map_colours_the_stops_over_direct_mapping_and_is_grey_elsewhere():
    grey, brighter = torch.full((3, 90, 320), 0.8), {"model": "bt2408", "highlights": 1, "midtones": 1}
    stops = float((nits_of(converted(grey, **brighter))[1, 45, 160] / (203 * 0.8**2.4)).log2())
    shown = converted(grey, view="added", **brighter)[:, 45, 160]
    assert stops > 0.5 and shown.tolist() == pytest.approx(colormaps["turbo"](stops / 2)[:3], abs=0.025)
    assert converted(view="added", strength=0)[INSIDE].std(0).max() < 1e-3


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("monitor", ["sdr", "hdr"])
@pytest.mark.parametrize("size", [(1, 1), (7, 40), (90, 320)])
def test_every_view_but_the_result_is_marked_at_any_size(view, monitor, size):
    shown = converted(torch.zeros(3, *size), view=view, view_monitor=monitor, wipe=1)
    for edge in (shown[:, 0], shown[:, -1], shown[:, :, 0], shown[:, :, -1]):
        assert (edge[0] - edge[2]).median() > 0.1  # amber


def test_a_view_for_an_sdr_monitor_is_in_the_setups_sdr_space_whatever_is_written():
    shown = converted(view="preview", setup="nuke-linear", input_space="rec709", output_space="pq")
    np.testing.assert_allclose(shown, converted(view="preview") ** 2.4, atol=1e-5)
