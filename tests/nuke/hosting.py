"""The installed scripts, loaded as a host loads them."""

import io
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager, redirect_stderr, redirect_stdout

import pytest

from nitlift.cli.main import main
from nitlift.install import installer
from nitlift.install.scripts import ARCHIVE, PACKAGE

AWKWARD = 'Zoë\'s "cut" [exit] {v2} $HOME; 夜 <b>'


@contextmanager
def installed(host, folder):
    """The resources of an install in a studio folder, with its scripts on the path."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(folder / "home"))
        patch.delenv("XDG_DATA_HOME", raising=False)
        place, _ = installer.install(host, folder / AWKWARD)
        patch.syspath_prepend(place.bundle.resources / ARCHIVE)
        yield place
    for name in [name for name in sys.modules if name.split(".")[0] == PACKAGE]:
        del sys.modules[name]


def run_in_this_process(monkeypatch):
    """Spares each command the start of a Python. Returns the list of those that were run."""
    command, calls = sys.modules[f"{PACKAGE}.client.command"], []

    def run(arguments, cancelled=None):
        calls.append(arguments)
        with redirect_stdout(io.StringIO()) as text, redirect_stderr(io.StringIO()) as remarks:
            failed = main(arguments)
        if failed:
            raise command.ScriptError(remarks.getvalue())
        return command.CommandOutput(text.getvalue(), remarks.getvalue().splitlines())

    monkeypatch.setattr(command, "run", run)
    return calls


def in_python_37(script, *arguments, **environment):
    python = os.environ.get("NITLIFT_PYTHON37") or shutil.which("python3.7")
    check = [python, "-c", "import sys; assert sys.version_info[:2] == (3, 7)"]
    if not python or subprocess.run(check, capture_output=True).returncode:
        pytest.skip("no Python 3.7: name one in NITLIFT_PYTHON37")
    done = subprocess.run(
        [python, "-I", "-B", script, *arguments], env=os.environ | environment, capture_output=True, encoding="utf-8"
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
