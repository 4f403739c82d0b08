"""TorchScript for Nuke's CatFileCreator: one picture in and one out, on any device, in float or half."""

import io
import zipfile

import torch
from torch import Tensor

from nitlift.export.still_graph import Graph
from nitlift.steps.trims import TRIMS

_FORWARD = """
def forward(self, sdr: Tensor) -> Tensor:
    trims = torch.tensor([{attributes}], device=sdr.device)
    return self.traced(sdr.float(), {arguments}).to(sdr.dtype)
"""


class Nitlift(torch.nn.Module):
    """Each trim is an attribute, which a knob of the same name drives."""

    def __init__(self, traced: torch.jit.ScriptModule, trims: list[float], format_version: int) -> None:
        super().__init__()
        self.traced, self.format_version = traced, format_version
        vars(self).update(zip(TRIMS, trims, strict=True))


def torchscript_bytes(graph: Graph, format_version: int) -> bytes:
    example = graph.example()
    traced = torch.jit.trace(graph, example, check_trace=False)  # type: ignore[no-untyped-call]
    for node in traced.graph.findAllNodes("aten::lift_fresh"):  # a mere mark, which PyTorch 1.12 does not know
        node.output().replaceAllUsesWith(node.input())
    _follow_the_input_device(traced.graph)
    saved = io.BytesIO()
    module = torch.jit.script(Nitlift(traced, list(map(float, example[1:])), format_version))
    attributes = ", ".join(f"[self.{name}]" for name in TRIMS)
    module.define(_FORWARD.format(attributes=attributes, arguments=", ".join(f"trims[{i}]" for i in range(len(TRIMS)))))
    torch.jit.save(module, saved)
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
