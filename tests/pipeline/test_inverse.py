"""The round trip: `degrade --method inverse`."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import nitlift
from nitlift.cli.main import main
from nitlift.media.clips import ClipSource
from nitlift.nodes import Request
from nitlift.nodes.builtin.hdr_to_sdr import HDR_TO_SDR
from nitlift.nodes.builtin.sdr_to_hdr import SDR_TO_HDR
from nitlift.nodes.node import Clip
from nitlift.render.renderers.still_look import stated_look
from tests.pictures import lamp, room, u8
from tests.support import FOOTAGE, needs_shared, read_pixels, scenery, write_pixels

SIZE = (72, 128)
LIT_ROOM = np.maximum(room(SIZE), u8(lamp(SIZE)))


def planes(codes):
    return torch.tensor(codes / 255).float().permute(2, 0, 1).contiguous()


def assert_returned(back, source, share=0.99):
    back, source = ((255 * codes.clamp(0, 1)).round() for codes in (back, source))
    clipped = source.amax(0) == 255
    assert ((back - source).abs().amax(0)[~clipped] <= 2).float().mean() >= share
    assert not clipped.any() or (back.amax(0)[clipped] == 255).float().mean() > 0.95


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"highlights": -0.5, "midtones": 0.5, "shadows": -0.5},
        {"highlights": 0.5, "white": 150, "peak": 600, "saturation": 1.3, "strength": 0.8},
        {"origin": "hable", "peak": 4000},
        {"model": "bt2446a", "matte": np.tri(*SIZE), "graphics": 100},
    ],
    ids=lambda options: " ".join(options),
)
def test_a_still_comes_back_from_its_options(options):
    back = nitlift.degrade(nitlift.convert(LIT_ROOM, **options), method="inverse", **options)
    assert_returned(planes(255 * back), planes(LIT_ROOM))


def test_a_still_that_the_lift_held_down_comes_back():
    bright = u8(0.25 * room(SIZE) + 200)
    nits = nitlift.convert(bright, model="bt2446a")
    assert nits.max() < 350  # without the lift it passes 700
    assert_returned(planes(255 * nitlift.degrade(nits, method="inverse", model="bt2446a")), planes(bright))


@pytest.fixture
def shot(tmp_path, monkeypatch):
    """Two shots, the first with a trim, as SDR and as HDR."""
    monkeypatch.chdir(tmp_path)
    frames = [planes(LIT_ROOM)] * 3 + [scenery(*SIZE)] * 3
    for number, codes in enumerate(frames):
        write_pixels(tmp_path / f"sdr.{number}.png", codes)
    path = nitlift.analyse_files("sdr.#.png", "shots.json").path
    path.write_text(path.read_text().replace('"midtones": null', '"midtones": -0.5', 1))
    nitlift.convert_files("sdr.#.png", "hdr.#.tif", shots=path, shadows=0.5)
    return frames


def test_files_and_the_node_come_back_by_the_shot_file(shot):
    assert main(["degrade", "hdr.#.tif", "back.#.png", "--method=inverse", "--shots=shots.json", "--shadows=.5"]) == 0
    values = HDR_TO_SDR.values(method="inverse", shots="shots.json", shadows=0.5)
    for number in (2, 3):
        assert_returned(read_pixels(f"back.{number}.png"), shot[number])
        for frames in (range(6), None):  # by position, and by the picture
            request = Request(values, read_pixels(f"hdr.{number}.tif"), frame=number, frames=frames)
            assert_returned(HDR_TO_SDR.render(request), shot[number])

    nitlift.degrade_files("hdr.#.tif", "plain.#.png", method="inverse", shadows=0.5, frames="4")
    assert_returned(read_pixels("plain.4.png"), shot[4])
    with pytest.raises(nitlift.InputError, match="--peak describes a conversion"):
        nitlift.degrade_files("hdr.#.tif", "other.#.png", method="hable", peak=600)
    with pytest.raises(nitlift.InputError, match="origin auto"):
        nitlift.degrade_files("hdr.#.tif", "other.#.png", method="inverse", origin="auto")


def test_the_node_finds_the_lift_from_the_neighbours():
    sdr = [planes(u8(0.5 * room(SIZE) + 90 + 4 * number)) for number in range(12)]
    options = {"model": "bt2446a", "highlights": -0.3}

    def render(node, frames, number, **values):
        request = Request(node.values(**options, **values), frames[number], frame=number, frames=range(12))
        return node.render(replace(request, clip=Clip((node.id,), frames.__getitem__)))

    hdr = [render(SDR_TO_HDR, sdr, number) for number in range(12)]
    assert_returned(render(HDR_TO_SDR, hdr, 3, method="inverse"), sdr[3])


@needs_shared
@pytest.mark.parametrize("shots", ["shots.json", None])
def test_a_nearly_clipped_sky_comes_back(tmp_path, monkeypatch, shots):
    monkeypatch.chdir(tmp_path)
    clip = ClipSource(FOOTAGE / "film" / "h264_animation_clipped_sun_b.mp4", print)
    frame = next(clip.read(clip.numbers[2 * len(clip.numbers) // 3 :][:1]))
    write_pixels(tmp_path / "sdr.png", frame.signal[:, ::2, ::2].contiguous())
    nitlift.analyse_files("sdr.png", "shots.json")
    nitlift.convert_files("sdr.png", "hdr.tif")
    nitlift.degrade_files("hdr.tif", "back.png", method="inverse", shots=shots)
    assert_returned(read_pixels("back.png"), read_pixels("sdr.png"))


@pytest.mark.parametrize("name", ["hdr.tif", "hdr.png", "hdr.dpx", "hdr.exr"])
def test_a_still_holds_what_its_shot_file_would(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    nitlift.analyse_files(write_pixels(tmp_path / "sdr.png", planes(LIT_ROOM)), "shots.json")
    nitlift.convert_files("sdr.png", name, depth=16 if name.endswith("dpx") else None)
    assert stated_look(tmp_path / name).lights.any()
    nitlift.degrade_files(name, "alone.png", method="inverse")
    nitlift.degrade_files(name, "told.png", method="inverse", shots="shots.json")
    assert torch.equal(read_pixels("alone.png"), read_pixels("told.png"))
    assert_returned(read_pixels("alone.png"), planes(LIT_ROOM))


@given(st.text("nitlift ok=1.0A+/", max_size=9), st.integers(0, 230))
def test_a_damaged_line_is_no_look_or_a_whole_one(tmp_path, junk, place):
    line = "nitlift look 1 lift=0.750000 stops=" + "AQID" * 48
    (tmp_path / "a").write_text(line[:place] + junk + line[place + 1 :])
    look = stated_look(tmp_path / "a")
    assert look is None or (0 <= look.lift <= 1 and look.lights.shape == (9, 16))
