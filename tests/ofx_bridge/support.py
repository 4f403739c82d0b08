"""What the tests of the plug-in share."""

import os
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch

from nitlift.colour.transfer import pq_encode
from nitlift.install.installer import install
from nitlift.nodes import discovery, find_node
from nitlift.ofx_bridge.host.session import Host
from tests.support import scenery

ROOT = Path(__file__).resolve().parents[2]
UP, DOWN, TRANSFORM = "org.nitlift.sdrtohdr", "org.nitlift.hdrtosdr", "org.nitlift.colourtransform"
STUDIO = "com.example.gain"

_STUDIO_MODULE = """
import os, pathlib, signal, time, torch
from nitlift.nodes import Choice, Node, Number, Text

def render(request):
    trouble = request.values["trouble"]
    if trouble == "slow":
        time.sleep(1)
    if trouble == "killed":
        os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(60)
    if trouble == "holds":
        torch.cuda.empty_cache = pathlib.Path(request.values["note"]).touch
    if trouble == "raises":
        raise KeyError(request.values["note"])
    print("a node may print")
    return request.source[:2] if trouble == "shape" else request.source * request.values["gain"]

TROUBLES = {name: name for name in ("none", "slow", "killed", "raises", "shape", "holds")}
GAIN = Node(
    id="com.example.gain", label="Gain", description="Multiplies.", render=render,
    parameters=(
        Number("gain", "Gain", "", default=1.0, limits=(-1e6, 1e6)),
        Choice("trouble", "Trouble", "", default="none", choices=TROUBLES),
        Text("note", "Note", ""),
    ),
)
"""
SLOW, KILLED, RAISES, SHAPE, HOLDS = range(1, 6)


def install_with_studio_node(folder, patch):
    """The bundle, as a studio would install it with a package of its own on PYTHONPATH."""
    package = folder / "studio"
    (package / "gain-1.dist-info").mkdir(parents=True)
    (package / "studio_gain.py").write_text(_STUDIO_MODULE)
    (package / "gain-1.dist-info" / "METADATA").write_text("Name: gain\nVersion: 1\n")
    entries = "[nitlift.nodes]\ngain = studio_gain:GAIN\nbroken = studio_gain:TROUBLES\n"
    (package / "gain-1.dist-info" / "entry_points.txt").write_text(entries)
    patch.syspath_prepend(package)
    patch.setenv("PYTHONPATH", str(package))
    patch.setenv("XDG_DATA_HOME", str(folder / "data"))
    discovery._discover.cache_clear()
    try:
        return install("ofx", folder / "plug ins é")[0].bundle
    finally:
        discovery._discover.cache_clear()


def host_with(bundle, *quirks, program=None, **variables):
    return Host(bundle.binary, *quirks, environment=os.environ | variables, program=program)


def position(node, name, key):
    """What a host saves for this choice."""
    return list(next(p for p in find_node(node).parameters if p.name == name).choices).index(key)


def interleaved(*pictures, alpha=1.0):
    """(count, height, width, 4) from (3, height, width) pictures."""
    planes = torch.stack([torch.cat([p, torch.as_tensor(alpha).expand_as(p[:1])]) for p in pictures])
    return planes.permute(0, 2, 3, 1).contiguous().numpy()


def pq_of(nits):
    return pq_encode(torch.from_numpy(nits)).numpy()


def clip_with_a_cut(lengths=(55, 9), height=24, width=40):
    """8-bit codes of two pans. In the first, which is long enough for anchors, a bright area opens."""
    frames = []
    for seed, length in enumerate(lengths):
        scene = scenery(height, width + length, seed)
        for number in range(length):
            left, share = divmod(number / 4, 1)
            frame = scene[..., int(left) :][..., :width].lerp(scene[..., int(left) + 1 :][..., :width], share)
            frame = (frame * 255).round() / 255
            frame[:, : height // 3, : max(0, number - 20)] = 1
            frames.append(frame)
    return frames


def is_error_frame(pixels):
    """Magenta, black and grey, and nothing else."""
    red, green, blue = np.moveaxis(pixels[..., :3].astype(float), -1, 0)
    return (red == blue).all() and 0.3 < ((red > 0) & (green == 0)).mean() < 0.6 and (red == 0).mean() > 0.3


def children(pid):
    found = []
    for task in Path(f"/proc/{pid}/task").iterdir():
        with suppress(FileNotFoundError):  # the thread has just ended, and another has its children
            found += map(int, (task / "children").read_text().split())
    return found


def is_gone(pid, within_seconds=30, reaped=False):
    deadline = time.monotonic() + within_seconds
    while time.monotonic() < deadline:
        try:
            if "zombie" in Path(f"/proc/{pid}/status").read_text() and not reaped:
                return True
        except OSError:
            return True
        time.sleep(0.02)
    return False
