"""`nitlift uninstall`."""

from pathlib import Path

from nitlift.cli.commands.install import add_host
from nitlift.cli.options import AddCommand


def declare(add_command: AddCommand) -> None:
    parser = add_command("uninstall")
    parser.set_defaults(run=run)
    add_host(parser)
    parser.add_argument("--into", metavar="DIR", type=Path, help="the studio folder that they were installed into")


def run(host: str, into: Path | None) -> None:
    from nitlift.install.installer import uninstall

    print(*uninstall(host, into), sep="\n")
