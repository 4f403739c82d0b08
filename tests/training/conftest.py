import pytest

from nitlift.colour.transfer import pq_encode
from nitlift.tonemap.degrade import DEGRADATIONS
from tests.support import scenery, write_pixels

TINY_RECIPE = """
architecture = "lsn-lights"
[synthesis]
degradations = { hable = 1, ocio2 = 1, random-curve = 0.5, random-camera = 0.5 }
exposure_stops = 0.5
vary_scene = true
vary_rendering = true
anchor_midtones = true
jpeg_share = 0.5
[[stage]]
name = "mid"
trains = "curve"
steps = 28
batch = 4
learning_rate = 5e-2
pair_share = 0.2
white_nits = 300
[[stage]]
name = "pairs"
trains = "curve"
steps = 12
batch = 2
learning_rate = 1e-3
patch_pixels = 32
[[stage]]
name = "origins"
trains = "origins"
steps = 40
batch = 8
learning_rate = 4e-3
"""


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """Six scenes as EXR or PQ TIFF, and one pair."""
    folder = tmp_path_factory.mktemp("data")
    for seed, name in enumerate(("barn", "cave", "dune", "field", "gorge", "hill", "isle")):
        nits = 1500 * scenery(48, 64, seed) ** 4
        if name == "isle":
            write_pixels(folder / "isle.sdr.png", DEGRADATIONS["reinhard"].to_sdr(nits))
            write_pixels(folder / "isle.hdr.exr", nits / 100, "half")
        elif seed % 2:
            write_pixels(folder / f"{name}.tif", pq_encode(nits), "uint16")
        else:
            write_pixels(folder / f"{name}.exr", nits / 100, "half")
    return folder


@pytest.fixture(scope="session")
def recipe(tmp_path_factory):
    path = tmp_path_factory.mktemp("recipe") / "tiny.toml"
    path.write_text(TINY_RECIPE)
    return path
