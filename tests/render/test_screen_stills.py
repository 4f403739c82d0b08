"""Gain-map JPEGs, AVIF and JPEG XL, held to Chromium, ExifTool and the codecs' reference decoders."""

import io
import json
import shutil
import struct
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import colour
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

import nitlift
from nitlift.cli.main import main
from nitlift.errors import InputError
from nitlift.media.stills import read_still
from nitlift.media.stills.credits import xmp_packet
from nitlift.media.stills.gain_map import find_map
from nitlift.models.training.reading import read_pictures
from nitlift.render.farm.batch import list_jobs
from nitlift.report import job
from nitlift.report.converting import convert_with_report
from nitlift.report.measuring import measure_files
from tests.chromium import needs_chromium, shown_nits
from tests.render.clip_jobs import convert, in_a_folder, on_farm  # noqa: F401
from tests.support import FOOTAGE, needs_shared, noise, read_pixels, scenery, write_pixels

LIFTED = {"model": "bt2446c"}
ISO, XMP = b"urn:iso:std:iso:ts:21496:-1\0", b"http://ns.adobe.com/xap/1.0/\0"
ADOBE = 'xmlns:hdrgm="http://ns.adobe.com/hdr-gain-map/1.0/" hdrgm:Version="1.0"'
APPLE = (
    'xmlns:apdi="http://ns.apple.com/pixeldatainfo/1.0/" xmlns:HDRGainMap="http://ns.apple.com/HDRGainMap/1.0/"'
    ' apdi:AuxiliaryImageType="urn:com:apple:photo:2020:aux:hdrgainmap" HDRGainMap:HDRGainMapVersion="65536"'
)


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not on the PATH")


def jpeg_of(codes, **options):
    pixels = (255 * codes.clamp(0, 1)).round().byte().permute(1, 2, 0).squeeze(2).numpy()
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", **{"quality": 95} | options)
    return file.getvalue()


def photo(name, codes=None, **options):
    Path(name).write_bytes(jpeg_of(1.3 * scenery(48, 64) if codes is None else codes, **options))
    return Path(name)


def exif_with(tags):
    exif = Image.Exif()
    exif.update(tags)
    return exif


def mean_delta_e(nits, other_nits):
    ictcp = (colour.RGB_to_ICtCp(np.maximum(each, 0), "ITU-R BT.2100-2 PQ") for each in (nits, other_nits))
    return colour.difference.delta_E_ITP(*ictcp).mean()


def pq_nits(path):
    return colour.models.eotf_ST2084(read_pixels(path).permute(1, 2, 0).numpy())


def our_nits(path):
    frame = read_still(Path(path), 0, print, prefer_hdr=True)
    return frame.readings.hdr.decode(frame.signal).permute(1, 2, 0).numpy()


def segment(marker, body):
    return bytes([0xFF, marker]) + (len(body) + 2).to_bytes(2) + body


def xmp(attributes, elements=""):
    rdf = '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    text = f'<x:xmpmeta xmlns:x="adobe:ns:meta/">{rdf}<rdf:Description {attributes}>{elements}</rdf:Description>'
    return segment(0xE1, XMP + f"{text}</rdf:RDF></x:xmpmeta>".encode())


def iso(flags, *numbers):
    """The two headrooms and then each channel's five numbers, in thousandths."""
    ratios = b"".join(struct.pack(">2i", round(1000 * number), 1000) for number in numbers)
    return segment(0xE2, ISO + bytes(4) + bytes([flags]) + ratios)


def foreign(base_segments, map_segments, gains, **options):
    """A gain-map JPEG as others write it, joined by Pillow's Multi-Picture Format."""
    base, gain_map = (Image.open(io.BytesIO(jpeg_of(codes))) for codes in (scenery(48, 64), gains))
    gain_map.encoderinfo = {"extra": map_segments, "exif": b""}
    base.save(file := io.BytesIO(), "MPO", save_all=True, append_images=[gain_map], **options)
    data = file.getvalue()
    return data[:2] + base_segments + data[2:]  # offsets count from the index, so they stay right


def apple_note(headroom, gain):
    entries = struct.pack(">H" + 2 * "HHII", 2, 33, 10, 1, 44, 48, 10, 1, 52) + bytes(4)
    note = b"Apple iOS\0\0\1MM" + entries + struct.pack(">4i", headroom, 1000, gain, 1000)
    exif = exif_with({0x8769: {0x927C: note}}).tobytes()
    return exif.replace(b"\x92\x7c\0\1", b"\x92\x7c\0\7")  # Pillow gives it the type BYTE, and not UNDEFINED


GAINS = scenery(12, 16, 1)
MAXIMA = (
    "<hdrgm:GainMapMax><rdf:Seq><rdf:li>2</rdf:li><rdf:li>2.5</rdf:li><rdf:li>1</rdf:li></rdf:Seq></hdrgm:GainMapMax>"
)
ISO_BASE, ONE_CHANNEL = segment(0xE2, ISO + bytes(4)), (0, 2, -0.5, 2, 1.5, 0.01, 0.02)
FOREIGN = {
    "android": foreign(xmp(ADOBE), xmp(f'{ADOBE} hdrgm:GainMapMax="2" hdrgm:HDRCapacityMax="2"'), GAINS[:1]),
    "adobe": foreign(xmp(ADOBE), xmp(f'{ADOBE} hdrgm:Gamma="0.5" hdrgm:HDRCapacityMax="2"', MAXIMA), GAINS),
    "iso": foreign(ISO_BASE, iso(0x40, *ONE_CHANNEL), GAINS[:1], exif=exif_with({274: 6})),
    "iso in colour": foreign(ISO_BASE, iso(0xC0, *ONE_CHANNEL, 0, 1, 1, 0, 0, -1, 3, 0.7, 0.1, 0.05), GAINS),
    "apple": foreign(b"", xmp(f'{APPLE} HDRGainMap:HDRGainMapHeadroom="4.5"'), GAINS[:1], exif=apple_note(1010, 0)),
    "older apple": foreign(b"", xmp(APPLE), GAINS[:1], exif=apple_note(1010, 5)),
    "older apple, by night": foreign(b"", xmp(APPLE), GAINS[:1], exif=apple_note(800, 500)),
}


@needs_chromium
def test_chromium_shows_the_hdr_that_we_write_and_the_hdr_that_we_read(tmp_path):
    vivid = torch.eye(3).repeat_interleave(16, 1)[:, None].expand(3, 32, 48) * 0.6 + 0.1
    sources = {
        photo("plain.jpg"): {},
        photo("turned.jpg", exif=exif_with({274: 7}), progressive=True): {},
        photo("adobe.jpg", exif=exif_with({0x8769: {0xA001: 2}})): {},
        photo("grey.jpg", scenery(45, 61)[:1]): {},
        write_pixels(Path("noise.png"), noise(160, 160)): {},
        write_pixels(Path("linear.exr"), scenery(48, 64) ** 2.4, "half"): {},
        write_pixels(Path("vivid.png"), vivid.contiguous()): {"saturation": 2, "model": "lsn"},
    }
    for source, options in sources.items():
        for suffix in ("jpg", "tif"):
            convert(source, f"{suffix}/{source.stem}.{suffix}", **LIFTED | options)
    assert not find_map(Path("jpg/vivid.jpg").read_bytes())[0].uses_base_primaries
    for name, data in FOREIGN.items():
        Path(f"{name}.jpeg").write_bytes(data)
    paths = [*(Path(f"jpg/{source.stem}.jpg") for source in sources), *Path().glob("*.jpeg")]
    plain, *shown = shown_nits(tmp_path, Path("plain.jpg"), *paths)
    assert mean_delta_e(plain, shown[0]) > 10
    for path, nits in zip(paths, shown, strict=True):
        assert mean_delta_e(nits, our_nits(path)) < 0.3, path
        assert path.suffix == ".jpeg" or mean_delta_e(nits, pq_nits(f"tif/{path.stem}.tif")) < 1.5, path


@needs_shared
@pytest.mark.parametrize("name", ["photo_london", "photo_tokyo", "jpeg_icc_adobe_rgb", "photo_tahoe"])
def test_a_photograph_is_faithful_and_at_most_30_percent_larger(name):
    source = FOOTAGE / "sdr" / f"{name}.jpg"
    nitlift.convert_files(source, "a.jpg"), nitlift.convert_files(source, "a.tif")
    assert mean_delta_e(our_nits("a.jpg")[::3, ::3], pq_nits("a.tif")[::3, ::3]) < 1.5
    assert Path("a.jpg").stat().st_size <= 1.3 * source.stat().st_size


@pytest.mark.parametrize("is_misleading", [False, True])
def test_a_large_photograph_is_faithful_whatever_its_sample_shows(is_misleading):
    codes, is_sampled = 1.3 * scenery(1024, 1088), torch.arange(1088) // 32 % 2 == 1
    codes[:, is_sampled[:1024, None] & is_sampled & is_misleading] = 0.5
    source = photo("large.jpg", codes)
    nitlift.convert_files(source, "a.jpg", saturation=1.5), nitlift.convert_files(source, "a.tif", saturation=1.5)
    assert mean_delta_e(our_nits("a.jpg")[::3, ::3], pq_nits("a.tif")[::3, ::3]) < 1.5


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"keep_rgb": True}])
def test_a_jpeg_s_image_data_is_unchanged(options):
    source = photo("a.jpg", exif=exif_with({274: 8}), **options)
    convert(source, "b.jpg", **LIFTED)
    data = source.read_bytes()
    assert data[data.index(b"\xff\xdb") :] in Path("b.jpg").read_bytes()
    with Image.open(source) as before, Image.open("b.jpg") as after:
        assert np.array_equal(ImageOps.exif_transpose(before), ImageOps.exif_transpose(after))


def exiftool(*arguments):
    return subprocess.run(["exiftool", *arguments], capture_output=True, check=True).stdout


@needs("exiftool")
@pytest.mark.parametrize("name", ["b.jpg", "b.jxl"])
def test_credits_are_kept_and_no_position_is(name):
    tags = {"Artist": "Åsa", "Copyright": "© Åsa", "Description": "Fish & <chips>", "Subject": "sea", "Model": "X1"}
    places = "-GPSLatitude=48.8584 -GPSLongitude=2.2945 -XMP:GPSLatitude=48.8584 -Comment=48.8584"
    exiftool(*(f"-{tag}={value}" for tag, value in tags.items()), *places.split(), source := photo("a.jpg"))
    source.write_bytes(source.read_bytes() + b"\0\0\0\x18\xa9xyz+48.8584+002.2945/")  # a motion photo's video
    assert "GPS position" in convert(source, name).notes[-1]
    (found,) = json.loads(exiftool("-json", "-extractEmbedded", name))
    assert {tag: found.get(tag) for tag in tags} == tags
    assert not [tag for tag in found if "GPS" in tag] and b"48.8584" not in Path(name).read_bytes()


@needs("exiftool")
def test_the_index_and_the_xmp_lead_to_a_map_that_both_standards_describe_alike():
    convert(photo("a.jpg"), "b.jpg", **LIFTED)
    Path("map.jpg").write_bytes(gain_map := exiftool("-b", "-MPImage2", "b.jpg"))
    assert Path("b.jpg").read_bytes().endswith(gain_map)
    assert int(exiftool("-s3", "-DirectoryItemLength", "b.jpg")) == len(gain_map)
    names = ["HDRCapacityMin", "HDRCapacityMax", "GainMapMin", "GainMapMax", "Gamma", "OffsetSDR", "OffsetHDR"]
    (found,) = json.loads(exiftool("-json", "map.jpg"))
    ratios = struct.iter_unpack(">2i", gain_map.partition(ISO)[2][5 : 5 + 7 * 8])
    assert [float(found[name]) for name in names] == pytest.approx([n / d for n, d in ratios], abs=1e-6)


@pytest.mark.parametrize(
    ("suffix", "decoder"),
    [pytest.param("avif", "avifdec", marks=needs("avifdec")), pytest.param("jxl", "djxl", marks=needs("djxl"))],
)
def test_avif_and_jpeg_xl_are_tagged_pq(suffix, decoder):
    source = write_pixels(Path("a.png"), 1.2 * torch.nn.functional.avg_pool2d(scenery(73, 97), 7, stride=1))
    convert(source, name := f"a.{suffix}", **LIFTED), convert(source, "a.tif", **LIFTED)
    said = subprocess.run([decoder, name, "decoded.png"], capture_output=True, text=True, check=True).stdout
    if suffix == "avif":
        assert "Color Primaries: 9" in said and "Transfer Char. : 16" in said
    else:
        assert "Rec.2100 primaries, PQ" in subprocess.run(["jxlinfo", name], capture_output=True, text=True).stdout
    assert mean_delta_e(pq_nits("decoded.png"), pq_nits("a.tif")) < 3


@pytest.mark.parametrize("suffix", ["jpg", "avif", "jxl"])
def test_folders_resume_reports_and_the_farm(suffix, monkeypatch):
    monkeypatch.setattr(job, "render_page", lambda findings, checks: "")
    Path("in").mkdir(), photo("in/a.jpg"), photo("in/b.jpg", scenery(48, 64, 1))
    convert_with_report("in", "out", Path("qc.html"), codec=suffix, **LIFTED)
    whole = (first := Path(f"out/a.{suffix}")).read_bytes()
    first.write_bytes(bytes(100))
    assert convert("in", "out", codec=suffix, resume=True, **LIFTED).frames == 1 and first.read_bytes() == whole
    first.write_bytes(whole + b"\0\0\0\x08free")
    with pytest.raises(InputError, match="was changed after"):
        convert("in", "out", codec=suffix, resume=True, **LIFTED)
    (on_the_farm,) = list_jobs("in/a.jpg", f"farm/a.{suffix}", {}, print)
    on_farm(on_the_farm.source, on_the_farm.output, 1, **LIFTED)
    assert Path(f"farm/a.{suffix}").read_bytes() == whole


def test_a_folder_s_photos_still_become_png():
    Path("in").mkdir(), photo("in/a.jpg"), write_pixels(Path("in/b.jxl"), scenery(8, 8))
    convert("in", "out", input_space="rec709")
    assert sorted(path.name for path in Path("out").iterdir()) == ["a.png", "b.png"]
    assert [Path(each.output).name for each in list_jobs("in", "farm", {}, print)] == ["a.png", "b.png"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("b.jpg --output-space hlg", "takes no --output-space"),
        ("b.jxl --output-space linear", "cannot be tagged"),
        ("b.avif", "cannot be encoded at 1x1"),
        ("a.jpg --overwrite", "also an input"),
    ],
)
def test_what_is_not_written(capsys, arguments, cause):
    photo("a.jpg", scenery(1, 1))
    assert main(["convert", "a.jpg", *arguments.split()]) == 2
    assert cause in capsys.readouterr().err and list(Path().iterdir()) == [Path("a.jpg")]


@pytest.mark.parametrize("writer", ["android", "iso", "apple"])
def test_convert_takes_the_sdr_picture_and_says_so(writer):
    Path("a.jpg").write_bytes(FOREIGN[writer])
    assert "gain map was not used" in convert("a.jpg", "b.jpg", **LIFTED).notes[0]
    assert Path("b.jpg").read_bytes().count(b"\xff\xd8\xff") == 2  # the old map is gone
    assert torch.equal(*(read_still(Path(name), 0, print).signal for name in ("a.jpg", "b.jpg")))


def test_the_other_commands_read_the_hdr(capsys, monkeypatch):
    monkeypatch.setattr(job, "render_page", lambda findings, checks: "")
    convert(photo("a.jpg"), "hdr/a.jpg", **LIFTED), convert("a.jpg", "a.tif", **LIFTED)
    notes = []
    assert measure_files("hdr/a.jpg", reference="a.tif", note=notes.append).summary["deltaE_ITP"] < 1.5 and not notes
    assert not measure_files("hdr/a.jpg", input_space="srgb").footage.is_hdr
    assert dict(job.report_files("hdr/a.jpg", "qc.html", source="hdr/a.jpg").checks)["tags"].status == "pass"
    nitlift.degrade_files("hdr", "sdr", method="inverse", codec="png", **LIFTED)
    assert (read_pixels("sdr/a.png") - read_pixels("a.jpg")).abs().mean() < 2 / 255  # the map is lossy


def test_match_and_train_take_one_file_as_a_pair(capsys):
    Path("in").mkdir(), Path("in/a.jpg").write_bytes(FOREIGN["android"])
    (master,) = read_pictures(Path("in"), print, for_training=True).pictures
    assert np.allclose(master.light.permute(1, 2, 0), our_nits("in/a.jpg"), rtol=0.002)
    light = colour.models.eotf_sRGB(read_still(Path("in/a.jpg"), 0, print).signal.numpy())
    assert np.allclose(master.sdr.float() ** 2.4, light, atol=0.002)
    convert(photo("b.jpg"), "c.jpg", **LIFTED)
    assert main(["match", "c.jpg", "--overwrite", "look.safetensors"]) == 0
    assert Path("look.safetensors").exists() and "not used" not in capsys.readouterr().err


MAP_START = FOREIGN["iso"].rindex(b"\xff\xd8\xff")
DAMAGED = {
    "missing": FOREIGN["iso"][:MAP_START],
    "cut short": FOREIGN["iso"][:-20],
    "with a hole": FOREIGN["iso"][:-40] + b"\xff\xd9",
    "with no gamma": foreign(ISO_BASE, iso(0x40, 0, 2, 0, 2, 0, 0, 0), GAINS),
    "with half its numbers": foreign(ISO_BASE, iso(0xC0, *ONE_CHANNEL), GAINS),
    "with broken XMP": foreign(xmp(ADOBE), xmp(f'{ADOBE} hdrgm:GainMapMax="2'), GAINS),
    "with no headroom": foreign(b"", xmp(APPLE), GAINS[:1]),
}


@pytest.mark.parametrize("fault", DAMAGED)
def test_a_damaged_map_stops_only_those_who_need_it(capfd, fault):
    Path("a.jpg").write_bytes(DAMAGED[fault])
    for command in (
        "measure a.jpg",
        "report a.jpg a.html",
        "degrade a.jpg a.png --method clip",
        "match a.jpg a.safetensors",
    ):
        assert main(command.split()) == 2
        (line,) = capfd.readouterr().err.splitlines()
        assert "a.jpg: cannot use its gain map" in line
    assert list(Path().iterdir()) == [Path("a.jpg")]
    assert convert("a.jpg", "a.png").frames == 1


CHANNELS = st.tuples(*(st.integers(*limits) for limits in ((-4000, 0), (0, 8000), (100, 4000), (-99, 99), (-99, 99))))
PLAIN = jpeg_of(scenery(8, 8))


def with_map(segments, between=b""):
    return PLAIN + between + PLAIN[:2] + segments + PLAIN[2:]


@given(st.lists(CHANNELS, min_size=3, max_size=3), st.booleans(), st.binary(max_size=20))
def test_each_description_of_a_map_is_read_back(thousandths, is_grey, padding):
    channels = np.array(thousandths[:1] if is_grey else thousandths) / 1000
    flags, names = 0x40 if is_grey else 0xC0, ("GainMapMin", "GainMapMax", "Gamma", "OffsetSDR", "OffsetHDR")
    lists = ("".join(f"<rdf:li>{value}</rdf:li>" for value in column) for column in channels.T)
    elements = "".join(
        f"<hdrgm:{n}><rdf:Seq>{items}</rdf:Seq></hdrgm:{n}>" for n, items in zip(names, lists, strict=True)
    )
    shared = np.array([1000, 0, 2000, *np.rint(1000 * channels).ravel()], ">i4").tobytes()
    drafted = segment(0xE2, ISO + bytes(4) + bytes([flags | 8]) + shared)
    for described in (iso(flags, 0, 2, *channels.ravel()), drafted, xmp(ADOBE, elements)):
        recipe, image = find_map(with_map(described, b"\xff\xd8\xff" + padding + PLAIN))
        assert np.allclose(recipe.channels, channels) and image.endswith(described + PLAIN[2:])


@given(st.sampled_from(list(FOREIGN.values())), st.data())
def test_a_corrupt_file_gives_finite_light_or_one_error(whole, data):
    corrupt, map_start = bytearray(whole), whole.rindex(b"\xff\xd8\xff")
    for _ in range(data.draw(st.integers(1, 4))):
        start = data.draw(st.sampled_from([0, map_start]))
        corrupt[start + data.draw(st.integers(0, 400))] = data.draw(st.integers(0, 255))
    Path("a.jpg").write_bytes(corrupt)
    try:
        assert read_still(Path("a.jpg"), 0, print, prefer_hdr=True).signal.isfinite().all()
    except InputError as error:
        assert "\n" not in str(error)


@given(st.binary(max_size=150), st.text(max_size=8))
def test_any_numbers_are_taken_or_refused(body, text):
    for described in (segment(0xE2, ISO + bytes(4) + body), xmp(ADOBE, f"<hdrgm:GainMapMax>{text}</hdrgm:GainMapMax>")):
        try:
            recipe, _ = find_map(with_map(described))
        except ValueError:
            continue
        assert recipe.apply(scenery(4, 4), scenery(4, 4, 1)).isfinite().all()


@given(st.text())
def test_any_caption_gives_well_formed_xmp(text):
    ElementTree.fromstring(xmp_packet({"IPTC:Caption": text, "Keywords": text, "IPTC:City": text}))
