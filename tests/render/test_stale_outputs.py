"""What a changed source does to the outputs of the one before it."""

import re
from pathlib import Path

import pytest

import nitlift
from nitlift.media import digests
from nitlift.media.stamp import read_stamp, seal
from nitlift.render.farm.plan import STEPS, Job
from nitlift.render.farm.tasks import plan_job, run_task
from tests.media.test_clips_tools import make_clip
from tests.render.test_files import write_sequence
from tests.support import needs_ffmpeg, scenery, write_pixels

QUICK = {"model": "bt2408"}
SOURCE, OUT = "sdr/shot.####.png", "hdr/f.####.tif"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def convert(source=SOURCE, output=OUT, **options):
    return nitlift.convert_files(source, output, **QUICK, **options)


def frames_present():
    return sorted(int(path.name.split(".")[1]) for path in Path("hdr").glob("*.tif"))


def change_a_byte(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 0x10
    path.write_bytes(data)


@needs_ffmpeg
@pytest.mark.parametrize("output", ["o.mov", "o.##.tif"])
def test_one_changed_byte_of_a_large_clip_is_seen(output, monkeypatch):
    for name, value in {"_CLIP_END_BYTES": 4096, "_CLIP_BLOCKS": 2, "_PIECE_BYTES": 1 << 16}.items():
        monkeypatch.setattr(digests, name, value)
    source = make_clip(Path("a.mov"), "-c:v v210", frames=40, size="96x48")
    convert(source, output, frames="20")
    assert convert(source, output, frames="20", resume=True).skipped_frames == 1
    change_a_byte(source, 20 * 256 * 48 + 5000)
    with pytest.raises(nitlift.InputError, match="another source"):
        convert(source, output, frames="20", resume=True)


def test_one_changed_byte_of_a_large_still_in_a_clip_is_seen():
    for number in (1, 2):
        write_pixels(Path(f"s.{number}.tif"), scenery(256, 512), compression="none")
    convert("s.#.tif", "o.mov")
    change_a_byte(Path("s.2.tif"), 40_000)
    with pytest.raises(nitlift.InputError, match="another source"):
        convert("s.#.tif", "o.mov", resume=True)


def test_a_stamp_of_format_1_is_read_and_its_file_is_replaced_only_when_asked():
    """The stamp is one that was written for this picture and job at the time."""
    Path("grey.pgm").write_bytes(b"P5 2 2 255 " + bytes([128] * 4))
    convert("grey.pgm", "o.tif")
    first = b"nitlift 1 job=dcd051a4d394d4b4ab56d3ee from=97ce7cfe91c5ebcbb87cd83b crc=00000000"
    old = Path("o.tif")
    old.write_bytes(re.sub(rb"nitlift 2 .* crc=\w{8}", lambda new: first.ljust(len(new[0])), old.read_bytes()))
    seal(old)
    before = old.read_bytes()
    assert read_stamp(old).source is None
    for options, cause in (({}, "exists"), ({"resume": True}, "other settings")):
        with pytest.raises(nitlift.InputError, match=cause):
            convert("grey.pgm", "o.tif", **options)
    assert old.read_bytes() == before
    assert convert("grey.pgm", "o.tif", resume=True, overwrite=True).frames == 1 and read_stamp(old).source


def shorten(*numbers):
    for number in numbers:
        Path(f"sdr/shot.{number:04}.png").unlink()


@pytest.mark.parametrize("on_farm", [False, True])
def test_a_shorter_source_takes_its_old_tail_away_and_no_other_reel(on_farm):
    write_sequence(Path("sdr"), range(1, 7))
    write_sequence(Path("reel2"), range(7, 9))
    convert(), convert("reel2/shot.####.png")
    change_a_byte(Path("hdr/f.0005.tif"), 2000)
    shorten(4, 5, 6)
    if on_farm:
        plan = plan_job(Job(str(Path(SOURCE).absolute()), str(Path(OUT).absolute()), QUICK | {"overwrite": True}))
        notes = [run_task(plan, step, 0) for step in STEPS][-1].notes
    else:
        notes = convert(overwrite=True).notes
    assert frames_present() == [1, 2, 3, 5, 7, 8]
    assert "removed frames 4, 6" in notes[0] and "frames 5, 7-8" in notes[1]


@pytest.mark.parametrize(("gone", "frames"), [((4,), "1-3"), ((1, 4, 5), None)])
def test_a_chunk_or_a_patch_removes_nothing(gone, frames):
    write_sequence(Path("sdr"), range(1, 6))
    convert()
    shorten(*gone)
    assert "4-5" in convert(overwrite=True, frames=frames).notes[0]
    assert frames_present() == [1, 2, 3, 4, 5]
