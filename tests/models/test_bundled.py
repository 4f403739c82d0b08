"""What the bundled checkpoint is for, beyond the invariants."""

import OpenImageIO as oiio
import pytest
import torch

import nitlift
from nitlift.colour.ictcp import delta_e_itp
from nitlift.media.fonts import font_path
from tests.support import FOOTAGE, needs_shared, read_pixels

pytestmark = needs_shared


def photo(name):
    return read_pixels(FOOTAGE / name).permute(1, 2, 0).numpy()


@pytest.mark.parametrize(("name", "size"), [("photo_london.jpg", 32), ("photo_tokyo.jpg", 20)])
def test_a_subtitle_with_its_dots_stays_under_300_nits(name, size):
    sdr = photo(f"sdr/{name}")
    text = oiio.ImageBuf(oiio.ImageSpec(sdr.shape[1], sdr.shape[0], 1, "float"))
    oiio.ImageBufAlgo.render_text(text, 30, sdr.shape[0] - 50, "Wait... is it him? Fine.", size, font_path())
    coverage = text.get_pixels()
    nits = nitlift.convert(sdr * (1 - coverage) + coverage)
    assert nits[coverage[..., 0] > 0.5].max() < 300


@pytest.mark.parametrize("name", ["lamps", "sun_clouds", "jeep_lights"])
def test_clipped_lights_are_lit(name):
    assert nitlift.convert(photo(f"pairs/{name}.sdr.png"))[..., 1].max() > 1.8 * 203


def test_the_draft_previews_the_full_quality():
    sdr = photo("sdr/photo_astronaut.png")
    full, draft = (torch.from_numpy(nitlift.convert(sdr, quality=q)).permute(2, 0, 1) for q in ("full", "draft"))
    assert delta_e_itp(full, draft)[sdr.max(2) < 1].mean() < 3
