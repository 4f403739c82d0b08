"""The `nitlift` command. It imports one command at most, which imports the library when it runs: `--help` is quick."""

import argparse
import gc
import os
import re
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

from nitlift.cli import commands
from nitlift.cli.output import allow_any_text, say
from nitlift.errors import Error, InputError, exit_code_of, is_out_of_memory

_INTERRUPTED = 130  # what shells expect of Ctrl-C
_ALWAYS_LOAD_TORCH = ("analyse", "bake", "convert", "degrade", "measure")
_RUN_CODECS = (*_ALWAYS_LOAD_TORCH, "farm", "report")  # threads that spin while they wait would take their CPUs
_COLLECTIONS_A_FULL_ONE = 200  # at the default of 10, full ones take a sixth of the time that torch needs to load


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._negative_number_matcher = re.compile(r"-\.?\d")  # so that --frames -10--1 is a value

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def build_parser(command: str | None) -> argparse.ArgumentParser:
    """The other commands are only listed."""
    parser = _Parser(prog="nitlift", description="Turn BT.709 SDR into BT.2020 HDR.")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in commands.SUMMARIES.items():
        if name == command:
            module = import_module(f"{commands.__name__}.{name}_command")
            own = subparsers.add_parser(name, help=summary)
            own.set_defaults(run=getattr(module, "run", None))  # an action of the command sets its own
            module.declare(own)
        else:
            subparsers.add_parser(name, help=summary, add_help=False)
    return parser


def _load_torch() -> None:
    """Out of the garbage collector's sight, which would go through all of it while it loads and again at exit."""
    if "torch" not in sys.modules:
        gc.disable()
        import_module("torch")
        gc.freeze()
        gc.enable()


def main(argv: Sequence[str] | None = None) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a scheduler's stop cleans up as Ctrl-C does
    allow_any_text()
    gc.set_threshold(*gc.get_threshold()[:2], _COLLECTIONS_A_FULL_ONE)
    try:
        words = sys.argv[1:] if argv is None else argv
        command = next((word for word in words if word in commands.SUMMARIES), None)
        if command in _RUN_CODECS:  # OpenMP reads this as torch loads
            os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
        arguments = vars(build_parser(command).parse_args(words))
        if command in _ALWAYS_LOAD_TORCH:
            _load_torch()
        arguments.pop("run")(**arguments)
    except Error as error:
        say(str(error))
        return exit_code_of(error)
    except (OSError, MemoryError) as error:
        say(str(error) or "out of memory")
        return Error.exit_code
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        say("out of memory")  # torch has no type for it on the CPU
        return Error.exit_code
    except KeyboardInterrupt:
        say("interrupted; nothing unfinished was kept")
        return _INTERRUPTED
    return 0
