"""Making a host find a bundle that is outside the standard folder."""

import platform
import re
import shlex

import platformdirs

from nitlift.install.payload import Payload
from nitlift.install.places import SEARCH_VARIABLE, Place, searched_folders, standard_folder

_NUKE_LINES = """\
def _nitlift_search():
    import os, sys
    folder = {folder}
    separator = ":" if sys.platform == "linux" else ";"
    others = [path for path in os.environ.get("OFX_PLUGIN_PATH", "").split(separator) if path not in ("", folder)]
    os.environ["OFX_PLUGIN_PATH"] = separator.join([folder] + others)
_nitlift_search()
"""


def add_search_path(plan: Payload, place: Place) -> None:
    folder = place.bundle.folder
    if folder == standard_folder():
        return
    if place.host == "nuke":  # it scans for OpenFX plug-ins after running init.py
        where = "os.path.dirname(os.path.abspath(__file__))" if place.studio else ascii(str(folder))
        plan.blocks.setdefault(place.nuke_folder / "init.py", []).extend(_NUKE_LINES.format(folder=where).splitlines())
        if place.studio:
            plan.notes.append(f"add {folder} to NUKE_PATH")
        return
    on_linux_desktop = platform.system() == "Linux" and not place.studio
    if on_linux_desktop:
        escaped = re.sub(r'(["\\])', r"\\\1", str(folder)).replace("$", "$$")
        line = f'{SEARCH_VARIABLE}="{escaped}${{{SEARCH_VARIABLE}:+:${SEARCH_VARIABLE}}}"\n'
        plan.files[platformdirs.user_config_path() / "environment.d" / "nitlift.conf"] = line.encode()
    if folder not in searched_folders():
        plan.notes.append(f"{'log in again, or ' * on_linux_desktop}{how_to_search(place)}")


def how_to_search(place: Place) -> str:
    folder = str(place.bundle.folder)
    command = {
        "Windows": f'setx {SEARCH_VARIABLE} "{folder}"',
        "Darwin": f"launchctl setenv {SEARCH_VARIABLE} {shlex.quote(folder)}",
    }.get(platform.system(), f"export {SEARCH_VARIABLE}={shlex.quote(folder)}")
    return f"add the folder to {SEARCH_VARIABLE} before starting the host; if that is not set yet: {command}"
