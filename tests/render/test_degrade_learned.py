"""The bundled `learned` degradation, on stills and through time."""

from statistics import fmean

import pytest
import torch
from torch.nn import functional

import nitlift
from nitlift.colour.transfer import pq_decode, pq_encode
from nitlift.models.degradations import find_degradation
from nitlift.models.training.experiments.scores import pairs_of, sdr_scores
from nitlift.models.training.reading import read_pictures
from nitlift.models.training.recipe import Synthesis
from nitlift.models.training.synthesis import Synthesiser
from nitlift.nodes import Clip, Request, find_node
from nitlift.nodes.checkpoints import stamp_of
from nitlift.tonemap.degrade import DEGRADATIONS
from tests.support import FOOTAGE, needs_shared, read_pixels, scenery, write_pixels

FRAMES, CUT = range(14), 8
STILL = ..., slice(4), slice(4)  # further from the lamp than the network reaches


def learned(nits):
    return find_degradation("Learned").to_sdr(nits)


def frame_pq(number):
    """A lamp that blinks in a dim shot, and then a bright shot. A card in each has a level that the look moves."""
    nits = 120 * scenery(24, 32) ** 3 if number < CUT else 900 * scenery(24, 32, 1) ** 2
    nits[:, :8, :8] = 100
    nits[:, 14:, 20:] = 1000 if number % 2 else 1
    return (pq_encode(nits) * 65535).round() / 65535


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("learned")
    for number in FRAMES:
        write_pixels(folder / f"hdr.{number:04}.tif", frame_pq(number), "uint16")
    nitlift.degrade_files(folder / "hdr.####.tif", folder / "sdr.####.png", method="learned")
    return folder


def test_a_shot_has_one_look_where_its_frames_alone_would_flicker(folder):
    steady = torch.stack([read_pixels(folder / f"sdr.{number:04}.png") for number in FRAMES])
    alone = torch.stack([learned(pq_decode(frame_pq(number))) for number in FRAMES])
    assert alone[:CUT][STILL].diff(dim=0).abs().max() > 1 / 255
    for shot in (slice(CUT), slice(CUT, None)):
        assert not steady[shot][STILL].diff(dim=0).any()
        middle = FRAMES[shot][len(FRAMES[shot]) // 2]
        torch.testing.assert_close(steady[middle], alone[middle], atol=0.51 / 255, rtol=0)


def test_a_chunk_and_the_node_give_the_pixels_of_the_whole_job(folder):
    whole, node = read_pixels(folder / "sdr.0003.png"), find_node("org.nitlift.hdrtosdr")
    nitlift.degrade_files(folder / "hdr.####.tif", folder / "part.####.png", method="learned", frames="3-3")
    assert torch.equal(read_pixels(folder / "part.0003.png"), whole)
    request = Request(node.values(method="learned"), frame_pq(3), frame=3, frames=FRAMES, clip=Clip((0,), frame_pq))
    torch.testing.assert_close(node.render(request), whole, atol=0.51 / 255, rtol=0)


def test_bars_stay_black_and_leave_the_look_alone():
    inner = 1 + 600 * scenery(32, 48) ** 3
    boxed = learned(functional.pad(inner, (0, 0, 8, 8)))
    assert not boxed[:, :8].any()
    torch.testing.assert_close(boxed[:, 14:-14], learned(inner)[:, 6:-6], atol=1e-4, rtol=0)


@pytest.mark.parametrize("size", [(1, 1), (3, 70)])
@pytest.mark.parametrize("nits", [-5.0, 0.5, 40.0, 1e9])
def test_a_flat_field_of_any_size_and_level_is_flat_and_in_range(size, nits):
    codes = learned(torch.full((3, *size), nits))
    assert 0 <= codes.min() <= codes.max() <= 1
    assert (codes - codes[:, :1, :1]).abs().max() < 1e-4


def test_it_is_a_plausible_tone_map_that_clips_highlights():
    nits = 1500 * scenery(96, 128) ** 4
    nits[:, :12, :12] = 900
    codes = learned(nits)
    assert (codes - DEGRADATIONS["hable"].to_sdr(nits)).abs().mean() < 0.08
    assert codes[:, :6, :6].min() == 1


@needs_shared
def test_it_is_half_a_decibel_nearer_real_sdr_than_hable():
    """No pair trained it, and those of the first fold chose its design, so they are left out."""
    corpus = read_pictures(FOOTAGE / "pairs", pytest.fail, for_training=False)
    pairs = pairs_of([picture for picture in corpus.pictures if picture.scene not in corpus.fold(1, 3)], 384)
    ours, hable = (
        fmean(score["psnr"] for score in sdr_scores(to_sdr, pairs))
        for to_sdr in (learned, DEGRADATIONS["hable"].to_sdr)
    )
    assert ours > hable + 0.5


def test_the_earlier_weights_have_a_name_of_their_own(folder):
    nitlift.degrade_files(folder / "hdr.####.tif", folder / "old.####.png", method="learned-v1", frames="3-3")
    assert not torch.equal(read_pixels(folder / "old.0003.png"), read_pixels(folder / "sdr.0003.png"))
    assert stamp_of("learned-v1").endswith("5bebfe2dab9d")  # as release 0.2.0 stamped `learned`


def test_patches_in_training_have_the_look_of_their_overview():
    nits = 900 * scenery(84, 132) ** 3
    synthesiser = Synthesiser(Synthesis(), {}, "learned", 0.5)
    overview, patch = (synthesiser(light, False)[0] for light in (nits, nits[:, :24, :24]))
    torch.testing.assert_close(patch[:, :18, :18], overview[:, :18, :18], atol=1e-4, rtol=0)
    assert (learned(nits[:, :24, :24]) - patch).abs().max() > 1 / 255
