"""A stand-in for the `nuke` module, which refuses what Nuke lacks. It runs in Python 3.7.

Classes, knobs and menu items are those of Foundry's reference guide and of scripts that Nuke saved, but for the labels
of a movie's primaries and transfer function, which neither gives. The OpenFX classes come from a manifest.
"""

import queue
import re
import threading
from urllib.parse import parse_qsl

GUI = False
NUKE_DEFAULT = ["linear", "sRGB", "rec709", "Cineon", "Gamma1.8", "Gamma2.2", "Gamma2.4", "BT1886", "st2084", "raw"]

_SPACES = object()
_FILE = object()
_EVERY_NODE = {"name": "", "label": "", "disable": False}
_RANGES = dict.fromkeys(("first", "last", "origfirst", "origlast"), 1)
_CLASSES = {
    "Dot": {},
    "Grade": {"white": 1.0},
    "Merge2": {},
    "TimeOffset": {"time_offset": 0},
    "OCIOColorSpace": {"in_colorspace": _SPACES, "out_colorspace": _SPACES},
    "Read": {"file": _FILE, "proxy": _FILE, "colorspace": _SPACES, "raw": False, **_RANGES},
    "Write": {
        "file": _FILE,
        "channels": "rgb",
        "colorspace": _SPACES,
        "raw": False,
        "create_directories": False,
        "file_type": [" ", "cin", "dpx", "exr", "jpeg", "mov\t\t\tffmpeg", "png", "tiff"],
    },
}
FORMAT_KNOBS = {
    "tiff": {"datatype": ["8 bit", "16 bit", "32 bit float"]},
    "dpx": {"datatype": ["8 bit", "10 bit", "12 bit", "16 bit"], "transfer": ["(auto detect)", "user-defined", "log"]},
    "mov": {
        "mov64_codec": ["AVdn\tAvid DNxHD", "appr\tApple ProRes", "h264\tH.264"],
        "mov_prores_codec_profile": ["ProRes 4:4:4:4 12-bit", "ProRes 4:2:2 HQ 10-bit", "ProRes 4:2:2 10-bit"],
        "mov64_fps": 24.0,
        "mov64_ycbcr_matrix_type": ["Auto", "Rec 601", "Rec 709", "Rec 2020"],
        "mov64_color_primaries": ["Auto", "Unspecified", "Rec 709", "Rec 2020"],
        "mov64_transfer_function": ["Auto", "Unspecified", "Rec 709", "ST 2084"],
    },
}


def _on_main_thread():
    assert threading.current_thread() is threading.main_thread(), "Nuke is not thread-safe"


class Knob:
    def __init__(self, name, value=None):
        self._name, self._value = name, value

    def value(self):
        _on_main_thread()
        return self._value

    def setValue(self, value):
        _on_main_thread()
        if isinstance(value, str) != isinstance(self._value, str):
            raise TypeError(f"{self._name} cannot be {value!r}")
        self._value = value


class File_Knob(Knob):
    def evaluate(self):
        assert not re.search(r"[\[$]", re.sub(r"\\.", "", self._value)), f"TCL would run {self._value}"
        return re.sub(r"\\(.)", r"\1", self.value())


class Enumeration_Knob(Knob):
    def __init__(self, name, items):
        super().__init__(name, items[0].split("\t")[0])
        self._items = items

    def values(self):
        return list(self._items)

    def getValue(self):
        return float(self._names().index(self.value()))

    def setValue(self, value):
        assert isinstance(value, int) or value in self._names(), f"{self._name} has no {value!r}"
        super().setValue(self._names()[value] if isinstance(value, int) else value)

    def _names(self):
        return [item.split("\t")[0] for item in self._items]


class Tab_Knob(Knob):
    pass


class PyScript_Knob(Knob):
    def __init__(self, name, label, command):
        super().__init__(name, command)

    def execute(self):
        script.this = self.node
        exec(self._value, {"nuke": __import__("nuke")})


def _knobs(declared):
    def knob(name, value):
        if value is _FILE:
            return File_Knob(name, "")
        value = script.spaces if value is _SPACES else value
        return Enumeration_Knob(name, value) if isinstance(value, list) else Knob(name, value)

    return {name: knob(name, value) for name, value in declared.items()}


class Node:
    def __init__(self, node_class, declared):
        assert not set(declared) & set(_EVERY_NODE), "a parameter has the name of one of Nuke's own knobs"
        self._class, self._inputs, self._position = node_class, {}, (0, 0)
        self._knobs, self._formats, self._deleted = _knobs({**_EVERY_NODE, **declared}), {}, False

    def Class(self):
        return self._class

    def name(self):
        return self["name"].value()

    def knob(self, name):
        _on_main_thread()
        if self._deleted:
            raise ValueError("A PythonObject is not attached to a node")
        kind = self._knobs["file_type"].value() if self._class == "Write" else None
        of_format = self._formats.setdefault(kind, _knobs(FORMAT_KNOBS.get(kind, {})))
        return self._knobs.get(name) or of_format.get(name)

    def __getitem__(self, name):
        if self.knob(name) is None:
            raise NameError(f"knob {name} does not exist")
        return self.knob(name)

    def addKnob(self, knob):
        assert knob._name not in self._knobs
        self._knobs[knob._name], knob.node = knob, self

    def input(self, index):
        return self._inputs.get(index)

    def inputs(self):
        return max(self._inputs, default=-1) + 1

    def setInput(self, index, node):
        self._inputs[index] = node

    def firstFrame(self):
        return self._frame("first")

    def lastFrame(self):
        return self._frame("last")

    def _frame(self, end):
        if self._class == "Read":
            return self[end].value()
        offset = self["time_offset"].value() if self._class == "TimeOffset" else 0
        return 1 if self.input(0) is None else self.input(0)._frame(end) + offset

    def setSelected(self, selected):
        script.selected = [node for node in script.selected if node is not self] + [self] * selected

    def xpos(self):
        return self._position[0]

    def ypos(self):
        return self._position[1]

    def setXYpos(self, x, y):
        assert isinstance(x, int) and isinstance(y, int)
        self._position = x, y

    def screenHeight(self):
        return 18 if GUI else 0

    def showControlPanel(self):
        assert GUI

    def parent(self):
        return script.root

    def __enter__(self):
        return self

    def __exit__(self, *error):
        pass


class Menu:
    def __init__(self):
        self.entries = {}

    def addMenu(self, name):
        return self.entries.setdefault(name, Menu())

    def addCommand(self, name, command):
        self.entries[name] = command

    def addSeparator(self):
        pass


class ProgressTask:
    def __init__(self, title):
        assert GUI

    def setMessage(self, text):
        pass

    def isCancelled(self):
        return script.cancelled


class Script:
    """What a test sets up and looks at. No such thing is in Nuke."""

    def __init__(self, manifest, spaces):
        self.spaces, self.classes = spaces, dict(_CLASSES)
        self.nodes, self.selected, self.messages, self.answers = [], [], [], []
        self.toolbar, self.events, self.cancelled, self.this, self.root = Menu(), queue.Queue(), False, None, None
        for kind, _, query in (line.partition(" ") for line in manifest.splitlines()):
            fields = dict(parse_qsl(query, keep_blank_values=True))
            if kind == "node":
                declared = self.classes[f"OFX{fields['id']}_v{fields['version']}"] = {}
            elif kind == "parameter" and fields["type"] not in ("group", "button"):
                declared[fields["name"]] = _parameter(fields)

    def finish_work(self):
        for thread in threading.enumerate():
            if thread.name == "nitlift":
                thread.join()
        while not self.events.empty():
            self.events.get()()


class _Choice(list):
    default = 0


def _parameter(fields):
    if fields["type"] == "choice":
        items = _Choice(value for name, value in fields.items() if name.startswith("label."))
        items.default = int(fields["default"])
        return items
    if fields["type"] in ("number", "integer", "toggle"):
        return float(fields["default"]) if fields["type"] == "number" else int(fields["default"])
    return _FILE if fields["type"] == "file" else fields.get("initial", fields["default"])


def new_script(manifest, spaces=NUKE_DEFAULT, working="linear", gui=False):
    global script, GUI
    script, GUI = Script(manifest, spaces), gui
    declared = {"workingSpaceLUT": _SPACES, "project_directory": _FILE, "OCIOConfigPath": _FILE}
    script.root = Node("Root", dict(declared, proxy=False, fps=24.0))
    script.root["workingSpaceLUT"].setValue(working)
    return script


def new_read(path, space="default (sRGB)", frames=(1, 1), **values):
    read = createNode("Read")
    read["file"].setValue(re.sub(r"([\[\]$])", r"\\\1", str(path)))
    read["colorspace"]._value = space
    for name, value in {"first": frames[0], "origfirst": frames[0], "last": frames[1], "origlast": frames[1]}.items():
        read[name].setValue(value)
    for name, value in values.items():
        read[name].setValue(value)
    return read


def createNode(node_class, knobs="", inpanel=True):
    _on_main_thread()
    assert not knobs, "this text would be run as TCL"
    if node_class not in script.classes:
        raise RuntimeError(f"{node_class}: Unknown command")
    node = Node(node_class, script.classes[node_class])
    for name, items in script.classes[node_class].items():
        if isinstance(items, _Choice):
            node[name].setValue(items.default)
    node["name"].setValue(f"{node_class}{len(script.nodes) + 1}")
    if script.selected and node_class != "Read":
        for other in script.nodes:
            other._inputs = {i: node if old is script.selected[-1] else old for i, old in other._inputs.items()}
        node.setInput(0, script.selected[-1])
    script.nodes.append(node)
    script.selected = [node]
    return node


def delete(node):
    script.nodes.remove(node)
    node.setSelected(False)
    node._deleted = True


def allNodes():
    return list(script.nodes)


def selectedNodes():
    return list(script.selected)


def selectedNode():
    return script.selected[-1]


def root():
    return script.root


thisGroup = root


def thisNode():
    return script.this


def filename(node):
    return re.sub(r"#+", lambda hashes: f"%0{len(hashes[0])}d", node["file"].evaluate()) or None


def menu(name):
    assert GUI and name == "Nodes"
    return script.toolbar


def message(text):
    _on_main_thread()
    assert GUI
    script.messages.append(text)


def ask(text):
    assert GUI
    return script.answers.pop(0)


def getFilename(message, pattern, default, favorites=None, type=None):
    assert GUI
    return script.answers.pop(0) if script.answers else default


def executeInMainThread(call):
    assert GUI, "with no interface, nothing would ever run it"
    script.events.put(call)
