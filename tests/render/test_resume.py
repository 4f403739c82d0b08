"""`convert` as a farm task: frame lists, stamps, resuming, logs, exit codes and threads."""

import errno
import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import nitlift
from nitlift.cli.main import main
from nitlift.files import scratch_beside
from nitlift.media.clips import ClipSource
from nitlift.media.stamp import is_intact, read_stamp
from nitlift.media.stills import read_still
from nitlift.render import threads
from nitlift.render.conversion import Conversion
from nitlift.render.frame_range import format_frames, parse_frame_list, runs_of
from nitlift.render.renderers.renderer import Renderer
from tests.render.test_files import ffmpeg, write_sequence
from tests.support import needs_ffmpeg, read_pixels, scenery, write_pixels

SOURCE = "sdr/shot.####.png"


@pytest.fixture(autouse=True)
def sequence(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_sequence(tmp_path / "sdr", range(-2, 6))


def resume(output="hdr/f.####.exr", source=SOURCE, **options):
    result = nitlift.convert_files(source, output, resume=True, **{"model": "bt2446a"} | options)
    return result.frames, result.skipped_frames


def contents(folder="hdr"):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.mark.parametrize(
    ("text", "frames"),
    [
        ("1,5,9-12", [1, 5, 9, 10, 11, 12]),
        ("1-6x2", [1, 3, 5]),
        ("-5--3 -1-1", [-5, -4, -3, -1, 0, 1]),
        ("1 - 3, 3,2", [1, 2, 3]),
        ("10-1x4", [2, 6, 10]),
        ("3-1x-1", [1, 2, 3]),
        *((text, [1, 6]) for text in ("1:10:5", "1-10:5", "1-10step5", "1-10BY5", "1-10every5")),
    ],
)
def test_frame_lists_as_nuke_and_deadline_write_them(text, frames):
    assert [number for run in parse_frame_list(text) for number in run] == frames


@given(st.sets(st.integers(-20, 20), min_size=1))
def test_any_frames_read_back(frames):
    text = ",".join(map(format_frames, runs_of(sorted(frames))))
    assert [number for run in parse_frame_list(text) for number in run] == sorted(frames)


def test_tasks_of_listed_frames_add_up_to_one_pass():
    for frames in ("-2-4x2", "-1,1,5", "3"):
        assert main(["convert", SOURCE, "hdr/f.####.exr", "--frames", frames, "--quality", "draft", "--resume"]) == 0
    nitlift.convert_files(SOURCE, "whole/f.####.exr", quality="draft")
    assert contents() == contents("whole")
    assert main(["convert", SOURCE, "hdr.mp4", "--frames", "1-5x2"]) == 2


@pytest.mark.parametrize("suffix", [".exr", ".tif", ".png", ".dpx"])
def test_damaged_frames_are_redone_and_no_others(suffix):
    output = f"hdr/f.####{suffix}"
    assert resume(output) == (8, 0)
    finished = contents()
    gone, empty, zeroed, short = (Path(f"hdr/f.000{number}{suffix}") for number in range(4))
    read_still(gone, 0, print)  # the format's own checksums hold
    gone.unlink()
    empty.write_bytes(b"")
    zeroed.write_bytes(bytes(zeroed.stat().st_size))
    assert resume(output) == (3, 5)
    short.write_bytes(short.read_bytes()[:-700])
    assert resume(output, overwrite=read_stamp(short) is None) == (1, 7)  # only a stamp proves that it was ours
    assert contents() == finished
    assert resume(output) == (0, 8)


@pytest.mark.parametrize("name", ["hdr.mp4", "hdr.mkv", "hdr.mov"])
def test_a_clip_is_skipped_when_whole_and_redone_when_not(name):
    assert (resume(name), resume(name)) == ((8, 0), (0, 8))
    assert len(ClipSource(Path(name), print).numbers) == 8  # which checks Matroska's own checksums
    with pytest.raises(nitlift.InputError, match="another source"):
        resume(name, frames="0-3")
    Path(name).write_bytes(Path(name).read_bytes()[:-50])
    assert resume(name, overwrite=read_stamp(Path(name)) is None) == (8, 0)
    assert is_intact(Path(name))


@pytest.mark.parametrize("frames", ["0-1", "4-5", "-2"])
@pytest.mark.parametrize("change", [{"peak": 600}, {"model": "bt2408"}, {"output_space": "acescg"}])
def test_other_settings_are_refused_even_for_other_frames(change, frames):
    resume(frames="0-2")
    before = contents()
    with pytest.raises(nitlift.InputError, match="other settings"):
        resume(frames=frames, **change)
    assert contents() == before


def test_the_source_counts_by_its_content_and_not_its_place():
    resume()
    shutil.copytree("sdr", "moved", copy_function=shutil.copyfile)
    assert resume(source="moved/shot.%04d.png", peak=1000, device="cpu") == (0, 8)
    write_pixels(Path("sdr/shot.0005.png"), scenery(32, 48, 5))
    with pytest.raises(nitlift.InputError, match="another source"):
        resume(frames="0")  # a neighbour bears on its look
    assert resume(overwrite=True) == (8, 0)


def test_a_new_trim_redoes_only_its_shot():
    for number in (3, 4, 5):
        write_pixels(Path(f"sdr/shot.000{number}.png"), scenery(32, 48, 5))
    path = nitlift.analyse_files(SOURCE, "shots.json", model="bt2446a").path
    resume(shots=path)
    path.write_text(path.read_text().replace('"white": null', '"white": 150', 1))
    with pytest.raises(nitlift.InputError, match="trims"):
        resume(shots=path)
    assert resume(shots=path, overwrite=True) == (5, 3)


def test_resuming_replaces_neither_a_strangers_file_nor_a_source():
    write_pixels(Path("theirs.tif"), scenery(8, 8))
    with pytest.raises(nitlift.InputError, match="no record of making it"):
        resume("theirs.tif", frames="0")
    with pytest.raises(nitlift.InputError, match="also an input"):
        resume(SOURCE, overwrite=True)


def test_a_frame_retouched_in_place_is_kept():
    resume("hdr/f.####.dpx")
    frame = Path("hdr/f.0001.dpx")
    frame.write_bytes(frame.read_bytes()[:-400] + bytes(400))
    before = contents()
    with pytest.raises(nitlift.InputError, match="changed after nitlift made it"):
        resume("hdr/f.####.dpx")
    assert contents() == before
    assert resume("hdr/f.####.dpx", overwrite=True) == (1, 7)


@needs_ffmpeg
def test_a_clip_that_was_given_sound_is_kept():
    resume("mute.mov")
    ffmpeg("-i", "mute.mov", "-f", "lavfi", "-i", "sine=d=0.3", "-c:v", "copy", "hdr.mov")
    before = Path("hdr.mov").read_bytes()
    with pytest.raises(nitlift.InputError, match="--overwrite"):
        resume("hdr.mov")
    assert Path("hdr.mov").read_bytes() == before


@pytest.mark.parametrize("name", ["theirs.mp4", "theirs.exr"])
def test_an_unreadable_file_of_someone_else_is_kept(name):
    Path(name).write_text("not a picture")
    with pytest.raises(nitlift.InputError, match="no record of making it"):
        resume(name, frames="0")
    assert Path(name).read_text() == "not a picture"


def test_resuming_replaces_only_our_own_report():
    Path("theirs.html").write_text("<p>notes")
    arguments = ["convert", SOURCE, "hdr/f.####.exr", "--resume", "--report"]
    assert main([*arguments, "theirs.html"]) == 2 and Path("theirs.html").read_text() == "<p>notes"
    assert main([*arguments, "qc.html"]) == main([*arguments, "qc.html"]) == 0


@pytest.mark.parametrize("name", ["hdr.mov", "hdr.tif"])
def test_of_two_jobs_with_one_output_the_later_fails(name, monkeypatch):
    slow = Conversion(SOURCE, name, frames="0", model="bt2408")

    def other_job_finishes(*arguments):
        monkeypatch.setattr(Renderer, "prepare", prepare)
        nitlift.convert_files(SOURCE, name, frames="3", model="bt2408")
        made.append(Path(name).read_bytes())
        return prepare(*arguments)

    made, prepare = [], Renderer.prepare
    monkeypatch.setattr(Renderer, "prepare", other_job_finishes)
    with pytest.raises(nitlift.InputError, match="another source"):
        slow.run(slow.sinks, resume=False)
    assert [Path(name).read_bytes()] == made


def test_overwriting_keeps_permissions_and_links():
    Path("target.tif").write_text("old")
    Path("target.tif").chmod(0o600)
    Path("link.tif").symlink_to("target.tif")
    nitlift.convert_files(SOURCE, "link.tif", frames="0", overwrite=True)
    assert Path("link.tif").is_symlink() and is_intact(Path("target.tif"))
    assert Path("target.tif").stat().st_mode & 0o777 == 0o600


def test_any_job_sweeps_what_a_killed_one_left_of_its_output():
    with scratch_beside(Path("hdr.tif").absolute()) as left:
        pass
    left.touch()
    nitlift.convert_files(SOURCE, "hdr.tif", frames="0")
    assert not left.exists()


def test_hlg_rolls_off_to_its_own_peak():
    write_pixels(Path("greys.png"), torch.tensor([0.0] * 62 + [235 / 255, 1]).repeat(3, 8, 1))
    options = {"model": "bt2446a", "white": 400, "output_space": "hlg"}
    assert "1000 nits" in nitlift.convert_files("greys.png", "high.tif", peak=4000, **options).notes[0]
    nitlift.convert_files("greys.png", "own.tif", **options)
    row = read_pixels("high.tif")[1, 0]
    assert row[62] < row[63] and torch.equal(row, read_pixels("own.tif")[1, 0])


def test_running_out_of_memory_is_one_line(monkeypatch, capfd):
    monkeypatch.setattr(Conversion, "run", lambda *_, **__: torch.empty(1 << 58))
    assert main(["convert", SOURCE, "hdr.mov"]) == 1
    assert capfd.readouterr().err == "nitlift: out of memory\n"


def test_twin_tasks_do_no_harm_and_what_a_killed_one_left_is_swept():
    with scratch_beside(Path("hdr/f.0001.exr")) as ours, scratch_beside(Path("hdr/other.exr")) as theirs:
        pass
    ours.touch()
    theirs.touch()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: resume(), range(2)))
    resume("whole/f.####.exr")
    assert contents() == contents("whole") | {theirs.name: b""}


def test_progress_lines_and_json_logs(capfd):
    command = ["convert", SOURCE, "hdr/", "--model", "bt2408", "--frames", "1-4", "--log"]
    assert main([*command, "farm"]) == 0
    out = capfd.readouterr().out
    for pattern in (r"Progress: (\d+)%", r"(?m)^openjd_progress: (\d+)$"):
        assert re.findall(pattern, out) == ["25", "50", "75", "100"]
    assert main([*command, "json", "--overwrite"]) == 0
    assert main([*command, "json"]) == 2
    *_, progress, done, error = map(json.loads, capfd.readouterr().out.splitlines())
    assert (progress["done"], done["frames"], error["event"], error["retry"]) == (4, 4, "error", False)
    assert main(["convert", "no\nopenjd_env: A=1.png", "out.tif", "--log", "farm"]) == 2
    assert capfd.readouterr().out == "openjd_fail: no openjd_env: A=1.png: no such file\n"


def test_a_failing_file_server_is_worth_a_retry(monkeypatch):
    def stale(*arguments, **options):
        raise OSError(errno.ESTALE, "Stale file handle")

    monkeypatch.setattr("nitlift.media.stills.read._format_name", stale)
    assert main(["convert", SOURCE, "hdr/", "--model", "bt2408"]) == 1


@pytest.mark.parametrize(
    ("files", "slurm", "cpus"),
    [
        ({"proc/self/cgroup": "0::/a/b", "sys/fs/cgroup/a/b/cpu.max": "max 100000"}, "", 16),
        ({"proc/self/cgroup": "0::/a/b", "sys/fs/cgroup/a/cpu.max": "250000 100000"}, "", 3),
        (
            {
                "proc/self/cgroup": "4:cpu,cpuacct:/docker/1",
                "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "400000",
                "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000",
            },
            "6",
            4,
        ),
        ({}, "6", 6),
    ],
)
def test_the_cpus_granted(files, slurm, cpus, tmp_path, monkeypatch):
    monkeypatch.setattr(threads.os, "sched_getaffinity", lambda pid: range(16), raising=False)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", slurm)
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    assert threads.granted_cpus(tmp_path) == cpus


@pytest.mark.parametrize("options", [{"quality": "draft"}, {"model": "bt2446a", "input_space": "srgb"}])
def test_the_number_of_threads_does_not_change_a_bit(options):
    picture, usual, results = scenery(151, 233).permute(1, 2, 0).numpy(), torch.get_num_threads(), []
    try:
        for count in (1, 3):
            torch.set_num_threads(count)
            results.append(nitlift.convert(picture, **options))
    finally:
        torch.set_num_threads(usual)
    assert (results[0] == results[1]).all()
