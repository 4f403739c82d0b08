"""The systems that nitlift can serve: those that PyTorch has current builds for."""

import platform
import sysconfig

from nitlift.errors import InputError


def check_system() -> None:
    """By the Python's own build, which on a Mac or on Windows can be for another processor than the machine's."""
    built_for = sysconfig.get_platform()
    if built_for.startswith("macosx") and platform.machine() != "arm64":
        raise InputError("this cannot run on an Intel Mac, or under Rosetta: use an arm64 Python on Apple silicon")
    if built_for.startswith("win") and built_for != "win-amd64":
        raise InputError(f"this cannot run in a Python for {built_for}: use the one for 64-bit x86 Windows")
