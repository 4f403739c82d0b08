"""`nitlift ocio`."""

import argparse
from pathlib import Path

from nitlift.cli.output import say
from nitlift.ocio_configs import CONFIG_FILES


def declare(command: argparse.ArgumentParser) -> None:
    actions = command.add_subparsers(metavar="ACTION", required=True)
    path = actions.add_parser("path", help="print where a config is, for $OCIO")
    path.set_defaults(run=run_path)
    path.add_argument(
        "kind",
        nargs="?",
        type=str.lower,
        choices=CONFIG_FILES,
        default="standalone",
        help="which config (default: %(default)s)",
    )

    merge = actions.add_parser("merge", help="write a copy of a config with our spaces added")
    merge.set_defaults(run=run_merge)
    merge.add_argument("source", metavar="CONFIG", help="an OCIO 2 config, or a built-in one such as ocio://default")
    merge.add_argument("output", metavar="OUT.ocio", type=Path, help="the copy to write")

    write = actions.add_parser("write", help="generate both configs and their LUTs in a folder")
    write.set_defaults(run=run_write)
    write.add_argument("folder", metavar="DIR", type=Path, help="the folder to write them in")
    for parser in (merge, write):
        parser.add_argument("--overwrite", action="store_true", help="replace files that exist")


def run_path(kind: str) -> None:
    print(CONFIG_FILES[kind])


def run_merge(source: str, output: Path, overwrite: bool) -> None:
    from nitlift.ocio_configs import LUT_FOLDER
    from nitlift.ocio_configs.generator.merge import merge_config

    notes: list[str] = []
    merge_config(source, output, notes.append, overwrite=overwrite)
    for note in dict.fromkeys(notes):
        say(note)
    print(f"wrote {output}, and its LUTs in {output.parent / LUT_FOLDER}")


def run_write(folder: Path, overwrite: bool) -> None:
    from nitlift.ocio_configs.generator.configs import generate
    from nitlift.ocio_configs.text_files import write_texts

    write_texts({folder / path: text for path, text in generate().items()}, [], overwrite=overwrite)
    print(f"wrote {' and '.join(file.name for file in CONFIG_FILES.values())} in {folder}")
