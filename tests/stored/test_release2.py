"""What release 0.2.0 saved still opens, with its look. `release2/` was written by it, from the frames made here."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

import nitlift
from nitlift.models.catalogue import checkpoint_path
from tests.pictures import lamp, room, u8
from tests.support import read_pixels, write_pixels

SAVED = Path(__file__).with_name("release2")
SIZE = (32, 48)


def write_frames():
    """A lamp in a room, and then the start of a fade to white, for which that release eased its lift early."""
    held = np.maximum(room(SIZE, 1, 0.6), u8(lamp(SIZE, 0.15)))
    for number, share in enumerate((0, 0, 0, 0.3, 0.6, 0.9, 1, 1, 1)):
        codes = torch.tensor((held + share * (255.0 - held)) / 255).float().permute(2, 0, 1)
        write_pixels(Path(f"sdr.{number}.png"), codes)


def write_look(checkpoint):
    """As that release's `match` wrote one, with a table that is the SDR code times 10."""
    axis = torch.linspace(0, 10, 33)
    added = {"table": torch.stack(torch.meshgrid(axis, axis, axis, indexing="ij"), -1), "headroom": torch.tensor(0.7)}
    record = {"format": 1, "architecture": "lsn-matched", "light_scale": 1, "mid_is_draft": False, "description": ""}
    weights = safetensors.torch.load_file(checkpoint) | added
    safetensors.torch.save_file(weights, "look.safetensors", {"nitlift": json.dumps(record)})
    return "look.safetensors"


def converted(**options):
    result = nitlift.convert_files("sdr.#.png", "hdr.#.exr", overwrite=True, **options)
    return read_pixels("hdr.1.exr"), result.notes


@pytest.fixture(autouse=True)
def sequence(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(SAVED / "shots.json", tmp_path)
    write_frames()


@pytest.mark.parametrize("shots", [None, "shots.json"])
def test_its_default_gives_its_pixels(shots):
    pixels, notes = converted(model="lsn-v2", shots=shots)
    np.testing.assert_allclose(pixels, np.load(SAVED / "frames.npy")[0], rtol=2e-3, atol=1e-4)
    assert not notes


def test_its_matched_look_gives_its_pixels():
    pixels, _ = converted(model=write_look(checkpoint_path("lsn-v2")))
    np.testing.assert_allclose(pixels, np.load(SAVED / "frames.npy")[1], rtol=2e-3, atol=1e-4)


def test_its_shot_file_serves_the_new_default():
    pixels, notes = converted(shots="shots.json")
    assert torch.equal(pixels, converted()[0]) and "lsn-v2" in notes[0]


@pytest.mark.parametrize("model", ["lsn-v2", "lsn"])
def test_its_still_comes_back_by_the_look_in_its_header(model):
    nitlift.degrade_files(SAVED / "still.png", "back.png", method="inverse", model=model)
    assert ((read_pixels("back.png") - read_pixels("sdr.0.png")).abs() <= 2.01 / 255).float().mean() > 0.99
