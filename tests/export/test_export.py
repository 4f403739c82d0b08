"""Exported models against the library, in a process that cannot import nitlift."""

import json
import os
import subprocess
import sys
import zipfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import nitlift
from nitlift.cli.main import main
from nitlift.colour.transfer import pq_encode
from nitlift.export import whole_picture
from nitlift.media.bars import without_bars
from nitlift.models.checkpoint import Checkpoint, save_checkpoint
from nitlift.models.model import FinishLimits
from nitlift.models.training.objectives.base import new_network
from nitlift.pipeline.lift import eased_lift
from nitlift.pipeline.survey import BINS, survey
from tests.pictures import lamp
from tests.support import needs_shared, noise, published, scenery

OLD_PYTHONS = [path for path in os.environ.get("NITLIFT_OLD_TORCH_PYTHONS", "").split(os.pathsep) if path]
BUILT_IN = {"peak": 800.0}


def letterboxed(height, width):
    codes = (1.4 * scenery(height, width)).clamp(0, 1)
    codes[:, :4] = codes[:, -4:] = 0
    return codes


CASES = [
    (torch.tensor(lamp((90, 170)) / 255).float().permute(2, 0, 1).contiguous(), {}),
    (letterboxed(37, 53), {}),
    (noise(8, 11, seed=3), {"wide_colour": 0.8}),
    (1.5 * scenery(10, 7, seed=1), {"lights": 1.5, "white": 300.0, "peak": 350.0, "strength": 0.7, "saturation": 1.4}),
    (
        torch.cat([scenery(9, 12, seed=2), noise(9, 12)[:1].round()]),  # with a matte
        {"highlights": -0.5, "midtones": 0.3, "shadows": 1.0, "graphics": 120.0},
    ),
]


def library_pq(codes, **options):
    nits = nitlift.convert(codes[:3].permute(1, 2, 0), matte=codes[3] if len(codes) > 3 else None, **options)
    return pq_encode(torch.from_numpy(nits).permute(2, 0, 1))[None]


@cache
def library_cases(**look):
    return [library_pq(codes, **BUILT_IN | trims | look) for codes, trims in CASES]


def export(path, *flags):
    assert main(["models", "export", str(path), *flags]) == 0
    return path


def run_alone(python, model, cases):
    arrays = {}
    for n, (codes, trims) in enumerate(cases):
        arrays |= {f"sdr{n}": codes[None].numpy(), f"trims{n}": json.dumps(trims)}
    np.savez(model.with_name("cases.npz"), **arrays)
    runner = Path(__file__).with_name("run_alone.py")
    subprocess.run([python, "-I", runner, model, "cases.npz", "results.npz"], check=True, cwd=model.parent)
    return list(np.load(model.with_name("results.npz")).values())


@pytest.mark.parametrize("suffix", [".pt", ".onnx"])
@pytest.mark.parametrize("look", [{}, {"origin": "bt2446c"}, {"model": "lsn-v1"}, {"model": "lsn-v2"}], ids=str)
def test_the_export_matches_the_library(suffix, look, tmp_path):
    model = export(tmp_path / f"lsn{suffix}", "--peak", "800", *(f"--{name}={value}" for name, value in look.items()))
    for python in [sys.executable, *(OLD_PYTHONS if suffix == ".pt" else [])]:
        for result, expected in zip(run_alone(python, model, CASES), library_cases(**look), strict=True):
            np.testing.assert_allclose(result, expected, atol=1e-4, rtol=0)
    data = model.read_bytes()
    if suffix == ".pt":
        with zipfile.ZipFile(model) as archive:
            data = b"".join(map(archive.read, archive.namelist()))
    assert os.fsencode(Path(nitlift.__file__).parents[1]) not in data


@pytest.mark.parametrize(
    ("name", "suffix", "quality"),
    [
        ("spatial-lut", ".pt", "full"),
        ("agcm", ".onnx", "full"),
        ("lsn-v1", ".pt", "draft"),
    ],
)
def test_other_networks_and_their_drafts_export(name, suffix, quality, tmp_path):
    look = {"model": name if name == "lsn-v1" else tmp_path / "network.safetensors", "quality": quality}
    if name != "lsn-v1":
        save_checkpoint(Checkpoint(new_network(name, 0)), look["model"])
    model, codes = (
        export(tmp_path / f"a{suffix}", *(f"--{key}={value}" for key, value in look.items())),
        letterboxed(37, 53),
    )
    result = load(model)(codes[None]) if suffix == ".pt" else run_alone(sys.executable, model, [(codes, {})])[0]
    np.testing.assert_allclose(result, library_pq(codes, **look), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("name", "flags", "cause"),
    [
        ("jsinet", ["a.onnx"], "export it as .pt"),
        ("jsinet", ["a.pt", "--quality=draft"], "fitted"),
    ],
)
def test_what_cannot_be_traced_is_named(name, flags, cause, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    save_checkpoint(Checkpoint(new_network(name, 0)), Path("network.safetensors"))
    assert main(["models", "export", *flags, "--model=network.safetensors"]) == 2
    output, error = capfd.readouterr()
    assert cause in error and error.count("\n") == 1 and not output and not Path(flags[0]).exists()


@pytest.fixture(scope="module")
def draft(tmp_path_factory):
    return export(tmp_path_factory.mktemp("export") / "draft.pt", "--quality", "draft")


def load(path):
    with pytest.warns(DeprecationWarning):
        return torch.jit.load(path)


@pytest.mark.parametrize("size", [(1, 1), (2, 301), (531, 517)])
def test_the_draft_matches_at_any_size(draft, size):
    codes = (1.3 * scenery(*size)).clamp(0, 1)
    torch.testing.assert_close(load(draft)(codes[None]), library_pq(codes, quality="draft"), atol=1e-4, rtol=0)


def test_half_in_gives_half_out_and_is_computed_in_float(draft):
    codes = scenery(9, 11).half()
    result = load(draft).half()(codes[None])
    torch.testing.assert_close(result, library_pq(codes.float(), quality="draft").half(), atol=1e-3, rtol=0)


def test_knobs_out_of_range_and_bad_pixels_give_finite_light_under_the_peak(draft):
    module, codes = load(draft), 3 * noise(5, 5) - 1
    module.white, module.peak, module.strength = 1e6, 0.0, 7.0
    codes[0, 0, :3] = torch.tensor([torch.nan, torch.inf, -torch.inf])
    assert module(codes[None]).max() <= pq_encode(torch.tensor(100.01))


def test_no_tensor_is_tied_to_the_cpu(draft):
    graph = load(draft).inlined_graph
    constants = graph.findAllNodes("prim::Constant")
    assert not [node for node in constants if node.output().type().kind() == "DeviceObjType"]
    tensors = [node.output() for node in constants if isinstance(node.output().toIValue(), torch.Tensor)]
    users = {use.user.kind() for value in tensors if value.toIValue().dim() for use in value.uses()}
    assert users == {"aten::to"}


@needs_shared
def test_a_published_checkpoint_exports_raw(tmp_path):
    codes, weights = scenery(21, 34), str(published("params"))
    result = load(export(tmp_path / "raw.pt", "--model", weights, "--raw"))(codes[None])
    torch.testing.assert_close(result, library_pq(codes, model=weights, raw=True), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("arguments", "cause"), [(["a.cat"], "use .pt"), (["a.pt", "--model", "bt2408"], "formula"), (["old.pt"], "exists")]
)
def test_refusals(arguments, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("old.pt").write_text("kept")
    assert main(["models", "export", *arguments]) == 2
    assert cause in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]


@given(st.lists(st.integers(0, 9), min_size=4, max_size=4), st.integers(0, 19), st.integers(0, 23))
def test_bars_are_those_of_the_library(bars, subtitle_row, subtitle_width):
    top, bottom, left, right = bars
    codes = torch.zeros(3, 20, 23)
    codes[:, top : 20 - bottom, left : 23 - right] = 0.1 + noise(20 - top - bottom, 23 - left - right)
    codes[:, subtitle_row, 5 : 5 + subtitle_width] = 1
    for picture in (codes, codes.mT, 0 * codes):
        assert torch.equal(whole_picture.without_bars(picture), without_bars(picture))


@given(st.floats(0, 1.2), st.floats(0, 4))
@pytest.mark.parametrize("area_power", [1, 4])
def test_the_lift_is_that_of_the_library(area_power, floor, white_excess):
    codes = ((floor + 0.3 * noise(16, 16)[:1]) * 255).round().repeat(3, 1, 1) / 255  # none on the edge of a bin
    excess = white_excess * ((torch.arange(BINS) - 200) / 55).clamp_min(0)
    expected = eased_lift(survey(codes).histogram[None], 0, excess, FinishLimits(area_power=area_power))
    assert float(whole_picture.lift_of_still(codes, excess, area_power)) == pytest.approx(expected, abs=1e-5)
