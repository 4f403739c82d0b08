"""The scripts that run in Nuke's and Resolve's own Python, and what makes each host find them."""

import io
import os
import platform
from pathlib import Path
from zipfile import ZipFile, ZipInfo

from nitlift import nodes
from nitlift.colour.ocio import ACES_HDR_VIEW
from nitlift.install.payload import Payload
from nitlift.install.places import Place
from nitlift.nodes.spaces import ACES_1_3_CONFIG, SETUPS
from nitlift.ofx_bridge.records import VERSION, encode
from nitlift.pipeline.settings import OPTIONS

PACKAGE = "nitlift_scripts"
ARCHIVE = f"{PACKAGE}.zip"
RESOLVE_SCRIPT = "Nitlift Bake LUTs.py"

# One .nuke folder serves every version of Nuke, so these must pass in Python 2, and one studio folder every system.
_NUKE_INIT = """\
def _nitlift_scripts():
    import os, platform, sys
    archive = {archive}
    if sys.version_info >= (3, 7) and os.path.isfile(archive) and archive not in sys.path:
        sys.path.append(archive)
_nitlift_scripts()
"""
_STUDIO_ARCHIVE = """\
os.path.join(
        os.path.dirname(os.path.abspath(__file__)), {resources!a},
        {{"Windows": "Win64", "Darwin": "MacOS"}}.get(platform.system())
        or "Linux-" + platform.machine().replace("x86_64", "x86-64"),
        {archive!a},
    )"""
_NUKE_MENU = f"""\
def _nitlift_menu():
    import sys
    if any(str(path).endswith({ARCHIVE!a}) for path in sys.path):
        try:
            import {PACKAGE}.nuke
            {PACKAGE}.nuke.add_menu()
        except Exception as error:  # Nuke would not start
            sys.stderr.write("nitlift: no menu: %s\\n" % error)
_nitlift_menu()
"""
_RESOLVE_SCRIPT = f"""\
# Bakes and applies a LUT for each clip of the timeline. Open Workspace > Console to follow it.
# Written by `nitlift install resolve`. For other options, save a copy under another name and edit that.
import sys

OPTIONS = dict()  # those of `nitlift bake`, as in dict(peak=600, white=180)

sys.path.append({{archive!a}})
from {PACKAGE}.resolve import Error, bake_timeline

if "resolve" not in globals():  # run from outside Resolve
    import DaVinciResolveScript

    resolve = DaVinciResolveScript.scriptapp("Resolve")
try:
    bake_timeline(resolve, **OPTIONS)
except Error as error:
    print("nitlift:", error)
"""


def add_scripts(plan: Payload, place: Place) -> None:
    if place.host not in ("nuke", "resolve"):
        return
    archive = place.bundle.resources / ARCHIVE
    plan.files[archive] = _archive()
    plan.files[place.bundle.resources / "scripts.txt"] = _declarations()
    if place.host == "nuke":
        resources = archive.parents[1].relative_to(place.bundle.folder).as_posix()
        where = _STUDIO_ARCHIVE.format(resources=resources, archive=ARCHIVE) if place.studio else ascii(str(archive))
        for name, lines in (("init.py", _NUKE_INIT.format(archive=where)), ("menu.py", _NUKE_MENU)):
            plan.blocks.setdefault(place.nuke_folder / name, []).extend(lines.splitlines())
        return
    script = _RESOLVE_SCRIPT.format(archive=str(archive)).encode()
    plan.files[archive.with_name(RESOLVE_SCRIPT)] = script
    if place.studio:
        plan.notes.append(f"to bake LUTs, copy {archive.with_name(RESOLVE_SCRIPT)} to Resolve's Fusion/Scripts/Utility")
    else:
        plan.files[resolve_scripts_folder() / RESOLVE_SCRIPT] = script


def resolve_scripts_folder() -> Path:
    """The user's own, whose scripts Resolve lists on every page."""
    roaming = Path(os.environ.get("APPDATA") or Path.home() / "AppData" / "Roaming")
    support = {
        "Windows": roaming / "Blackmagic Design/DaVinci Resolve/Support",
        "Darwin": Path.home() / "Library/Application Support/Blackmagic Design/DaVinci Resolve",
    }.get(platform.system(), Path.home() / ".local/share/DaVinciResolve")
    return support / "Fusion" / "Scripts" / "Utility"


def _archive() -> bytes:
    """A zip, since a host's Python would leave bytecode in a folder. Its dates are fixed, so its bytes are."""
    root, content = Path(nodes.__file__).parent, io.BytesIO()
    with ZipFile(content, "w") as archive:
        archive.writestr(ZipInfo(f"{PACKAGE}/__init__.py"), "")
        for path in sorted(path for part in ("client", "nuke", "resolve") for path in (root / part).glob("*.py")):
            archive.writestr(ZipInfo(f"{PACKAGE}/{path.relative_to(root).as_posix()}"), path.read_bytes())
    return content.getvalue()


def _declarations() -> bytes:
    """What the scripts need beyond the plug-in's manifest, in the same format."""
    display, view = ACES_HDR_VIEW
    return b"".join(
        [
            encode("scripts", {"version": VERSION}),
            encode("aces", {"config": ACES_1_3_CONFIG, "display": display, "view": view}),
            *(encode("setup", {"key": key, "sdr": setup.sdr, "hdr": setup.hdr}) for key, setup in SETUPS.items()),
            *(encode("option", {"name": name}) for name in OPTIONS),
        ]
    )
