"""The compiled parts, which pip puts in this package."""

import sys
from importlib.metadata import distribution
from pathlib import Path

from nitlift.errors import Error


def plugin_binary() -> Path:
    return _built("nitlift.ofx")


def host_program() -> Path:
    return _built("nitlift-host.exe" if sys.platform == "win32" else "nitlift-host")


def _built(name: str) -> Path:
    path = Path(str(distribution("nitlift").locate_file(f"nitlift/ofx_bridge/{name}")))
    if not path.is_file():
        raise Error(f"{name} was not built with this copy of nitlift; reinstall it with pip")
    return path
