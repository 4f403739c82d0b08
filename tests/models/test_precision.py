"""What `--precision exact` and `fast` promise."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import nitlift
from nitlift.colour.ictcp import delta_e_itp
from nitlift.models import origins
from nitlift.models.catalogue import load_model
from nitlift.models.checkpoint import Checkpoint, save_checkpoint
from tests.pictures import lamp, room, u8
from tests.support import FOOTAGE, needs_shared, published, random_lsn, read_pixels, scenery


@needs_shared
@pytest.mark.parametrize("picture", ["pairs/concert.sdr.png", "pairs/sun_clouds.sdr.png"])
def test_both_precisions_on_real_footage(picture):
    name = published("params_3DM")
    codes = read_pixels(FOOTAGE / picture)[:, ::2, ::2][:, :192, :320].contiguous()
    exact, fast = load_model(name), load_model(name, fast=True)
    context = exact.analyse(codes)
    errors = delta_e_itp(exact.apply(codes, context), fast.apply(codes, context))
    assert errors.mean() <= 0.1
    assert errors.quantile(0.999) <= 1
    part = codes[:, 40:136, 100:228]
    with torch.no_grad():
        defined = exact.network(part[None], context)[0]
    assert_close(replace(exact, mirror_edges=False).out_codes(part, context), defined, atol=1e-4, rtol=0)


@pytest.mark.parametrize("origin", ["generic", "bt2446c", "ocio2"])
def test_the_number_of_threads_changes_no_bit_of_the_default(origin):
    pictures = [np.maximum(room(size, 0, 1.6), u8(lamp(size))) for size in ((131, 301), (9, 23), (540, 961))]
    results, threads = [], torch.get_num_threads()
    try:
        for count in (1, 2, 5):
            torch.set_num_threads(count)
            origins._inverse.cache_clear()
            results.append(
                np.concatenate([nitlift.convert(sdr, origin=origin, device="cpu") for sdr in pictures], None)
            )
    finally:
        torch.set_num_threads(threads)
    assert all((result == results[0]).all() for result in results)


@pytest.mark.parametrize(("model", "precision"), [(None, "exact"), (None, "fast"), ("lsn-v1", "exact")])
def test_the_number_of_threads_changes_no_bit(model, precision, tmp_path):
    if not model:
        save_checkpoint(Checkpoint(random_lsn()), model := tmp_path / "lsn.safetensors")
    sdr, results, threads = (1.5 * scenery(131, 301) - 0.1).clamp(0, 1).permute(1, 2, 0), [], torch.get_num_threads()
    try:
        for count in (1, 3):
            torch.set_num_threads(count)
            results.append(nitlift.convert(sdr.numpy(), model=model, precision=precision, device="cpu"))
    finally:
        torch.set_num_threads(threads)
    assert (results[0] == results[1]).all()
