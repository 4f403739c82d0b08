"""`--origin`: inverting a degradation, finding it, and carrying it through shot files, `bake` and the farm."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

import nitlift
from nitlift.cli.main import main
from nitlift.colour import lut
from nitlift.colour.primaries import BT709, BT2020, between
from nitlift.colour.transfer import pq_decode
from nitlift.models.model import FINDABLE
from nitlift.ocio_configs.bake.formats import lut_text
from nitlift.ocio_configs.bake.table import Table
from nitlift.pipeline import finding
from nitlift.pipeline.finding import Finding, find_origin, weigh
from nitlift.render.farm.batch import list_jobs
from nitlift.render.farm.plan import STEPS
from nitlift.render.farm.tasks import plan_job, run_task
from nitlift.render.sources import job_origin
from nitlift.tonemap.degrade import DEGRADATIONS
from tests.pictures import delta_e, room
from tests.pipeline.test_time import pan
from tests.support import read_pixels, scenery, write_pixels

SOURCE = "sdr.####.png"


@pytest.fixture(autouse=True)
def sequence(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number, codes in enumerate(pan(1, 3) + pan(2, 3), 1001):
        write_pixels(tmp_path / f"sdr.{number}.png", (1.3 * codes).clamp(0, 1))


@pytest.fixture
def finds_hable(monkeypatch):
    """Returns the number of frames that each search was shown."""
    counts = []

    def found(model, pictures):
        counts.append(len(list(pictures)))
        return Finding("hable", 0.987, 21)

    monkeypatch.setattr(job_origin, "find_origin", found)
    monkeypatch.setattr("nitlift.render.analyse.find_among", found)
    return counts


def write_cube(path, to_sdr):
    path.parent.mkdir(exist_ok=True)
    table = to_sdr(pq_decode(lut.grid_codes(49))).flatten(1).T.reshape(49, 49, 49, 3)
    path.write_text(lut_text(".cube", Table(table), "studio"))
    return path


def converted(**options):
    nitlift.convert_files(SOURCE, "hdr.####.exr", overwrite=True, **options)
    return frames_in(Path())


def frames_in(folder):
    return torch.stack([read_pixels(path) for path in sorted(folder.glob("hdr.*.exr"))])


@pytest.mark.parametrize("name", [*DEGRADATIONS])
def test_a_named_origin_gives_back_the_master_with_mid_tones_at_direct_mapping(name):
    tones = scenery(64, 96).permute(1, 2, 0).numpy()
    master = (130 * (0.6 * tones[..., :1] + 0.4 * tones) ** 2.4 @ between(BT709, BT2020).T).astype(np.float32)
    options = {"origin": name, "quality": "draft", "peak": 4000}
    nits = nitlift.convert(nitlift.degrade(master, method=name), **options)
    assert delta_e(nits * np.median(master / nits), master).mean() < 1
    assert nitlift.convert([[[0.45] * 3]], **options)[0, 0, 1] == pytest.approx(203 * 0.45**2.4, rel=0.2)


def test_a_studio_lut_is_inverted_like_the_formula_that_it_holds(tmp_path):
    cube, codes = write_cube(tmp_path / "Show LUT.cube", DEGRADATIONS["hable"].to_sdr), room((48, 64))
    assert delta_e(nitlift.convert(codes, origin=cube), nitlift.convert(codes, origin="HABLE")).mean() < 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--origin", "habel"], "no origin 'habel'"),
        (["--origin", "hable", "--model", "bt2446a"], "takes no origin"),
        (["--origin", "auto", "--model", "lsn-v1"], "takes no origin"),
        (["--origin", "negative.cube"], "must rise from SDR black to white"),
        (["--origin", "sdr.1001.png"], "sdr.1001.png"),
    ],
)
def test_a_bad_origin_is_one_line_and_writes_nothing(options, cause, tmp_path, capfd):
    write_cube(tmp_path / "negative.cube", lambda nits: 1 - DEGRADATIONS["hable"].to_sdr(nits))
    assert main(["convert", SOURCE, "out/hdr.####.exr", *options]) == 2
    error = capfd.readouterr().err
    assert cause in error and error.count("\n") == 1
    assert not list(tmp_path.glob("out/*"))


def verdicts(*names, chance=0.7):
    chances = torch.full((len(names), len(FINDABLE)), (1 - chance) / (len(FINDABLE) - 1))
    chances[range(len(names)), [FINDABLE.index(name) for name in names]] = chance
    return chances.log(), torch.ones(len(names))


def test_an_origin_is_named_only_when_many_scenes_agree():
    assert weigh(*verdicts(*["clip"] * 20)).origin == "clip"
    assert weigh(*verdicts(*["clip"] * 18, "generic", "hable")).origin == "clip"
    assert weigh(*verdicts("clip", "clip", chance=0.999)).origin == "generic"
    assert weigh(*verdicts(*["clip", "hable"] * 30)).origin == "generic"
    assert weigh(*verdicts(*["clip", "generic"] * 30)).origin == "generic"
    assert weigh(*verdicts(*FINDABLE * 8)).origin == "generic"


def test_a_long_shot_counts_as_one_scene_and_black_as_none():
    assert find_origin("lsn", pan(1, 12)).scenes == 1
    assert find_origin("lsn", [torch.zeros(3, 36, 64)]) == Finding("ocio2", 0, 0)


def test_auto_reads_the_whole_source_whichever_frames_are_asked_for(finds_hable):
    result = nitlift.convert_files(SOURCE, "hdr.####.exr", origin="auto", frames="1002")
    assert finds_hable == [6] and "hable, 98% sure, from 21 scenes" in result.notes[0]
    assert torch.equal(frames_in(Path())[0], converted(origin="hable")[1])


def test_a_long_source_is_sampled(finds_hable, monkeypatch):
    monkeypatch.setattr(job_origin, "SAMPLED_FRAMES", 3)
    converted(origin="auto")
    assert finds_hable == [3] and finding.SAMPLED_FRAMES > 20


def test_analyse_prints_what_it_found_and_the_shot_file_carries_the_origin(finds_hable, capfd):
    assert main(["analyse", SOURCE, "plain.json"]) == 0
    assert "origin found: hable, 98% sure, from 21 scenes\n" in capfd.readouterr().out
    assert torch.equal(converted(shots="plain.json"), converted())
    assert torch.equal(converted(shots="plain.json", origin="auto"), hable := converted(origin="hable"))
    assert main(["analyse", SOURCE, "auto.json", "--origin", "auto"]) == 0
    assert torch.equal(converted(shots="auto.json"), hable)
    assert nitlift.analyse_files(SOURCE, "auto.json", update=True).origin == "hable"
    assert torch.equal(converted(shots="auto.json", origin="clip"), converted(origin="clip"))
    Path("plain.json").write_text(Path("plain.json").read_text().replace('"generic"', '" Clip"', 1))
    assert torch.equal(converted(shots="plain.json"), converted(origin="clip"))


def test_a_shot_file_moves_with_its_lut(tmp_path):
    cube = write_cube(tmp_path / "show" / "clip.cube", DEGRADATIONS["reinhard"].to_sdr)
    nitlift.analyse_files(SOURCE, "show/shots.json", origin=cube)
    assert json.loads(Path("show/shots.json").read_text())["origin"] == "./clip.cube"
    expected = converted(origin=cube)
    Path("show").rename("moved")
    assert torch.equal(converted(shots="moved/shots.json"), expected)


def test_a_changed_lut_is_not_resumed_over(tmp_path):
    cube = write_cube(tmp_path / "show.cube", DEGRADATIONS["reinhard"].to_sdr)
    nitlift.convert_files(SOURCE, "hdr.####.exr", origin=cube)
    assert nitlift.convert_files(SOURCE, "hdr.####.exr", origin=cube, resume=True).skipped_frames == 6
    write_cube(cube, DEGRADATIONS["hable"].to_sdr)
    with pytest.raises(nitlift.InputError, match="overwrite"):
        nitlift.convert_files(SOURCE, "hdr.####.exr", origin=cube, resume=True)


def test_bake_follows_the_origin(finds_hable):
    for name in ("auto", "hable", "generic"):
        assert main(["bake", "sdr.1001.png", f"{name}.cube", "--origin", name, "--size", "9"]) == 0
    auto, hable, generic = (Path(f"{name}.cube").read_text() for name in ("auto", "hable", "generic"))
    assert auto == hable != generic


def test_the_farm_finds_an_origin_once_and_takes_luts_from_a_list(finds_hable, tmp_path):
    cube = write_cube(tmp_path / "lists" / "Show.cube", DEGRADATIONS["reinhard"].to_sdr)
    rows = ["Source;Output;Origin", f"../{SOURCE};a/hdr.####.exr;Auto", f"../{SOURCE};b/hdr.####.exr;Show.cube"]
    Path("lists/batch.csv").write_text("\n".join(rows))
    for plan in [plan_job(job) for job in list_jobs("lists/batch.csv", "out", {}, print, chunk_frames=2)]:
        for step in STEPS:
            for index in range(plan.task_count(step)):
                run_task(plan, step, index)
    assert finds_hable == [6]
    assert torch.equal(frames_in(Path("out/a")), converted(origin="hable"))
    assert torch.equal(frames_in(Path("out/b")), converted(origin=cube))
