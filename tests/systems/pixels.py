"""Run on each system: writes the PQ codes of every path through the C++ to a file. It needs only nitlift."""

import sys
from pathlib import Path
from runpy import run_path
from tempfile import TemporaryDirectory

import numpy as np
import torch

import nitlift
from nitlift.colour.transfer import pq_encode
from nitlift.kernels.native import instruction_set
from nitlift.models.architectures.lsn.published_network import Lsn
from nitlift.models.checkpoint import Checkpoint, save_checkpoint
from nitlift.ofx_bridge.host.session import Host

RESOLVE = run_path(Path(__file__).parents[1] / "ofx_bridge" / "real_hosts.py")["RESOLVE"]  # `tests` is not installed


def by_kernels(frames):
    torch.manual_seed(0)
    (network := Lsn().requires_grad_(False)).mid_branch.conv5.bias.fill_(0.45)
    with TemporaryDirectory() as folder:
        save_checkpoint(Checkpoint(network), published := Path(folder, "lsn.safetensors"))
        models = {"default": "lsn", "published": published, "formula": "bt2446a"}
        nits = {name: nitlift.convert(frames[0, :135, :241, :3], model=model) for name, model in models.items()}
    return {name: pq_encode(torch.from_numpy(picture)).numpy() for name, picture in nits.items()}


def by_plugin(frames, binary):
    with Host(binary, RESOLVE) as host:
        node = host.create("org.nitlift.sdrtohdr")
        host.connect(node, frames)
        results = host.render_all([(node, time) for time in range(len(frames))], threads=2)
        assert not host.messages, host.messages
    return {"plugin": np.stack([result.pixels for result in results])}


if __name__ == "__main__":
    source, output, *binary = map(Path, sys.argv[1:])
    np.savez(output, **(by_plugin(np.load(source), *binary) if binary else by_kernels(np.load(source))))
    print(instruction_set())
