"""The tonal trims and the level of graphics."""

import subprocess
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

import nitlift
from nitlift.backends.cpu import CpuBackend
from nitlift.backends.reference import Backend
from nitlift.colour.ictcp import delta_e_itp, to_ictcp
from nitlift.colour.primaries import luminance
from nitlift.nodes import Request
from nitlift.nodes.builtin.sdr_to_hdr import SDR_TO_HDR
from nitlift.pipeline.converter import Converter, Look
from nitlift.pipeline.settings import OPTIONS, Settings
from nitlift.render.farm.listing import read_list
from nitlift.render.sinks.provenance import Provenance
from nitlift.steps.trims import TRIMS
from nitlift.tonemap.upconvert import direct_mapping
from tests.support import noise, picture, scenery, terms

OWN_CODES = {"shadows": 0.08, "midtones": 0.5, "highlights": 1.0}
mixes = st.fixed_dictionaries(
    {"shadows": st.floats(-2, 2), "midtones": st.floats(-1, 1), "highlights": st.floats(-1, 1)}
)


@cache
def converter(model="lsn"):
    return Converter(Settings(model=model, deband=False))


def rendered(codes, model="lsn", **trims):
    return converter(model).with_settings(replace(converter(model).settings, **trims)).render(codes, Look({}, 1.0))


@pytest.mark.parametrize("stops", [-0.5, 0.5])
@pytest.mark.parametrize("name", OWN_CODES)
@pytest.mark.parametrize("model", ["lsn", "bt2408"])
def test_a_trim_moves_its_own_range_and_leaves_the_others(model, name, stops):
    codes = picture(*OWN_CODES.values()).repeat_interleave(40, 2)
    moved = (rendered(codes, model, **{name: stops}) / rendered(codes, model)).log2()[1, 0, 20::40]
    assert moved.tolist() == pytest.approx([stops * (other == name) for other in OWN_CODES], abs=0.07)


@given(mixes, st.tuples(*[st.floats(0.2, 1)] * 3))
@example({"shadows": 2, "midtones": -1, "highlights": 1}, (1, 1, 1))
@example({"shadows": -2, "midtones": 1, "highlights": -1}, (1, 1, 1))
def test_any_mix_keeps_black_hue_and_the_order_of_tones(trims, colour):
    ramp = torch.tensor(colour).view(3, 1, 1) * torch.linspace(0, 1.09, 200)
    nits, plain = rendered(ramp, **trims), rendered(ramp)
    assert (luminance(nits).diff() > 0).all()
    torch.testing.assert_close(nits[..., :2], plain[..., :2], atol=1e-5, rtol=0)
    ours, theirs = (torch.complex(*to_ictcp(light)[1:]) for light in (nits, plain))
    assert ((ours / theirs).angle().rad2deg().abs()[theirs.abs() > 0.003] < 3).all()


@given(mixes, st.floats(0, 400))
def test_the_kernel_follows_the_definition(trims, graphics):
    codes = noise(9, 41)
    arguments = codes, 1.3 * direct_mapping(codes), noise(9, 41, 1)[0].round(), None, terms(graphics=graphics, **trims)
    assert delta_e_itp(CpuBackend(None).finish(*arguments), Backend(None).finish(*arguments)).max() < 0.1


@pytest.mark.parametrize(("graphics", "nits"), [(0, 150), (100, 100), (300, 300)])
def test_graphics_is_the_level_of_what_the_matte_holds(graphics, nits):
    sdr, matte = np.full((20, 20, 3), 0.5), np.zeros((20, 20))
    sdr[0], matte[0] = 1, 1
    options = {"matte": matte, "white": 150, "highlights": 1}
    trimmed = nitlift.convert(sdr, graphics=graphics, **options)
    np.testing.assert_allclose(trimmed[0], nits, rtol=1e-4)
    np.testing.assert_array_equal(trimmed[1:], nitlift.convert(sdr, **options)[1:])


def test_a_moved_slider_loads_nothing():
    request = Request(SDR_TO_HDR.values(), scenery(8, 8))
    before = SDR_TO_HDR.render(request)
    with mock.patch.object(Converter, "__init__", side_effect=AssertionError):
        for name in OWN_CODES:
            assert not torch.equal(SDR_TO_HDR.render(replace(request, values=SDR_TO_HDR.values(**{name: 0.5}))), before)


def test_a_farm_list_takes_signed_stops_and_guesses_no_level(tmp_path):
    path = tmp_path / "list.csv"
    path.write_text("source;Highlights (stops);midtones;shadows\na.mov;-0,5;+.25;\N{MINUS SIGN}1.000\n", "utf-8")
    assert read_list(path, print) == [{"source": "a.mov", "highlights": -0.5, "midtones": 0.25, "shadows": -1}]
    path.write_text("source;graphics\na.mov;1.000\n")
    with pytest.raises(nitlift.InputError, match=r"line 2: .* could be 1 or 1000"):
        read_list(path, print)


@pytest.mark.parametrize("trim", TRIMS)
def test_each_trim_changes_the_stamp(trim):
    low, high = OPTIONS[trim].limits
    nudged = getattr(Settings, trim) + (high - low) / 1000 * (1 if getattr(Settings, trim) < high else -1)
    jobs = {Provenance(Settings(**each), None, None, None).job([]) for each in ({}, {trim: max(low, nudged)})}
    assert len(jobs) == 2


def test_a_new_trim_is_one_declaration_and_its_formula(tmp_path):
    subprocess.run([sys.executable, Path(__file__).with_name("new_trim.py")], cwd=tmp_path, check=True)
