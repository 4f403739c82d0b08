"""TIFF 6.0's own colour tags, as Pillow writes them."""

import colour
import numpy as np
import pytest
import torch
from PIL import Image, TiffImagePlugin, TiffTags

import nitlift
from nitlift.media.stills.tiff import read_tags
from tests.support import read_pixels, scenery

CODES = np.linspace(0, 1, 256)


def tiff(path, space=None, light=None):
    tags = TiffImagePlugin.ImageFileDirectory_v2()
    if space:
        tags[318] = tuple(colour.RGB_COLOURSPACES[space].whitepoint)
        tags[319] = tuple(colour.RGB_COLOURSPACES[space].primaries.ravel())
    if light is not None:
        tags[301], tags.tagtype[301] = tuple(round(65535 * value) for value in light), TiffTags.SHORT
    Image.fromarray((255 * scenery(16, 24)).round().byte().permute(1, 2, 0).numpy()).save(path, tiffinfo=tags)
    return path


@pytest.mark.parametrize(
    ("space", "light", "name"),
    [
        ("sRGB", None, "rec709"),
        ("ITU-R BT.2020", None, "rec2020"),
        (None, CODES**2.2, "gamma22"),
        ("sRGB", colour.cctf_decoding(CODES), "srgb"),
        ("Display P3", np.tile(colour.cctf_decoding(CODES), 3), "display-p3"),
    ],
)
def test_the_tags_mean_what_naming_the_space_does(tmp_path, space, light, name):
    nitlift.convert_files(tiff(tmp_path / "a.tif", space, light), tmp_path / "tagged.tif", model="bt2408")
    nitlift.convert_files(tiff(tmp_path / "b.tif"), tmp_path / "named.tif", model="bt2408", input_space=name)
    assert torch.equal(read_pixels(tmp_path / "tagged.tif"), read_pixels(tmp_path / "named.tif"))


@pytest.mark.parametrize("options", [{}, {"big_tiff": True}, {"mode": "I;16B"}])
def test_the_tags_are_read_as_pillow_reads_them(tmp_path, options):
    tags = {318: (0.3127, 0.329), 301: tuple(range(0, 60000, 250)), 297: (3, 7)}
    Image.new(options.pop("mode", "L"), (4, 4)).save(tmp_path / "a.tif", tiffinfo=tags, **options)
    with Image.open(tmp_path / "a.tif") as image:
        expected = {tag: [float(value) for value in image.tag_v2[tag]] for tag in tags}
    assert {tag: values.tolist() for tag, values in read_tags(tmp_path / "a.tif", *tags).items()} == expected


@pytest.mark.parametrize("light", [1 - CODES, CODES[:3]])
def test_a_curve_that_cannot_be_right_is_refused(tmp_path, light):
    with pytest.raises(nitlift.InputError, match="TIFF colorimetry"):
        nitlift.convert_files(tiff(tmp_path / "a.tif", light=light), tmp_path / "out.tif")
