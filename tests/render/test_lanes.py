"""Frames that are worked on side by side give the bytes of frames taken in turn."""

import multiprocessing
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Barrier

import pytest
import torch

import nitlift
from nitlift.demo.scene import pan_across_scene, write_scene_clip
from nitlift.render.overlap import in_lanes, joined_lanes
from tests.support import write_pixels

SIZE, FRAMES = (272, 136), 14


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    write_scene_clip(folder / "sdr.mp4", *SIZE, FRAMES, cut_at=6)
    for number, codes in enumerate(pan_across_scene(*SIZE, FRAMES)):
        write_pixels(folder / f"sdr.{number}.png", codes)
    nitlift.convert_files(folder / "sdr.mp4", folder / "hdr.mov", device="cpu")
    return folder


def files_of(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("job", "source", "output", "options"),
    [
        (nitlift.convert_files, "sdr.mp4", "a.mov", {}),
        (nitlift.convert_files, "sdr.mp4", "a.mov", {"codec": "prores-4444", "hdr10plus": True}),
        (nitlift.convert_files, "sdr.mp4", "a.mov", {"codec": "dnxhr-hqx"}),
        (nitlift.convert_files, "sdr.mp4", "a.mp4", {}),
        (nitlift.convert_files, "sdr.mp4", "a.#.dpx", {"frames": "1-13x4"}),
        (nitlift.convert_files, "sdr.#.png", "a.#.exr", {}),
        (nitlift.convert_files, "sdr.#.png", "a.mov", {"model": "lsn-v2"}),
        (nitlift.analyse_files, "sdr.mp4", "a.json", {}),
        (nitlift.degrade_files, "hdr.mov", "a.mov", {"method": "ocio2"}),
        (nitlift.degrade_files, "hdr.mov", "a.#.png", {"method": "inverse", "frames": "4-8"}),
    ],
    ids=lambda value: getattr(value, "__name__", str(value)),
)
def test_the_bytes_do_not_depend_on_the_threads(sources, tmp_path, threads, job, source, output, options):
    for count in (1, 5):
        threads(count)
        (tmp_path / str(count)).mkdir()
        job(sources / source, tmp_path / str(count) / output, device="cpu", **options)
    assert files_of(tmp_path / "1") == files_of(tmp_path / "5") != {}


def test_the_stills_before_a_bad_one_are_written_whole(sources, tmp_path, threads):
    threads(4)
    for number in range(FRAMES):
        write_pixels(tmp_path / f"matte.{number}.png", torch.zeros(3, SIZE[1], SIZE[0] + (number == 9)))
    with pytest.raises(nitlift.InputError, match="the matte"):
        nitlift.convert_files(sources / "sdr.#.png", tmp_path / "out" / "a.#.tif", matte=tmp_path / "matte.#.png")
    written = set(files_of(tmp_path / "out"))
    assert {f"a.{n}.tif" for n in range(9)} <= written <= {f"a.{n}.tif" for n in range(FRAMES) if n != 9}


def test_lanes_share_the_threads_keep_the_order_and_pass_on_errors(threads):
    def task(number):
        if number:
            all_three.wait(30)
        return 12 // (6 - number), torch.get_num_threads()

    threads(6)
    all_three, results = Barrier(3), []
    with pytest.raises(ZeroDivisionError):
        results.extend(in_lanes((partial(task, number) for number in range(7)), 3))
    assert results == [(2, 6), (2, 2), (3, 2), (4, 2), (6, 2), (12, 2)]
    with ThreadPoolExecutor(1) as later:
        assert later.submit(torch.get_num_threads).result() == torch.get_num_threads() == 6


def test_an_error_in_making_a_task_comes_after_the_earlier_results():
    results = []
    with pytest.raises(ZeroDivisionError):
        results.extend(in_lanes((partial(int, 12 / (4 - number)) for number in range(9)), 3))
    assert results == [3, 4, 6, 12]


def test_no_task_runs_on_after_an_interruption():
    def task(number):
        started.append(number)
        time.sleep(0.02 * number)
        finished.append(number)

    started, finished = [], []
    with pytest.raises(KeyboardInterrupt), joined_lanes((partial(task, number) for number in range(99)), 3) as results:
        next(results), next(results)
        raise KeyboardInterrupt
    assert 2 < len(started) < 9 and sorted(started) == sorted(finished)


def squares():
    return list(in_lanes((partial(pow, number, 2) for number in range(4)), 2))


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
def test_a_forked_child_has_lanes_of_its_own():
    squares()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(squares).get(30) == [0, 1, 4, 9]
