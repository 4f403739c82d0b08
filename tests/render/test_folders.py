"""A folder of photos as people have them: all is converted, or named."""

import sys

import pytest
import torch
from PIL import Image

import nitlift
from nitlift.cli.main import main
from nitlift.media.stills import read_still
from tests.support import read_pixels, scenery, write_pixels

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


def test_subfolders_are_converted_too_but_not_the_output(tmp_path):
    names = ["a.png", "day 2/a.png", "day 2/b.png", "reel.1/shot/f.0001.tif", "reel.1/shot/f.0002.tif"]
    for name in (*names, ".hidden/c.png"):
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        write_pixels(tmp_path / "in" / name, PHOTO)
    (tmp_path / "in/day 2/loop").symlink_to(tmp_path / "in")
    assert main(["convert", "in", "in/hdr/", "--model", "bt2446c", "--report", "qc.html"]) == 0
    assert nitlift.convert_files("in", "in/hdr/", model="bt2446c", resume=True).skipped_frames == 5
    assert nitlift.degrade_files("in/hdr", "sdr/", method="clip").frames == 5
    for top in (tmp_path / "in/hdr", tmp_path / "sdr"):
        assert sorted(path.relative_to(top).as_posix() for path in top.rglob("*") if path.is_file()) == names
    (tmp_path / "in" / names[-1]).write_text("damaged")
    (tmp_path / "in" / names[-1]).rename(tmp_path / "in/reel.1/shot/f.0000.tif")
    with pytest.raises(nitlift.InputError, match="converted 3, and not 1"):  # which must remove no old frame
        nitlift.convert_files("in", "in/hdr/", model="bt2408", overwrite=True)
    write_pixels(tmp_path / "in/reel.1/shot/f.0000.tif", PHOTO)
    assert "removed frames 2" in str(nitlift.convert_files("in", "in/hdr/", model="bt2408", overwrite=True).notes)


def test_a_subfolder_that_is_not_converted_is_named(tmp_path):
    (tmp_path / "in/broken").mkdir()
    for name in ("f.001.png", "f.002.png", "broken/g.001.exr", "broken/g.003.exr"):
        write_pixels(tmp_path / "in" / name, PHOTO)
    with pytest.raises(nitlift.InputError, match=r"converted 2, and not 1; .*broken.* missing frames 2"):
        nitlift.convert_files("in", "out/", model="bt2408")
    assert "subfolders of in: broken" in nitlift.convert_files("in", "o.mov", model="bt2408").notes[0]


def test_a_tiled_heic_is_whole_and_upright_and_keeps_its_colours_and_credits(tmp_path):
    heif = pytest.importorskip("pillow_heif")
    photo, exif = scenery(128, 192), Image.Exif()
    exif.update({0x013B: "Ansel", 0x0112: 6})  # the artist, and a turn to the right
    exif.get_ifd(0x8825)[2] = (1.0, 2.0, 3.0)
    p3 = {"color_primaries": 12, "transfer_characteristics": 13, "matrix_coefficients": 0, "full_range_flag": 1}
    for name in ("IMG_0001.HEIC", "IMG_0002.HEIC"):
        heif.from_pillow(pillow_image(photo)).save(
            f"in/{name}", quality=-1, chroma=444, tile_size=64, exif=exif.tobytes(), **p3
        )
    assert heif.open_heif("in/IMG_0001.HEIC").info["tiling"]["tile_width"] == 64
    assert "GPS" in str(nitlift.convert_files("in", "out/", model="bt2408").notes)
    upright = write_pixels(tmp_path / "upright.png", photo.rot90(-1, (1, 2)))
    nitlift.convert_files(upright, "png.png", model="bt2408", input_space="display-p3")
    torch.testing.assert_close(read_pixels("out/IMG_0002.png"), read_pixels("png.png"), atol=1e-4, rtol=0)
    assert b"Ansel" in (tmp_path / "out/IMG_0002.png").read_bytes()
    whole = (tmp_path / "in/IMG_0001.HEIC").read_bytes()
    for broken in (whole[:-2000], whole[:-30000] + bytes(30000)):
        (tmp_path / "broken.heic").write_bytes(broken)
        with pytest.raises(nitlift.InputError, match="is truncated or"):
            nitlift.convert_files("broken.heic", "o.png")


@pytest.mark.parametrize("mode", ["RGBA;16", "I;16", "L"])
def test_a_heic_of_any_depth_has_its_codes(tmp_path, mode):
    heif = pytest.importorskip("pillow_heif")
    count, top_code = 4 if "A" in mode else 1, 255 if mode == "L" else 1023
    codes = (top_code * PHOTO[[0, 1, 2, 0][:count], :, :45]).round().permute(1, 2, 0).numpy()
    data = (codes.astype("u1") if mode == "L" else codes.astype("<u2") << 6).tobytes()
    heif.from_bytes(mode, (45, 32), data).save("a.heic", quality=-1, chroma=444, matrix_coefficients=0)
    frame = read_still(tmp_path / "a.heic", 0, print)
    planes = frame.signal[:1] if frame.alpha is None else torch.cat([frame.signal, frame.alpha[None]])
    torch.testing.assert_close(top_code * planes.permute(1, 2, 0), torch.from_numpy(codes))


def test_a_heic_without_its_reader_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    (tmp_path / "a.heic").write_bytes(b"\0\0\0\x18ftypheic")
    with pytest.raises(nitlift.InputError, match=r"pip install '\.\[heic\]'"):
        nitlift.convert_files("a.heic", "o.png")


@pytest.mark.parametrize("name", ["a.#.tif", "a.#.png"])
def test_degrade_says_that_it_takes_untagged_stills_for_pq_and_refuses_sdr(tmp_path, name):
    for number, gain in enumerate((0, 0.75, 0.75)):
        write_pixels(tmp_path / name.replace("#", str(number)), gain * PHOTO, "uint16")
    assert "read as PQ" in nitlift.degrade_files(name, "pq.#.png", method="clip").notes[0]
    write_pixels(tmp_path / name.replace("#", "1"), (1.3 * PHOTO).clamp_max(1), "uint16")
    with pytest.raises(nitlift.InputError, match=r"looks like SDR.*--input-space"):
        nitlift.degrade_files(name, "sdr.#.png", method="clip")
    assert not list(tmp_path.glob("sdr*"))
    assert not nitlift.degrade_files(name, "named.#.png", method="clip", input_space="pq").notes
