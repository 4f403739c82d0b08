"""The Nitlift menu and the buttons: asking for files, and showing errors."""

from __future__ import annotations

import html
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import nuke

from ..client import ScriptError, command
from ..client.manifest import declarations
from . import background, jobs, knobs, source
from .delivery import FORMATS, write_hdr
from .wiring import BUTTONS, create


def add_menu() -> None:
    """Its items take the place of those that Nuke lists for the plug-in, which would create bare nodes."""
    toolbar = nuke.menu("Nodes")
    for declaration in declarations():
        fields = declaration.fields
        toolbar.addMenu(fields["menu"]).addCommand(fields["label"], partial(_guarded, partial(_create, fields["id"])))
    menu = toolbar.addMenu("Nitlift")
    menu.addSeparator()
    menu.addCommand("Nitlift HDR Write", partial(_guarded, _write))
    for action, label in BUTTONS.items():
        menu.addCommand(label, partial(press, action))


def press(action: str, node: nuke.Node | None = None) -> None:
    """A button, for this node or the selected one. With no interface it takes the default file, and waits."""
    _guarded(lambda: _press(action, _selected() if node is None else node))


def _guarded(action: Callable[[], None]) -> None:
    try:
        action()
    except ScriptError as error:
        if not nuke.GUI:
            raise
        background.tell(str(error))


def _selected() -> nuke.Node:
    if not nuke.selectedNodes():
        raise ScriptError("select a node first")
    return nuke.selectedNode()


def _create(node_id: str) -> None:
    create(node_id, _selected() if nuke.selectedNodes() else None).showControlPanel()


def _write() -> None:
    after = _selected()
    path = _ask_for_file("Write Rec.2100 PQ", " ".join(f"*{suffix}" for suffix in FORMATS), after, "_hdr.####.tif")
    if path:
        write_hdr(after, path).showControlPanel()


def _press(action: str, node: nuke.Node) -> None:
    jobs.read_of(node)  # refuse before asking anything
    job = _analysis(node) if action == "analyse" else _bake(node)
    if job and nuke.GUI:
        background.start(BUTTONS[action], job)
    elif job:
        print(*job.finish(command.run(job.arguments)), sep="\n")


def _analysis(node: nuke.Node) -> jobs.NodeCommand | None:
    path = knobs.get(node, "shots") or _ask_for_file(BUTTONS["analyse"], "*.json", node, ".shots.json")
    return jobs.analysis_job(node, path) if path else None


def _bake(node: nuke.Node) -> jobs.NodeCommand | None:
    path = _ask_for_file(BUTTONS["bake"], "*.cube *.csp *.clf *.dctl *.ocio", node, ".cube")
    if not path:
        return None
    exists = any(Path(knobs.full_path(path + suffix)).exists() for suffix in ("", ".json"))
    if exists and nuke.GUI and not nuke.ask(f"<qt>Replace the LUTs of {html.escape(path)}?"):
        return None
    return jobs.bake_job(node, path, overwrite=(exists and nuke.GUI) or None)


def _ask_for_file(title: str, pattern: str, node: nuke.Node, ending: str) -> str | None:
    """It offers the Read's name, beside the script or, until that is saved, beside the Read's file."""
    read, script = source.read_above(node), nuke.root()["name"].value()
    file = Path() if read is None else source.name_of(read)
    stem = re.sub(r"[._-]*(#+|%\d*[dvV])", "", file.stem) or "shot"
    default = knobs.full_path((Path(script) if script else file).parent / (stem + ending))
    return nuke.getFilename(title, pattern, default, type="save") if nuke.GUI else default
