from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

import nitlift
from nitlift.colour.ictcp import delta_e_itp
from nitlift.models.architectures.lsn.cpu_runner import LsnModel
from nitlift.models.architectures.lsn.published_network import Lsn
from nitlift.models.catalogue import load_model
from nitlift.models.tiles import tiles_of
from tests.support import (
    CLOSED_FORM,
    FOOTAGE,
    PUBLISHED,
    SHARED,
    needs_shared,
    noise,
    published,
    random_lsn,
    read_pixels,
    scenery,
    write_pixels,
)


def parity(key):
    return torch.from_numpy(np.load(SHARED / "lsn" / "parity.npz")[key]).permute(2, 0, 1).contiguous()


def test_parameter_count():
    assert sum(value.numel() for value in Lsn().parameters()) == 401_741


@needs_shared
@pytest.mark.parametrize("stem", PUBLISHED)
@pytest.mark.parametrize("max_tile_pixels", [10**6, 4000])
def test_the_fast_path_gives_the_authors_output(stem, max_tile_pixels):
    model, codes = replace(load_model(published(stem), raw=True), max_tile_pixels=max_tile_pixels), parity("sdr") / 255
    assert_close(model.out_codes(codes, model.analyse(codes)), parity(stem), atol=1e-5, rtol=0)
    assert_close(model.network(codes[None])[0], parity(stem), atol=1e-5, rtol=0)


@needs_shared
@pytest.mark.parametrize("stem", PUBLISHED)
def test_raw_writes_the_authors_codes(stem, tmp_path):
    source = write_pixels(tmp_path / "sdr.png", parity("sdr") / 255)
    nitlift.convert_files(source, tmp_path / "hdr.tif", model=published(stem), raw=True)
    assert_close(read_pixels(tmp_path / "hdr.tif"), parity(stem).clamp(0, 1), atol=2e-5, rtol=0)


@pytest.mark.parametrize("mirror_edges", [False, True])
def test_tiles_equal_the_whole_frame(mirror_edges):
    whole, codes = LsnModel(random_lsn(), mirror_edges=mirror_edges), scenery(131, 203)
    tiled = replace(whole, max_tile_pixels=5000)
    assert_close(*(model.out_codes(codes, model.analyse(codes)) for model in (tiled, whole)), atol=1e-5, rtol=0)


@given(st.integers(1, 300), st.integers(1, 300), st.integers(64, 9000))
def test_tiles_give_each_pixel_once(height, width, max_pixels):
    given_times = torch.zeros(height, width)
    for rows, columns in tiles_of(height, width, align=4, halo=32, halo_outside=False, max_pixels=max_pixels):
        given_times[rows.gives, columns.gives] += 1
        assert rows.reads.start % 4 == rows.reads.stop % 4 == 0
    assert (given_times == 1).all()


def test_the_draft_of_a_staged_checkpoint_is_its_mid_branch():
    network, codes = random_lsn(), scenery(40, 60)
    draft = LsnModel(network, mid_is_draft=True).draft()
    mid_only = LsnModel(network, mid_only=True)
    assert_close(mid_only.out_codes(codes, mid_only.analyse(codes)), network.mid_branch(codes[None], {})[0])
    assert delta_e_itp(*(model.apply(codes, model.analyse(codes)) for model in (draft, mid_only))).mean() < 0.1


@pytest.mark.parametrize("name", CLOSED_FORM)
def test_the_draft_of_a_formula_is_close_to_it(name):
    model, codes = load_model(name), scenery(40, 60)
    assert delta_e_itp(model.apply(codes, {}), model.draft().apply(codes, {})).mean() < 0.2


@needs_shared
@pytest.mark.parametrize("stem", PUBLISHED)
def test_a_fitted_draft_is_as_close_as_a_lut_gets(stem):
    model, codes = load_model(published(stem)), read_pixels(FOOTAGE / "sdr" / "photo_astronaut.png")
    full, draft = (one.apply(codes, one.analyse(codes)) for one in (model, model.draft()))
    assert delta_e_itp(full, draft).mean() < 10  # the best 17³ LUTs are 2 to 10 from these networks


@pytest.mark.parametrize("size", [(50, 61), (151, 170)])  # all edge; and with a middle
@pytest.mark.parametrize("mirror_edges", [True, False])
def test_a_lone_still_in_one_run_is_the_still_in_two(size, mirror_edges):
    model, codes = LsnModel(random_lsn(), mirror_edges=mirror_edges), noise(*size)
    context, nits = model.apply_alone(codes)
    assert_close(context, model.analyse(codes), atol=0, rtol=0)
    assert torch.equal(nits, model.apply(codes, context))
