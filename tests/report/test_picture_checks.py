"""Faults that a viewer would see are found at their frames, and a deliberate grade is at worst a warning."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

import nitlift
from nitlift.colour.primaries import luminance
from nitlift.colour.sdr import sdr_to_light
from nitlift.report import job
from nitlift.report.profile import PROFILES
from nitlift.report.viewing.highlight_faults import HighlightFlicker
from nitlift.report.viewing.pair import ViewedPair, around
from tests.pictures import lamp
from tests.report.footage import write_hdr, write_sequence
from tests.support import noise, scenery

pytestmark = pytest.mark.usefixtures("no_drawing")

HEIGHT, WIDTH, CUT = 180, 320, 5
BOX = np.s_[:, 145:170, 30:200]
LAMP, WALL, FACE = np.s_[:, 20:80, 20:100], np.s_[:, 20:80, 120:200], np.s_[:, 20:80, 220:290]


def sdr_frames():
    """A subtitled shot, then one with a caption box. Each has a clipped lamp, a grainy wall, a face and shadows."""
    text = Image.new("L", (WIDTH, HEIGHT))
    ImageDraw.Draw(text).text((160, 162), "Is it in the kitchen, Bill?", 255, ImageFont.load_default(22), "mm")
    for number in range(2 * CUT - 2):
        codes = 0.6 * scenery(HEIGHT, WIDTH, seed=number // CUT).roll(number // CUT, 0)
        codes[:, 90:140] = torch.linspace(0, 0.7, WIDTH).roll(160 * (number // CUT))
        rows, columns = torch.meshgrid(torch.linspace(-1, 1, 60), torch.linspace(-1, 1, 80), indexing="ij")
        codes[LAMP] = (1.5 - 0.7 * torch.hypot(rows, columns)).clamp_max(1)
        codes[WALL] = 0.8 + 0.04 * noise(60, 80, number)[0]
        codes[FACE] = torch.tensor([141, 96, 70]).view(3, 1, 1) / 255  # a mid-brown skin
        if number < CUT:
            codes = codes.lerp(torch.ones(1), torch.from_numpy(np.array(text)) / 255)
        else:
            codes[BOX] = 1
        yield (255 * codes).round() / 255


SDR = list(sdr_frames())


def clean(codes):
    """Direct mapping, rising to 300 nits at white, and a lamp that is brighter still."""
    light = sdr_to_light(codes)
    gain = 1 + 0.48 * luminance(light) ** 2
    gain[LAMP] *= 1 + luminance(light)[LAMP] ** 4
    return 203 * gain * light


def scaled(region, gain):
    def plant(nits):
        nits[region] *= gain
        return nits

    return plant


def with_lit_graphics(nits):
    nits[:, 145:] *= torch.where(luminance(nits[:, 145:]) > 250, 2.3, 1)
    return nits


def with_boiling_wall(nits):
    mean = nits[WALL].mean()
    nits[WALL] = mean + 4 * (nits[WALL] - mean)
    return nits


def with_pale_face(nits):
    nits[FACE] = nits[FACE].lerp(luminance(nits[FACE]), 0.3)
    return nits


# The check, its status, the frames that are changed, the change, and the frames that are named if not the same.
FAULTS = {
    "a hole in a lamp": ("blotches", "fail", [0, 1, 2, 3], scaled(np.s_[:, 46:54, 56:64], 0.6)),
    "half a lamp held down": ("blotches", "fail", [5, 6, 7], scaled(np.s_[:, 20:80, 20:60], 0.55)),
    "a lamp that flashes": ("highlight flicker", "fail", [2], scaled(LAMP, 1.25)),
    "a lamp that dips for two frames": ("highlight flicker", "fail", [2, 3], scaled(LAMP, 0.8)),
    "a subtitle as a lamp": ("graphics", "warning", [0, 1, 2, 3, 4], with_lit_graphics),
    "a caption box as a lamp": ("graphics", "warning", [5, 6, 7], with_lit_graphics),
    "boiling grain": ("grain", "warning", [3, 4], with_boiling_wall),
    "lifted shadows": ("shadows", "warning", range(8), lambda nits: nits * (1 + 0.6 / (1 + luminance(nits) / 8))),
    "pale skin": ("skin", "warning", [5, 6], with_pale_face),
    "a darker second shot": ("continuity", "warning", [5, 6, 7], lambda nits: 0.85 * nits, [CUT]),
}


@pytest.fixture(scope="module")
def sdr(tmp_path_factory):
    return write_sequence(tmp_path_factory.mktemp("sdr") / "sdr.####.tif", SDR, "uint8")


def flagged(name, source, **options):
    checks = job.report_files(name, "qc.html", source=source, overwrite=True, **options).checks
    return {n: (v.status, v.failed.tolist()) for n, v in checks if v.status in ("fail", "warning")}


@pytest.mark.parametrize("name", ["a.####.dpx", "a.mp4"])
def test_a_clean_conversion_is_not_flagged(sdr, name):
    assert flagged(write_hdr(name, map(clean, SDR)), sdr) == {}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_flagged_at_its_frames_and_by_no_other_check(sdr, fault):
    check, status, changed, plant, *named = FAULTS[fault]
    frames = [plant(clean(codes)) if number in changed else clean(codes) for number, codes in enumerate(SDR)]
    assert flagged(write_hdr("a.####.dpx", frames), sdr) == {check: (status, list(*named or [changed]))}


@pytest.mark.parametrize("trims", [{"shadows": 2, "midtones": 1, "highlights": 1}, {"shadows": -2, "highlights": -1}])
def test_the_strongest_trims_are_at_worst_warnings(sdr, trims):
    nitlift.convert_files(sdr, "a.####.dpx", frames="1004-1007", **trims)
    found = flagged("a.####.dpx", sdr, source_frames="1004-1007")
    assert "fail" not in dict(found.values()) and ("shadows" in found) == (trims["shadows"] > 0)


def test_a_highlight_whose_colour_changes_in_the_source_is_no_flicker():
    grey, warm = (torch.tensor(rgb).view(3, 1, 1).expand(3, 8, 8) for rgb in ((0.92, 0.92, 0.92), (0.98, 0.905, 0.88)))
    flicker = HighlightFlicker()
    for codes, gain in ((grey, 1.2), (warm, 1.6), (grey, 1.2)):
        flicker.add(ViewedPair(gain * 203 * sdr_to_light(codes), codes, 203 * sdr_to_light(codes)))
    assert flicker.share(1) == 0


def test_the_first_release_s_caption_box_is_a_blotched_lamp(sdr):
    nitlift.convert_files(sdr, "a.####.dpx", model="lsn-v1", frames="1007")
    found = flagged("a.####.dpx", sdr, source_frames="1007")
    assert {"blotches", "graphics"} <= set(found)


@given(st.integers(1, 12), st.integers(1, 12), st.integers(1, 5))
def test_a_window_s_maximum_is_scipy_s(height, width, radius):
    plane = noise(height, width)[0].numpy()
    assert np.array_equal(
        around(np.maximum, plane, radius), ndimage.maximum_filter(plane, 2 * radius + 1, mode="nearest")
    )


@pytest.mark.parametrize("size", [(1, 1), (2, 300), (300, 2), (5, 5)])
def test_any_size_of_white_is_judged(size):
    source = write_sequence("white.####.tif", [torch.ones(3, *size)] * 5, "uint8")
    assert flagged(write_hdr("a.####.tif", [torch.full((3, *size), 600.0)] * 5), source) == {}


def test_a_lamp_that_steps_up_while_its_source_holds_blinks():
    source = write_sequence("held.####.tif", [SDR[0]] * 8, "uint8")
    frames = [scaled(LAMP, 1.15 if number >= 4 else 1)(clean(SDR[0])) for number in range(8)]
    assert flagged(write_hdr("a.####.dpx", frames), source) == {"blinking": ("fail", [4])}


@pytest.mark.parametrize(
    ("options", "profile", "status"),
    [({"model": "lsn-v2"}, "p3-1000", "fail"), ({}, "p3-1000", "pass"), ({"peak": 4000}, "p3-4000", "pass")],
)
def test_only_light_that_drops_out_at_the_start_of_a_fade_fails(options, profile, status):
    codes = torch.tensor(lamp((HEIGHT, WIDTH))).permute(2, 0, 1).float() / 255
    source = write_sequence("fade.####.tif", [codes * min(1, 1 - step / 40) for step in range(-2, 7)], "uint8")
    nitlift.convert_files(source, "a.####.dpx", **options)
    checks = job.report_files("a.####.dpx", "qc.html", source=source, profile=PROFILES[profile]).checks
    assert dict(checks)["fades"].status == status


@pytest.mark.parametrize("number", [0, CUT - 1, CUT])
def test_the_default_does_not_take_part_of_a_lamp_for_the_panel_beside_it(number):
    codes = SDR[number][LAMP]
    core = nitlift.convert(SDR[number].permute(1, 2, 0).numpy())[LAMP[1:]][codes[0].numpy() == 1]
    assert core.min() > 0.9 * core.max()
