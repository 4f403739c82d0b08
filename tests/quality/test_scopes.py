"""The scopes put light where the standards say, and the nodes draw them."""

import colour
import pytest
import torch
from matplotlib import colormaps

from nitlift.colour.transfer import pq_encode
from nitlift.nodes import find_node
from nitlift.nodes.builtin import scopes
from nitlift.quality.metrics import hdr_statistics
from nitlift.quality.scopes import densities, figures, overlays, screens
from nitlift.quality.scopes.canvas import canvas
from nitlift.quality.scopes.kinds import CUBE, KINDS
from nitlift.tonemap.degrade import DEGRADATIONS
from tests.support import picture, scenery

NITS = 1000 * scenery(150, 480) ** 3
NODES = [scopes.OVERLAY, scopes.WAVEFORM, scopes.PARADE, scopes.VECTORSCOPE, scopes.READOUT]


def first_pixel(codes):
    return codes[:, 0, 0].tolist()


def turbo(position):
    return pytest.approx(colormaps["turbo"](position)[:3], abs=0.025)  # one step of its 256


@pytest.mark.parametrize("white", [100, 203, 480.5])
def test_the_heat_map_is_grey_up_to_white_and_turbo_above(white):
    assert first_pixel(overlays.heat_map(picture(0.18946 * white), white)) == pytest.approx([0.5] * 3, abs=1e-3)
    assert first_pixel(overlays.heat_map(picture(0.9999 * white), white)) == pytest.approx([1] * 3, abs=1e-3)
    assert first_pixel(overlays.heat_map(picture(2.03 * white), white)) == turbo(0.3075)
    assert first_pixel(overlays.heat_map(picture(1e6))) == turbo(1.0)
    assert first_pixel(overlays.heat_map(picture(-5))) == [0, 0, 0]


def test_the_gamut_map_colours_only_what_is_wide():
    assert first_pixel(overlays.gamut_map(picture((0, 200, 0)))) == turbo(0.2262**0.5)
    assert len(set(first_pixel(overlays.gamut_map(picture((200, 100, 50)))))) == 1


@pytest.mark.parametrize(("zebra", "metric"), [(overlays.highlight_zebra, "FHLP"), (overlays.wide_gamut_zebra, "FWGP")])
def test_stripes_and_their_gaps_cover_what_the_metric_counts(zebra, metric):
    def striped(nits):
        return (zebra(nits, 100) - overlays.preview(nits)).abs().amax(0) > 1e-4

    half_a_period_on = striped(NITS.roll(3, 2)).roll(-3, 1)
    assert not (striped(NITS) & half_a_period_on).any()
    assert float((striped(NITS) | half_a_period_on).float().mean()) == pytest.approx(hdr_statistics(NITS)[0][metric])


@pytest.mark.parametrize("name", ["heat_map", "highlight_zebra", "wide_gamut_zebra", "gamut_map"])
def test_the_kernel_follows_each_overlay_s_definition(name):
    draw, nits = getattr(overlays, name), 2 * NITS[:, :, :477] - 5
    difference = (draw(nits, 150.0) - draw(nits.double(), 150.0)).abs().amax(0)
    assert (difference > 1e-4).float().mean() < 1e-3  # rounding may tip a pixel over a threshold


def test_pixels_land_on_their_check_values():
    def place(density):
        ((row, column),) = density.nonzero().tolist()
        return (column + 0.5) / density.shape[1], 1 - (row + 0.5) / len(density)

    assert place(densities.waveform_density(picture(203), 2000, 1))[1] == pytest.approx(0.5807, abs=5e-4)
    assert place(densities.vector_density(picture((100, 0, 0)), 1000)) == pytest.approx((0.3876, 0.8716), abs=6e-4)
    xy = [0.9 * value for value in place(densities.xy_density(picture((200, 100, 50), 0), 1000))]
    assert xy == pytest.approx((0.4562, 0.3743), abs=6e-4)


def test_the_waveform_shows_one_hot_pixel():
    nits = NITS.clone()
    nits[:, 71, 333] = 4000
    density = densities.waveform_density(nits, 100, 120)
    assert density[:20].nonzero().tolist() == [[9, 83]] and density[9, 83] > 0.2


def test_the_parade_shows_each_channel_at_its_level():
    """BT.2408 gives 58% of PQ for 203 nits and 75% for 1000; 100 nits is 51%."""
    density = densities.parade_density(picture((203, 1000, 100)), 100, 1)
    assert (99 - density.argmax(0)).tolist() == [58, 75, 50]
    drawn = scopes.PARADE(pq_encode(picture((30, 500, 3)).expand(3, 200, 900)))
    traces = [drawn[channel, :, column] - drawn[:, :, column].amin(0) for channel, column in enumerate((290, 450, 750))]
    assert [1 - int(trace.argmax()) / 200 for trace in traces] == pytest.approx([0.392, 0.677, 0.213], abs=0.006)


@pytest.mark.parametrize("node", [scopes.WAVEFORM, scopes.PARADE], ids=lambda node: node.id)
@pytest.mark.parametrize(("setup", "pq_code"), [({}, 0.5807), ({"white": 100}, 0.5081)])
def test_the_strongest_line_is_at_white(node, setup, pq_code):
    last_column = node(torch.zeros(3, 400, 400), **setup)[:, :, -1].amin(0)
    assert 1 - int(last_column.argmax()) / 400 == pytest.approx(pq_code, abs=0.003)


def test_the_zebra_node_and_the_plots_follow_white():
    source = pq_encode(picture(250).expand(3, 12, 12))
    assert scopes.OVERLAY(source, kind="zebra")[0].max() == 1 > scopes.OVERLAY(source, kind="zebra", white=300).max()
    with canvas(4, 3) as figure:
        figures.parade(figure, picture(0), 100)
    assert figure.axes[0].lines[0].get_ydata()[0] == pytest.approx(0.5081, abs=1e-4)


def test_the_locus_is_the_cie_s():
    observer = colour.MSDS_CMFS["CIE 1931 2 Degree Standard Observer"]
    for wavelength, xy in figures.SPECTRAL_LOCUS.items():
        assert xy == pytest.approx(colour.XYZ_to_xy(observer[wavelength]), abs=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_every_plot_has_labelled_axes_and_a_legend_even_of_one_black_pixel(kind):
    with canvas(4, 3) as figure:
        if kind == CUBE:
            figures.lut_cube(figure, DEGRADATIONS["clip"])
        else:
            figures.OF_PICTURES[kind][0](figure, picture(0), 203)
    axes, *colour_bars = figure.axes
    assert axes.get_xlabel() and axes.get_ylabel()
    assert axes.get_legend() or figure.legends or colour_bars[0].get_ylabel()


@pytest.mark.parametrize("node", NODES, ids=lambda node: node.id)
@pytest.mark.parametrize("size", [(1, 1), (7, 300), (300, 5), (150, 480)])
def test_nodes_draw_at_any_size_and_leave_their_source(node, size):
    source = pq_encode(1000 * scenery(*size) ** 3)
    kept = source.clone()
    result = find_node(node.id)(source)
    assert result.shape == source.shape and result.min() >= 0 and result.max() <= 1.0001
    assert torch.equal(source, kept)


def test_the_overlay_node_follows_its_spaces_and_monitor():
    expected = overlays.heat_map(NITS)
    for source, setup in ((pq_encode(NITS), {}), (NITS / 100, {"input_space": "linear"})):
        drawn = scopes.OVERLAY(source, legend=False, **setup)
        assert ((drawn - expected).abs() > 0.01).float().mean() < 0.002
    on_hdr = scopes.OVERLAY(picture(2.029), input_space="linear", monitor="hdr")
    assert first_pixel(on_hdr) == pytest.approx([2.03] * 3, rel=3e-3)


def test_the_readout_changes_only_its_corner_and_follows_the_picture():
    source = pq_encode(NITS)
    burnt, dimmer = (scopes.READOUT(each, corner="bottom-right") for each in (source, 0.9 * source))
    assert torch.equal(burnt[..., :300], source[..., :300])
    assert float(burnt[..., -100:, -100:].max()) == pytest.approx(0.5807, abs=0.02)
    assert not torch.equal(burnt[..., -100:, -100:], dimmer[..., -100:, -100:])


@pytest.mark.parametrize("size", [(135, 240), (90, 160), (240, 100)])
def test_the_readout_keeps_every_line_in_a_small_proxy(size):
    def lines_in(coverage):
        return int((coverage.amax(1) > 0).int().diff(prepend=torch.zeros(1)).eq(1).sum())

    nits = picture(50).expand(3, *size)
    text, full_size = screens.readout(nits), screens.readout(picture(50).expand(3, 400, 400))
    assert len(text) <= size[0] and text.shape[1] <= size[1] and lines_in(text) == lines_in(full_size)
    burnt = scopes.READOUT(nits / 100, input_space="linear")[1, : len(text), : text.shape[1]]
    torch.testing.assert_close(burnt, 2.03 * text**2.4, atol=1e-3, rtol=0)
