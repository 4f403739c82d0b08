"""The suite `speed`. Nothing here compiles with torch, which takes minutes."""

import json
import sys

import pytest
import torch
from torch.testing import assert_close

from nitlift.bench import lsn_peers
from nitlift.bench.row import Unmeasured
from nitlift.cli.main import main
from nitlift.models.checkpoint import Checkpoint, save_checkpoint
from tests.support import noise, random_lsn


def test_the_peers_compute_the_network():
    network, codes, context = random_lsn(), noise(68, 72)[None], {}
    expected = network(codes, context)
    folded = lsn_peers.Folded(network, context)
    assert_close(folded(codes), expected, atol=1e-5, rtol=0)
    assert_close(lsn_peers.onnx_runtime(folded, codes)(codes), expected, atol=1e-5, rtol=0)


def test_rows_give_ratios_to_their_baselines_or_say_why_not(capfd, monkeypatch, tmp_path):
    save_checkpoint(Checkpoint(random_lsn()), checkpoint := tmp_path / "lsn.safetensors")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    monkeypatch.setattr(torch, "compile", lambda module, **_: module)
    threads = torch.get_num_threads()
    assert main(["bench", "--size", "64x64", "--only", "speed", "--model", str(checkpoint), "--json"]) == 0
    assert torch.get_num_threads() == threads
    rows = {row["name"]: row for row in map(json.loads, capfd.readouterr().out.splitlines())}
    assert str(Unmeasured(**rows.pop("ONNX Runtime"))).endswith("not measured: onnxruntime is not installed")
    for ratio_of, baseline in [
        ("the speed of eager", "eager PyTorch, whole frame"),
        ("the speed of the faster peer", "torch.compile"),
        ("the speed of one thread", "full, one thread"),
    ]:
        products = [row["ratio"] * row["value"] for row in rows.values() if row["ratio_of"] == ratio_of]
        assert products
        assert products == pytest.approx([rows[baseline]["value"]] * len(products))
