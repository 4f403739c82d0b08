"""Where each host looks, and where the parts of a bundle go."""

import os
import platform
import sys
from dataclasses import dataclass
from pathlib import Path

import platformdirs

HOSTS = ("resolve", "nuke", "natron", "ofx")
SEARCH_VARIABLE = "OFX_PLUGIN_PATH"


@dataclass(frozen=True)
class Bundle:
    """What differs between systems has a folder of its own, so that one studio folder can serve them all."""

    folder: Path
    """The one that a host searches."""

    @property
    def root(self) -> Path:
        return self.folder / "nitlift.ofx.bundle"

    @property
    def binary(self) -> Path:
        return self.root / "Contents" / _architecture() / "nitlift.ofx"

    @property
    def resources(self) -> Path:
        return self.root / "Contents" / "Resources" / _architecture()

    @property
    def manifest(self) -> Path:
        return self.resources / "manifest.txt"

    @property
    def receipt(self) -> Path:
        return self.resources / "receipt.json"


@dataclass(frozen=True)
class Place:
    """One host's install."""

    host: str
    bundle: Bundle
    studio: bool = False
    """Whether the folder was named. Everything then goes into it, and nothing into a user's settings."""

    @property
    def nuke_folder(self) -> Path:
        """The one whose init.py Nuke runs."""
        home = Path(os.environ.get("HOME") or Path.home())  # Nuke prefers HOME on Windows too
        return self.bundle.folder if self.studio else home / ".nuke"


def choose_place(host: str, into: Path | None = None, *, user: bool = False) -> Place:
    """The standard folder needs no setting, so it is taken if it can be written. Nuke can be told of any."""
    if into:
        return Place(host, Bundle(into.expanduser().resolve()), studio=True)
    standard = standard_folder()
    writable = os.access(next(folder for folder in (standard, *standard.parents) if folder.exists()), os.W_OK)
    if sys.platform == "win32":  # os.access ignores its access lists
        import ctypes

        writable = bool(ctypes.windll.shell32.IsUserAnAdmin())
    return Place(host, Bundle(standard if writable and not user and host != "nuke" else user_folder()))


def standard_folder() -> Path:
    if platform.system() == "Windows":
        return Path(os.environ.get("COMMONPROGRAMFILES", r"C:\Program Files\Common Files"), "OFX", "Plugins")
    return Path("/Library/OFX/Plugins" if platform.system() == "Darwin" else "/usr/OFX/Plugins")


def user_folder() -> Path:
    return platformdirs.user_data_path("nitlift", appauthor=False) / "ofx"


def searched_folders() -> list[Path]:
    """By a host that is started from this environment. OpenFX separates them with ; on macOS too."""
    listed = os.environ.get(SEARCH_VARIABLE, "").replace(";", os.pathsep).split(os.pathsep)
    return [Path(folder).resolve() for folder in listed if folder] + [standard_folder()]


def _architecture() -> str:
    linux = "Linux-x86-64" if platform.machine() == "x86_64" else f"Linux-{platform.machine()}"
    return {"Windows": "Win64", "Darwin": "MacOS"}.get(platform.system(), linux)
