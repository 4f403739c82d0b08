"""What `--precision exact` and `fast` promise."""

from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close

import nitlift
from nitlift.colour.ictcp import delta_e_itp
from nitlift.models.catalogue import load_model
from nitlift.models.lsn.folding import FoldedBranch
from nitlift.models.lsn.network import CONDITION, TONAL
from tests.support import FOOTAGE, needs_shared, noise, published, random_lsn, read_pixels, scenery


@needs_shared
@pytest.mark.parametrize("name", ["lsn", published("params_3DM")], ids=["bundled", "published"])
@pytest.mark.parametrize("picture", ["pairs/concert.sdr.png", "pairs/sun_clouds.sdr.png"])
def test_both_precisions_on_real_footage(name, picture):
    codes = read_pixels(FOOTAGE / picture)[:, ::2, ::2][:, :192, :320].contiguous()
    exact, fast = load_model(name), load_model(name, fast=True)
    context = exact.analyse(codes)
    errors = delta_e_itp(exact.apply(codes, context), fast.apply(codes, context))
    assert errors.mean() <= 0.1
    assert errors.quantile(0.999) <= 1
    part = codes[:, 40:136, 100:228]
    with torch.no_grad():
        defined = exact.network(part[None], context)[0]
    assert_close(replace(exact, mirror_edges=False).pq_codes(part, context), defined, atol=1e-4, rtol=0)


@pytest.mark.parametrize("precision", ["exact", "fast"])
def test_the_number_of_threads_changes_no_bit(precision):
    sdr, results, threads = (1.5 * scenery(131, 301) - 0.1).clamp(0, 1).permute(1, 2, 0), [], torch.get_num_threads()
    try:
        for count in (1, 3):
            torch.set_num_threads(count)
            results.append(nitlift.convert(sdr.numpy(), precision=precision, device="cpu"))
    finally:
        torch.set_num_threads(threads)
    assert (results[0] == results[1]).all()


def test_the_bright_branch_changes_nothing_where_it_is_said_not_to_matter():
    network, codes, mid_pq = random_lsn(0, TONAL), noise(60, 90)[None], 0.7 * noise(60, 90, 1)[None]
    context = {CONDITION: network.mid_branch.cond_net(codes)}
    changed = network.add_bright(mid_pq, 8 * noise(60, 90, 2)[None] - 4, codes, context) != mid_pq
    matters = network.bright_matters(mid_pq, codes)
    assert changed.any()
    assert not matters.all()
    assert not (changed & ~matters).any()


def test_the_bundled_checkpoint_takes_the_short_way_up():
    assert all(up is None for branch in load_model("lsn").network.branches() for up in FoldedBranch(*branch).ups)
