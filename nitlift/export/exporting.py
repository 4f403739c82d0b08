"""`export_model`: from settings to a file."""

import warnings
from pathlib import Path
from typing import Any

import torch

from nitlift.errors import InputError
from nitlift.export.onnx_model import onnx_bytes
from nitlift.export.still_graph import Graph
from nitlift.export.torchscript import torchscript_bytes
from nitlift.files import atomic_write, check_destinations
from nitlift.models.catalogue import checkpoint_path
from nitlift.pipeline.settings import Settings

FORMAT_VERSION = 1
"""Of the names, shapes and meanings of the inputs and the output."""

_WRITERS = {".pt": torchscript_bytes, ".onnx": onnx_bytes}


def export_model(output: str | Path, *, overwrite: bool = False, **options: Any) -> None:
    """As `nitlift models export` does. The other keywords are those of `nitlift.Settings`."""
    settings, output = Settings(**options), Path(output)
    if output.suffix.lower() not in _WRITERS:
        raise InputError(f"cannot export as {output}: use .pt for TorchScript, or .onnx")
    graph = Graph(settings)
    check_destinations([output], [checkpoint_path(settings.model)], overwrite)
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):  # of each constant, and that tracing is old
        data = _WRITERS[output.suffix.lower()](graph, FORMAT_VERSION)
    with atomic_write(output) as scratch:
        scratch.write_bytes(data)
