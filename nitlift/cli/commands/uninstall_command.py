"""`nitlift uninstall`."""

import argparse
from pathlib import Path

from nitlift.cli.commands.install_command import add_host


def declare(parser: argparse.ArgumentParser) -> None:
    add_host(parser)
    parser.add_argument("--into", metavar="DIR", type=Path, help="the studio folder that they were installed into")


def run(host: str, into: Path | None) -> None:
    from nitlift.install.installer import uninstall

    print(*uninstall(host, into), sep="\n")
