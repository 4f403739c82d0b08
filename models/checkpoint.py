"""Checkpoints: our versioned safetensors format, and the `.pth` files that LSN's authors published."""

import hashlib
import io
import json
import math
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from nitlift.errors import InputError
from nitlift.files import atomic_write, check_destinations
from nitlift.limits import MAX_CHECKPOINT_BYTES
from nitlift.models.architectures.registry import ARCHITECTURES, PUBLISHED_LSN
from nitlift.models.network import Network

FORMAT_VERSION = 1
_METADATA_KEY = "nitlift"

_CREDIT = "By Cheng Guo et al., https://github.com/AndreGuo/HDRTVDM, under the Mozilla Public License 2.0."
# By SHA-256: name and light scale. The training data of params_3DM took PQ code 1.0 for 1000 nits.
_PUBLISHED = {
    "49690f7bb2b901648fdbdb62ce601cf49a92220fb48a4a2a90efba08db61428d": ("params_3DM.pth", 0.1),
    "3388f71f90af661017f6df17193f5c353111d8a8dff9e6a7726a3468d364535c": ("params.pth", 1.0),
    "f7b31e3f63c711a667abe5c7823056210ae1765723efeac4dc52cf3f9ea37f20": ("params_DaVinci.pth", 1.0),
}


@dataclass(frozen=True)
class Checkpoint:
    network: Network
    light_scale: float = 1.0
    """What the network's light is multiplied by to give true nits."""
    mid_is_draft: bool = False
    description: str = ""


def save_checkpoint(checkpoint: Checkpoint, path: Path) -> None:
    record = {
        "format": FORMAT_VERSION,
        "architecture": checkpoint.network.architecture,
        "light_scale": checkpoint.light_scale,
        "mid_is_draft": checkpoint.mid_is_draft,
        "description": checkpoint.description,
    }
    weights = {name: value.cpu().contiguous() for name, value in checkpoint.network.state_dict().items()}
    with atomic_write(path) as scratch:
        scratch.write_bytes(safetensors.torch.save(weights, {_METADATA_KEY: json.dumps(record)}))


def load_checkpoint(path: Path) -> Checkpoint:
    """Either kind of file, told apart by its content. Neither can run code."""
    try:
        if path.stat().st_size > MAX_CHECKPOINT_BYTES:
            raise InputError(f"{path} is past the limit of {MAX_CHECKPOINT_BYTES >> 30} GiB for a checkpoint")
        with path.open("rb") as file:
            is_safetensors = file.read(9)[8:] == b"{"
        return _load_ours(path) if is_safetensors else _load_pth(path)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error


def import_checkpoint(source: Path, destination: Path, *, overwrite: bool = False) -> Checkpoint:
    """Rewrite a checkpoint in our format, with the scale and credit that go with it."""
    checkpoint = load_checkpoint(source)
    check_destinations([destination], [source], overwrite)
    save_checkpoint(checkpoint, destination)
    return checkpoint


def _load_ours(path: Path) -> Checkpoint:
    try:
        with safetensors.safe_open(path, "pt") as file:
            record = json.loads((file.metadata() or {})[_METADATA_KEY])
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except safetensors.SafetensorError as error:
        raise InputError(f"{path} is truncated or damaged: {error}") from error
    except (KeyError, ValueError) as error:
        raise InputError(f"{path} is not a nitlift checkpoint: it has no nitlift record") from error
    match record:
        case {"format": int(version)} if version > FORMAT_VERSION:
            raise InputError(f"{path} has checkpoint format {version}; upgrade nitlift to read it")
        case {
            "format": 1,
            "architecture": str(architecture),
            "light_scale": float(scale) | int(scale),
            "mid_is_draft": bool(mid_is_draft),
            "description": str(description),
        } if architecture in ARCHITECTURES and 0 < scale < math.inf:
            return Checkpoint(_network(path, architecture, weights), scale, mid_is_draft, description)
    raise InputError(f"{path} has a damaged nitlift record, or an unknown architecture")


def _load_pth(path: Path) -> Checkpoint:
    content = path.read_bytes()
    try:
        with warnings.catch_warnings(action="ignore"):
            weights = torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)
    except Exception as error:  # torch raises a dozen types on a bad file
        raise InputError(f"{path} is truncated, damaged, or holds something other than weights") from error
    name, scale = _PUBLISHED.get(hashlib.sha256(content).hexdigest(), (None, 1.0))
    description = f"LSN, {name}. {_CREDIT}" if name else f"LSN, from {path.name}."
    return Checkpoint(_network(path, PUBLISHED_LSN, weights), scale, description=description)


def _network(path: Path, architecture: str, weights: Any) -> Network:
    with torch.device("meta"):
        network = ARCHITECTURES[architecture].build(architecture)
    shapes = {name: value.shape for name, value in network.state_dict().items()}
    is_weights = isinstance(weights, dict) and all(isinstance(value, Tensor) for value in weights.values())
    if not is_weights or {name: value.shape for name, value in weights.items()} != shapes:
        raise InputError(f"{path} does not hold the weights of the architecture {architecture}")
    if not all(value.isfinite().all() for value in weights.values()):
        raise InputError(f"{path} has weights that are not finite")
    network.load_state_dict({name: value.float().clone() for name, value in weights.items()}, assign=True)
    return network.requires_grad_(False).eval()
