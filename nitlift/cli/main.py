"""The `nitlift` command. Each subcommand imports the library only when it runs, which keeps `--help` quick."""

import argparse
import pkgutil
import re
import signal
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

from nitlift.cli import commands
from nitlift.cli.output import say
from nitlift.errors import Error, InputError, exit_code_of

_INTERRUPTED = 130  # what shells expect of Ctrl-C


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._negative_number_matcher = re.compile(r"-\.?\d")  # so that --frames -10--1 is a value

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="nitlift", description="Turn BT.709 SDR into BT.2020 HDR.")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in pkgutil.iter_modules(commands.__path__, f"{commands.__name__}."):
        import_module(module.name).declare(subparsers.add_parser)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a scheduler's stop cleans up as Ctrl-C does
    try:
        arguments = vars(build_parser().parse_args(argv))
        arguments.pop("run")(**arguments)
    except Error as error:
        say(str(error))
        return exit_code_of(error)
    except (OSError, MemoryError) as error:
        say(str(error) or "out of memory")
        return Error.exit_code
    except KeyboardInterrupt:
        say("interrupted; nothing unfinished was kept")
        return _INTERRUPTED
    return 0
