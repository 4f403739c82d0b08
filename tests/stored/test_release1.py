"""What the first release saved still opens. `release1/` was written by it, from the frames made here."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import nitlift
from nitlift.pipeline.shots import read_shot_file
from tests.support import read_pixels, scenery, write_pixels

SAVED = Path(__file__).with_name("release1")


@pytest.fixture(autouse=True)
def sequence(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(SAVED / "shots.json", tmp_path)
    for number in range(6):
        write_pixels(tmp_path / f"sdr.{number + 1}.png", (1.4 * scenery(24, 32, number // 3)).clamp(0, 1))


def converted(**options):
    result = nitlift.convert_files("sdr.#.png", "hdr.#.exr", overwrite=True, **options)
    return torch.stack([read_pixels(f"hdr.{number}.exr") for number in (1, 6)]), result.notes


def test_its_checkpoint_and_shot_file_give_its_pixels():
    pixels, notes = converted(model="lsn-v1", shots="shots.json")
    np.testing.assert_allclose(pixels, np.load(SAVED / "frames_1_and_6.npy"), rtol=2e-3, atol=1e-4)
    assert not notes


def test_its_shot_file_keeps_cuts_names_and_trims_under_the_new_default():
    pixels, notes = converted(shots="shots.json")
    assert torch.equal(pixels[0], converted(white=150)[0][0]) and torch.equal(pixels[1], converted()[0][1])
    assert "lsn-v1" in notes[0]
    before = read_shot_file(Path("shots.json")).shots
    assert [(shot.frames, shot.name, shot.trims) for shot in before] == [
        (range(1, 4), "Wide", {"white": 150}),
        (range(4, 7), "", {}),
    ]
    assert nitlift.analyse_files("sdr.#.png", "shots.json", update=True).shots == before
    again, notes = converted(shots="shots.json")
    assert torch.equal(again, pixels) and not notes
