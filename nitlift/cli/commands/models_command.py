"""`nitlift models`."""

import argparse
from pathlib import Path
from typing import Any

from nitlift.cli.options import add_settings
from nitlift.pipeline.settings import OPTIONS


def declare(command: argparse.ArgumentParser) -> None:
    actions = command.add_subparsers(metavar="ACTION", required=True)
    actions.add_parser("list", help="the names that --model takes").set_defaults(run=run_list)
    parser = actions.add_parser("import", help="turn an LSN .pth file into a nitlift checkpoint")
    parser.set_defaults(run=run_import)
    parser.add_argument("source", metavar="IN.pth", type=Path, help="weights of the published LSN")
    parser.add_argument("output", metavar="OUT.safetensors", type=Path, help="the checkpoint to write")
    export = actions.add_parser("export", help="write a network and the finish stage as TorchScript or ONNX")
    export.set_defaults(run=run_export)
    export.add_argument("output", metavar="OUT", type=Path, help="the file to write: .pt for TorchScript, or .onnx")
    add_settings(export, only=OPTIONS.keys() - {"device", "precision"})
    for writer in (parser, export):
        writer.add_argument("--overwrite", action="store_true", help="replace OUT if it exists")


def run_list() -> None:
    from nitlift.models.catalogue import descriptions
    from nitlift.pipeline.settings import Settings

    for name, description in descriptions().items():
        print(f"{name:8} {description}{' (the default)' * (name == Settings().model)}")


def run_import(source: Path, output: Path, overwrite: bool) -> None:
    from nitlift.models.checkpoint import import_checkpoint

    checkpoint = import_checkpoint(source, output, overwrite=overwrite)
    print(f"wrote {output}, with light scale {checkpoint.light_scale:g}: {checkpoint.description}")


def run_export(output: Path, **options: Any) -> None:
    from nitlift.export.exporting import export_model

    export_model(output, **options)
    print(f"wrote {output}, which takes BT.709 codes and gives BT.2020 PQ")
