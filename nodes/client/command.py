"""Running a nitlift command in the Python that renders the nodes. No shell sees its arguments."""

from __future__ import annotations

import json
import os
import re
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from . import ScriptError
from .manifest import records

CHECKED_FRAMES = 3
"""Of each shot that is baked. To check them all takes as long as converting them."""

_HOSTS_OWN = ("PYTHON", "__PYVENV", "LD_LIBRARY_PATH", "LD_PRELOAD", "DYLD_")  # as in ofx_bridge/plugin/worker.cpp
_POLL_SECONDS = 0.2
_LIST_VERSION = 1


class Cancelled(ScriptError):
    pass


@dataclass(frozen=True)
class CommandOutput:
    text: str
    notes: list[str]

    def baked_shots(self) -> list[dict[str, Any]]:
        """From `bake --json`."""
        listing = json.loads(self.text)
        if listing["version"] != _LIST_VERSION:
            raise ScriptError("nitlift was upgraded; run `nitlift install` again, and restart the host")
        return list(listing["shots"])


def describe_check(shot: Mapping[str, Any]) -> str:
    check = shot["check"]
    return f"Delta E ITP {check['mean_delta_e_itp']:.1f} from the render" if check else "not checked"


def flags(options: Mapping[str, object]) -> list[str]:
    """The command line for keywords of the library. None leaves the default.

    >>> flags({"peak": 600, "deband": False, "one_shot": True, "frames": None})
    ['--peak=600', '--no-deband', '--one-shot']
    """
    named = {name.replace("_", "-"): value for name, value in options.items() if value is not None}
    return [
        f"--{'' if value else 'no-'}{name}" if isinstance(value, bool) else f"--{name}={value}"
        for name, value in named.items()
    ]


def run(arguments: Sequence[str], cancelled: Callable[[], bool] = lambda: False) -> CommandOutput:
    python = os.environ.get("NITLIFT_PYTHON") or records("worker")[0]["python"]
    try:
        process = subprocess.Popen(
            [python, "-P", "-m", "nitlift", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=_environment(),
            encoding="utf-8",
            errors="replace",
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    except OSError as error:
        raise ScriptError(f"cannot start {python}: {error.strerror}; run `nitlift doctor`") from error
    with process:
        try:
            text, remarks = _wait(process, cancelled)
        finally:
            process.terminate()  # if it still runs; it then removes what it had not finished
    lines = (line.replace("nitlift: ", "", 1) for line in remarks.splitlines() if line.strip())
    notes = [line for line in lines if not re.match(r"\d+%: ", line)]  # the rest are lines of progress
    if process.returncode:
        raise ScriptError(notes[-1] if notes else f"nitlift ended with code {process.returncode}")
    return CommandOutput(text, notes)


def _wait(process: subprocess.Popen[str], cancelled: Callable[[], bool]) -> tuple[str, str]:
    while not cancelled():
        with suppress(subprocess.TimeoutExpired):
            return process.communicate(timeout=_POLL_SECONDS)
    raise Cancelled("cancelled")


def _environment() -> dict[str, str]:
    kept = os.environ.get("NITLIFT_KEEP_ENV", "").replace(",", " ").split()
    recorded = {record["name"]: record["value"] for record in records("environment")}
    inherited = {name: value for name, value in os.environ.items() if name in kept or not name.startswith(_HOSTS_OWN)}
    return {**recorded, **inherited, "PYTHONIOENCODING": "utf-8"}
