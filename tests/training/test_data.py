"""Reading training data, manifests and recipes, and making examples from them."""

import contextlib
import csv
import io
import shutil
from dataclasses import replace
from random import Random

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from nitlift.colour.ictcp import delta_e_itp
from nitlift.colour.transfer import pq_decode
from nitlift.errors import InputError
from nitlift.models.training import baked_transforms
from nitlift.models.training.corpus import Corpus, Master
from nitlift.models.training.drawn_graphics import Canvas
from nitlift.models.training.footage_manifest import Entry, entry_key, read_manifest
from nitlift.models.training.lines_of_text import lines_of_text
from nitlift.models.training.reading import prepared_for, read_pictures
from nitlift.models.training.recipe import Synthesis, load_recipe
from nitlift.models.training.sampling import Sampler
from nitlift.models.training.synthesis import RANDOM_DEGRADATIONS
from nitlift.tonemap.degrade import DEGRADATIONS
from nitlift.tonemap.upconvert import direct_mapping
from tests.support import FOOTAGE, needs_shared, scenery, write_pixels
from tests.training.conftest import TINY_RECIPE

NITS = 1000 * scenery(48, 64) ** 4


def read(folder, **options):
    notes = []
    return read_pictures(folder, notes.append, **{"for_training": True} | options), notes


def test_unreadable_and_sdr_files_are_named_and_skipped(data, tmp_path):
    folder = shutil.copytree(data, tmp_path / "data")
    (folder / "cut.exr").write_bytes((folder / "barn.exr").read_bytes()[:-500])
    write_pixels(folder / "snapshot.jpg", scenery(8, 8))
    corpus, notes = read(folder)
    assert len(corpus.pictures) == 7
    assert [("cut.exr" in note, "snapshot.jpg" in note) for note in notes] == [(True, False), (False, True)]


def test_no_usable_data_is_an_error(tmp_path):
    write_pixels(tmp_path / "snapshot.png", scenery(8, 8))
    with pytest.raises(InputError, match="no usable HDR"):
        read(tmp_path)


def test_exr_and_pq_are_read_as_nits(data):
    for seed, picture in enumerate(read(data)[0].pictures):
        assert delta_e_itp(picture.light.float(), 1500 * scenery(48, 64, seed) ** 4).max() < 0.2


@pytest.mark.parametrize(
    ("hdr", "sdr"), [("a.hdr.exr", "a.sdr.png"), ("A_HDR.EXR", "a-SDR.tif"), ("hdr/a.exr", "sdr/a.png")]
)
def test_pairs_are_found_by_name(hdr, sdr, tmp_path):
    for name, planes, kind in ((hdr, NITS / 100, "half"), (sdr, scenery(48, 64), "uint8")):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        write_pixels(tmp_path / name, planes, kind)
    corpus, notes = read(tmp_path)
    assert (len(corpus.pictures), notes) == (1, [])
    torch.testing.assert_close(corpus.pictures[0].sdr.float(), scenery(48, 64), atol=1e-3, rtol=0)


def test_numbered_frames_are_one_scene_and_a_manifest_overrides_names(tmp_path):
    for name in ("pier.0001.exr", "pier.0002.exr", "quay.exr", "secret.exr"):
        write_pixels(tmp_path / name, NITS / 100, "half")
    assert [picture.scene for picture in read(tmp_path)[0].pictures] == ["pier", "pier", "quay", "secret"]
    (tmp_path / "manifest.csv").write_text("file,scene_group,referred,train_ok\nquay.exr,pier,scene,yes\nsecret.exr\n")
    corpus, notes = read(tmp_path)
    assert [(p.scene, p.scene_referred) for p in corpus.pictures] == [("pier", False), ("pier", False), ("pier", True)]
    assert "secret.exr is not train_ok" in notes[0]
    assert len(read(tmp_path, for_training=False)[0].pictures) == 4


@needs_shared
def test_real_clips_give_frames():
    corpus, notes = read(FOOTAGE / "hdr-video", max_side=128)
    assert (len({picture.name.split("@")[0] for picture in corpus.pictures}), notes) == (6, [])
    assert all(100 < picture.light.max() <= 10000 for picture in corpus.pictures)


@given(st.lists(st.text("abcdef", min_size=1, max_size=4), min_size=1, max_size=40))
def test_a_scene_is_in_exactly_one_split(scenes):
    corpus = Corpus(tuple(Master(str(index), scene, NITS) for index, scene in enumerate(scenes)))
    splits = [{picture.scene for picture in corpus.split(name).pictures} for name in ("train", "validation", "test")]
    assert sum(map(len, splits)) == len(set().union(*splits)) == len(set(scenes))


def test_a_stage_without_pairs_sees_nothing_of_their_scenes(data):
    recipe = load_recipe("default")
    corpus = prepared_for(read(data)[0], recipe)
    first, last = (
        Sampler(corpus, recipe.synthesis, stage, "0", torch.device("cpu"))
        for stage in (recipe.stages[0], recipe.stages[-1])
    )
    assert "isle" not in {first.overview(index).picture.scene for index in range(60)}
    assert "isle" in {last.overview(index).picture.scene for index in range(60)}


@given(
    st.sampled_from(",;\t"),
    st.sampled_from(["", "Footage, 2026\n\n", "\n"]),
    st.sampled_from([str.lower, str.upper, str.title]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.text("aé ,;\"'$", min_size=1, max_size=6),
)
def test_a_manifest_reads_the_same_however_it_was_saved(tmp_path, separator, title, case, newline, encoding, name):
    text = io.StringIO()
    rows = [
        ["Train OK", "file", "scene_group", "referred"],
        [],
        ["no", f"hdr\\x{name}.exr", " pier ", "scene"],
        [""] * 4,
    ]
    csv.writer(text, delimiter=separator, lineterminator=newline).writerows([map(case, row) for row in rows])
    (tmp_path / "manifest.csv").write_bytes((title + text.getvalue()).encode(encoding))
    assert read_manifest(tmp_path / "manifest.csv") == {
        entry_key(tmp_path / "hdr" / f"x{name}.exr"): Entry("pier", "scene", False)
    }


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"name,scene\na,b\n", "column 'file'"),
        (b"file,train_ok\na.exr,maybe\n", "use yes or no"),
        (b"file,referred\na.exr,log\n", "use display"),
        (b"file,train_ok\na.exr,yes\na.exr,no\n", "twice"),
        ("file\né".encode("cp1252"), "line 2: it is not UTF-8"),
    ],
)
def test_an_ambiguous_manifest_is_refused(content, cause, tmp_path):
    (tmp_path / "manifest.csv").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_manifest(tmp_path / "manifest.csv")


def test_the_paper_recipe_is_guos():
    recipe = load_recipe("paper")
    assert recipe.synthesis == Synthesis(
        degradations={"ocio2": 1, "bt2446c": 1, "clip": 1}, jpeg_share=1, jpeg_quality=(80, 80)
    )
    assert (recipe.architecture, recipe.stages[0].patch_pixels, recipe.stages[0].zoom) == ("lsn", 600, (0.25, 1))


@given(
    st.integers(1, 20),
    st.sampled_from(["-1", "0", "1.5", "nan", "inf", "true", '"x"', "[]", "[1, 2]", "{}", "9" * 400]),
)
def test_any_recipe_is_read_or_refused(tmp_path, line, value):
    lines = TINY_RECIPE.splitlines()
    lines[line] = f"{lines[line].split('=')[0]}= {value}"
    (tmp_path / "recipe.toml").write_text("\n".join(lines))
    with contextlib.suppress(InputError):
        assert all(
            type(stage.steps) is int and stage.steps > 0 for stage in load_recipe(tmp_path / "recipe.toml").stages
        )


def test_a_misspelt_key_is_named(tmp_path):
    (tmp_path / "recipe.toml").write_text(TINY_RECIPE.replace("pair_share", "pairs_share"))
    with pytest.raises(InputError, match="unknown key 'pairs_share'"):
        load_recipe(tmp_path / "recipe.toml")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("steps = 12", "steps = 1.000", "stage 2: steps must be a whole number"),
        ("white_nits = 300", "white_nits = 1.000", "stage 1: white_nits could be 1 or 1000"),
        ("patch_pixels = 32", "patch_pixels = 30", "stage 2: patch_pixels must be .* multiple of 4"),
        ("batch = 8", "zoom = [1, 9]", "stage 3: zoom must be a number <= 8"),
        ("batch = 8", "", "stage 3: it needs batch"),
        ("vary_scene = true", 'vary_scene = "yes"', "vary_scene must be true or false, not text"),
    ],
)
def test_a_fault_in_a_recipe_names_its_place(old, new, cause, tmp_path):
    (tmp_path / "recipe.toml").write_text(TINY_RECIPE.replace(old, new))
    with pytest.raises(InputError, match=f"recipe.toml: {cause}"):
        load_recipe(tmp_path / "recipe.toml")


def test_a_recipe_takes_numbers_as_people_write_them(tmp_path):
    text = TINY_RECIPE.replace("steps = 12", "steps = 1e4\nzoom = [2, 0.5]").replace("= 0.5\n", "= 1.000\n")
    (tmp_path / "recipe.toml").write_text(text)
    recipe = load_recipe(tmp_path / "recipe.toml")
    assert (recipe.stages[1].steps, recipe.stages[1].zoom, recipe.synthesis.jpeg_share) == (10000, (0.5, 2), 1)


def test_a_baked_transform_matches_opencolorio():
    ocio2 = DEGRADATIONS["ocio2"].to_sdr
    assert (baked_transforms.look_up(baked_transforms.bake(ocio2), NITS) - ocio2(NITS)).abs().mean() < 1 / 255


@pytest.mark.parametrize("name", RANDOM_DEGRADATIONS)
@given(seed=st.integers(0, 999))
def test_a_random_degradation_is_sdr_with_black_at_black(name, seed):
    codes = RANDOM_DEGRADATIONS[name](torch.cat([0 * NITS, NITS], dim=1), Random(seed))
    assert codes[:, :48].max() < 1e-3
    assert 0 <= codes.min() < 0.5 < codes.max() <= 1


@pytest.mark.parametrize("name", ["clip", "hable", "bt2446a"])
def test_targets_have_their_midtones_at_direct_mapping(name):
    recipe = load_recipe("default")
    synthesis = replace(recipe.synthesis, degradations={name: 1})
    grey = Master("grey", "grey", torch.logspace(0, 2.7, 64).expand(3, 48, -1))
    sampler = Sampler(Corpus((grey,)), synthesis, recipe.stages[0], "0", torch.device("cpu"))
    overview = sampler.overview(0)
    middle = (overview.codes[1] - 0.45).abs() < 0.03
    ratio = pq_decode(overview.target_pq)[1][middle] / direct_mapping(overview.codes)[1][middle]
    assert ratio.mean() == pytest.approx(1, abs=0.12)


def test_drawn_graphics_are_marked_and_can_be_laid_over_any_picture():
    lines, seen, ground = lines_of_text(14), 0, 0.5 * scenery(96, 96)
    for seed in range(24):
        dim, blank = (Canvas(codes, 1.5, lines, Random(seed)) for codes in (ground, 0 * ground))
        for canvas in (dim, blank):
            canvas.add_broadcast_graphics()
        assert (dim.drawn[0][dim.codes.amax(0) > 0.95] > 0.5).all()
        torch.testing.assert_close(ground * blank.clear + blank.codes, dim.codes)
        seen += int((dim.codes.amin(0) == 1).sum())
    assert seen > 100
