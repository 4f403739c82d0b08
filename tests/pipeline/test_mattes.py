"""Mattes over time."""

import pytest
import torch

import nitlift
from tests.support import read_pixels, scenery, write_pixels


@pytest.mark.parametrize(("alphas", "strength"), [((0.5, 1, 1), 0), ((1, 1, 1), 1)])
def test_a_solid_alpha_is_a_matte_if_it_fades_elsewhere_in_the_files(alphas, strength, tmp_path):
    for number, alpha in enumerate(alphas):
        write_pixels(tmp_path / f"sdr.{number}.png", scenery(16, 24))
        write_pixels(tmp_path / f"matte.{number}.png", torch.tensor([0.0, 0, 0, alpha]).view(4, 1, 1).repeat(1, 16, 24))
    options = {"source": tmp_path / "sdr.#.png", "frames": "2", "model": "bt2446a"}
    nitlift.convert_files(output=tmp_path / "held.tif", matte=tmp_path / "matte.#.png", **options)
    nitlift.convert_files(output=tmp_path / "want.tif", strength=strength, **options)
    assert torch.equal(read_pixels(tmp_path / "held.tif"), read_pixels(tmp_path / "want.tif"))
