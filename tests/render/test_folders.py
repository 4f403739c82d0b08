"""A folder of photos as people have them: all is converted, or named."""

import pytest
import torch
from PIL import Image

import nitlift
from nitlift.cli.main import main
from tests.support import SHARED, needs_shared, read_pixels, scenery, write_pixels

PHOTO = scenery(32, 48)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()


def pillow_image(planes=PHOTO):
    return Image.fromarray((planes * 255).round().byte().permute(1, 2, 0).numpy())


@pytest.mark.parametrize(
    ("suffix", "with_alpha"),
    [(suffix, False) for suffix in ("webp", "bmp", "TGA", "jp2", "ppm", "sgi", "gif", "jfif")]
    + [(suffix, True) for suffix in ("webp", "tga", "jp2")],
)
def test_other_formats_give_what_the_same_pixels_do_as_png(suffix, with_alpha):
    image = pillow_image(torch.cat([PHOTO, 0.2 + 0.8 * PHOTO[:1]]) if with_alpha else PHOTO)
    image.save(f"a.{suffix}", lossless=True)
    Image.open(f"a.{suffix}").convert(image.mode).save("a.png")
    for source, output in ((f"a.{suffix}", "other.tif"), ("a.png", "png.tif")):
        nitlift.convert_files(source, output, model="bt2408")
    torch.testing.assert_close(read_pixels("other.tif"), read_pixels("png.tif"), atol=1e-4, rtol=0)


def test_jpeg_xl(tmp_path):
    nitlift.convert_files(write_pixels(tmp_path / "a.jxl", PHOTO), "o.tif", input_space="rec709")
    nitlift.convert_files(write_pixels(tmp_path / "a.png", PHOTO), "png.tif")
    assert (read_pixels("o.tif") - read_pixels("png.tif")).abs().mean() < 0.01


def test_all_that_can_be_is_converted_and_the_rest_is_named(tmp_path, capfd):
    for name in ("b.png", "c.webp", "d.bmp"):
        pillow_image().save(f"in/{name}")
    pillow_image().convert("CMYK").save("in/a print.jpg")
    for name in ("e.heic", "notes.txt", ".DS_Store"):
        (tmp_path / "in" / name).write_text("?")
    assert main(["convert", "in", "out/", "--origin", "auto"]) == 2
    error = capfd.readouterr().err
    assert "a print.jpg" in error and "e.heic" in error and ".DS_Store" not in error
    assert sorted(path.stem for path in (tmp_path / "out").iterdir()) == ["b", "c", "d"]


def test_photos_may_have_gaps_in_their_numbers_and_film_frames_may_not(tmp_path):
    (tmp_path / "in" / "notes.txt").write_text("?")
    (tmp_path / "film").mkdir()
    for number in (1, 2, 7):
        write_pixels(tmp_path / "in" / f"IMG_{number:04}.png", PHOTO)
        write_pixels(tmp_path / "film" / f"f.{number:04}.exr", PHOTO, "half")
    result = nitlift.convert_files("in", "out/")
    assert result.frames == 3 and any("notes.txt" in note for note in result.notes)
    with pytest.raises(nitlift.InputError, match="missing frames 3-6"):
        nitlift.convert_files("film", "out/")


@needs_shared
def test_a_tiled_heic_is_refused():
    with pytest.raises(nitlift.InputError, match="made of tiles"):
        nitlift.convert_files(SHARED / "cases" / "tiled_256x192.heic", "o.png")
