"""The `nitlift` command. Each subcommand imports the library only when it runs, which keeps `--help` quick."""

import argparse
import signal
from collections.abc import Sequence
from typing import NoReturn

from nitlift.cli import bench, convert, degrade, demo, evaluate, models, train
from nitlift.cli.output import say
from nitlift.errors import Error, InputError

_INTERRUPTED = 130  # what shells expect of Ctrl-C


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="nitlift", description="Turn BT.709 SDR into BT.2020 HDR.")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in (convert, degrade, train, evaluate, models, demo, bench):
        command.declare(commands.add_parser)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a scheduler's stop cleans up as Ctrl-C does
    try:
        arguments = vars(build_parser().parse_args(argv))
        arguments.pop("run")(**arguments)
    except Error as error:
        say(str(error))
        return error.exit_code
    except (OSError, MemoryError) as error:
        say(str(error) or "out of memory")
        return Error.exit_code
    except KeyboardInterrupt:
        say("interrupted; nothing unfinished was kept")
        return _INTERRUPTED
    return 0
