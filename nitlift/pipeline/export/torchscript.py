"""TorchScript for Nuke's CatFileCreator: one 1x3xHxW tensor in and out, on any device, in float or half."""

import io
import zipfile

import torch
from torch import Tensor

from nitlift.pipeline.export.graph import Graph
from nitlift.steps.finish import TRIMS


class Nitlift(torch.nn.Module):
    """Knobs of the same names drive the attributes."""

    def __init__(self, traced: torch.jit.ScriptModule, trims: list[float], format_version: int) -> None:
        super().__init__()
        self.traced, self.format_version = traced, format_version
        self.white, self.peak, self.strength, self.saturation = trims

    def forward(self, sdr: Tensor) -> Tensor:
        trims = torch.tensor([[self.white], [self.peak], [self.strength], [self.saturation]], device=sdr.device)
        pq_code: Tensor = self.traced(sdr.float(), trims[0], trims[1], trims[2], trims[3])
        return pq_code.to(sdr.dtype)


def torchscript_bytes(graph: Graph, format_version: int) -> bytes:
    example = graph.example()
    traced = torch.jit.trace(graph, example, check_trace=False)  # type: ignore[no-untyped-call]
    for node in traced.graph.findAllNodes("aten::lift_fresh"):  # a mere mark, which PyTorch 1.12 does not know
        node.output().replaceAllUsesWith(node.input())
    _follow_the_input_device(traced.graph)
    saved = io.BytesIO()
    torch.jit.save(torch.jit.script(Nitlift(traced, list(map(float, example[-len(TRIMS) :])), format_version)), saved)
    return _without_debug_records(saved)


def _follow_the_input_device(graph: torch.Graph) -> None:
    """A trace names the CPU wherever it makes a tensor, and holds its constants there."""
    constants = graph.findAllNodes("prim::Constant")  # type: ignore[attr-defined]
    picture = list(graph.inputs())[1]
    with graph.insert_point_guard(next(iter(graph.nodes()))):
        device = graph.insert("prim::device", [picture])  # type: ignore[attr-defined]
    for node in constants:
        value = node.output()
        if value.type().kind() == "DeviceObjType":
            value.replaceAllUsesWith(device)
        elif isinstance(held := value.toIValue(), Tensor) and held.dim():
            with graph.insert_point_guard(value.uses()[0].user):
                moved = graph.insert("aten::to", [value, device])  # type: ignore[attr-defined]
            moved.node().moveAfter(node)
            value.replaceAllUsesAfterNodeWith(moved.node(), moved)
    torch._C._jit_pass_dce(graph)


def _without_debug_records(saved: io.BytesIO) -> bytes:
    """They hold our source and its paths on this machine, in a layout that PyTorch 1.12 cannot read."""
    kept = io.BytesIO()
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(kept, "w") as target:
        for entry in source.infolist():
            if not entry.filename.endswith(".debug_pkl"):
                target.writestr(zipfile.ZipInfo(entry.filename), source.read(entry), entry.compress_type)
    return kept.getvalue()
