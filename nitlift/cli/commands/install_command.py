"""`nitlift install`."""

import argparse
from pathlib import Path

from nitlift.cli.output import say
from nitlift.install.places import HOSTS
from nitlift.install.systems import check_system


def declare(parser: argparse.ArgumentParser) -> None:
    add_host(parser)
    where = parser.add_mutually_exclusive_group()
    where.add_argument(
        "--into", metavar="DIR", type=Path, help="put everything in this folder, such as a studio's shared one"
    )
    where.add_argument(
        "--user", action="store_true", help="install for this user only, even if the standard folder can be written"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace files that were edited")


def add_host(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("host", metavar="HOST", type=str.lower, choices=HOSTS, help=f"one of {', '.join(HOSTS)}")


def run(host: str, into: Path | None, user: bool, overwrite: bool) -> None:
    check_system()  # before torch, which such a system may not have
    from nitlift.install.installer import install

    place, plan = install(host, into, user=user, overwrite=overwrite)
    print(f"installed {place.bundle.root}; restart the host, and look under Nitlift")
    for path in (*plan.files, *plan.blocks):
        if not path.is_relative_to(place.bundle.root):
            print(f"{'wrote' if path in plan.files else 'added a marked block to'} {path}")
    for note in plan.notes:
        say(note)
