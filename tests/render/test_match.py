"""`nitlift match`."""

from pathlib import Path

import pytest
import torch

import nitlift
from nitlift.cli.main import main
from nitlift.colour.ictcp import delta_e_itp, to_ictcp
from nitlift.colour.primaries import BT709, BT2020, between, luminance, transform
from nitlift.colour.transfer import pq_encode
from nitlift.models.catalogue import load_model
from nitlift.pipeline.converter import Converter
from nitlift.pipeline.matching import Pair, matched, starting_network
from nitlift.tonemap.degrade import DEGRADATIONS
from nitlift.tonemap.jpeg_damage import to_8_bits
from nitlift.tonemap.upconvert import direct_mapping
from tests.pictures import room
from tests.support import picture, read_pixels, write_pixels


def scene(seed, size=(72, 128)):
    return torch.tensor(room(size, seed) / 255).float().permute(2, 0, 1).contiguous()


def master(seed):
    return transform(between(BT709, BT2020), 1000 * scene(seed) ** 4)


def render(codes, model):
    converter = Converter(nitlift.Settings(gamut="bt2020"), model)
    return converter.render(codes, converter.look_of_still(codes))


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_three_frames_give_the_look_of_the_other_scenes(capsys):
    sdr_of = DEGRADATIONS["aces2"].to_sdr
    for seed in range(3):
        write_pixels(Path(f"sdr.{seed}.png"), sdr_of(master(seed)))
        write_pixels(Path(f"hdr.{9 * seed}.tif"), pq_encode(master(seed)), "uint16")
    assert main(["match", "sdr.#.png", "hdr.#.tif", "look.safetensors"]) == 0
    before, after = map(float, capsys.readouterr().out.splitlines()[-2].removeprefix("mean").split())
    assert after < 2 < 10 < before
    assert read_pixels("look.before-after.png").std() > 0.1

    codes = to_8_bits(sdr_of(master(7)))
    assert delta_e_itp(render(codes, load_model("look.safetensors")), master(7)).mean() < 3
    assert nitlift.analyse_files("sdr.0.png", "shots.json", model="look.safetensors").finding is None
    with pytest.raises(nitlift.InputError, match="takes no origin"):
        nitlift.convert([[[0.5] * 3]], model="look.safetensors", origin="hable")
    assert main(["match", "sdr.#.png", "hdr.#.tif", "look.safetensors"]) == 2


def test_neither_the_lift_nor_the_colour_guard_undoes_a_bright_warm_grade():
    def graded(codes):
        return direct_mapping(codes) * torch.tensor([3.3, 3.0, 2.2]).view(3, 1, 1)

    codes = (1.3 * scene(0)).clamp(0, 0.97)
    look = matched(starting_network("lsn"), [Pair("", codes, graded(codes))]).model()
    card = torch.full((3, 16, 16), 0.85)
    assert delta_e_itp(render(card, look), graded(card)).max() < 2
    assert render(0 * card, look).max() < 0.005


def test_colours_that_the_frames_lack_stay_near_the_default_and_tones_stay_in_order():
    default = load_model("lsn")
    greens = scene(0) * torch.tensor([0.5, 1, 0.4]).view(3, 1, 1)
    turned = direct_mapping(greens) * torch.tensor([1.25, 0.95, 1]).view(3, 1, 1)
    look = matched(starting_network("lsn"), [Pair("", greens, turned)]).model()
    assert delta_e_itp(render(greens, look), turned).mean() < 1

    unseen = picture((0.2, 0.3, 0.8), (0.7, 0.2, 0.2), (0.75, 0.55, 0.45), 0.5)
    ours, theirs = (render(unseen.repeat_interleave(40, 2), model)[..., 20::40] for model in (look, default))
    assert delta_e_itp(ours, theirs).max() < 0.5 * delta_e_itp(render(greens, default), turned).mean()
    assert (to_ictcp(ours)[0] - to_ictcp(theirs)[0]).abs().max() < 0.02
    assert (luminance(look.apply(torch.linspace(0, 1, 256).expand(3, 1, -1), {})).diff() > 0).all()


CODES = scene(0)
PQ = pq_encode(1.2 * direct_mapping(CODES))


@pytest.mark.parametrize(
    ("sdr", "hdr", "cause"),
    [
        (CODES, pq_encode(direct_mapping(scene(50))), "not the same picture"),
        (CODES, PQ.roll((2, -1), (1, 2)), "misaligned: the HDR lies 2 pixels down and 1 pixel to the left"),
        (CODES, torch.nn.functional.interpolate(PQ[None, :, 4:-4, 7:-7], (72, 128))[0], "misaligned"),
        (CODES, PQ[:, :60], "misaligned: one is 128x72"),
        (PQ, CODES, "swapped"),
        (CODES, CODES, "seems to be SDR"),
        (CODES, 0 * PQ, "hdr.tif is all black"),
        (0 * CODES, 0 * PQ, "are all black"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_references_are_named_and_nothing_is_written(sdr, hdr, cause, capsys):
    write_pixels(Path("sdr.tif"), sdr, "uint16")
    write_pixels(Path("hdr.tif"), hdr, "uint16")
    assert main(["match", "sdr.tif", "hdr.tif", "look.safetensors"]) == 2
    assert cause in capsys.readouterr().err
    assert not list(Path().glob("look*"))


def test_tagged_files_that_are_swapped_and_sequences_of_two_lengths():
    for number in range(2):
        write_pixels(Path(f"sdr.{number}.png"), CODES)
    nitlift.convert_files("sdr.0.png", "hdr.png")
    with pytest.raises(nitlift.InputError, match="swapped"):
        nitlift.match_files("hdr.png", "sdr.0.png", "look.safetensors")
    with pytest.raises(nitlift.InputError, match=r"has 2 frames and hdr\.png has 1"):
        nitlift.match_files("sdr.#.png", "hdr.png", "look.safetensors")
