"""A network from outside the package is one class and one row of the registry, with or without a fast path."""

import pytest
import torch
from torch import nn

import nitlift
from nitlift.cli.main import main
from nitlift.models.architectures.registry import ARCHITECTURES, Architecture
from nitlift.models.checkpoint import load_checkpoint
from nitlift.models.network import Network, NetworkModel
from nitlift.models.training.objectives.base import new_network
from tests.export.test_export import library_pq, load
from tests.support import scenery
from tests.training.test_architectures import UP_RECIPE


class Tint(Network):
    reach_pixels = 1

    def __init__(self, architecture):
        super().__init__(architecture)
        self.local, self.gains = nn.Conv2d(3, 3, 3, padding=1), nn.Linear(3, 3)

    def analyse(self, overview):
        return {"gains": self.gains(overview.mean((2, 3))).sigmoid()}

    def forward(self, codes, context):
        return codes * context["gains"][..., None, None] + 0.1 * self.local(codes)


class FastTint(Tint):
    def model(self, **usage):
        return InOneTile(self, **usage)


class InOneTile(NetworkModel):
    widths = set()  # noqa: RUF012

    def out_codes(self, codes, context):
        self.widths.add(codes.shape[-1])
        return self.network(codes[None], context)[0]


@pytest.mark.parametrize("network", [Tint, FastTint])
def test_it_trains_converts_and_exports(network, data, tmp_path, monkeypatch):
    monkeypatch.setitem(ARCHITECTURES, "tint", Architecture("Tint", network))
    monkeypatch.chdir(tmp_path)
    InOneTile.widths.clear()
    (tmp_path / "recipe.toml").write_text(UP_RECIPE.replace(", learned = 1", ""))
    assert main(f"train {data} tint.safetensors --arch tint --recipe recipe.toml --no-tensorboard".split()) == 0
    trained = load_checkpoint(tmp_path / "tint.safetensors").network
    assert not torch.equal(trained.local.weight, new_network("tint", 0).local.weight)

    codes = scenery(21, 34)
    defined = trained(codes[None], trained.context_of(codes[None]))
    torch.testing.assert_close(
        library_pq(codes, model="tint.safetensors", raw=True), defined.clamp(0, 1), atol=1e-5, rtol=0
    )
    assert (34 in InOneTile.widths) == (network is FastTint)
    assert nitlift.convert(codes.permute(1, 2, 0), model="tint.safetensors", quality="draft").max() <= 1000

    assert main(["models", "export", "tint.pt", "--model", "tint.safetensors"]) == 0
    torch.testing.assert_close(
        load("tint.pt")(codes[None]), library_pq(codes, model="tint.safetensors"), atol=1e-4, rtol=0
    )
